"""What every method is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearplane.data import Floats, Indices, Label
from nearplane.errors import Notice
from nearplane.training.curve import Curve
from nearplane.training.progress import Stage
from nearplane.units import Units

_MOST_GROWTH, _MOST_DRAWN_VALUES = 4, 10_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Preprocessed rows (rows, columns) to fit units to. `curve` is None where no one will look at it.

    `weights` (rows,) has mean 1. `narrowed` rows have lost some directions, to a filter or a projection.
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
            groups=None,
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
