"""A version that is loaded, and ready to classify."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from nearplane.data import Shared
from nearplane.model import Model
from nearplane.verdicts import Policy
from nearplane_service.registry.files import ModelFile
from nearplane_service.schemas.options import PolicyOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.signature import Signature


@dataclass(frozen=True)
class Monitoring:
    """A model's prediction log. `salt` tells its ids from those of any other, or of an erased one of the same name."""

    log: bool = False
    sample: float = 1.0
    retention_days: float = 30
    salt: int = 0


@dataclass(frozen=True)
class StoredVersion:
    """Its `policy` can be changed, and so goes before the one in its file."""

    model: str
    version: int
    file: ModelFile
    monitoring: Monitoring
    policy: Policy


@dataclass(frozen=True, eq=False)
class Served(Shared):
    """`columns`, `label`, `reading`, `group` and `data_hash` are those of the table that it was trained on."""

    stored: StoredVersion
    model: Model
    columns: list[str]
    label: str | None
    reading: Reading | None
    group: str | None = None
    data_hash: str | None = None

    def policy_for(self, options: PolicyOptions) -> Policy:
        return self.model.policy.override(options.alpha, options.min_probability)

    @cached_property
    def signature(self) -> Signature:
        owner = f"model {self.stored.model}"
        return Signature(
            owner,
            self.model.features,
            self.model.used,
            self.columns,
            self.label,
            self.reading,
            self.model.classes,
            typical=self.model.encoding.fill,
        )

    @cached_property
    def json_heading(self) -> bytes:
        """How every JSON answer begins."""
        model = self.model
        heading = {
            "model": self.stored.model,
            "version": self.stored.version,
            "method": model.method,
            "classes": model.classes,
            "unit_classes": [model.classes[index] for index in model.unit_classes.tolist()],
        }
        return msgspec.json.encode(heading)[:-1]

    @cached_property
    def nbytes(self) -> int:
        """Its arrays, and an allowance for its names, which in a wide model outweigh them."""
        features = self.model.features
        names = len(features) + len(self.columns) + sum(len(feature.categories or ()) for feature in features)
        return self.model.nbytes + 150 * names + 10_000

    @cached_property
    def cost(self) -> int:
        """The work of answering one row, in multiply-adds. Writing a distance takes as long as a thousand of them."""
        return self.model.cost + 1000 * len(self.model.unit_classes)
