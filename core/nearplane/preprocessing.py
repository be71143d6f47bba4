"""From a raw row to the row z that the units measure: encode, scale, mix."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from nearplane.data import LARGEST_VALUE, Feature, Flags, Floats, Indices, Shared, row_blocks
from nearplane.errors import InvalidInput
from nearplane.params import RowTransform
from nearplane.steps.cut import Cut
from nearplane.steps.mixing import Mixing
from nearplane.steps.quantiles import Quantiles
from nearplane.steps.step import Step, apply_steps, count_columns, step_kinds

# Released pickles look for the two steps here.
__all__ = ["Encoding", "Mixing", "Preprocessing", "Quantiles", "check_row_transform"]


@dataclass(frozen=True, eq=False)
class Encoding(Shared):
    """Turns features into columns: the numeric ones first, then a 0/1 column for each category.

    `fill` (features,) replaces a missing value, and every value of a feature that isn't `used`. The numbers then go
    through `chain`, and then through the step that `row_transform` names.
    """

    features: tuple[Feature, ...]
    used: Flags
    fill: Floats
    row_transform: RowTransform
    chain: tuple[Step, ...] = ()

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return (*self.chain, *_named_steps(self.row_transform))

    @cached_property
    def numeric(self) -> Indices:
        return np.flatnonzero([feature.categories is None for feature in self.features])

    @cached_property
    def numeric_width(self) -> int:
        return count_columns(self.steps, len(self.numeric))[-1]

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

    @cached_property
    def reached(self) -> Flags:
        """For each feature, whether it is still there after the cuts that the chain begins with."""
        cuts = list(takewhile(lambda step: isinstance(step, Cut), self.chain))
        kept = apply_steps(cuts, self.numeric[None].astype(np.float64))
        return ~np.isin(np.arange(len(self.features)), np.setdiff1d(self.numeric, kept))

    def _filled(self, rows: Floats) -> Floats:
        replaced = np.isnan(rows)
        if self._unused is not None:
            replaced |= self._unused
        return np.where(replaced, self.fill, rows) if replaced.any() else rows.astype(np.float64)

    def check_rows(self, rows: Floats, first_row: int = 1) -> None:
        """Refuse a row that a step of the chain has no result for."""
        for block in row_blocks(len(rows) if self.chain else 0, len(self.features)):
            numbers = self._filled(rows[block])[:, self.numeric]
            for place, step in enumerate(self.chain):
                with np.errstate(all="ignore"):
                    numbers = step.apply(numbers)
                if len(bad := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
                    row = first_row + block.start + int(bad[0])
                    detail = f'row {row} has {step.refuses}, which the step "{step.name}" can\'t take'
                    after = f'after the step "{self.chain[place - 1].name}", ' if place else ""
                    raise InvalidInput("invalid_value", after + detail)

    def apply(self, rows: Floats) -> Floats:
        """(rows, features) to a new array of (rows, width)."""
        filled = self._filled(rows)
        if len(self.numeric) == len(self.features):
            return apply_steps(self.steps, filled)
        sources, categories = self._indicators
        numbers = apply_steps(self.steps, filled[:, self.numeric])
        return np.concatenate([numbers, filled[:, sources] == categories], axis=1)

    def gather(self, amounts: Floats) -> Floats:
        """Credit (rows, width) amounts to the features behind the columns, as (rows, features)."""
        gathered = np.zeros((len(amounts), len(self.features)))
        numbers = amounts[:, : self.numeric_width]
        for step in reversed(self.steps):
            numbers = step.credit(numbers)
        gathered[:, self.numeric] = numbers
        categorical, starts = np.unique(self._indicators[0], return_index=True)
        if len(categorical):
            gathered[:, categorical] = np.add.reduceat(amounts[:, self.numeric_width :], starts, axis=1)
        gathered *= self.used
        return gathered


def check_row_transform(features: tuple[Feature, ...], transform: RowTransform) -> None:
    try:
        count_columns(_named_steps(transform), sum(feature.categories is None for feature in features))
    except ValueError as error:
        raise InvalidInput("invalid_parameter", f'row_transform {error}; use "none"') from None


def _named_steps(transform: RowTransform) -> tuple[Step, ...]:
    return () if transform == "none" else (step_kinds()[transform](),)


@dataclass(frozen=True, eq=False)
class Preprocessing(Shared):
    """Every step from a raw row to z, in order. `shift` and `scale` are (columns,)."""

    encoding: Encoding
    quantiles: Quantiles | None
    shift: Floats
    scale: Floats
    mixing: Mixing | None = None

    @cached_property
    def values_per_row(self) -> int:
        """The size of the largest temporary array, for one row."""
        return max(
            self.encoding.width,
            len(self.encoding.features),
            0 if self.quantiles is None else self.quantiles.knots.size // 8,
        )

    def apply(self, rows: Floats) -> Floats:
        """(rows, features) to (rows, columns), for classifying."""
        if self._folded is None:
            return self._scale_and_mix(self._shifted(rows))
        # Column by column in memory, as flats take it.
        return (self._folded @ self._shifted(rows).T).T

    def apply_in_blocks(self, rows: Floats) -> Floats:
        """The same for fitting, step by step."""
        columns = np.empty((len(rows), self.encoding.width))
        for block in row_blocks(len(rows), self.values_per_row):
            columns[block] = self._scale_and_mix(self._shifted(rows[block]))
        return columns

    @cached_property
    def _folded(self) -> Floats | None:
        """Scaling and mixing as one matrix."""
        if self.mixing is None or self.mixing.matrix is None or self.scale.min() < 1 / LARGEST_VALUE:
            return None
        return np.ascontiguousarray(self.mixing.matrix.T / self.scale)

    def _shifted(self, rows: Floats) -> Floats:
        columns, numeric = self.encoding.apply(rows), self.encoding.numeric_width
        if self.quantiles is not None and numeric == self.encoding.width:
            columns = self.quantiles.apply(columns)
        elif self.quantiles is not None:
            columns[:, :numeric] = self.quantiles.apply(columns[:, :numeric])
        columns -= self.shift
        return columns

    def _scale_and_mix(self, columns: Floats) -> Floats:
        columns /= self.scale
        return columns if self.mixing is None else self.mixing.apply(columns)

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
        chain = {"chain": [step.describe() for step in encoding.chain]} if encoding.chain else {}
        return {
            "features": features,
            **chain,
            "row_transform": encoding.row_transform,
            "quantiles": quantiles,
            "shift": self.shift.tolist(),
            "scale": self.scale.tolist(),
            "mixing": mixing,
        }
