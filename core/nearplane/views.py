"""Further ways of looking at a row, whose squared distances a blend adds to those of its flats."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.preprocessing import Encoding
from nearplane.steps.step import Step, apply_steps, count_columns


@dataclass(frozen=True, eq=False)
class View:
    """Takes a row to a place among the classes, where each class is the point with 1 in its own column and 0 elsewhere.

    The encoded numbers go through `number_steps`. The categories' 0/1 columns join them, and then one for each
    feature in `gaps`, which is 1 where that is missing. All of these go through `steps`.
    """

    name: str
    number_steps: tuple[Step, ...]
    gaps: Indices
    steps: tuple[Step, ...] = ()
    weight: float = 1.0

    def place(self, encoding: Encoding, rows: Floats) -> Floats:
        """(rows, features) to (rows, classes)."""
        encoded = encoding.apply(rows)
        columns = apply_steps(self.number_steps, encoded[:, : encoding.numeric_width])
        if len(self.gaps) or encoding.width > encoding.numeric_width:
            flags = encoded[:, encoding.numeric_width :], np.isnan(rows[:, self.gaps])
            columns = np.concatenate([columns, *flags], axis=1)
        return apply_steps(self.steps, columns)

    def squares(self, encoding: Encoding, rows: Floats) -> Floats:
        """(rows, features) to (rows, classes): the weighted squared distance to each class's point."""
        return self.weight * class_squares(self.place(encoding, rows))

    def widths(self, encoding: Encoding) -> list[int]:
        """The number of columns before and after each step. A ValueError says which step doesn't fit."""
        numbers = count_columns(self.number_steps, encoding.numeric_width)
        joined = numbers[-1] + encoding.width - encoding.numeric_width + len(self.gaps)
        return numbers + count_columns(self.steps, joined)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "weight": self.weight,
            "number_steps": [step.describe() for step in self.number_steps],
            "gaps": self.gaps.tolist(),
            "steps": [step.describe() for step in self.steps],
        }


def class_squares(places: Floats) -> Floats:
    """(rows, classes) places to their squared distances from each class's point."""
    squares = np.vecdot(places, places)[:, None] + 1 - 2 * places
    return np.asarray(np.maximum(squares, 0, out=squares))
