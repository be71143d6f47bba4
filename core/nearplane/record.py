"""What a report says of the data and the libraries that a model came from."""

import hashlib
import platform
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from nearplane.data import LabelledRows


def describe_data(data: LabelledRows) -> dict[str, Any]:
    """The hash is of the typed table, so it is the same in whatever form the rows were sent."""
    digest = hashlib.sha256(msgspec.json.encode([data.features, data.classes]))
    digest.update(np.ascontiguousarray(data.rows, dtype="<f8").data)
    for numbers in (data.targets, data.groups, data.subclasses):
        digest.update(b"-" if numbers is None else numbers.astype("<i8").tobytes())
    if data.weights is not None:
        digest.update(data.weights.astype("<f8").tobytes())
    return {"data_hash": digest.hexdigest(), "rows": len(data.rows)}


def library_versions() -> dict[str, str]:
    names = ("nearplane", "numpy", "scipy", "scikit-learn", "joblib")
    return {"python": platform.python_version()} | {name: version(name) for name in names}
