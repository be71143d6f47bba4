"""Whether a table's first row names its columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.layout.grid import Row, used_width, usual_width
from nearplane_service.tables.names import loosely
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
_ENOUGH_TEXT_ROWS = 10
_UNLIKE = "the first row is unlike the rest"


@dataclass(frozen=True)
class Verdict:
    """`header` is None where the file can't tell. `doubt` says why, or why the answer may be wrong.

    A `weak` verdict rests on nothing but a few rows of text.
    """

    header: bool | None
    doubt: str | None = None
    weak: bool = False


class FirstRow:
    """A row beside the columns below it."""

    def __init__(self, rows: Sequence[Row], signature: Signature | None) -> None:
        width = max(len(rows[0]), usual_width(rows))
        chosen = [*range(min(width - 1, _JUDGED_COLUMNS)), width - 1]
        first, *body = ([row[at].strip() if at < len(row) else "" for at in chosen] for row in rows[:JUDGED_ROWS])
        self.cells = first
        if first in body and any(map(_is_numeric, zip(*body, strict=True))):
            # A header that comes again further down must not pass for values that do.
            body = [row for row in body if row != first] or body
        self.body = body
        self._columns = list(zip(*self.body, strict=True)) or [()] * len(first)
        self.numeric = [at for at, cells in enumerate(self._columns) if _is_numeric(cells)]
        self._numbered = [at for at in self.numeric if either_number(first[at]) is not None]
        self.numbers = numbers_among([first[at] for at in self._numbered])
        """Its numbers above columns of numbers."""
        self.words = [first[at] for at in self.numeric if is_word(first[at]) and first[at] not in self._columns[at]]
        """Its words above columns of numbers."""
        self.texts = [at for at, cell in enumerate(first) if at not in self.numeric and not is_missing(cell)]
        """Where it has a value above a column of text."""
        known = signature.categories if signature else frozenset()
        pairs = zip(first, self._columns, strict=True)
        self.recurring = [cell for cell, below in pairs if is_word(cell) and (cell in below or cell in known)]
        """Its words that are also values."""

    def has_lone_word(self) -> bool:
        """A cell that never comes again, above words that do."""
        pairs = ((self.cells[at], self._columns[at]) for at in self.texts)
        return any(cell not in below and 0 < len(set(below)) * 2 <= len(below) for cell, below in pairs)

    def is_units(self) -> bool:
        """Whether it has words above numbers, and nothing that a sample would have."""
        words = [word for word in self.words if not stands_for_number(word)]
        # Beside an id, one word is as likely `failed`.
        enough = len(set(words)) > bool(self.texts) and len(words) > 4 * len(self.numbers)
        return enough and not self.recurring and not any(map(_is_measure, words))

    def is_distant(self) -> bool:
        """Whether most of its numbers lie far from those below."""
        below = [numbers_among(self._columns[at]) for at in self._numbered]
        if len(self.body) < _FEW_ROWS:
            # So few rows show no column's spread, only the size of the values.
            size = max((abs(value) for values in below for value in values), default=0)
            return sum(abs(number) > 10 * max(1, size) for number in self.numbers) * 2 > len(below)
        return sum(map(_is_outside, self.numbers, below)) * 2 > len(below)

    def is_whole_above_fractions(self) -> bool:
        below = [value for at in self._numbered for value in numbers_among(self._columns[at])]
        fractions = sum(not value.is_integer() for value in below)
        return len(self.body) >= _FEW_ROWS and all(map(float.is_integer, self.numbers)) and fractions * 2 > len(below)

    def is_ordered(self) -> bool:
        """Whether its numbers run in order, as those of most rows don't."""
        alike = sum(is_monotonic(numbers_among([row[at] for at in self._numbered])) for row in self.body)
        return len(self.numbers) >= 3 and is_monotonic(self.numbers) and alike * 2 < len(self.body)

    def is_axis(self) -> bool:
        """Whether its numbers can only be the likes of wavelengths, whatever its other cells and a model suggest."""
        apart = len(self.numbers) >= 5 and not self.recurring and self.is_ordered() and self.is_distant()
        return apart or self.is_lone_grid()

    def is_lone_grid(self) -> bool:
        """Whether its numbers are large and evenly spaced, as those of most rows aren't."""
        return _is_grid(self.cells) and sum(map(_is_grid, self.body)) * 2 < max(1, len(self.body))

    def counts_columns(self) -> bool:
        """0, 1, 2 and so on is the header of a data frame made from an array."""
        cells = self.cells[:_JUDGED_COLUMNS]
        cells = cells if cells[0] else cells[1:]
        counts = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
        return counts and (bool(self.texts) or self.is_whole_above_fractions())


