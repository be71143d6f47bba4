"""The differences of neighbouring columns."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats
from nearplane.steps.step import Step, require_columns


@dataclass(frozen=True, eq=False)
class Derivative(Step):
    name = "derivative"

    def apply(self, columns: Floats) -> Floats:
        return columns[:, 1:] - columns[:, :-1]

    def width(self, columns: int) -> int:
        require_columns(columns, 2)
        return columns - 1

    def credit(self, amounts: Floats) -> Floats:
        """A difference counts half for each of its two columns."""
        padded = np.pad(amounts / 2, ((0, 0), (1, 1)))
        return padded[:, 1:] + padded[:, :-1]
