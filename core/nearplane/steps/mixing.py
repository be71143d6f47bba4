"""A linear map of all the columns."""

from dataclasses import dataclass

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

    def apply(self, columns: Floats) -> Floats:
        mixed = (columns @ self.down) @ self.up
        mixed += columns
        return mixed

    def width(self, columns: int) -> int:
        require_shape("mixing_down", self.down, columns, None)
        require_shape("mixing_up", self.up, self.down.shape[1], columns)
        return columns
