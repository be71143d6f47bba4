"""Bending each column on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.steps.step import Step, require_shape


@dataclass(frozen=True, eq=False)
class Quantiles(Step):
    """A piecewise linear map of each numeric column, level beyond its ends.

    `knots` and `levels` are (columns, points). Knots never fall, and equal knots have equal levels.
    """

    name = "quantiles"

    knots: Floats
    levels: Floats

    @cached_property
    def _pieces(self) -> tuple[Indices, Floats, Floats]:
        """Each column's start among the flattened knots, the gap after each, and the inner ones (knots, 1, columns)."""
        gaps = np.diff(self.knots, axis=1, append=self.knots[:, -1:])
        starts, inner = np.arange(len(self.knots)) * self.knots.shape[1], self.knots.T[1:-1, None].copy()
        return starts, np.where(gaps > 0, gaps, 1.0).ravel(), inner

    def apply(self, numbers: Floats) -> Floats:
        """np.interp for all columns at once, since a call a column would dominate a one-row request."""
        starts, gaps, inner = self._pieces
        inside = np.minimum(np.maximum(numbers, self.knots[:, 0]), self.knots[:, -1])
        left = starts + (inside >= inner).sum(axis=0, dtype=np.int32)
        low = self.levels.take(left)
        along = (inside - self.knots.take(left)) / gaps.take(left)
        return np.asarray(low + along * (self.levels.take(left + 1) - low))

    def width(self, columns: int) -> int:
        require_shape("quantile_knots", self.knots, columns, None)
        require_shape("quantile_levels", self.levels, *self.knots.shape)
        if self.knots.shape[1] < 2 or (np.diff(self.knots, axis=1) < 0).any():
            raise ValueError("needs quantile_knots of at least 2 a column, in order")
        return columns
