"""What every way of fitting units is given, the learning curve that it draws, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, Label, at_most
from nearplane.errors import Notice
from nearplane.training.progress import Stage
from nearplane.units import Units, score_classes

MOST_CURVE_POINTS = 500

_MOST_GROWTH, _MOST_DRAWN_VALUES = 4, 10_000_000


def own_class_only(distances: Floats, unit_classes: Indices, targets: Indices) -> Floats:
    """(rows, units) distances, with those to the units of other classes made infinite."""
    return np.where(unit_classes == targets[:, None], distances, np.inf)


class Curve:
    """The learning curve: loss and accuracy as the units move. It samples large data, to cost less than the fit."""

    def __init__(
        self, training: tuple[Floats, Indices], validation: tuple[Floats, Indices] | None, most_rows: int
    ) -> None:
        self._training = (at_most(training[0], most_rows), at_most(training[1], most_rows))
        self._validation = validation and (at_most(validation[0], most_rows), at_most(validation[1], most_rows))
        self.points: list[dict[str, Any]] = []

    def record(self, epoch: int, units: Units, unit_classes: Indices, matrix: Floats | None = None) -> dict[str, Any]:
        """Refinement gives its `matrix`. The loss is then what that lowers, the cross-entropy, and no distance."""

        def measure(rows: Floats) -> Floats:
            return units.distances(rows if matrix is None else rows @ matrix)

        rows, targets = self._training
        distances = measure(rows)
        losses = np.square(own_class_only(distances, unit_classes, targets).min(axis=1))
        if matrix is not None:
            losses += np.logaddexp.reduce(score_classes(distances, unit_classes), axis=1)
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


@dataclass(frozen=True, eq=False)
class Problem:
    """Preprocessed rows (rows, columns) to fit units to. `curve` is None where no one will look at it.

    `weights` (rows,) has mean 1. `narrowed` rows have lost some directions, to a projection.
    """

    rows: Floats
    classes: tuple[Label, ...]
    targets: Indices
    weights: Floats
    subclasses: Indices | None
    seed: int
    stage: Stage
    curve: Curve | None = None
    narrowed: bool = False
    groups: Indices | None = None

    @cached_property
    def members(self) -> dict[int, Indices]:
        """The positions of each class's rows, for the classes that have any, in order."""
        return {int(target): np.flatnonzero(self.targets == target) for target in np.unique(self.targets)}

    def drawn(self) -> "Problem":
        """For fits that take no weights: each class's rows, repeated or left out in proportion to theirs."""
        if all(np.ptp(self.weights[rows]) <= 1e-9 * self.weights[rows[0]] for rows in self.members.values()):
            return self
        growth = np.clip(_MOST_DRAWN_VALUES / self.rows.size, 1, _MOST_GROWTH)
        counts, weights = np.empty(len(self.rows), dtype=np.intp), np.empty(len(self.rows))
        for rows in self.members.values():
            own = self.weights[rows]
            counts[rows] = np.diff(np.floor(np.cumsum(own) / max(own.min(), own.mean() / growth) + 0.5), prepend=0)
            weights[rows] = own.sum() / counts[rows].sum()
        chosen = np.repeat(np.arange(len(counts)), counts)
        return replace(
            self,
            rows=self.rows[chosen],
            targets=self.targets[chosen],
            weights=weights[chosen] / weights[chosen].mean(),
            subclasses=None if self.subclasses is None else self.subclasses[chosen],
            groups=None if self.groups is None else self.groups[chosen],
        )


@dataclass(frozen=True, eq=False)
class Solution:
    """With a `matrix` (columns, any), the units are for the rows times that."""

    units: Units
    unit_classes: Indices
    warnings: list[Notice]
    matrix: Floats | None = None


def name_some(names: Sequence[object]) -> str:
    """The first few of a list, for a warning."""
    shown = ", ".join(repr(name) for name in names[:5])
    return shown if len(names) <= 5 else f"{shown} and {len(names) - 5} more"
