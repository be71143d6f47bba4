"""How unusual a row is among the training rows: its two signals, their sum, and the tables that make it a p-value."""

from functools import cached_property
from typing import Annotated

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.format import Stored, require
from nearplane.steps.columns import fuse_steps
from nearplane.steps.step import Step, apply_steps, count_columns
from nearplane.units import Flats, check_unit_classes, least_by_class


class ClassTables(Stored):
    """The `squares` at which each class has the `p_values`."""

    squares: Annotated[Floats, "classes", "points"]
    p_values: Annotated[Floats, "points"]


class Novelty(Stored):
    """Two signals say how far a row lies from each class, and a table turns their sum into a p-value.

    The first is the squared distance to `flats` that only describe the training rows, whose `steps` start from the
    encoded columns. The second is the model's own. That sees small differences between classes, but won't do alone:
    refinement blinds it to whatever doesn't tell them apart, and quantile scaling clips.

    `gains` weighs the signals. `squares` rises and `p_values` falls. Beyond its ends
    the table is level. A row that lacks more than the share `most_missing` of its values lies beyond it, since
    filling them in would make anything look typical.
    """

    steps: tuple[Step, ...]
    flats: Flats
    unit_classes: Annotated[Indices, "units"]
    gains: Annotated[Floats, 2, "classes"]
    squares: Annotated[Floats, "points"]
    p_values: Annotated[Floats, "points"]
    classes: ClassTables | None = None
    most_missing: float = 1.0

    @cached_property
    def _fused(self) -> tuple[Step, ...]:
        return fuse_steps(self.steps)

    def measure(self, encoded: Floats) -> Floats:
        """Gives the first signal, as (rows, classes). It is infinite for a class with no flat."""
        squares = self.flats.squares(apply_steps(self._fused, encoded))
        return least_by_class(squares.T, self.unit_classes, self.gains.shape[1])

    def combine(self, described: Floats, own: Floats) -> Floats:
        """Gives the weighted sum of the two (rows, classes) signals."""
        squares: Floats = described * self.gains[0]
        if self.gains[1].any():
            squares += own * self.gains[1]
        return squares

    def p_value(self, squares: Floats) -> Floats:
        """Gives for the (rows, classes) sums the chance that an ordinary row lies as far from its nearest class."""
        return look_up(squares.min(axis=1), self.squares, self.p_values)

    def class_p_values(self, squares: Floats) -> Floats:
        """Gives for each class the chance that one of its own rows lies as far from it."""
        if (tables := self.classes) is None:
            return self.p_value(squares)[:, None]
        pairs = zip(squares.T, tables.squares, strict=True)
        return np.column_stack([look_up(column, table, tables.p_values) for column, table in pairs])

    def limit(self, alpha: float) -> float:
        """Gives the distance, which is the root of the least sum, from which on a row is novel."""
        return float(np.sqrt(np.interp(-alpha, -self.p_values, self.squares)))

    def directions(self, encoded: Floats) -> Floats:
        """Gives (rows, 2) unit vectors: how each row's distance to its nearest flat divides into along and across."""
        flats, columns = self.flats, apply_steps(self._fused, encoded)
        squares = flats.squares(columns)
        nearest, shares = squares.argmin(axis=0), np.zeros(len(columns))
        for unit in np.unique(nearest):
            rows, basis = nearest == unit, flats.bases[unit]
            lengths = np.vecdot(basis, basis)
            along = np.square((columns[rows] - flats.centers[unit]) @ basis.T) @ (1 / np.maximum(lengths, 1e-300) - 1)
            shares[rows] = flats.gains[unit] * along / squares[unit, rows]
        shares = np.nan_to_num(shares).clip(0, 1)
        return np.sqrt(np.column_stack([shares, 1 - shares]))

    def check(self, columns: int, classes: int) -> None:
        self.flats.check(count_columns(self.steps, columns))
        self.check_shapes(units=len(self.flats), classes=classes)
        check_unit_classes(self.unit_classes, classes)
        require((self.gains[0] > 0).all() and (self.gains[1] >= 0).all(), "novelty.gains must be positive")
        _check_p_values(self.p_values)
        require((np.diff(self.squares) > 0).all(), "novelty.squares must rise")
        if (tables := self.classes) is not None:
            tables.check_shapes(classes=classes)
            _check_p_values(tables.p_values)
            require((np.diff(tables.squares) >= 0).all(), "novelty.classes.squares must never fall")


def look_up(found: Floats, squares: Floats, p_values: Floats) -> Floats:
    # A square that overflowed is NaN, and fmax gives it the least p-value.
    return np.asarray(np.fmax(np.interp(found, squares, p_values), p_values[-1]))


def place_in_plot(squares: Floats, directions: Floats) -> Floats:
    """Gives (rows, 2) distances along the flats and across them, whose hypotenuse is what `Novelty.limit` bounds."""
    return np.asarray(np.sqrt(np.fmin(squares.min(axis=1), 1e300).clip(0))[:, None] * directions)


def _check_p_values(values: Floats) -> None:
    in_order = len(values) > 1 and values[0] <= 1 and values[-1] > 0 and (np.diff(values) <= 0).all()
    require(in_order, "novelty.p_values must never rise, and be above 0 and at most 1")
