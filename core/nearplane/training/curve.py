"""The learning curve: loss and accuracy as the units move."""

from typing import Any

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.model import nearest_scores
from nearplane.sampling import at_most
from nearplane.units import Units

MOST_POINTS = 500


def own_class_only(distances: Floats, unit_classes: Indices, targets: Indices) -> Floats:
    """(rows, units) distances, with those to the units of other classes made infinite."""
    return np.where(unit_classes == targets[:, None], distances, np.inf)


class Curve:
    """Scores units on preprocessed rows. Large data is sampled, so that watching costs less than fitting."""

    def __init__(
        self, training: tuple[Floats, Indices], validation: tuple[Floats, Indices] | None, most_rows: int
    ) -> None:
        self._training = _sample(*training, most_rows)
        self._validation = None if validation is None else _sample(*validation, most_rows)
        self.points: list[dict[str, Any]] = []

    def record(self, epoch: int, units: Units, unit_classes: Indices, matrix: Floats | None = None) -> dict[str, Any]:
        """Refinement gives its `matrix`. The loss is then what that lowers, the cross-entropy, and no distance."""

        def measure(rows: Floats) -> Floats:
            return units.distances(rows if matrix is None else rows @ matrix)

        rows, targets = self._training
        distances = measure(rows)
        losses = np.square(own_class_only(distances, unit_classes, targets).min(axis=1))
        if matrix is not None:
            scores = nearest_scores(distances, np.unique(unit_classes, return_index=True)[1])
            losses += np.logaddexp.reduce(scores, axis=1)
        point: dict[str, Any] = {
            "epoch": epoch,
            "loss": float(np.mean(losses)),
            "train_accuracy": _accuracy(distances, unit_classes, targets),
            "validation_accuracy": None,
        }
        if self._validation is not None:
            rows, targets = self._validation
            with np.errstate(all="ignore"):
                point["validation_accuracy"] = _accuracy(measure(rows), unit_classes, targets)
        self.points.append(point)
        return point


def _accuracy(distances: Floats, unit_classes: Indices, targets: Indices) -> float:
    return float(np.mean(unit_classes[distances.argmin(axis=1)] == targets))


def _sample(rows: Floats, targets: Indices, most: int) -> tuple[Floats, Indices]:
    return at_most(rows, most), at_most(targets, most)
