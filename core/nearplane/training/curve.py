"""The learning curve: loss and accuracy as the units move."""

from typing import Any

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.units import Units

MOST_POINTS = 500
MOST_ROWS = 10_000


def own_class_only(distances: Floats, unit_classes: Indices, targets: Indices) -> Floats:
    """(rows, units) distances, with those to the units of other classes made infinite."""
    return np.where(unit_classes == targets[:, None], distances, np.inf)


def spread_evenly(last: int, most: int) -> list[int]:
    """At most `most` whole numbers from 0 to `last`, with both ends."""
    return sorted({round(value) for value in np.linspace(0, last, min(most, last + 1)).tolist()})


class Curve:
    """Scores units on preprocessed rows. Large data is sampled, so that watching costs less than fitting."""

    def __init__(self, training: tuple[Floats, Indices], validation: tuple[Floats, Indices] | None) -> None:
        self._training = _sample(*training)
        self._validation = None if validation is None else _sample(*validation)
        self.points: list[dict[str, Any]] = []

    def record(self, epoch: int, units: Units, unit_classes: Indices) -> dict[str, Any]:
        rows, targets = self._training
        distances = units.distances(rows)
        own = own_class_only(distances, unit_classes, targets).min(axis=1)
        point: dict[str, Any] = {
            "epoch": epoch,
            "loss": float(np.mean(np.square(own))),
            "train_accuracy": _accuracy(distances, unit_classes, targets),
            "validation_accuracy": None,
        }
        if self._validation is not None:
            rows, targets = self._validation
            with np.errstate(all="ignore"):
                point["validation_accuracy"] = _accuracy(units.distances(rows), unit_classes, targets)
        self.points.append(point)
        return point


def _accuracy(distances: Floats, unit_classes: Indices, targets: Indices) -> float:
    return float(np.mean(unit_classes[distances.argmin(axis=1)] == targets))


def _sample(rows: Floats, targets: Indices) -> tuple[Floats, Indices]:
    if len(rows) <= MOST_ROWS:
        return rows, targets
    chosen = np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False)
    return rows[chosen], targets[chosen]
