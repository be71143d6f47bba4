"""What every way of fitting units is given, the learning curve that it draws, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import Notice
from nearplane.training.progress import Stage
from nearplane.units import Units, score_classes

MOST_CURVE_POINTS = 500

_MOST_GROWTH, _MOST_DRAWN_VALUES = 4, 10_000_000


def own_class_only(distances: Floats, unit_classes: Indices, targets: Indices) -> Floats:
    """(rows, units) distances, with those to the units of other classes made infinite."""
    return np.where(unit_classes == targets[:, None], distances, np.inf)


@dataclass(frozen=True, eq=False)
class Curve:
    """The learning curve: loss and accuracy as the units move.

    `shown` are training rows and any validation rows, sampled so as to cost less than the fit.
    """

    shown: Sequence[LabelledRows]
    points: list[dict[str, Any]] = field(default_factory=list)

    def record(self, epoch: int, units: Units, unit_classes: Indices, matrix: Floats | None = None) -> dict[str, Any]:
        """Refinement gives its `matrix`. The loss is then what that lowers, the cross-entropy, and no distance."""
        with np.errstate(all="ignore"):
            distances = [units.distances(some.rows if matrix is None else some.rows @ matrix) for some in self.shown]
        losses = np.square(own_class_only(distances[0], unit_classes, self.shown[0].targets).min(axis=1))
        if matrix is not None:
            losses += np.logaddexp.reduce(score_classes(distances[0], unit_classes), axis=1)
        point = {"epoch": epoch, "loss": float(np.mean(losses)), "train_accuracy": None, "validation_accuracy": None}
        for name, some, found in zip(("train", "validation"), self.shown, distances, strict=False):
            point[f"{name}_accuracy"] = float(np.mean(unit_classes[found.argmin(axis=1)] == some.targets))
        self.points.append(point)
        return point


def draw_rows(weights: Floats, each: float | None = None) -> Indices:
    """Gives a row's position once for `each` of its weight, by default the mean, by systematic resampling."""
    ends = np.rint(np.cumsum(weights / (each or weights[weights > 0].mean()))).astype(np.intp)
    return np.repeat(np.arange(len(weights)), np.diff(ends, prepend=0))


@dataclass(frozen=True, kw_only=True)
class Problem(LabelledRows):
    """Preprocessed rows (rows, columns) to fit units to. `curve` is None where no one will look at it.

    `narrowed` rows have lost some directions, to a projection.
    """

    seed: int
    stage: Stage
    curve: Curve | None
    narrowed: bool

    @cached_property
    def members(self) -> dict[int, Indices]:
        """The positions of each class's rows, for the classes that have any, in order."""
        return {int(target): np.flatnonzero(self.targets == target) for target in np.unique(self.targets)}

    def drawn(self) -> Self:
        """For fits that take no weights: each class's rows, repeated or left out in proportion to theirs."""
        classes = [(rows, self.row_weights[rows]) for rows in self.members.values()]
        if all(np.ptp(own) <= 1e-9 * own[0] for _, own in classes):
            return self
        growth = np.clip(_MOST_DRAWN_VALUES / self.rows.size, 1, _MOST_GROWTH)
        chosen = np.concatenate([rows[draw_rows(own, max(own.min(), own.mean() / growth))] for rows, own in classes])
        return replace(self.take(np.sort(chosen)), weights=None).with_class_totals(self.class_totals)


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
