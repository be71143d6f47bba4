"""Deciding, from its cells, whether a column holds numbers or categories."""

from collections import Counter

import numpy as np

from nearplane_service.tables.cells.values import read_plain_numbers
from nearplane_service.tables.notation import Notation, is_dressed_number, is_missing, unit_of
from nearplane_service.tables.table import Block

FEW_LEVELS = 10


class Survey:
    """Counts the numbers and the words in each column."""

    def __init__(self, width: int, notation: Notation) -> None:
        self._notation = notation
        self._numbers = np.zeros(width, dtype=np.intp)
        self._words = np.zeros(width, dtype=np.intp)
        self._dressed = np.zeros(width, dtype=np.intp)
        self._levels: list[set[object]] = [set() for _ in range(width)]
        self._few_levels = set(range(width))
        self._units: list[set[str | None]] = [set() for _ in range(width)]
        """What follows the number in each word, until a second kind shows. None is for a word of another form."""

    def add(self, block: Block) -> None:
        for column in list(self._few_levels):
            self._levels[column].update(map(str, block.cells[:, column].tolist()))
            if len(self._levels[column]) > FEW_LEVELS:
                self._few_levels.remove(column)
                self._levels[column].clear()
        values = read_plain_numbers(block.cells, self._notation)
        if values is not None:
            self._numbers += np.count_nonzero(~np.isnan(values), axis=0)
            return
        for column, cells in enumerate(block.cells.T):
            if (plain := read_plain_numbers(cells, self._notation)) is not None:
                self._numbers[column] += np.count_nonzero(~np.isnan(plain))
            else:
                self._count(column, cells.tolist())

    def _count(self, column: int, cells: list[object]) -> None:
        numbers = words = dressed = 0
        for cell, times in ((cell, 1) for cell in cells) if self._notation.typed else Counter(cells).items():
            if is_missing(cell):
                continue
            if self._notation.number(cell) is not None:
                numbers += times
            elif not self._notation.typed and is_dressed_number(str(cell)):
                dressed += times
            else:
                words += times
                if len(self._units[column]) < 2:
                    self._units[column].add(unit_of(str(cell)))
        self._numbers[column] += numbers
        self._words[column] += words
        self._dressed[column] += dressed

    def is_mixed(self, column: int) -> bool:
        return bool(self._numbers[column] and self._words[column])

    def is_categorical(self, column: int, may_be_label: bool) -> bool:
        """A column of numbers with stray words counts as numeric, so that reading it names the first word."""
        numbers, words = int(self._numbers[column] + self._dressed[column]), int(self._words[column])
        if not (self._notation.typed or may_be_label) and self._has_measures(column):
            return False
        if self._notation.typed or not (numbers and words):
            return words > 0 and numbers == 0
        # Levels such as 2, 3, 4 and "5more": few in all, and the words are no accident.
        return words > numbers or (column in self._few_levels and (may_be_label or words >= max(3, numbers / 8)))

    def _has_measures(self, column: int) -> bool:
        """Many values with one unit, such as `2.5 kg`. A few, such as `2 doors` and `4 doors`, do as categories."""
        units = self._units[column]
        return len(units) == 1 and None not in units and column not in self._few_levels
