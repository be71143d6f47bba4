"""What is recorded about a version, beside its file."""

import hashlib
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from nearplane.data import LabelledRows
from nearplane.model import Model
from nearplane_service.registry.files import ModelFile


@dataclass(frozen=True)
class NewVersion:
    file: ModelFile
    method: str
    report: dict[str, Any]
    history: list[dict[str, Any]]
    sample: dict[str, Any] | None = None


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "features": [
            {"kind": feature.kind, "used": used, **asdict(feature)}
            for feature, used in zip(model.features, model.used.tolist(), strict=True)
        ],
        "classes": list(model.classes),
        "unit_classes": [model.classes[index] for index in model.unit_classes],
    }


def describe_data(data: LabelledRows) -> dict[str, Any]:
    """The hash is of the typed table, so it is the same in whatever form the rows were sent."""
    digest = hashlib.sha256(msgspec.json.encode([data.features, data.classes]))
    digest.update(np.ascontiguousarray(data.rows, dtype="<f8").data)
    for numbers in (data.targets, data.groups, data.subclasses):
        digest.update(b"-" if numbers is None else numbers.astype("<i8").tobytes())
    return {"data_hash": digest.hexdigest(), "rows": len(data.rows)}


def library_versions() -> dict[str, str]:
    names = ("nearplane", "numpy", "scipy", "scikit-learn", "joblib")
    return {"python": platform.python_version()} | {name: version(name) for name in names}
