"""Where each training row is in the user's data, and what they call it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Feature, Floats, Indices
from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.tables.cells.values import NO_VALUE, Codes, read_categories
from nearplane_service.tables.table import Table


@dataclass(frozen=True)
class Ids:
    """A column of text: `codes` (rows,) indexes `texts`, or is NO_VALUE."""

    texts: Sequence[str]
    codes: Indices
    column: str

    @classmethod
    def of(cls, codes: Codes[str], column: str) -> "Ids":
        return cls(codes.values, codes.recode(range(len(codes.values))), column)

    @classmethod
    def of_feature(cls, feature: Feature, values: Floats) -> "Ids":
        levels, codes = np.unique(values, return_inverse=True)
        texts = feature.categories
        known = [as_text(level) if texts is None else texts[int(level)] for level in levels[~np.isnan(levels)].tolist()]
        return cls(known, np.where(np.isnan(values), NO_VALUE, codes), feature.name)


@dataclass(frozen=True)
class Origins:
    """`numbers` (rows,) count from 1 among the rows that were sent. `lines` (rows,) are in the file or the sheet."""

    numbers: Indices
    lines: Indices | None = None
    ids: Ids | None = None

    def id(self, row: int) -> str | None:
        """That of the training row at this position."""
        return None if self.ids is None or (code := self.ids.codes[row]) == NO_VALUE else self.ids.texts[code]

    def take(self, chosen: Indices | slice) -> "Origins":
        lines = None if self.lines is None else self.lines[chosen]
        return Origins(self.numbers[chosen], lines, self.ids and replace(self.ids, codes=self.ids.codes[chosen]))


def read_codes(table: Table, column: int) -> Codes[str]:
    codes: Codes[str] = Codes()
    for block in table.blocks([column]):
        codes.extend(read_categories(block, 0, table.notation))
    return codes


def read_ids(table: Table, column: int) -> Ids | None:
    """A column that takes no part in training may hold anything, or be absent from some rows."""
    try:
        codes = read_codes(table, column)
    except InvalidInput:
        return None
    return Ids.of(codes, table.names[column]) if codes.values else None
