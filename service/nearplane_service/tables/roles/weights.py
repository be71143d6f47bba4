"""How much each training row counts."""

import numpy as np

from nearplane.data import Flags, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import count, quote
from nearplane_service.tables.cells.values import read_numbers
from nearplane_service.tables.notation import Notation
from nearplane_service.tables.table import Block


def read_weights(block: Block, notation: Notation) -> Floats:
    """From a block of one column. A missing weight is NaN."""
    try:
        weights = read_numbers(block, notation)[:, 0]
    except InvalidInput as error:
        raise InvalidInput("invalid_weight", f"{error.detail.partition(';')[0]}, so it can't be a weight") from None
    if len(negative := np.flatnonzero(weights < 0)):
        place = f"{block.row(negative[0])}, column {quote(block.names[0])}"
        raise InvalidInput("invalid_weight", f"{place}: the weight {weights[negative[0]]:g} is below 0")
    return weights


def keep_weighted(weights: Floats, labelled: Flags, warnings: list[Notice]) -> Flags:
    """The labelled rows that have weight. Those left out are counted in a warning."""
    if len(lacking := np.flatnonzero(labelled & np.isnan(weights))):
        detail = f"row {lacking[0] + 1} has no weight; every labelled row needs one, and 0 leaves it out"
        raise InvalidInput("missing_weight", detail)
    if not (largest := weights[labelled].max()):
        raise InvalidInput("invalid_weight", "every weight is 0, which leaves no row to train on")
    kept: Flags = labelled & (weights / largest > 0)
    if len(weightless := np.flatnonzero(labelled & ~kept)):
        detail = f"left out {count(len(weightless), 'row')} with the weight 0"
        warnings.append(Notice("weightless_rows", detail, row=int(weightless[0]) + 1))
    return kept


def scale_weights(weights: Floats) -> Floats | None:
    """As `LabelledRows` has them."""
    return None if weights.min() == weights.max() else weights / weights.mean()
