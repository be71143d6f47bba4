"""Cells read as numbers or as categories. A missing value becomes NaN or None."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from nearplane.data import LARGEST_VALUE, UNSEEN, Feature, Floats, Indices
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary, as_text, spell_category
from nearplane_service.platform.errors import quote
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.notation import (
    Notation,
    either_number,
    is_dressed_number,
    is_missing,
    is_summary,
    limit_of,
    may_be_number,
    spells_number,
    stands_for_number,
)
from nearplane_service.tables.table import Block, Cells, Table

Value = TypeVar("Value")

BELOW_LIMIT = "set `below_limit` to missing, zero or half to say what such values count as"
NO_VALUE = -1


def read_plain_numbers(cells: Cells, notation: Notation) -> Floats | None:
    """Read cells the quick way, or give None unless each is an ordinary number or is missing."""
    values = notation.numbers(cells.ravel().tolist())
    if values is None or (np.abs(values) > LARGEST_VALUE).any():
        return None
    return values.reshape(cells.shape)


def read_numbers(block: Block, notation: Notation) -> Floats:
    """Read every column of the block as numbers, or refuse a cell that is none."""
    if (values := read_plain_numbers(block.cells, notation)) is not None:
        return values
    return np.column_stack([read_column(block, column, notation) for column in range(len(block.names))])


def read_column(block: Block, column: int, notation: Notation) -> Floats:
    if (values := read_plain_numbers(block.cells[:, column], notation)) is not None:
        return values
    return np.array([_read_number(block, row, column, notation) for row in range(len(block.cells))])


def _read_number(block: Block, row: int, column: int, notation: Notation) -> float:
    cell = block.cells[row, column]
    if is_missing(cell):
        return math.nan
    value = notation.number(cell)
    if value is None:
        hint = "" if notation.typed else _explain_text(block, row, column)
        raise _refuse(block, row, column, "not_a_number", f"{_describe(cell)} is not a number{hint}")
    if isinstance(value, float) and not math.isfinite(value):
        name = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        remedy = "send null for a missing value" if notation.typed else "leave the cell empty for a missing value"
        raise _refuse(block, row, column, "not_finite", f"{name} is not a finite number; {remedy}")
    if abs(value) > LARGEST_VALUE:
        limit = f"values must lie within ±{LARGEST_VALUE:g}"
        raise _refuse(block, row, column, "value_too_large", f"{quote(value)} is too large; {limit}")
    return float(value)


def _explain_text(block: Block, row: int, column: int) -> str:
    cell = block.cells[row, column].strip()
    if may_be_number(cell):
        return " as this file writes them; if the decimal mark was misjudged, set `decimal`"
    if limit_of(cell) is not None:
        return f"; {BELOW_LIMIT}"
    if is_dressed_number(cell) or any(word.lstrip("<>≤≥=~≈+-")[:1].isdigit() for word in cell.split()):
        return "; write bare numbers, such as -2.5, or train with the column named in `categorical`"
    remedy = "; if it stands for no value, name it in `missing`"
    if stands_for_number(cell) or cell in block.cells[row + 1 :, column].tolist() or len(block.cells) == 1:
        return remedy
    is_wordy = not any(may_be_number(other.strip()) for other in block.cells[row].tolist() if other)
    if block.lines is not None and block.start + row < (3 if is_wordy else 1):
        return f"; if this row is part of the header, set `header_rows`, or `skip_rows` for a title above it{remedy}"
    if is_wordy or is_summary(cell):
        return f"; if this row is a note, a total or a second header, remove it{remedy}"
    return remedy


def read_categories(block: Block, column: int, notation: Notation) -> list[str | None]:
    return _read_each(block, column, lambda cell: None if is_missing(cell) else spell_category(cell, notation.plain))


def read_known_categories(block: Block, column: int, notation: Notation, known: Vocabulary) -> list[float]:
    """Give each cell's index among a model's categories."""

    def find(cell: object) -> float:
        if is_missing(cell):
            return math.nan
        index = known.find(cell, notation.plain)
        return UNSEEN if index is None else index

    return _read_each(block, column, find)


def _read_each(block: Block, column: int, read: Callable[[object], Value]) -> list[Value]:
    cells = block.cells[:, column].tolist()
    if set(map(type, cells)) <= {str, type(None)}:
        known = {cell: read(cell) for cell in set(cells)}
        return [known[cell] for cell in cells]
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise _refuse(block, row, column, "not_a_category", f"{_describe(cell)} can't name a category")
    return [read(cell) for cell in cells]


def _describe(cell: object) -> str:
    if isinstance(cell, str):
        return f"the text {quote(cell)}"
    if isinstance(cell, list | dict):
        return "an array" if isinstance(cell, list) else "an object"
    return as_text(cell)


def _refuse(block: Block, row: int, column: int, code: str, problem: str) -> InvalidInput:
    return InvalidInput(code, f"{block.row(row)}, column {quote(block.names[column])}: {problem}")


class MissingValues:
    """Rewrites the cells of features. Labels and kept columns stay as they were written."""

    def __init__(self, reading: Reading | None, notation: Notation) -> None:
        self._notation = notation
        self._words = frozenset(word.strip() for word in reading.missing) if reading else frozenset()
        self._numbers = [number for word in self._words if (number := either_number(word)) is not None]
        self._below_limit = reading.below_limit if reading else None
        self._missing = None if notation.typed else ""
        self.warnings: list[Notice] = []

    def read_numbers(self, block: Block) -> Floats:
        return read_numbers(self.as_numbers(block), self._notation)

    def as_numbers(self, block: Block) -> Block:
        return self._rewrite(block, self._below_limit is not None)

    def as_categories(self, block: Block) -> Block:
        """Blank the words for a missing value. Among categories, `<30` is one of them."""
        return self._rewrite(block, False)

    def blank(self, numbers: Floats) -> Floats:
        """Put NaN for the numbers that mean a missing value."""
        return np.where(np.isin(numbers, self._numbers), np.nan, numbers) if self._numbers else numbers

    def _rewrite(self, block: Block, limits: bool) -> Block:
        if not (self._words or limits):
            return block
        cells = block.cells.copy()
        for name, column in zip(block.names, cells.T, strict=True):
            if (plain := read_plain_numbers(column, self._notation)) is not None:
                column[np.isin(plain, self._numbers)] = self._missing
                continue
            for row, cell in enumerate(column.tolist()):
                text = cell.strip() if isinstance(cell, str) else None
                if text in self._words or (self._numbers and self._notation.number(cell) in self._numbers):
                    column[row] = self._missing
                elif limits and text and (limit := limit_of(text)) is not None:
                    column[row] = self._substitute(text, limit, name)
        return replace(block, cells=cells)

    def _substitute(self, text: str, limit: str, name: str) -> object:
        if self._below_limit != "half":
            return self._notation.write(0.0) if self._below_limit == "zero" else self._missing
        if not limit:
            detail = (
                f"{quote(text)} in column {quote(name)} states no limit to halve, so its like are missing values; "
                "to count them as low, set `below_limit` to zero"
            )
            self.warnings = self.warnings or [Notice("limit_unstated", detail, column=name)]
            return self._missing
        value = self._notation.number(limit)
        if value is None and not ("," in limit and spells_number(limit, ".") and spells_number(limit, ",")):
            value = either_number(limit)
        return text if value is None else self._notation.write(value / 2)


class Codes(Generic[Value]):
    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}
        self._parts: list[Indices] = []

    def extend(self, values: Iterable[Value | None]) -> None:
        numbers = self._numbers
        codes = [NO_VALUE if value is None else numbers.setdefault(value, len(numbers)) for value in values]
        self._parts.append(np.array(codes, dtype=np.intp))

    @property
    def values(self) -> list[Value]:
        """Give the distinct values, in order of appearance."""
        return list(self._numbers)

    def recode(self, numbers: Sequence[int]) -> Indices:
        """Give each row's number, from one for each of `values`. A row without a value has NO_VALUE."""
        return np.array([*numbers, NO_VALUE], dtype=np.intp)[np.concatenate(self._parts)]


