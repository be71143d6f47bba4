"""The activations of units of dimension 0."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearplane.data import Floats
from nearplane.steps.step import Step, require_shape

_FLOOR = 1e-6
"""Under the root, it keeps rounding errors from being magnified for a row that lies on a landmark."""


@dataclass(frozen=True, eq=False)
class Landmarks(Step):
    """exp(−√(‖v − point‖² + 1e-6)) for each of `points` (landmarks, columns)."""

    name = "landmarks"

    points: Floats

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.points, self.points) + _FLOOR)

    def squares(self, columns: Floats) -> Floats:
        """(rows, landmarks): what is under the root."""
        squares = (-2 * columns) @ self.points.T
        squares += self._lengths
        squares += np.vecdot(columns, columns)[:, None]
        return np.maximum(squares, _FLOOR, out=squares)

    def apply(self, columns: Floats) -> Floats:
        values = self.squares(columns)
        np.negative(np.sqrt(values, out=values), out=values)
        return np.exp(values, out=values)

    def width(self, columns: int) -> int:
        require_shape("points", self.points, None, columns)
        return len(self.points)
