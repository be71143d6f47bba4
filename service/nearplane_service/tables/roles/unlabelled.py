"""Rows that stand for one class, and so may come without labels."""

from collections.abc import Collection, Sequence

from nearplane.data import Feature, Label
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import as_text
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.notation import MISSING, either_number
from nearplane_service.tables.table import Table


def holds_labels(table: Table, column: int, own: Label) -> bool:
    """Words are labels. So are whole numbers, if the class is named by one. Rows sent as JSON must name theirs."""
    if table.reading is None:
        return False
    whole = False
    for block in table.blocks([column]):
        for text in dict.fromkeys(as_text(cell) for cell in block.cells[:, 0].tolist() if cell is not None):
            if not text or text in MISSING:
                continue
            if column in table.added_columns or (number := either_number(table.notation.plain(text))) is None:
                return True
            if not number.is_integer():
                return False
            whole = True
    return whole and (isinstance(own, int) or either_number(own) is not None)


def review_unlabelled(table: Table, features: Sequence[Feature], insisted: Collection[str], own: Label) -> list[Notice]:
    """Say what became of each column that could have been meant as the label."""
    texts = [feature for feature in features if feature.categories and feature.name not in insisted]
    for feature in texts:
        if as_text(own) in (feature.categories or ()):
            raise InvalidInput(
                "no_labels",
                f"no column is the label, but {quote(feature.name)} holds the class {quote(own)}; "
                "name it as `label`, or in `categorical` if it is a feature",
            )
    notices = []
    if table.reading is not None:
        last = table.names[-1]
        also = f", and the last column, {quote(last)}, as a feature" * any(last == each.name for each in features)
        notices.append(unlabelled_notice(own, also))
    if names := [feature.name for feature in texts]:
        detail = f"the text in {enumerate_some(names)} is learnt as a feature; if it is none, set `label` or `ignore`"
        notices.append(Notice("text_as_feature", detail, column=names[0]))
    return notices


def unlabelled_notice(own: Label, also: str = "") -> Notice:
    return Notice("no_label_column", f"with no `label`, every row is taken as the class {quote(own)}{also}")
