"""What the user says stands in place of a measurement: more words for a gap, and values below a limit of detection."""

from dataclasses import replace

import numpy as np

from nearplane.data import Floats
from nearplane.errors import Notice
from nearplane_service.platform.errors import quote
from nearplane_service.tables.cells.values import read_plain_numbers
from nearplane_service.tables.notation import Notation, either_number, is_number_with, limit_of
from nearplane_service.tables.options import Reading
from nearplane_service.tables.table import Block


class Gaps:
    """Rewrites the cells of features. Labels and kept columns stay as they were written."""

    def __init__(self, reading: Reading | None, notation: Notation) -> None:
        self._notation = notation
        self._words = frozenset(word.strip() for word in reading.missing) if reading else frozenset()
        self._numbers = [number for word in self._words if (number := either_number(word)) is not None]
        self._below_limit = reading.below_limit if reading else None
        self._gap = None if notation.typed else ""
        self.warnings: list[Notice] = []

    def as_numbers(self, block: Block) -> Block:
        return self._rewrite(block, self._below_limit is not None)

    def as_categories(self, block: Block) -> Block:
        """Among categories, `<30` is one of them."""
        return self._rewrite(block, False)

    def blank(self, numbers: Floats) -> Floats:
        """For cells that are numbers already."""
        return np.where(np.isin(numbers, self._numbers), np.nan, numbers) if self._numbers else numbers

    def _rewrite(self, block: Block, limits: bool) -> Block:
        if not (self._words or limits):
            return block
        cells = block.cells.copy()
        for name, column in zip(block.names, cells.T, strict=True):
            if (plain := read_plain_numbers(column, self._notation)) is not None:
                column[np.isin(plain, self._numbers)] = self._gap
                continue
            for row, cell in enumerate(column.tolist()):
                text = cell.strip() if isinstance(cell, str) else None
                if text in self._words or (self._numbers and self._notation.number(cell) in self._numbers):
                    column[row] = self._gap
                elif limits and text and (limit := limit_of(text)) is not None:
                    column[row] = self._substitute(text, limit, name)
        return replace(block, cells=cells)

    def _substitute(self, text: str, limit: str, name: str) -> object:
        if self._below_limit != "half":
            return self._notation.write(0.0) if self._below_limit == "zero" else self._gap
        if not limit:
            detail = (
                f"{quote(text)} in column {quote(name)} states no limit to halve, so its like are missing values; "
                "to count them as low, set `below_limit` to zero"
            )
            self.warnings = self.warnings or [Notice("limit_unstated", detail, column=name)]
            return self._gap
        value = self._notation.number(limit)
        if value is None and not ("," in limit and is_number_with(limit, ".") and is_number_with(limit, ",")):
            value = either_number(limit)
        return text if value is None else self._notation.write(value / 2)
