"""What every method is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearplane.data import Floats, Indices, Label
from nearplane.errors import Notice
from nearplane.training.curve import Curve
from nearplane.training.progress import Stage
from nearplane.units import Units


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
