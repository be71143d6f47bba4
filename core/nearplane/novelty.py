"""How unusual a row is among the training rows, whatever its class."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import BLOCK_VALUES, Floats, row_blocks
from nearplane.preprocessing import Preprocessing
from nearplane.units import Flats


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

    def p_value(self, rows: Floats) -> Floats:
        """(rows, features) to (rows,): the chance that an ordinary row lies at least as far out."""
        with np.errstate(all="ignore"):
            squares = nearest_squares(self.preprocessing, self.flats, rows)
        # A square that overflowed is NaN, and fmax gives it the least p-value.
        p_values: Floats = np.fmax(np.interp(squares, self.squares, self.p_values), self.p_values[-1])
        return p_values


def nearest_squares(preprocessing: Preprocessing, flats: Flats, rows: Floats) -> Floats:
    """Each raw row's squared distance to the nearest flat."""
    if len(rows) * flats.values_per_row <= BLOCK_VALUES:
        return flats.nearest_square(preprocessing.apply(rows))
    blocks = row_blocks(len(rows), flats.values_per_row)
    return np.concatenate([flats.nearest_square(preprocessing.apply(rows[block])) for block in blocks])