@dataclass(frozen=True)
class Ids:
    """A column of text: `codes` (rows,) indexes `texts`, or is NO_VALUE."""

    texts: Sequence[str]
    codes: Indices
    column: str

    @classmethod
    def of(cls, codes: Codes[str], column: str) -> "Ids":
        return cls(codes.values, codes.recode(range(len(codes.values))), column)

    def take(self, rows: Indices | slice) -> "Ids":
        return replace(self, codes=self.codes[rows])

    @classmethod
    def of_feature(cls, feature: Feature, values: Floats) -> "Ids":
        levels, codes = np.unique(values, return_inverse=True)
        texts = feature.categories
        known = [as_text(level) if texts is None else texts[int(level)] for level in levels[~np.isnan(levels)].tolist()]
        return cls(known, np.where(np.isnan(values), NO_VALUE, codes), feature.name)


def read_codes(blocks: Iterable[Block], notation: Notation) -> Codes[str]:
    codes: Codes[str] = Codes()
    for block in blocks:
        codes.extend(read_categories(block, 0, notation))
    return codes


def read_ids(table: Table, column: int) -> Ids | None:
    """Read a column as ids, or give None: one that takes no part in training may hold anything."""
    try:
        codes = read_codes(table.blocks([column]), table.notation)
    except InvalidInput:
        return None
    return Ids.of(codes, table.names[column]) if codes.values else None
