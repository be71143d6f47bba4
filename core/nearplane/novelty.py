"""How unusual a row is among the training rows, whatever its class."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import CLASSIFYING_VALUES, Floats, Indices, row_blocks
from nearplane.preprocessing import Preprocessing
from nearplane.units import Flats


@dataclass(frozen=True, eq=False)
class ClassTables:
    """The class of each flat, in order, and the `squares` (classes, points) at which a class has the `p_values`."""

    unit_classes: Indices
    squares: Floats
    p_values: Floats


@dataclass(frozen=True, eq=False)
class Novelty:
    """Flats that only describe the training rows, and a table from squared distance to p-value.

    The classifier's own units won't do: refinement blinds them to whatever doesn't tell the classes
    apart, quantile scaling clips, and a hyperplane measures a single direction.

    `squares` (points,) rises and `p_values` (points,) falls. Beyond its ends the table is level.
    """

    preprocessing: Preprocessing
    flats: Flats
    squares: Floats
    p_values: Floats
    classes: ClassTables | None = None

    def p_value(self, rows: Floats) -> Floats:
        """(rows, features) to (rows,): the chance that an ordinary row lies at least as far out."""
        with np.errstate(all="ignore"):
            squares = nearest_squares(self.preprocessing, self.flats, rows)
        # A square that overflowed is NaN, and fmax gives it the least p-value.
        p_values: Floats = np.fmax(np.interp(squares, self.squares, self.p_values), self.p_values[-1])
        return p_values

    def class_p_values(self, rows: Floats) -> Floats:
        """(rows, features) to (rows, classes). A class with no flat has the least."""
        tables = self.classes
        assert tables is not None
        with np.errstate(all="ignore"):
            values = class_squares(self.preprocessing, self.flats, tables.unit_classes, len(tables.squares), rows)
        for column, squares in zip(values.T, tables.squares, strict=True):
            column[:] = np.fmax(np.interp(column, squares, tables.p_values), tables.p_values[-1])
        return values


def class_squares(
    preprocessing: Preprocessing, flats: Flats, unit_classes: Indices, classes: int, rows: Floats
) -> Floats:
    """(rows, classes): each raw row's squared distance to each class's nearest flat, or infinity where it has none."""
    present, starts = np.unique(unit_classes, return_index=True)
    squares = np.full((len(rows), classes), np.inf)
    for block in row_blocks(len(rows), flats.values_per_row):
        squares[block, present] = np.minimum.reduceat(flats.squares(preprocessing.apply(rows[block])), starts, axis=1)
    return squares


def nearest_squares(preprocessing: Preprocessing, flats: Flats, rows: Floats) -> Floats:
    """Each raw row's squared distance to the nearest flat."""
    if len(rows) * flats.values_per_row <= CLASSIFYING_VALUES:
        return flats.nearest_square(preprocessing.apply(rows))
    blocks = row_blocks(len(rows), flats.values_per_row, CLASSIFYING_VALUES)
    return np.concatenate([flats.nearest_square(preprocessing.apply(rows[block])) for block in blocks])
