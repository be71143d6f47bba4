"""Deciding, from its cells, whether a column holds numbers or categories."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nearplane.data import Floats
from nearplane_service.tables.table import Block
from nearplane_service.tables.values import is_missing, is_number, read_plain_numbers

_FEW_LEVELS = 10


class Survey:
    """Counts the numbers and the words in each column."""

    def __init__(self, width: int, typed: bool) -> None:
        self._typed = typed
        self._numbers = np.zeros(width, dtype=np.intp)
        self._words = np.zeros(width, dtype=np.intp)
        self._levels: list[set[object]] = [set() for _ in range(width)]

    def add(self, block: Block) -> Floats | None:
        """Count a block, and return its values if they are all plain numbers."""
        values = read_plain_numbers(block.cells, self._typed)
        if values is not None:
            self._numbers += len(values)
        for column, cells in enumerate(block.cells.T):
            if len(self._levels[column]) <= _FEW_LEVELS:
                self._levels[column].update(map(str, cells))
            if values is None:
                self._count(column, cells.tolist(), read_plain_numbers(cells, self._typed) is not None)
        return values

    def _count(self, column: int, cells: Sequence[object], plain: bool) -> None:
        if plain:
            self._numbers[column] += len(cells)
            return
        for cell, times in ((cell, 1) for cell in cells) if self._typed else Counter(cells).items():
            if not is_missing(cell):
                counts = self._numbers if is_number(cell, self._typed) else self._words
                counts[column] += times

    def is_mixed(self, column: int) -> bool:
        return bool(self._numbers[column] and self._words[column])

    def is_categorical(self, column: int) -> bool:
        """A column of numbers with stray words counts as numeric, so that reading it names the first word."""
        numbers, words = int(self._numbers[column]), int(self._words[column])
        if self._typed or not self.is_mixed(column):
            return words > 0 and numbers == 0
        # Levels such as 2, 3, 4 and "5more": few in all, and the words are no accident.
        levels = len(self._levels[column]) <= _FEW_LEVELS and words >= max(3, numbers / 8)
        return words > numbers or levels
