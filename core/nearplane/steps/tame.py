"""Drawing outliers in."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats
from nearplane.steps.step import Step


@dataclass(frozen=True, eq=False)
class Tame(Step):
    """z / √(1 + (z/3)²), which leaves a standardised value near 0 alone, and keeps any other within ±3."""

    name = "tame"

    def apply(self, columns: Floats) -> Floats:
        # Beyond this the result is ±3 to the last digit, and the square could overflow.
        near = np.minimum(np.maximum(columns, -1e9), 1e9)
        near /= np.sqrt(1 + np.square(near) / 9)
        return near
