"""Further ways of looking at a row, whose squared distances a blend adds to those of its flats."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import takewhile
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from nearplane.data import Floats, Indices
from nearplane.encoding import Encoding
from nearplane.format import Stored, require, require_shape
from nearplane.steps.step import OnNumbers, Step, apply_steps, count_columns, fuse_steps


@dataclass(frozen=True, eq=False)
class View(Stored):
    """Takes a row to a place among the classes, where each class is the point with 1 in its own column and 0 elsewhere.

    Its `steps` start from the encoded columns, and one for each feature in `gaps`, which is 1 where it is missing.
    """

    name: str
    gaps: Indices
    steps: tuple[Step, ...]
    weight: Annotated[float, Field(gt=0)] = 1.0

    def columns(self, encoded: Floats, rows: Floats) -> Floats:
        """Gives what the steps start from, for the encoded (rows, columns) and the raw (rows, features)."""
        return np.concatenate([encoded, np.isnan(rows[:, self.gaps])], axis=1) if len(self.gaps) else encoded

    def place(self, encoded: Floats, rows: Floats) -> Floats:
        """Gives the (rows, classes) places."""
        return apply_steps(self.steps, self.columns(encoded, rows))

    def check(self, encoding: Encoding, classes: int) -> None:
        require_shape("gaps", self.gaps, None)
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


@dataclass(frozen=True, eq=False)
class Blend:
    """Views with their steps fused. Each has the number of first steps that it has in common with the one before."""

    views: tuple[tuple[View, int], ...]

    @classmethod
    def of(cls, views: Sequence[View]) -> Self:
        fused = [replace(view, steps=fuse_steps(view.steps)) for view in sorted(views, key=lambda view: view.name)]
        return cls(tuple(zip(fused, [0, *map(_count_common_steps, fused, fused[1:])], strict=False)))

    def squares(self, encoded: Floats, rows: Floats) -> Floats:
        """Gives the (classes, rows) sums of the weighted squared distances to each class's point."""
        trail: list[Floats] = []
        total: Any = 0.0
        for view, common in self.views:
            trail = trail[: common + 1] if common else [view.columns(encoded, rows)]
            for step in view.steps[common:]:
                trail.append(step.apply(trail[-1]))
            squares = class_squares(trail[-1])
            squares *= view.weight
            total += squares
        return np.ascontiguousarray(total.T)


def _count_common_steps(first: View, second: View) -> int:
    pairs = zip(first.steps, second.steps, strict=False) if np.array_equal(first.gaps, second.gaps) else ()
    return len(list(takewhile(lambda pair: _are_equal(*pair), pairs)))


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, Step) and type(first) is type(second):
        first, second = (tuple(getattr(step, field.name) for field in fields(step)) for step in (first, second))
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    return bool(np.array_equal(first, second))


def class_squares(places: Floats) -> Floats:
    """(rows, classes) places to their squared distances from each class's point."""
    squares = places * -2
    squares += (np.vecdot(places, places) + 1)[:, None]
    return np.abs(squares, out=squares)
