"""Columns without a header, named by their position. A column too many at the left would shift all the others."""

from itertools import pairwise

from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary, as_text
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.tables.notation import is_missing
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table

_JUDGED_ROWS = 200
_PLACEHOLDERS = {0, -1}


def name_by_position(table: Table, signature: Signature, resample: bool) -> tuple[list[str], list[Notice]]:
    width = len(table.names)
    names = signature.names_by_position(width)
    if names is None or (resample and len(names) < width):
        raise InvalidInput(
            "wrong_width",
            f"the file has no header and {count(width, 'column')}; {signature.owner} expects {len(signature.features)}"
            + ("; `resample` needs a header that gives each column's place" if resample else "")
            + ("; if that column is one sample, set `transpose`" if width == 1 and table.reading else ""),
        )
    if len(names) < width:
        _refuse_ids(table, signature)
        detail = f"the file has no header: the first {len(names)} of its {width} columns were read as the features"
        return names, [Notice("matched_by_position", detail)]
    return names, _review_labels(table, signature, names)


def _refuse_ids(table: Table, signature: Signature) -> None:
    """In the first of too many columns, unless the one after the features has classes."""
    feature, cells = signature.features[0], _first_cells(table, 0)
    after = _first_cells(table, len(signature.features))
    if len(cells) < 3 or not signature.used[0] or _has_class(after, table, signature):
        return
    numbers = [number for cell in cells if (number := table.notation.number(cell)) is not None]
    whole = len(numbers) == len(cells) and not any(number % 1 for number in numbers)
    counts = whole and all(right - left == 1 for left, right in pairwise(numbers))
    # Whole numbers that all differ may be measurements too, so the classes must stand one column too far right.
    later = _first_cells(table, len(signature.features) + 1) if len(table.names) > len(signature.features) + 1 else []
    shifts = whole and len(set(numbers)) == len(numbers) and _has_class(later, table, signature)
    if counts or shifts or (not numbers and feature.categories is None and len(set(cells)) > 2):
        detail = (
            f"without a header, column 1 would be the feature {quote(feature.name)}, but it "
            f"{'counts' if counts else 'seems to name'} the rows, and the file has more columns than {signature.owner} "
            f"has features; {_remedy(signature)}"
        )
        raise InvalidInput("ambiguous_column", detail)


def _review_labels(table: Table, signature: Signature, names: list[str]) -> list[Notice]:
    """Where the label stood in training, numbers that are no classes are rather a feature's."""
    if signature.label not in names or not signature.classes:
        return []
    column, notation = names.index(signature.label), table.notation
    cells = _first_cells(table, column)
    if not cells or _has_class(cells, table, signature):
        return []
    numbers = [number for cell in cells if (number := notation.number(cell)) is not None]
    whole = all(number % 1 == 0 for number in numbers)
    categories = all(as_text(cell) in signature.categories for cell in cells)
    if (len(numbers) < len(cells) and not categories) or (column == 0 and whole):
        return []
    shown = enumerate_some(list(dict.fromkeys(cells)), 3)
    doubt = (
        f"without a header, column {column + 1} would be the label {quote(signature.label)}, but its "
        f"{shown} are none of the classes {enumerate_some(signature.classes, 3)}"
    )
    remedy = _remedy(signature)
    repeating = len(set(numbers)) <= max(1, len(numbers) // 2)
    if numbers and whole and repeating and (type(signature.classes[0]) is int or set(numbers) <= _PLACEHOLDERS):
        return [Notice("matched_by_position", f"{doubt}; if it is a feature, {remedy}")]
    raise InvalidInput("ambiguous_column", f"{doubt}; {remedy}")


def _first_cells(table: Table, column: int) -> list[object]:
    return [cell for cell in next(table.blocks([column])).cells[:_JUDGED_ROWS, 0].tolist() if not is_missing(cell)]


def _has_class(cells: list[object], table: Table, signature: Signature) -> bool:
    classes = Vocabulary([as_text(label) for label in signature.classes])
    return any(classes.find(cell, table.notation.plain) is not None for cell in cells)


def _remedy(signature: Signature) -> str:
    return f"name the columns in a header, or leave only the features: {enumerate_some(signature.known_orders()[0])}"
