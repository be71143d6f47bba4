"""Keeping some ranges of a spectrum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from nearplane.data import Floats, Indices
from nearplane.steps.spectral import Layout, Request
from nearplane.steps.step import Step

_Range = Annotated[tuple[float, float], Field(strict=False)]


@dataclass(frozen=True, eq=False)
class Cut(Step):
    """Of so many `columns`, keeps the `runs` in order, each from its start up to but without its stop."""

    name = "cut"

    columns: int
    runs: tuple[tuple[int, int], ...]

    @classmethod
    def keeping(cls, columns: int, kept: Indices) -> Self:
        runs = np.split(kept, np.flatnonzero(np.diff(kept) != 1) + 1)
        return cls(columns, tuple((int(run[0]), int(run[-1]) + 1) for run in runs))

    @cached_property
    def kept(self) -> Indices:
        return np.concatenate([np.arange(*run) for run in self.runs])

    def apply(self, columns: Floats) -> Floats:
        return columns.take(self.kept, axis=1)

    def width(self, columns: int) -> int:
        width = sum(stop - start for start, stop in self.runs)
        if not (0 < width <= columns == self.columns and all(0 <= a < b <= columns for a, b in self.runs)):
            raise ValueError(f"has runs that don't fit the {columns} columns")
        return width

    def credit(self, amounts: Floats) -> Floats:
        credited = np.zeros((len(amounts), self.columns))
        credited[:, self.kept] = amounts
        return credited

    def lay_out(self, layout: Layout) -> Layout:
        """A piece now also ends wherever columns were left out."""
        inside = self.kept[self.kept < layout.bounds[-1]]
        starts = np.flatnonzero((np.diff(inside) != 1) | np.isin(inside[1:], layout.bounds)) + 1
        return Layout(layout.places[self.kept], (0, *starts.tolist(), len(inside)))


class CutRequest(Request):
    """Keeps the columns whose names lie within the ranges, ends included."""

    step: Literal["cut"]
    ranges: tuple[_Range, ...] = Field(strict=False, min_length=1, max_length=100)

    def fit(self, _: Floats, layout: Layout) -> Cut:
        places = layout.places[: layout.bounds[-1]]
        if np.isnan(places).any():
            raise ValueError("needs columns whose names are numbers, such as wavelengths")
        kept = np.arange(len(layout.places)) >= len(places)
        for low, high in map(sorted, self.ranges):
            inside = (low <= layout.places) & (layout.places <= high)
            if not inside.any():
                raise ValueError(
                    f"finds no column from {low:g} to {high:g}; the axis runs from {places.min():g} to {places.max():g}"
                )
            kept |= inside
        return Cut.keeping(len(kept), np.flatnonzero(kept))
