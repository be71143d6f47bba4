"""Which features speak for a row's winner against its runner-up, under the whole model."""

from collections.abc import Callable
from itertools import product
from typing import Annotated, Self

import numpy as np

from nearplane.data import Flags, Floats, Indices, row_blocks
from nearplane.encoding import Encoding
from nearplane.format import Stored

_MOST_BANDS = 64
_MOST_ALONE = 1000
"""More numbers than this move in bands, even if they form no curve, since each costs several classifications."""

_STARTS = np.linspace(0.1, 0.9, 17)
_STRETCHES = 3
"""The way is cut into so many. It is odd, so that one of them holds the middle, where a missing value goes missing."""


class Centers(Stored):
    """Each class's typical row as encoded `points`, and which columns lie along a `curve`."""

    points: Annotated[Floats, "classes", "columns"]
    curve: Annotated[Flags, "columns"]

    @classmethod
    def from_fill(cls, encoding: Encoding, classes: int) -> Self:
        """Gives all classes the average row, for a model that was stored without centers."""
        points = encoding.apply(np.full((classes, len(encoding.features)), np.nan))
        return cls(points, np.arange(encoding.width) < encoding.numeric_width * (encoding.numeric_width > _MOST_BANDS))

    def list_moves(self, encoding: Encoding) -> Floats:
        """Gives (moves, columns) shares that add up to 1 in each column: a band, a number, or one feature's categories.

        Bands fade into each other, as an edge would be a peak to a derivative.
        """
        is_number = np.arange(encoding.width) < encoding.numeric_width
        curve = is_number if np.sum(is_number & ~self.curve) > _MOST_ALONE else is_number & self.curve
        places, count = np.flatnonzero(curve), min(_MOST_BANDS, int(curve.sum()))
        peaks = np.linspace(0, len(places) - 1, count)
        bands = np.zeros((count, encoding.width))
        for band, heights in zip(bands, np.eye(count), strict=True):
            band[places] = np.interp(np.arange(len(places)), peaks, heights)
        owners = np.r_[np.arange(encoding.numeric_width), encoding.numeric_width + encoding.indicators[0]]
        return np.concatenate([bands, np.unique(owners[~curve])[:, None] == owners])

    def count_trials(self, encoding: Encoding) -> int:
        """Gives how many classifications the reasons for one row take."""
        return 2 * _STRETCHES * len(self.list_moves(encoding)) + len(_STARTS)


def find_reasons(
    score: Callable[[Floats, Floats], Floats],
    encoding: Encoding,
    centers: Centers,
    rows: Floats,
    pairs: Indices,
    room: int,
) -> Floats:
    """Gives (rows, features) integrated gradients of the winner's lead, by finite differences.

    `pairs` (rows, 2) are each row's winner and runner-up. The way runs to the row from the point between their centers
    at which they tie, so the reasons add up to about the lead. A winner that is paired with itself has no rival, and
    its own score counts. `score` takes encoded and raw rows to (rows, classes), with `room` temporary values for each.
    """

    def lead(which: Indices, columns: Floats, is_read: Flags) -> Floats:
        scores, each = score(columns, np.where(is_read, rows[which], 0.0)), np.arange(len(which))
        winners, rivals = pairs[which].T
        return np.asarray(scores[each, winners] - np.where(rivals == winners, 0.0, scores[each, rivals]))

    moves, every = centers.list_moves(encoding), np.arange(len(rows))
    moved, (first, second) = encoding.gather(moves), centers.points[pairs.T]
    leads = [lead(every, first + share * (second - first), np.array(False)) for share in _STARTS]
    starts = first + _STARTS[np.abs(leads).argmin(axis=0), None] * (second - first)
    ways, gains = encoding.apply(rows) - starts, np.zeros(len(rows) * len(moves))
    for block in row_blocks(len(gains), room):
        row, move = np.divmod(np.arange(block.start, min(block.stop, len(gains))), len(moves))
        for stretch, side in product(range(_STRETCHES), (-1, 1)):
            middle, reach = (stretch + 0.5) / _STRETCHES, side / (2 * _STRETCHES)
            columns = starts[row] + (middle + reach * moves[move]) * ways[row]
            gains[block] += side * lead(row, columns, middle + reach * moved[move] > 0.5)
    shares = moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(np.nan_to_num(gains.reshape(len(rows), len(moves)), posinf=0.0, neginf=0.0) @ shares)
