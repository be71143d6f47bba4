"""Classifiers made of representing hyperplanes: a row takes the class of the nearest unit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nearplane.estimator import NearestPlaneClassifier, NearestPlaneDetector, load

__all__ = ["NearestPlaneClassifier", "NearestPlaneDetector", "load"]


def __getattr__(name: str) -> object:
    """The estimator needs scikit-learn, which a process that only serves should not have to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("nearplane.estimator"), name)
