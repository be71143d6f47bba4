"""Training. This is the only part of the package that needs scikit-learn and scipy."""

from nearplane.training.pipeline import train
from nearplane.training.progress import Progress
from nearplane.training.review import Review
from nearplane.training.task import Trained

__all__ = ["Progress", "Review", "Trained", "train"]