def judge(rows: Sequence[Row], signature: Signature | None) -> Verdict:
    if signature is not None and names_features(rows[0], signature):
        return _judge_match(rows, signature)
    first = FirstRow(rows, signature)
    if first.is_axis():
        return Verdict(True, _recurrence(first))
    if signature is None:
        return Verdict(True) if _is_one_name_short(rows) and not first.recurring else _judge_alone(first)
    if not _fits(rows[0], signature):
        return Verdict(True, weak=not first.numeric)
    if not first.numeric:
        return Verdict(False)
    verdict = _judge_alone(first)
    if any(isinstance(name, float) for name in signature.loose_names):
        return _judge_other_numbers(first, verdict, signature)
    if verdict.header is False or (verdict.header and (first.words or first.counts_columns())):
        return verdict
    # Numbers can't be this model's names, and a stray word will be refused where it matters.
    return Verdict(False, _UNLIKE)


def _is_one_name_short(rows: Sequence[Row]) -> bool:
    """Its words then stand above the wrong columns, which can't tell what they are."""
    return len(rows) > 1 and len(rows[0]) + 1 == used_width(rows[1:]) > 2 and all(map(is_word, rows[0]))


def names_features(row: Row, signature: Signature) -> bool:
    """Numbers can match a name by chance, so they must nearly all."""
    found = signature.loose_names.intersection(map(loosely, row))
    needed = int(signature.used.sum())
    if any(isinstance(name, str) for name in found):
        return len(found) * 2 > needed
    return len(found) >= max(2, 0.9 * needed)


def _judge_match(rows: Sequence[Row], signature: Signature) -> Verdict:
    """A row has the model's names. If those are small numbers, so may a row of values."""
    if len(rows) == 1 or any(isinstance(name, str) and name in signature.loose_names for name in map(loosely, rows[0])):
        return Verdict(True)
    first = FirstRow(rows, signature)
    if first.is_lone_grid() or (is_word(signature.label or "") and signature.label in first.cells):
        return Verdict(True)
    if not first.recurring and (first.words or first.is_distant() or _judge_alone(first).header):
        return Verdict(True)
    doubt = f"the first row has the numbers {_show(first.numbers)}, which may be the features' names or their values"
    return Verdict(True if is_monotonic(first.numbers) and not first.recurring else None, doubt)


def _judge_other_numbers(first: FirstRow, verdict: Verdict, signature: Signature) -> Verdict:
    """The model's names are numbers, and the row has others: it may be the header of another instrument."""
    numbers = first.numbers
    if verdict.header is not False or first.recurring or len(set(numbers)) < max(2, len(numbers)):
        return verdict
    shared = len(signature.loose_names.intersection(numbers))
    alike = (shared >= 2 and shared * 2 > len(numbers)) or _are_names_in_other_units(numbers, signature)
    if first.is_distant() or (is_monotonic(numbers) and alike):
        return Verdict(None, f"the first row has the numbers {_show(numbers)}, which may be other features' names")
    return verdict


def _are_names_in_other_units(numbers: Sequence[float], signature: Signature) -> bool:
    names = sorted(name for name in signature.loose_names if isinstance(name, float))
    if len(names) != len(numbers) or len(names) < 3 or names[0] <= 0:
        return False
    ratios = [number / name for number, name in zip(sorted(numbers), names, strict=True)]
    return math.isclose(min(ratios), max(ratios))


def _judge_alone(first: FirstRow) -> Verdict:
    if not first.body:
        return Verdict(all(either_number(cell) is None for cell in first.cells), weak=True)
    if not first.numeric:
        return _judge_text(first)
    return _judge_words(first) if first.words else _judge_numbers(first)


