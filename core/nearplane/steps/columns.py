"""The steps that training chooses: scaling and bending each column, mixing the columns, and landmarks."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from nearplane.data import Floats
from nearplane.graph import Value, interpolate
from nearplane.steps.step import Step

FLOOR = 1e-6
"""Under the root, it keeps rounding errors from being magnified for a row that lies on a landmark."""


class Scale(Step):
    """(v − shift)·factor."""

    kind = "scale"
    largest = float(np.finfo(np.float64).max)

    shift: Annotated[Floats, "columns"]
    factor: Annotated[Floats, "columns"]

    def apply(self, columns: Floats) -> Floats:
        scaled = columns - self.shift
        scaled *= self.factor
        return scaled

    def export(self, columns: Value, width: int) -> Value:
        return (columns - self.shift) * self.factor


class SoftClip(Step):
    """z / √(1 + (z/3)²), which leaves a standardised value near 0 alone, and keeps any other within ±3."""

    kind = "tame"

    def apply(self, columns: Floats) -> Floats:
        # Beyond this the result is ±3 to the last digit, and the square could overflow.
        near: Floats = columns.clip(-1e9, 1e9)
        divisors = np.square(near / 3)
        divisors += 1
        near /= np.sqrt(divisors, out=divisors)
        return near

    def export(self, columns: Value, width: int) -> Value:
        near = columns.then("Clip", -1e9, 1e9)
        return near / (near * near / 9.0 + 1.0).then("Sqrt")


class Quantiles(Step):
    """A piecewise linear map of each numeric column, level beyond its ends.

    Knots never fall, and equal knots have equal levels.
    """

    kind = "quantiles"

    knots: Annotated[Floats, "columns", "points"]
    levels: Annotated[Floats, "columns", "points"]

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        """The inner knots, as (knots, columns, 1), and each piece's knot, length, rise and level, column by column."""
        lengths = np.diff(self.knots)
        parts = self.knots[:, :-1], np.where(lengths > 0, lengths, 1.0), np.diff(self.levels), self.levels[:, :-1]
        return self.knots.T[1:-1, :, None].copy(), np.stack(parts, axis=2).reshape(-1, 4)

    def apply(self, numbers: Floats) -> Floats:
        """np.interp for all columns at once, since a call a column would dominate a one-row request."""
        (inner, pieces), count = self._pieces, self.knots.shape[1] - 1
        values = np.minimum(np.maximum(numbers, self.knots[:, 0]), self.knots[:, -1])
        # Along the rows, and counted in bytes, comparing with every knot is quicker than bisection.
        passed = (values.T.copy() >= inner).view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(count))
        found = pieces.take(passed.T + np.arange(0, len(pieces), count), axis=0)
        values -= found[..., 0]
        values /= found[..., 1]
        values *= found[..., 2]
        values += found[..., 3]
        return values

    def export(self, columns: Value, width: int) -> Value:
        return interpolate(columns, self.knots, self.levels)

    def room(self, columns: int) -> int:
        return max(4 * columns, self.knots.size // 8)

    def width(self, columns: int) -> int:
        self.check_shapes(columns=columns)
        if self.knots.shape[1] < 2 or (np.diff(self.knots, axis=1) < 0).any():
            raise ValueError("needs knots of at least 2 a column, in order")
        return columns


class Ramps(Step):
    """A column of ranks from 0 to 1 becomes `count` columns, side by side. Each rises from 0 to 1 over its stretch."""

    kind = "ramps"

    count: Annotated[int, Field(ge=1, le=64)]

    def apply(self, columns: Floats) -> Floats:
        ramps = np.repeat(columns * self.count, self.count, axis=1)
        ramps -= np.arange(ramps.shape[1], dtype=np.float64) % self.count
        return ramps.clip(0, 1, out=ramps)

    def export(self, columns: Value, width: int) -> Value:
        ramps = (columns * float(self.count)).reshape_rows(width, 1) - np.arange(self.count, dtype=np.float64)
        return ramps.then("Clip", 0.0, 1.0).reshape_rows(self.width(width))

    def width(self, columns: int) -> int:
        return columns * self.count


class Mixing(Step):
    """The linear map v + (v·down)·up.

    In this form, wide data needs no columns × columns matrix.
    """

    kind = "mixing"

    down: Annotated[Floats, "columns", "rank"]
    up: Annotated[Floats, "rank", "columns"]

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

    def export(self, columns: Value, width: int) -> Value:
        return columns + columns @ self.down @ self.up if len(self.up) else columns


class Linear(Step):
    """v·weights + bias."""

    kind = "linear"

    weights: Annotated[Floats, "columns", "width"]
    bias: Annotated[Floats, "width"]

    def apply(self, columns: Floats) -> Floats:
        outputs = columns @ self.weights
        outputs += self.bias
        return outputs

    def export(self, columns: Value, width: int) -> Value:
        return columns @ self.weights + self.bias


class Landmarks(Step):
    """exp(−√(‖v − point‖² + 1e-6)) for each of `points`."""

    kind = "landmarks"

    points: Annotated[Floats, "width", "columns"]

    @cached_property
    def _matrix(self) -> Floats:
        """It takes (v, 1, ‖v‖²) to what is under the root, so that nothing has to be added to the product."""
        lengths = np.vecdot(self.points, self.points) + FLOOR
        return np.ascontiguousarray(np.vstack([-2 * self.points.T, lengths, np.ones(len(lengths))]))

    def apply(self, columns: Floats) -> Floats:
        extended = np.empty((len(columns), len(self._matrix)))
        extended[:, :-2], extended[:, -2], extended[:, -1] = columns, 1, np.vecdot(columns, columns)
        values = extended @ self._matrix
        # Only far from the origin can rounding pass the floor.
        np.sqrt(np.abs(values, out=values), out=values)
        return np.exp(np.negative(values, out=values), out=values)

    def export(self, columns: Value, width: int) -> Value:
        squares: Value = columns @ self._matrix[:-2] + self._matrix[-2] + columns.reduce("SumSquare")
        return (-squares.then("Abs").then("Sqrt")).then("Exp")


def fuse_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Gives the steps with a last scale and mixing as one linear map, which halves their time."""
    match steps:
        # Far from the origin, a shift must come first, or it costs digits.
        case [*first, Scale(shift, factor), Mixing(matrix=np.ndarray() as matrix)] if (abs(shift * factor) < 100).all():
            return *first, Linear(factor[:, None] * matrix, -(shift * factor) @ matrix)
    return steps
