"""The step that carries spectra from one instrument to another."""

from typing import Annotated, Self

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.format import require
from nearplane.graph import Value
from nearplane.steps.axis import Axis
from nearplane.steps.step import PASS, Step


class Banded(Step):
    """Of so many `columns`, each new one is a weighted sum of a few, plus its offset.

    A column's first source is the nearest one.
    """

    kind = "banded"

    columns: int
    sources: Annotated[Indices, "width", "terms"]
    weights: Annotated[Floats, "width", "terms"]
    offsets: Annotated[Floats, "width"]

    @classmethod
    def interpolating(cls, axis: Axis, places: Floats) -> Self:
        """Gives the step from rows that have only the axis' columns to their values at the places."""
        sources, weights = axis.interpolate(places)
        order = np.arange(len(places))[:, None], np.argsort(-weights, axis=1)
        return cls(len(axis.places), sources[order], weights[order], np.zeros(len(places)))

    def apply(self, columns: Floats) -> Floats:
        return np.asarray(np.vecdot(columns.take(self.sources, axis=1), self.weights) + self.offsets)

    def export(self, columns: Value, width: int) -> Value:
        return (columns.take(self.sources) * self.weights).reduce("Sum").reshape_rows(len(self.offsets)) + self.offsets

    def width(self, columns: int) -> int:
        fits = self.columns == columns and self.sources.size and np.isin(self.sources, range(columns)).all()
        require(bool(fits), f"has sources that don't fit the {columns} columns")
        return super().width(columns)

    def cost(self, columns: int) -> int:
        return 2 * PASS * self.sources.size

    def room(self, columns: int) -> int:
        return max(columns, self.sources.size)

    def credit(self, amounts: Floats) -> Floats:
        credited = np.zeros((len(amounts), self.columns))
        np.add.at(credited.T, self.sources[:, 0], amounts.T)
        return credited
