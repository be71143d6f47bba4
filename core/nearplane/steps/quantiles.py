"""Bending each column on its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.steps.step import Step, require_shape

_BUCKETS_AN_OCTAVE = 1 << 15
"""Over all columns, which bounds the table of a wide model."""
_OCTAVES = 12
_WIDEST = 1000
"""A lookup takes six times the memory of the knots, and a search holds several. Beyond this it isn't worth that."""


@dataclass(frozen=True, eq=False)
class Quantiles(Step):
    """A piecewise linear map of each numeric column, level beyond its ends.

    `knots` and `levels` are (columns, points). Knots never fall, and equal knots have equal levels.
    """

    name = "quantiles"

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

    def width(self, columns: int) -> int:
        require_shape("quantile_knots", self.knots, columns, None)
        require_shape("quantile_levels", self.levels, *self.knots.shape)
        if self.knots.shape[1] < 2 or (np.diff(self.knots, axis=1) < 0).any():
            raise ValueError("needs quantile_knots of at least 2 a column, in order")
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
