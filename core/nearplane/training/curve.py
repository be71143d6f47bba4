"""The learning curve: loss and accuracy as the units move."""

from typing import Any

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.units import Units

MOST_POINTS = 500


def own_class_only(distances: Floats, unit_classes: Indices, targets: Indices) -> Floats:
    """(rows, units) distances, with those to the units of other classes made infinite."""
    return np.where(unit_classes == targets[:, None], distances, np.inf)


def spread_evenly(last: int, most: int) -> list[int]:
    """At most `most` whole numbers from 0 to `last`, with both ends."""
    return sorted({round(value) for value in np.linspace(0, last, min(most, last + 1)).tolist()})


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
            nearest = np.minimum.reduceat(distances, np.unique(unit_classes, return_index=True)[1], axis=1)
            losses += np.logaddexp.reduce(-np.square(nearest), axis=1)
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
    if len(rows) <= most:
        return rows, targets
    chosen = np.random.default_rng(0).choice(len(rows), most, replace=False)
    return rows[chosen], targets[chosen]
