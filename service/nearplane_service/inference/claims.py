"""The class that each row is said to be of."""

from contextlib import suppress

import numpy as np

from nearplane.data import Indices
from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.registry.served import Served
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.notation import Notation
from nearplane_service.tables.table import Block


def find_claim(served: Served, text: str, notation: Notation, place: str) -> int:
    """The index of the class, which may be spelt as a label may be for evaluate."""
    if not text:
        raise InvalidInput("missing_claim", f"{place} is empty; it must name the class that is claimed")
    known, labels = served.model.classes, Labels(notation)
    labels.extend([text], str)
    with suppress(InvalidInput):
        if (target := int(labels.as_classes_of(known)[1][0])) < len(known):
            return target
    raise InvalidInput(
        "unknown_class",
        f"{place} is {quote(text)}; the classes of {served.signature.owner} are {enumerate_some(known)}",
    )


def read_claims(served: Served, block: Block, notation: Notation) -> Indices:
    """From the block's last column."""
    texts = ["" if cell is None else as_text(cell) for cell in block.cells[:, -1].tolist()]
    found: dict[str, int] = {}
    for row, text in enumerate(texts):
        if text not in found:
            found[text] = find_claim(served, text, notation, f"{block.row(row)}, column {quote(block.names[-1])},")
    return np.array([found[text] for text in texts], dtype=np.intp)
