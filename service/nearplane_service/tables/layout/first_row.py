"""Whether a row names the columns below it, or is a sample. docs/tables.md states the rules."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress, pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.layout.grid import Row, used_width, usual_width
from nearplane_service.tables.notation import (
    either_number,
    is_dressed_number,
    is_missing,
    is_word,
    stands_for_number,
    unit_of,
)
from nearplane_service.tables.signature import Signature

JUDGED_ROWS = 100
_JUDGED_COLUMNS = 200
_FEW_ROWS = 3
_LONG_RUN = 8
"""So many numbers are not in order by chance."""


class Guess(NamedTuple):
    """`header` is None where the file can't tell. `doubt` says why, or why the answer may be wrong."""

    header: bool | None
    doubt: str | None = None


class FirstRow:
    """The first of some rows, beside the columns below it."""

    def __init__(self, rows: Sequence[Row], signature: Signature | None) -> None:
        self._row, self._signature = rows[0], signature
        width = max(len(rows[0]), usual_width(rows))
        chosen = [*range(min(width - 1, _JUDGED_COLUMNS)), width - 1]
        cells, *body = ([row[at].strip() if at < len(row) else "" for at in chosen] for row in rows[:JUDGED_ROWS])
        if cells in body and any(map(_holds_numbers, zip(*body, strict=True))):
            # A header that comes again further down must not pass for values that do.
            body = [row for row in body if row != cells] or body
        self._cells, self._body = cells, body
        columns = [(cell, [row[at] for row in body]) for at, cell in enumerate(cells)]
        numeric = [_holds_numbers([cell] if all(map(is_missing, below)) else below) for cell, below in columns]
        filled = [(column, kind) for column, kind in zip(columns, numeric, strict=True) if not is_missing(column[0])]
        self._texts = [column for column, is_numeric in filled if not is_numeric]
        self._numbered = [column for column, is_numeric in filled if is_numeric and not is_word(column[0])]
        self._is_one_short = len(rows[0]) + 1 == used_width(rows) > 2 and all(map(is_word, rows[0]))
        self.has_numeric_column = any(numeric)
        self.numbers = numbers_among([cell for cell, _ in self._numbered])
        """Its numbers above columns of numbers."""
        self.words = [cell for cell, below in compress(columns, numeric) if is_word(cell) and cell not in below]
        """Its words above columns of numbers."""
        known = signature.categories if signature else frozenset()
        self.recurring = [cell for cell, below in columns if is_word(cell) and (cell in below or cell in known)]
        """Its words that are also values."""

    def guess(self) -> Guess:
        """Guess from the file, and let a model's names settle what they can."""
        signature = self._signature
        if signature is not None and signature.is_named_by(self._row):
            return Guess(True)
        guess = self._guess_from_file()
        if signature is None or guess.header:
            return guess
        if not any(isinstance(name, float) for name in signature.loose_names):
            # Numbers can't be this model's names, and a stray word will be refused where it matters.
            return Guess(False, guess.doubt)
        if signature.is_named_by(self._row, small_numbers=True):
            if self.recurring or not is_monotonic(self.numbers):
                return Guess(None, self._doubt_numbers())
            return Guess(True, None if len(self.numbers) >= _LONG_RUN else self._doubt_numbers())
        # It may be the header of another instrument.
        may_be_names = not self.recurring and (self._is_distant or (self._is_ordered and _is_even(self.numbers)))
        return Guess(None, self._doubt_numbers()) if may_be_names else guess

    def _guess_from_file(self) -> Guess:
        numbers, recurring = self.numbers, self.recurring
        names = {word for word in self.words if not stands_for_number(word)}
        is_text_header = not self.has_numeric_column and len(recurring) * 2 < len(self._texts)
        if len(names) > max(1, len(numbers)) or is_text_header or self.is_axis():
            doubt = f"the first row has {quote(recurring[0])}, which is also a value" if recurring else None
            return Guess(True, doubt)
        has_new_word = any(cell not in below and 0 < len(set(below)) * 2 <= len(below) for cell, below in self._texts)
        if not recurring:
            is_ordered, is_long = self._is_ordered, len(numbers) >= _LONG_RUN
            is_even = is_ordered and (len(numbers) > 3 or numbers == [0, 1, 2]) and _is_even(numbers)
            # A smooth curve is in order too, but is seldom far from the other samples, or whole at even steps.
            is_run = is_ordered and (self._is_distant or (is_long and is_even and all(map(float.is_integer, numbers))))
            signs = bool(names) + has_new_word + self._is_distant + is_run
            if signs >= 2 or (names and not numbers) or self._is_one_short or self._counts_columns():
                return Guess(True)
            if is_even or (is_ordered and is_long) or (self._is_distant and self._texts):
                return Guess(None, self._doubt_numbers())
        if self.words:
            doubt = f"the first row has {quote(self.words[0])} above numbers, but is otherwise like the rest"
            return Guess(None, doubt)
        is_unlike = (has_new_word or self._is_distant) and not (recurring and self.has_numeric_column)
        return Guess(False, "the first row is unlike the rest" if is_unlike else None)

    def _doubt_numbers(self) -> str:
        shown = enumerate_some([int(number) if number.is_integer() else number for number in self.numbers], 4)
        return f"the first row has the numbers {shown}, which may be names or values"

    def is_units(self) -> bool:
        """Tell whether it has words above numbers, and nothing that a sample would have."""
        words = [word for word in self.words if not stands_for_number(word)]
        # Beside an id, one word is as likely `failed`.
        enough = len(set(words)) > bool(self._texts) and len(words) > 4 * len(self.numbers)
        return enough and not self.recurring and not any(is_dressed_number(word) or unit_of(word) for word in words)

    def is_axis(self) -> bool:
        """Tell whether its numbers can only be the likes of wavelengths, whatever else it holds."""
        if len(self.numbers) >= 5 and not self.recurring and self._is_ordered and self._is_distant:
            return True
        return _is_grid(self._cells) and sum(map(_is_grid, self._body)) * 2 < max(1, len(self._body))

    def _counts_columns(self) -> bool:
        """Tell whether it is the 0, 1, 2 of a data frame made from an array. Small integers may be a sample's too."""
        cells = self._cells[not self._cells[0] : _JUDGED_COLUMNS]
        if len(cells) < 2 or cells != [str(number) for number in range(len(cells))]:
            return False
        below = numbers_among([cell for _, cells in self._numbered for cell in cells])
        has_fractions = len(self._body) >= _FEW_ROWS and sum(number % 1 != 0 for number in below) * 2 > len(below)
        return bool(self._texts) or has_fractions or len(cells) >= _LONG_RUN

    @cached_property
    def _is_ordered(self) -> bool:
        """Tell whether its numbers run in order, as those of most rows don't."""
        if len(self.numbers) < 3 or not is_monotonic(self.numbers):
            return False
        rows = zip(*(below for _, below in self._numbered), strict=True)
        return sum(is_monotonic(numbers_among(row)) for row in rows) * 2 < len(self._body)

    @cached_property
    def _is_distant(self) -> bool:
        """Tell whether most of its numbers lie far from those below."""
        columns = [numbers_among(below) or numbers_among([cell]) for cell, below in self._numbered]
        if len(self._body) < _FEW_ROWS:
            # So few rows show no column's spread, only the size of the values.
            size = max((abs(value) for values in columns for value in values), default=0)
            return sum(abs(number) > 10 * max(1, size) for number in self.numbers) * 2 > len(columns)
        return sum(map(_is_outside, self.numbers, columns)) * 2 > len(columns)


def numbers_among(cells: Sequence[str]) -> list[float]:
    return [value for cell in cells if (value := either_number(cell)) is not None]


def is_monotonic(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _holds_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return len(numbers_among(present)) * 2 >= max(1, len(present))


def _is_even(numbers: Sequence[float]) -> bool:
    """Tell whether the steps are equal, though rounded, or converted from wavenumbers."""
    if max(map(abs, numbers)) > 1e12:
        return False
    places, slack = np.array(numbers), 0.6 if len(numbers) >= 16 else 0.02
    return any(
        np.abs(scale - np.linspace(scale[0], scale[-1], len(scale))).max() < slack * np.ptp(scale) / len(scale)
        for scale in (places, 1 / np.maximum(places, 1))
    )


def _is_grid(cells: Sequence[str]) -> bool:
    """Tell whether they are large numbers at even steps. The last may be a label."""
    numbers = numbers_among(cells)[:-1]
    return len(numbers) >= 7 and is_monotonic(numbers) and median(numbers) >= 100 and _is_even(numbers)


def _is_outside(value: float, others: Sequence[float]) -> bool:
    span = max(others) - min(others)
    return not min(others) - 3 * span <= value <= max(others) + 3 * span
