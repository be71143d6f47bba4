"""Cells read as numbers or as categories. A missing value becomes NaN or None."""

import math
import re
import unicodedata

import numpy as np

from nearplane.data import LARGEST_VALUE, Floats
from nearplane.errors import InvalidInput
from nearplane_service.errors import quote
from nearplane_service.tables.notation import Notation, is_missing, may_be_number
from nearplane_service.tables.table import Block, Cells

_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


def read_plain_numbers(cells: Cells, notation: Notation) -> Floats | None:
    """The quick way: None unless every cell is an ordinary number, or is missing."""
    values = notation.numbers(cells.ravel().tolist())
    if values is None or (np.abs(values) > LARGEST_VALUE).any():
        return None
    return values.reshape(cells.shape)


def read_numbers(block: Block, notation: Notation) -> Floats:
    """Every column of the block as numbers, or an error that names a cell that is none."""
    if (values := read_plain_numbers(block.cells, notation)) is not None:
        return values
    values = np.empty(block.cells.shape)
    for column, cells in enumerate(block.cells.T):
        plain = read_plain_numbers(cells, notation)
        if plain is None:
            values[:, column] = [_read_number(block, row, column, notation) for row in range(len(cells))]
        else:
            values[:, column] = plain
    return values


def _read_number(block: Block, row: int, column: int, notation: Notation) -> float:
    cell = block.cells[row, column]
    if is_missing(cell):
        return math.nan
    value = notation.number(cell)
    if value is None:
        other_mark = not notation.typed and may_be_number(cell.strip())
        hint = " as this file writes them; if the decimal mark was misjudged, set `decimal`" if other_mark else ""
        raise _refuse(block, row, column, "not_a_number", f"{_describe(cell)} is not a number{hint}")
    if isinstance(value, float) and not math.isfinite(value):
        name = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        remedy = "send null for a missing value" if notation.typed else "leave the cell empty for a missing value"
        raise _refuse(block, row, column, "not_finite", f"{name} is not a finite number; {remedy}")
    if abs(value) > LARGEST_VALUE:
        limit = f"values must lie within ±{LARGEST_VALUE:g}"
        raise _refuse(block, row, column, "value_too_large", f"{quote(value)} is too large; {limit}")
    return float(value)


def read_categories(block: Block, column: int) -> list[str | None]:
    cells = block.cells[:, column].tolist()
    if set(map(type, cells)) == {str}:
        known = {cell: _as_category(cell) for cell in set(cells)}
        return [known[cell] for cell in cells]
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise _refuse(block, row, column, "not_a_category", f"{_describe(cell)} can't name a category")
    return [_as_category(cell) for cell in cells]


def _as_category(cell: object) -> str | None:
    """One spelling for what formats spell differently: 3, 3.0 and "3.0" are one category, as are true and TRUE."""
    if is_missing(cell):
        return None
    text = as_text(cell)
    return whole[1] if (whole := _WHOLE_WITH_ZEROS.fullmatch(text)) else _BOOLEANS.get(text, text)


def as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).rstrip("\0").strip())


def _describe(cell: object) -> str:
    if isinstance(cell, str):
        return f"the text {quote(cell)}"
    if isinstance(cell, list | dict):
        return "an array" if isinstance(cell, list) else "an object"
    return as_text(cell)


def _refuse(block: Block, row: int, column: int, code: str, problem: str) -> InvalidInput:
    return InvalidInput(code, f"{block.row(row)}, column {quote(block.names[column])}: {problem}")
