"""A linear map of all the columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearplane.data import Floats
from nearplane.steps.step import Step, require_shape


@dataclass(frozen=True, eq=False)
class Mixing(Step):
    """The linear map v + (v·down)·up, with `down` (columns, rank) and `up` (rank, columns).

    In this form, wide data needs no columns × columns matrix.
    """

    name = "mixing"

    down: Floats
    up: Floats

    @cached_property
    def matrix(self) -> Floats | None:
        """The whole map, where that is no larger than its factors."""
        columns, rank = self.down.shape
        return np.eye(columns) + self.down @ self.up if columns <= 2 * rank else None

    def apply(self, columns: Floats) -> Floats:
        if self.matrix is not None:
            return columns @ self.matrix
        mixed = (columns @ self.down) @ self.up
        mixed += columns
        return mixed

    def width(self, columns: int) -> int:
        require_shape("mixing_down", self.down, columns, None)
        require_shape("mixing_up", self.up, self.down.shape[1], columns)
        return columns
