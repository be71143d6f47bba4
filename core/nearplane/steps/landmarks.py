"""The activations of units of dimension 0."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearplane.data import Floats
from nearplane.steps.step import Step, require_shape

FLOOR = 1e-6
"""Under the root, it keeps rounding errors from being magnified for a row that lies on a landmark."""

_FEW_ROWS = 32
_SMALL_PRODUCT = 1_000_000
"""Up to so many multiplications, OpenBLAS doesn't first copy the points, which for a few rows is most of the work."""


@dataclass(frozen=True, eq=False)
class Landmarks(Step):
    """exp(−√(‖v − point‖² + 1e-6)) for each of `points` (landmarks, columns)."""

    name = "landmarks"

    points: Floats

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.points, self.points) + FLOOR)

    def squares(self, columns: Floats) -> Floats:
        """(rows, landmarks): what is under the root."""
        if 1 < len(columns) <= _FEW_ROWS:
            squares = np.add(
                _multiply_in_slices(self.points, np.ascontiguousarray(-2 * columns.T)).T, self._lengths, order="C"
            )
        else:
            squares = (-2 * columns) @ self.points.T
            squares += self._lengths
        squares += np.vecdot(columns, columns)[:, None]
        return np.maximum(squares, FLOOR, out=squares)

    def apply(self, columns: Floats) -> Floats:
        values = self.squares(columns)
        np.negative(np.sqrt(values, out=values), out=values)
        return np.exp(values, out=values)

    def width(self, columns: int) -> int:
        require_shape("points", self.points, None, columns)
        return len(self.points)


def _multiply_in_slices(left: Floats, right: Floats) -> Floats:
    product, step = np.empty((len(left), right.shape[1])), max(64, _SMALL_PRODUCT // max(1, right.size))
    for start in range(0, len(left), step):
        np.matmul(left[start : start + step], right, out=product[start : start + step])
    return product
