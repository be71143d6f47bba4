"""Training. This is the only part of the package that needs scikit-learn and scipy."""

from nearplane.training.pipeline import Trained, train
from nearplane.training.progress import Progress
from nearplane.training.review import Review

__all__ = ["Progress", "Review", "Trained", "train"]
