"""Feedback as a table: a column of ids, and one of labels."""

from nearplane.data import Label
from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.platform.errors import TooLarge, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.names import ColumnIndex

MOST_ITEMS, LONGEST_LABEL = 100_000, 1000


def read_items(
    upload: Upload, label: str | None, trained_label: str | None, limits: Limits
) -> tuple[list[tuple[str, Label]], list[str]]:
    """Each id with its label, and where each is in the file. A row that lacks either is passed over."""
    options = upload.options
    # Both columns hold words, so the header can't be told from the rows.
    options = options.model_copy(update={"header": options.header is not False})
    items: list[tuple[str, Label]] = []
    places = []
    with open_examples(Upload(upload.file, options, upload.name), limits) as examples:
        table = examples.table
        index = ColumnIndex(table.names)
        ids = index.find("id")
        if ids is None:
            detail = f"the file needs a column `id`, from classify's outputs; it has {enumerate_some(table.names)}"
            raise InvalidInput("unknown_column", detail)
        # Never the last unasked: in a classify answer, that would score the predictions against themselves.
        usual = trained_label if trained_label and index.find(trained_label) is not None else "label"
        for block in table.blocks([ids, index.require(label or usual, "label")]):
            for row, cells in enumerate(block.cells.tolist()):
                given, text = ("" if cell is None else as_text(cell) for cell in cells)
                if len(text) > LONGEST_LABEL:
                    raise InvalidInput("invalid_label", f"the label of {block.row(row)} is too long: {quote(text)}")
                if given and text:
                    items.append((given[:200], text))
                    places.append(block.row(row))
            if len(items) > MOST_ITEMS:
                raise TooLarge("too_many_rows", f"the file has over {MOST_ITEMS:,} labels; send it in parts")
    if not items:
        raise InvalidInput("no_labels", "no row of the file has both an id and a label")
    return items, places
