"""Shifting and stretching each column on its own."""

from dataclasses import dataclass

from nearplane.data import Floats
from nearplane.steps.step import Step, require_shape


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """(v − shift)·factor, with both (columns,)."""

    name = "scale"

    shift: Floats
    factor: Floats

    def apply(self, columns: Floats) -> Floats:
        scaled = columns - self.shift
        scaled *= self.factor
        return scaled

    def width(self, columns: int) -> int:
        require_shape("shift", self.shift, columns)
        require_shape("factor", self.factor, columns)
        return columns
