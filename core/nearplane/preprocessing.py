"""From a raw row to the row z that the units measure: encode, scale, mix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearplane.data import Feature, Flags, Floats, Indices, row_blocks
from nearplane.errors import InvalidInput
from nearplane.params import RowTransform

_FEWEST_NUMBERS = {"none": 0, "derivative": 2, "snv": 3}


@dataclass(frozen=True, eq=False)
class Encoding:
    """Turns features into columns: the numeric ones first, then a 0/1 column for each category.

    `fill` (features,) replaces a missing value, and every value of a feature that isn't `used`.
    """

    features: tuple[Feature, ...]
    used: Flags
    fill: Floats
    row_transform: RowTransform

    @cached_property
    def numeric(self) -> Indices:
        return np.flatnonzero([feature.categories is None for feature in self.features])

    @cached_property
    def numeric_width(self) -> int:
        return len(self.numeric) - (self.row_transform == "derivative")

    @cached_property
    def width(self) -> int:
        return self.numeric_width + len(self._indicators[0])

    @cached_property
    def _indicators(self) -> tuple[Indices, Floats]:
        """For each 0/1 column, its feature and its category."""
        counts = [len(feature.categories or ()) for feature in self.features]
        categories = [category for count in counts for category in range(count)]
        return np.repeat(np.arange(len(counts)), counts), np.array(categories, dtype=np.float64)

    @cached_property
    def _unused(self) -> Flags | None:
        return None if self.used.all() else ~self.used

    def apply(self, rows: Floats) -> Floats:
        """(rows, features) to a new array of (rows, width)."""
        replaced = np.isnan(rows)
        if self._unused is not None:
            replaced |= self._unused
        filled = np.where(replaced, self.fill, rows)
        if len(self.numeric) == len(self.features):
            return _transform_rows(filled, self.row_transform)
        sources, categories = self._indicators
        numbers = _transform_rows(filled[:, self.numeric], self.row_transform)
        return np.concatenate([numbers, filled[:, sources] == categories], axis=1)

    def gather(self, amounts: Floats) -> Floats:
        """Credit (rows, width) amounts to the features behind the columns, as (rows, features).

        A difference of two neighbours counts half for each.
        """
        gathered = np.zeros((len(amounts), len(self.features)))
        numbers = amounts[:, : self.numeric_width]
        if self.row_transform == "derivative":
            gathered[:, self.numeric[1:]] = numbers / 2
            gathered[:, self.numeric[:-1]] += numbers / 2
        else:
            gathered[:, self.numeric] = numbers
        categorical, starts = np.unique(self._indicators[0], return_index=True)
        if len(categorical):
            gathered[:, categorical] = np.add.reduceat(amounts[:, self.numeric_width :], starts, axis=1)
        gathered *= self.used
        return gathered


def check_row_transform(features: tuple[Feature, ...], transform: RowTransform) -> None:
    numeric = sum(feature.categories is None for feature in features)
    if numeric < _FEWEST_NUMBERS[transform]:
        raise InvalidInput(
            "invalid_parameter",
            f'row_transform "{transform}" needs at least {_FEWEST_NUMBERS[transform]} numeric '
            f'features, and the data has {numeric}; use "none"',
        )


def _transform_rows(numbers: Floats, transform: RowTransform) -> Floats:
    if transform == "derivative":
        return numbers[:, 1:] - numbers[:, :-1]
    if transform == "snv":
        # Taking the first value off first leaves a level row exactly 0, with no rounding to magnify.
        centered = numbers - numbers[:, :1]
        centered -= centered.mean(axis=1, keepdims=True)
        deviation = np.sqrt(np.vecdot(centered, centered) / numbers.shape[1])[:, None]
        return np.asarray(centered / np.where(deviation > 0, deviation, 1.0))
    return numbers


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A piecewise linear map of each numeric column, level beyond its ends.

    `knots` and `levels` are (columns, points). Knots never fall, and equal knots have equal levels.
    """

    knots: Floats
    levels: Floats

    @cached_property
    def _segments(self) -> tuple[Indices, Floats]:
        """Where each column starts among the flattened knots, and the gap that follows each knot."""
        gaps = np.diff(self.knots, axis=1, append=self.knots[:, -1:])
        return np.arange(len(self.knots)) * self.knots.shape[1], np.where(gaps > 0, gaps, 1.0).ravel()

    def apply(self, numbers: Floats) -> Floats:
        """np.interp for all columns at once, since a call a column would dominate a one-row request."""
        starts, gaps = self._segments
        inside = np.minimum(np.maximum(numbers, self.knots[:, 0]), self.knots[:, -1])
        left = starts + (inside[:, :, None] >= self.knots[:, 1:-1]).sum(axis=2)
        low = self.levels.take(left)
        along = (inside - self.knots.take(left)) / gaps.take(left)
        return np.asarray(low + along * (self.levels.take(left + 1) - low))


@dataclass(frozen=True, eq=False)
class Mixing:
    """The linear map v + (v·down)·up, with `down` (columns, rank) and `up` (rank, columns).

    In this form, wide data needs no columns × columns matrix.
    """

    down: Floats
    up: Floats


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Every step from a raw row to z, in order. `shift` and `scale` are (columns,)."""

    encoding: Encoding
    quantiles: Quantiles | None
    shift: Floats
    scale: Floats
    mixing: Mixing | None = None

    @cached_property
    def values_per_row(self) -> int:
        """The size of the largest temporary array, for one row."""
        return max(self.encoding.width, 0 if self.quantiles is None else self.quantiles.knots.size // 8)

    def apply(self, rows: Floats) -> Floats:
        """(rows, features) to (rows, columns)."""
        columns = self.encoding.apply(rows)
        if self.quantiles is not None:
            numbers = columns[:, : self.encoding.numeric_width]
            numbers[:] = self.quantiles.apply(numbers)
        columns -= self.shift
        columns /= self.scale
        if self.mixing is not None:
            columns += (columns @ self.mixing.down) @ self.mixing.up
        return columns

    def apply_in_blocks(self, rows: Floats) -> Floats:
        columns = np.empty((len(rows), self.encoding.width))
        for block in row_blocks(len(rows), self.values_per_row):
            columns[block] = self.apply(rows[block])
        return columns

    def describe(self) -> dict[str, Any]:
        """The steps as plain values, for applying them elsewhere."""
        encoding = self.encoding
        features = [
            {"name": feature.name, "kind": feature.kind, "used": used}
            | ({"fill": fill} if feature.categories is None else {"categories": list(feature.categories)})
            for feature, used, fill in zip(
                encoding.features, encoding.used.tolist(), encoding.fill.tolist(), strict=True
            )
        ]
        quantiles = mixing = None
        if self.quantiles is not None:
            quantiles = []
            for knots, levels in zip(self.quantiles.knots, self.quantiles.levels, strict=True):
                distinct, first = np.unique(knots, return_index=True)
                quantiles.append({"knots": distinct.tolist(), "levels": levels[first].tolist()})
        if self.mixing is not None:
            mixing = {"down": self.mixing.down.tolist(), "up": self.mixing.up.tolist()}
        return {
            "features": features,
            "row_transform": encoding.row_transform,
            "quantiles": quantiles,
            "shift": self.shift.tolist(),
            "scale": self.scale.tolist(),
            "mixing": mixing,
        }
