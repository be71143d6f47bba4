"""Cutting each column into ramps, so that what follows can bend it, or find a threshold in it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from nearplane.data import Floats
from nearplane.steps.step import Step


@dataclass(frozen=True, eq=False)
class Ramps(Step):
    """A column of ranks from 0 to 1 becomes `count` columns, side by side. Each rises from 0 to 1 over its stretch."""

    name = "ramps"

    count: Annotated[int, Field(ge=1, le=64)]

    def apply(self, columns: Floats) -> Floats:
        ramps = (columns * self.count)[:, :, None] - np.arange(self.count, dtype=np.float64)
        np.minimum(np.maximum(ramps, 0, out=ramps), 1, out=ramps)
        return ramps.reshape(len(columns), self.width(columns.shape[1]))

    def width(self, columns: int) -> int:
        return columns * self.count
