"""Cells read as numbers or as categories. A missing value becomes NaN or None."""

import math
import re

import numpy as np

from nearplane.data import LARGEST_VALUE, Floats
from nearplane.errors import InvalidInput
from nearplane_service.errors import quote
from nearplane_service.tables.table import Block, Cells

MISSING = frozenset({"", "NA", "?", "nan", "NaN", "null", "NULL"})

_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)", re.IGNORECASE)
_NOT_IN_A_NUMBER = re.compile(r"[^0-9.eE+\- ]")


def spells_number(text: str) -> bool:
    """Stricter than float(), which also takes `1_2` and the digits of other scripts."""
    return _NUMBER.fullmatch(text) is not None


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip() in MISSING)


def is_number(cell: object, typed: bool) -> bool:
    if typed:
        return type(cell) in (int, float)
    return isinstance(cell, str) and spells_number(cell.strip())


def read_plain_numbers(cells: Cells, typed: bool) -> Floats | None:
    """The quick way: None unless every cell is an ordinary number."""
    flat = cells.ravel().tolist()
    if typed:
        if not {int, float}.issuperset(map(type, flat)):
            return None
    elif _NOT_IN_A_NUMBER.search("".join(flat)):
        return None
    try:
        values = cells.astype(np.float64)
    except (ValueError, OverflowError):
        return None
    return values if (np.abs(values) <= LARGEST_VALUE).all() else None


def read_numbers(block: Block, typed: bool) -> Floats:
    """Every column of the block as numbers, or an error that names the first cell that is none."""
    if (values := read_plain_numbers(block.cells, typed)) is not None:
        return values
    values = np.empty(block.cells.shape)
    for column, cells in enumerate(block.cells.T):
        plain = read_plain_numbers(cells, typed)
        if plain is None:
            values[:, column] = [_read_number(block, row, column, typed) for row in range(len(cells))]
        else:
            values[:, column] = plain
    return values


def _read_number(block: Block, row: int, column: int, typed: bool) -> float:
    cell = block.cells[row, column]
    if is_missing(cell):
        return math.nan
    if not is_number(cell, typed):
        raise _refuse(block, row, column, "not_a_number", f"{_describe(cell)} is not a number")
    value = cell if typed else float(cell)
    if isinstance(value, float) and not math.isfinite(value):
        name = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        remedy = "send null for a missing value" if typed else "leave the cell empty for a missing value"
        raise _refuse(block, row, column, "not_finite", f"{name} is not a finite number; {remedy}")
    if abs(value) > LARGEST_VALUE:
        limit = f"values must lie within ±{LARGEST_VALUE:g}"
        raise _refuse(block, row, column, "value_too_large", f"{quote(value)} is too large; {limit}")
    return float(value)


def read_categories(block: Block, column: int) -> list[str | None]:
    """One column as text, in which 3, 3.0 and "3" are the same category."""
    categories = []
    for row, cell in enumerate(block.cells[:, column]):
        if isinstance(cell, list | dict) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise _refuse(block, row, column, "not_a_category", f"{_describe(cell)} can't name a category")
        categories.append(None if is_missing(cell) else as_text(cell))
    return categories


def as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()


def _describe(cell: object) -> str:
    if isinstance(cell, str):
        return f"the text {quote(cell)}"
    if isinstance(cell, list | dict):
        return "an array" if isinstance(cell, list) else "an object"
    return as_text(cell)


def _refuse(block: Block, row: int, column: int, code: str, problem: str) -> InvalidInput:
    return InvalidInput(code, f"{block.row(row)}, column {quote(block.names[column])}: {problem}")
