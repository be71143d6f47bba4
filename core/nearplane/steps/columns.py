"""The steps that training chooses: scaling and bending each column, mixing the columns, and landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from nearplane.data import Floats, Indices
from nearplane.format import require_shape
from nearplane.graph import Value, interpolate
from nearplane.steps.step import PASS, Step

_NEAR = 100
"""In deviations, about."""

_BUCKETS_AN_OCTAVE = 1 << 15
"""Over all columns, which bounds the table of a wide model."""
_OCTAVES = 12
_WIDEST = 1000
"""A lookup takes six times the memory of the knots, and a search holds several. Beyond this it isn't worth that."""

FLOOR = 1e-6
"""Under the root, it keeps rounding errors from being magnified for a row that lies on a landmark."""


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """(v − shift)·factor, with both (columns,)."""

    kind = "scale"
    largest = float(np.finfo(np.float64).max)

    shift: Floats
    factor: Floats

    def apply(self, columns: Floats) -> Floats:
        scaled = columns - self.shift
        scaled *= self.factor
        return scaled

    def export(self, columns: Value, width: int) -> Value:
        return (columns - self.shift) * self.factor

    def fuse(self, following: Step) -> Step | None:
        # Far from the origin, a shift must come first, or it costs digits.
        if not (np.abs(moved := self.shift * self.factor) < _NEAR).all():
            return None
        if isinstance(following, Scale) and not following.shift[self.factor == 0].any():
            shift = self.shift + following.shift / np.where(self.factor == 0, 1.0, self.factor)
            return Scale(shift, self.factor * following.factor)
        if isinstance(following, Mixing) and following.matrix is not None:
            following = Linear(following.matrix, np.zeros(len(moved)))
        if isinstance(following, Linear):
            return Linear(self.factor[:, None] * following.weights, following.bias - moved @ following.weights)
        return None

    def width(self, columns: int) -> int:
        require_shape("shift", self.shift, columns)
        require_shape("factor", self.factor, columns)
        return columns


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Quantiles(Step):
    """A piecewise linear map of each numeric column, level beyond its ends.

    `knots` and `levels` are (columns, points). Knots never fall, and equal knots have equal levels.
    """

    kind = "quantiles"

    knots: Floats
    levels: Floats

    @cached_property
    def _lookup(self) -> "_Lookup":
        return _Lookup.of(self.knots, self.levels)

    def apply(self, numbers: Floats) -> Floats:
        """np.interp for all columns at once, since a call a column would dominate a one-row request."""
        if len(self.knots) > _WIDEST:
            return self._compare(numbers)
        lookup = self._lookup
        values = np.maximum(numbers, lookup.lowest)
        np.minimum(values, lookup.highest, out=values)
        pieces = lookup.pieces.take(lookup.find(values), axis=0, mode="clip")
        values -= pieces[..., 0]
        values /= pieces[..., 1]
        values *= pieces[..., 2]
        values += pieces[..., 3]
        return values

    def _compare(self, numbers: Floats) -> Floats:
        values, points = np.clip(numbers, self.knots[:, 0], self.knots[:, -1]), self.knots.shape[1]
        left = np.arange(0, self.knots.size, points) + (values[..., None] >= self.knots[:, 1:-1]).sum(axis=2)
        start, level = self.knots.take(left), self.levels.take(left)
        lengths, rises = self.knots.take(left + 1) - start, self.levels.take(left + 1) - level
        return np.asarray((values - start) / np.where(lengths > 0, lengths, 1.0) * rises + level)

    def export(self, columns: Value, width: int) -> Value:
        return interpolate(columns, self.knots, self.levels)

    def cost(self, columns: int) -> int:
        return 20 * PASS * columns

    def room(self, columns: int) -> int:
        return max(4 * columns, self.knots.size // 8)

    def width(self, columns: int) -> int:
        require_shape("knots", self.knots, columns, None)
        require_shape("levels", self.levels, *self.knots.shape)
        if self.knots.shape[1] < 2 or (np.diff(self.knots, axis=1) < 0).any():
            raise ValueError("needs knots of at least 2 a column, in order")
        return columns


@dataclass(frozen=True, eq=False)
class _Lookup:
    """Finds a value's piece without comparing it with every knot.

    The leading bits of a positive float rise as its logarithm does. Those of value − `origin` name a bucket, which is
    narrow where a skewed column's knots crowd. Bisection by `strides` then passes the few knots within the bucket.

    `pieces` (columns · room, 4) has each piece's knot, length, rise and level, and `starts` its knot again.
    """

    lowest: Floats
    highest: Floats
    origin: Floats
    dropped_bits: int
    offsets: Indices
    first_pieces: Indices
    strides: tuple[int, ...]
    starts: Floats
    pieces: Floats

    @classmethod
    def of(cls, knots: Floats, levels: Floats) -> Self:
        columns, points = knots.shape
        lowest, highest = knots[:, 0].copy(), knots[:, -1].copy()
        dropped = 52 - int(np.clip(np.log2(_BUCKETS_AN_OCTAVE / max(1, columns)), 0, 8))
        with np.errstate(all="ignore"):
            margin = np.maximum(knots[:, points // 2] - lowest, (highest - lowest) / 2**_OCTAVES)
            origin = np.minimum(lowest - margin, np.nextafter(lowest, -np.inf))
            buckets = (knots - origin[:, None]).view(np.int64) >> dropped
            lengths = np.diff(knots)
        counts = buckets[:, -1] - buckets[:, 0] + 1
        offsets = counts.cumsum() - counts - buckets[:, 0]

        # Of pieces that start at the same knot, only the last is ever used.
        used = (lengths > 0) | (np.arange(points - 1) == points - 2)
        places = used.cumsum(axis=1) - 1
        sharing = np.bincount((buckets[:, :-1] + offsets[:, None])[used & (places > 0)], minlength=counts.sum())
        strides = tuple(2**power for power in reversed(range(int(sharing.max(initial=0)).bit_length())))
        room = points + sum(strides)
        pieces = np.full((columns * room, 4), np.inf)
        parts = knots[:, :-1], np.where(lengths > 0, lengths, 1.0), np.diff(levels), levels[:, :-1]
        pieces[(places + room * np.arange(columns)[:, None])[used]] = np.stack(parts, axis=2)[used]
        earlier = places[:, -1].cumsum() - places[:, -1]
        first = sharing.cumsum() - sharing + np.repeat(room * np.arange(columns) - earlier, counts)
        return cls(lowest, highest, origin, dropped, offsets, first, strides, pieces[:, 0].copy(), pieces)

    def find(self, values: Floats) -> Indices:
        """For (rows, columns) between the outer knots. NaN gets any piece."""
        buckets = (values - self.origin).view(np.int64)
        buckets >>= self.dropped_bits
        buckets += self.offsets
        found = self.first_pieces.take(buckets, mode="clip")
        for stride in self.strides:
            passed = values >= self.starts[stride:].take(found, mode="clip")
            found += passed if stride == 1 else passed * stride
        return found


@dataclass(frozen=True, eq=False)
class Ramps(Step):
    """A column of ranks from 0 to 1 becomes `count` columns, side by side. Each rises from 0 to 1 over its stretch."""

    kind = "ramps"

    count: Annotated[int, Field(ge=1, le=64)]

    def apply(self, columns: Floats) -> Floats:
        ramps = (columns * self.count)[:, :, None] - np.arange(self.count, dtype=np.float64)
        ramps.clip(0, 1, out=ramps)
        return ramps.reshape(len(columns), self.width(columns.shape[1]))

    def export(self, columns: Value, width: int) -> Value:
        ramps = (columns * float(self.count)).reshape_rows(width, 1) - np.arange(self.count, dtype=np.float64)
        return ramps.then("Clip", 0.0, 1.0).reshape_rows(self.width(width))

    def width(self, columns: int) -> int:
        return columns * self.count


@dataclass(frozen=True, eq=False)
class Mixing(Step):
    """The linear map v + (v·down)·up, with `down` (columns, rank) and `up` (rank, columns).

    In this form, wide data needs no columns × columns matrix.
    """

    kind = "mixing"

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

    def export(self, columns: Value, width: int) -> Value:
        return columns + columns @ self.down @ self.up if len(self.up) else columns

    def cost(self, columns: int) -> int:
        return columns * min(columns, 2 * len(self.up))

    def width(self, columns: int) -> int:
        require_shape("down", self.down, columns, None)
        require_shape("up", self.up, self.down.shape[1], columns)
        return columns


@dataclass(frozen=True, eq=False)
class Linear(Step):
    """v·weights + bias, with `weights` (columns, outputs) and `bias` (outputs,)."""

    kind = "linear"

    weights: Floats
    bias: Floats

    def apply(self, columns: Floats) -> Floats:
        outputs = columns @ self.weights
        outputs += self.bias
        return outputs

    def export(self, columns: Value, width: int) -> Value:
        return columns @ self.weights + self.bias

    def cost(self, columns: int) -> int:
        return self.weights.size

    def width(self, columns: int) -> int:
        require_shape("weights", self.weights, columns, None)
        require_shape("bias", self.bias, self.weights.shape[1])
        return len(self.bias)


@dataclass(frozen=True, eq=False)
class Landmarks(Step):
    """exp(−√(‖v − point‖² + 1e-6)) for each of `points` (landmarks, columns)."""

    kind = "landmarks"

    points: Floats

    @cached_property
    def _matrix(self) -> Floats:
        """It takes (v, 1, ‖v‖²) to what is under the root, so that nothing has to be added to the product."""
        lengths = np.vecdot(self.points, self.points) + FLOOR
        return np.ascontiguousarray(np.vstack([-2 * self.points.T, lengths, np.ones(len(lengths))]))

    def squares(self, columns: Floats) -> Floats:
        """Gives what is under the root, as (rows, landmarks)."""
        extended = np.empty((len(columns), len(self._matrix)))
        extended[:, :-2], extended[:, -2], extended[:, -1] = columns, 1, np.vecdot(columns, columns)
        squares = extended @ self._matrix
        # Only far from the origin can rounding pass the floor.
        return np.abs(squares, out=squares)

    def apply(self, columns: Floats) -> Floats:
        values = self.squares(columns)
        np.negative(np.sqrt(values, out=values), out=values)
        return np.exp(values, out=values)

    def export(self, columns: Value, width: int) -> Value:
        squares: Value = columns @ self._matrix[:-2] + self._matrix[-2] + columns.reduce("SumSquare")
        return (-squares.then("Abs").then("Sqrt")).then("Exp")

    def cost(self, columns: int) -> int:
        return len(self.points) * (columns + 6 * PASS)

    def width(self, columns: int) -> int:
        require_shape("points", self.points, None, columns)
        return len(self.points)
