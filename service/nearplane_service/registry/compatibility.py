"""What callers would notice if one version took another's place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa

from nearplane.data import Label
from nearplane.errors import Notice
from nearplane_service.platform.database.schema import versions
from nearplane_service.platform.errors import Conflict, NotFound, enumerate_some
from nearplane_service.registry.catalog import DEFAULT, find_version
from nearplane_service.schemas.scores import Changes


@dataclass(frozen=True)
class Interface:
    """What a version takes and gives. `kinds` has each feature, in order."""

    kinds: Mapping[str, str]
    used: frozenset[str]
    classes: Sequence[Label]

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        features = report["features"]
        used = frozenset(feature["name"] for feature in features if feature["used"])
        return cls({feature["name"]: feature["kind"] for feature in features}, used, report["classes"])

    def changes_to(self, new: "Interface") -> Changes:
        shared = [name for name in new.kinds if name in self.kinds]
        return Changes(
            features_added=[name for name in new.kinds if name not in self.kinds],
            features_removed=[name for name in self.kinds if name not in new.kinds],
            features_retyped=[name for name in shared if self.kinds[name] != new.kinds[name]],
            features_needed=[name for name in shared if name in new.used and name not in self.used],
            features_reordered=shared != [name for name in self.kinds if name in new.kinds],
            classes_added=_without(new.classes, self.classes),
            classes_removed=_without(self.classes, new.classes),
        )


@dataclass(frozen=True)
class ServedVersion:
    """The version that callers get who name `alias`, or who name nothing."""

    version: int
    interface: Interface
    alias: str | None = None

    def check_successor(self, successor: str, interface: Interface, compatible: bool) -> list[Notice]:
        """Return a warning if callers would notice the successor, or refuse it if it has to be `compatible`."""
        if not (changes := describe_changes(self.interface.changes_to(interface))):
            return []
        where = "as the served one" if self.alias is None else f"under the alias {self.alias}"
        verb = "would replace" if compatible else "replaces"
        detail = f"{successor} {verb} version {self.version} {where}, which may break its callers: it {changes}"
        if compatible:
            raise Conflict("incompatible_version", detail)
        return [Notice("incompatible_version", detail)]


def describe_changes(changes: Changes) -> str:
    """Return the changes in words, or an empty text if there are none."""
    listed: dict[str, Sequence[object]] = {
        "adds the features": changes["features_added"],
        "drops the features": changes["features_removed"],
        "changes the kind of": changes["features_retyped"],
        "needs the formerly unused": changes["features_needed"],
        "adds the classes": changes["classes_added"],
        "drops the classes": changes["classes_removed"],
    }
    parts = [f"{change} {enumerate_some(items, 5)}" for change, items in listed.items() if items]
    return "; ".join(parts + ["has the features in another order"] * changes["features_reordered"])


def find_served(connection: sa.Connection, name: str, alias: str = DEFAULT) -> ServedVersion | None:
    reference = None if alias == DEFAULT else alias
    try:
        found = find_version(connection, name, reference, versions.c.version, versions.c.report)
    except NotFound:
        return None
    return ServedVersion(found["version"], Interface.of(found["report"]), reference)


def _without(labels: Sequence[Label], others: Sequence[Label]) -> list[Label]:
    """True equals 1 in Python, but not in an answer."""
    known = set(map(repr, others))
    return [label for label in labels if repr(label) not in known]
