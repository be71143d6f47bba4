"""Further ways of looking at a row, whose squared distances a blend adds to those of its flats."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from nearplane.data import Floats, Indices
from nearplane.encoding import Encoding
from nearplane.format import Stored, require
from nearplane.steps.step import OnNumbers, Step, apply_steps, count_columns


class View(Stored):
    """Takes a row to a place among the classes, where each class is the point with 1 in its own column and 0 elsewhere.

    Its `steps` start from the encoded columns, and one for each feature in `gaps`, which is 1 where it is missing.
    """

    name: str
    gaps: Annotated[Indices, "gaps"]
    steps: tuple[Step, ...]
    weight: Annotated[float, Field(gt=0)] = 1.0

    def place(self, encoded: Floats, rows: Floats) -> Floats:
        """Gives the (rows, classes) places, for the encoded (rows, columns) and the raw (rows, features)."""
        columns = np.concatenate([encoded, np.isnan(rows[:, self.gaps])], axis=1) if len(self.gaps) else encoded
        return apply_steps(self.steps, columns)

    def check(self, encoding: Encoding, classes: int) -> None:
        self.check_shapes()
        require(np.isin(self.gaps, np.flatnonzero(encoding.used)).all(), "a view has gaps of a feature that isn't used")
        try:
            width = count_columns(self.steps, encoding.width + len(self.gaps))
        except ValueError as error:
            raise ValueError(f"in a view, {error}") from None
        require(width == classes, "a view doesn't end in one column for each class")
        require(not any(isinstance(step, OnNumbers) for step in self.steps[1:]), "a view treats its numbers too late")

    def describe(self) -> dict[str, Any]:
        """Gives the fields of `/units`, which lists the steps for the numbers apart."""
        first = self.steps[0] if self.steps else None
        numbers, rest = (first.steps, self.steps[1:]) if isinstance(first, OnNumbers) else ((), self.steps)
        return {
            "name": self.name,
            "weight": self.weight,
            "number_steps": [step.describe() for step in numbers],
            "gaps": self.gaps.tolist(),
            "steps": [step.describe() for step in rest],
        }


def class_squares(places: Floats) -> Floats:
    """(rows, classes) places to their squared distances from each class's point."""
    squares = places * -2
    squares += (np.vecdot(places, places) + 1)[:, None]
    return np.abs(squares, out=squares)