def _judge_text(first: FirstRow) -> Verdict:
    """In a table without numbers, a header is a row whose words never come again."""
    if len(first.recurring) * 2 >= max(1, len(first.texts)):
        return Verdict(False, _UNLIKE if first.has_lone_word() else None)
    return Verdict(True, _recurrence(first), weak=len(first.body) < _ENOUGH_TEXT_ROWS)


def _judge_words(first: FirstRow) -> Verdict:
    """Words above numbers are names, unless the rest of the row looks like data and they may be strays."""
    names = {word for word in first.words if not stands_for_number(word)}
    if len(names) > max(1, len(first.numbers)):
        return Verdict(True, _recurrence(first))
    if not first.recurring:
        if names and (not first.numbers or first.has_lone_word()):
            return Verdict(True)
        if first.is_distant() or _judge_numbers(first).header:
            return Verdict(True)
    return Verdict(None, f"the first row has {quote(first.words[0])} above numbers, but is otherwise like the rest")


def _judge_numbers(first: FirstRow) -> Verdict:
    """Names that are numbers, such as wavelengths, run in order, and are unlike the values below them."""
    numbers, distant, ordered = first.numbers, first.is_distant(), first.is_ordered()
    if first.recurring:
        return Verdict(False, _UNLIKE if distant and ordered else None)
    several = len(first.body) >= _FEW_ROWS
    if distant and (ordered or _is_even(numbers) or (several and first.texts and len(set(numbers)) >= 2)):
        return Verdict(True)
    if first.counts_columns() or (distant and first.has_lone_word()):
        return Verdict(True)
    if ordered and (len(numbers) >= 8 or _is_even(numbers)):
        if first.is_whole_above_fractions() and (len(numbers) >= 8 or numbers[0] == 0 or first.has_lone_word()):
            return Verdict(True)
        return Verdict(None, f"the first row has the numbers {_show(numbers)}, in order, which may be names or values")
    return Verdict(False, _UNLIKE if (distant and several) or first.has_lone_word() else None)


def _recurrence(first: FirstRow) -> str | None:
    return f"the first row has {quote(first.recurring[0])}, which is also a value" if first.recurring else None


def _fits(row: Row, signature: Signature) -> bool:
    """Whether a row can be data for the model, which tells more than the few rows below it could."""
    names = signature.names_by_position(len(row)) or []
    numeric = {feature.name for feature in signature.features if feature.categories is None}
    numbers = [cell for cell, name in zip(row, names, strict=False) if name in numeric]
    if numbers:
        return sum(map(is_word, numbers)) * 2 <= len(numbers)
    return any(cell.strip() in signature.categories or not is_word(cell) for cell in row if cell.strip())


def _is_measure(word: str) -> bool:
    return is_dressed_number(word) or unit_of(word) is not None


def _is_numeric(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return len(numbers_among(present)) * 2 >= max(1, len(present))


def numbers_among(cells: Sequence[str]) -> list[float]:
    return [value for cell in cells if (value := either_number(cell)) is not None]


def _show(numbers: Sequence[float]) -> str:
    return enumerate_some([int(number) if number.is_integer() else number for number in numbers], 4)


def is_monotonic(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _is_even(values: Sequence[float]) -> bool:
    if not is_monotonic(values) or (len(values) < 4 and values != [0, 1, 2]):
        return False
    steps = [b - a for a, b in pairwise(values)]
    usual = median(steps)
    return all(abs(step - usual) <= 0.02 * abs(usual) for step in steps)


def _is_grid(cells: Sequence[str]) -> bool:
    """Large numbers at even steps, though rounded, or converted from wavenumbers. The last may be a label."""
    numbers = numbers_among(cells)[:-1]
    if len(numbers) < 7 or not is_monotonic(numbers) or median(numbers) < 100 or max(map(abs, numbers)) > 1e12:
        return False
    places = np.array(numbers)
    slack = 0.6 if len(places) >= 16 else 0.02
    return any(
        np.abs(scale - np.linspace(scale[0], scale[-1], len(scale))).max() <= slack * np.ptp(scale) / len(scale)
        for scale in (places, 1 / np.maximum(places, 1))
    )


def _is_outside(value: float, others: Sequence[float]) -> bool:
    span = max(others) - min(others)
    return not min(others) - 3 * span <= value <= max(others) + 3 * span
