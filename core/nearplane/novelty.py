"""How unusual a row is among the training rows, whatever its class."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.format import Stored, require, require_shape
from nearplane.steps.step import Step, apply_steps, count_columns
from nearplane.units import Flats, check_unit_classes


@dataclass(frozen=True, eq=False)
class ClassTables(Stored):
    """The class of each flat, in order, and the `squares` (classes, points) at which a class has the `p_values`."""

    unit_classes: Indices
    squares: Floats
    p_values: Floats


@dataclass(frozen=True, eq=False)
class Novelty(Stored):
    """Flats that only describe the training rows, and a table from squared distance to p-value.

    The classifier's own units won't do: refinement blinds them to whatever doesn't tell the classes
    apart, quantile scaling clips, and a hyperplane measures a single direction.

    Its `steps` start from the encoded columns. `squares` (points,) rises and `p_values` (points,) falls.
    Beyond its ends the table is level.
    """

    steps: tuple[Step, ...]
    flats: Flats
    squares: Floats
    p_values: Floats
    classes: ClassTables | None = None

    def p_value(self, encoded: Floats) -> Floats:
        """Gives for each row the chance that an ordinary row lies at least as far out."""
        return self.look_up(self.flats.nearest_square(apply_steps(self.steps, encoded)))

    def look_up(self, squares: Floats) -> Floats:
        return _look_up(squares, self.squares, self.p_values)

    def class_p_values(self, encoded: Floats) -> Floats:
        """Gives the same as (rows, classes). A class with no flat has the least."""
        tables = self.classes
        assert tables is not None
        squares = self.flats.class_squares(apply_steps(self.steps, encoded), tables.unit_classes, len(tables.squares))
        pairs = zip(squares.T, tables.squares, strict=True)
        return np.column_stack([_look_up(column, table, tables.p_values) for column, table in pairs])

    def check(self, columns: int, classes: int) -> None:
        self.flats.check(count_columns(self.steps, columns))
        require(len(self.flats) > 0, "its novelty test has no flats")
        _check_p_values(self.p_values)
        require_shape("novelty.squares", self.squares, len(self.p_values))
        require((np.diff(self.squares) > 0).all(), "novelty.squares must rise")
        if (tables := self.classes) is not None:
            check_unit_classes(tables.unit_classes, len(self.flats), classes)
            _check_p_values(tables.p_values)
            require_shape("novelty.classes.squares", tables.squares, classes, len(tables.p_values))
            require((np.diff(tables.squares) >= 0).all(), "novelty.classes.squares must never fall")


def _look_up(found: Floats, squares: Floats, p_values: Floats) -> Floats:
    # A square that overflowed is NaN, and fmax gives it the least p-value.
    return np.asarray(np.fmax(np.interp(found, squares, p_values), p_values[-1]))


def _check_p_values(values: Floats) -> None:
    require_shape("p_values", values, None)
    in_order = len(values) > 1 and values[0] <= 1 and values[-1] > 0 and (np.diff(values) <= 0).all()
    require(in_order, "novelty.p_values must never rise, and be above 0 and at most 1")
