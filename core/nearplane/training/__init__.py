"""Training. This is the only part of the package that needs scikit-learn and scipy."""

from nearplane.training.pipeline import Trained, train
from nearplane.training.progress import Progress

__all__ = ["Progress", "Trained", "train"]
