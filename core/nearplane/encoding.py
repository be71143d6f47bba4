"""From a raw row to the columns that the units, the views and the novelty test all start from."""

from functools import cached_property
from itertools import takewhile
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from nearplane.data import Feature, Flags, Floats, Indices, row_blocks
from nearplane.errors import InvalidInput
from nearplane.format import Stored, require
from nearplane.steps.chain import ROW_TRANSFORMS
from nearplane.steps.spectral import Cut
from nearplane.steps.step import Step, apply_steps, count_columns


class Encoding(Stored):
    """Turns features into columns: the numeric ones first, then a 0/1 column for each category.

    `fill` replaces a missing value, and every value of a feature that isn't `used`. The numbers then go
    through `steps`, which are those that the user asked for. `missing` are numbers, such as -999, that mean no value.
    """

    features: Annotated[tuple[Feature, ...], Field(min_length=1)]
    used: Annotated[Flags, "features"]
    fill: Annotated[Floats, "features"]
    steps: tuple[Step, ...] = ()
    missing: tuple[float, ...] = ()

    @cached_property
    def numeric(self) -> Indices:
        return np.flatnonzero([feature.categories is None for feature in self.features])

    @cached_property
    def numeric_width(self) -> int:
        return count_columns(self.steps, len(self.numeric))

    @cached_property
    def flags(self) -> int:
        """The number of 0/1 columns."""
        return sum(len(feature.categories or ()) for feature in self.features)

    @cached_property
    def width(self) -> int:
        return self.numeric_width + self.flags

    @cached_property
    def indicators(self) -> tuple[Indices, Floats]:
        """For each 0/1 column, its feature and its category."""
        counts = [len(feature.categories or ()) for feature in self.features]
        categories = [category for count in counts for category in range(count)]
        return np.repeat(np.arange(len(counts)), counts), np.array(categories, dtype=np.float64)

    @cached_property
    def _unused(self) -> Flags | None:
        return None if self.used.all() else ~self.used

    @cached_property
    def reached(self) -> Flags:
        """For each feature, whether it is still there after the cuts that the steps begin with."""
        cuts = list(takewhile(lambda step: isinstance(step, Cut), self.steps))
        kept = apply_steps(cuts, self.numeric[None].astype(np.float64))
        return ~np.isin(np.arange(len(self.features)), np.setdiff1d(self.numeric, kept))

    def blank(self, rows: Floats) -> Floats:
        """Gives the rows with NaN for each of the `missing` numbers."""
        if not self.missing:
            return rows
        is_numeric = np.isin(np.arange(len(self.features)), self.numeric)
        return np.where(np.isin(rows, self.missing) & is_numeric, np.nan, rows)

    def share_missing(self, rows: Floats) -> Floats:
        """Gives the share of the used features that each row lacks."""
        return np.asarray((np.isnan(rows) & self.used).sum(axis=1) / np.count_nonzero(self.used))

    def _filled(self, rows: Floats) -> Floats:
        replaced = np.isnan(rows)
        if self._unused is not None:
            replaced |= self._unused
        return np.where(replaced, self.fill, rows) if replaced.any() else np.asarray(rows, np.float64)

    def check_rows(self, rows: Floats, first_row: int = 1) -> None:
        """Refuse a row that a step has no result for."""
        for block in row_blocks(len(rows) if self.steps else 0, len(self.features)):
            numbers = self._filled(rows[block])[:, self.numeric]
            for place, step in enumerate(self.steps):
                with np.errstate(all="ignore"):
                    numbers = step.apply(numbers)
                if len(bad := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
                    row = first_row + block.start + int(bad[0])
                    detail = f'row {row} has {step.refuses}, which the step "{step.kind}" can\'t take'
                    after = f'after the step "{self.steps[place - 1].kind}", ' if place else ""
                    raise InvalidInput("invalid_value", after + detail)

    def apply(self, rows: Floats) -> Floats:
        """Takes (rows, features) to (rows, width), which may be the very same array."""
        filled = self._filled(rows)
        if len(self.numeric) == len(self.features):
            return apply_steps(self.steps, filled)
        sources, categories = self.indicators
        numbers = apply_steps(self.steps, filled[:, self.numeric])
        return np.concatenate([numbers, filled[:, sources] == categories], axis=1)

    def gather(self, amounts: Floats) -> Floats:
        """Credit (rows, width) amounts to the features behind the columns, as (rows, features)."""
        gathered = np.zeros((len(amounts), len(self.features)))
        numbers = amounts[:, : self.numeric_width]
        for step in reversed(self.steps):
            numbers = step.credit(numbers)
        gathered[:, self.numeric] = numbers
        categorical, starts = np.unique(self.indicators[0], return_index=True)
        if len(categorical):
            gathered[:, categorical] = np.add.reduceat(amounts[:, self.numeric_width :], starts, axis=1)
        gathered *= self.used
        return gathered

    def check(self) -> None:
        for listed in ([feature.name for feature in self.features], *(f.categories or () for f in self.features)):
            require(len(set(listed)) == len(listed), "it lists a feature or a category twice")
        self.check_shapes(features=len(self.features))
        require(self.used.any() and self.width > 0, "it uses no feature")

    def describe(self) -> dict[str, Any]:
        """Gives the fields of `/units`, where a last step that `row_transform` can ask for goes by that name."""
        features = [
            {"name": feature.name, "kind": feature.kind, "used": used}
            | ({"fill": fill} if feature.categories is None else {"categories": list(feature.categories)})
            for feature, used, fill in zip(self.features, self.used.tolist(), self.fill.tolist(), strict=True)
        ]
        chain = [step.describe() for step in self.steps]
        is_short = chain[-1:] in ([step.describe()] for steps in ROW_TRANSFORMS.values() for step in steps)
        transform = chain.pop()["step"] if is_short else "none"
        return {"features": features, **({"chain": chain} if chain else {}), "row_transform": transform}
