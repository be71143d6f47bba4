"""Where a grid's table starts, and which rows name its columns. docs/tables.md states the rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, islice, pairwise, takewhile, zip_longest
from statistics import median
from typing import NamedTuple

import numpy as np

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import Unreadable, count, enumerate_some, quote
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.layout.grid import Grid, Record, Row, filled_cells, is_comment, used_width, usual_width
from nearplane_service.tables.notation import (
    either_number,
    is_dressed_number,
    is_missing,
    is_word,
    stands_for_number,
    unit_of,
)
from nearplane_service.tables.signature import Signature

_ENOUGH_TEXT_ROWS = 10
_MOST_HEADER_ROWS = 4
_JUDGED_ROWS = 100
_JUDGED_COLUMNS = 200
_FEW_ROWS = 3
_LONG_RUN = 8
"""So many numbers are not in order by chance."""


@dataclass(frozen=True)
class Header:
    """It takes the sample's rows from `start` up to `end`. `height` counts as `header_rows` does, if it is over 1."""

    start: int
    end: int
    names: Row | None
    warnings: Sequence[Notice] = ()
    height: int | None = None


class Top:
    """The first rows of a grid that aren't empty, which its methods count from 0."""

    def __init__(self, grid: Grid, sample: Sequence[Record], options: ReadOptions, signature: Signature | None) -> None:
        if options.header_rows and options.header is False:
            raise InvalidInput("invalid_request", "`header_rows` is given, but `header` is false")
        self._grid, self._sample, self._signature = grid, sample, signature
        self._rows = [row for _, row in sample]
        self._height = options.header_rows
        self._named = True if options.header_rows else options.header
        self._may_have_title = options.skip_rows is None and not options.transpose

    def find_header(self) -> Header:
        comments = self._read_comments()
        start = self._skip_to_features(self._skip_title(comments)) if self._may_have_title else 0
        guess, warnings = self._row(start).guess(), []
        # A title in words above a plain header is the one kind that is surely no data.
        if start > comments and (not guess.header or any(map(numbers_among, self._rows[comments:start]))):
            warnings.append(title_notice(self._sample[comments:start], self._grid.line_noun))
        named = guess.header if self._named is None else self._named
        if named is None:
            remedy = "set `header` to true if it names the columns, to false if it is data, or `skip_rows` for a title"
            raise Unreadable("ambiguous_header", f"{guess.doubt} ({self._place(start)}); {remedy}")

        start, end = self._count_header(start) if self._height else (start, self._guess_end(start) if named else start)
        height = self._height or (self._count_rows(start, end - 1) if end > start + 1 else 1)
        if end > start + 1:
            warnings += self._doubt_height(end - 1, height)
        elif guess.doubt and self._named is None:
            detail = f"{guess.doubt}, but was read as {'names' if named else 'data'}; if that is wrong, set `header`"
            warnings.append(Notice("header_unsure", detail))
        names = _join_names(self._rows[start:end]) if named else None
        return Header(start, end, names, warnings, height if height > 1 else None)

    def _read_comments(self) -> int:
        """Count the comments above the table. The last may be its header, as NumPy writes one, and loses its `#`."""
        rows = self._rows
        comments = 0 if is_comment(rows[-1][0]) else _count_leading(is_comment(row[0]) for row in rows)
        if (
            not comments
            or self._named is False
            or (self._is_header(comments) if self._may_have_title else comments > 1)
        ):
            return comments
        names = _uncomment(rows[comments - 1], rows[comments:])
        if names is None or not (self._named or FirstRow([names, *rows[comments:]], self._signature).guess().header):
            return comments
        rows[comments - 1] = names
        return comments - 1

    def _skip_title(self, start: int) -> int:
        """Give the table's first row. A title is shaped unlike the table, and has none of its values."""
        lower = self._rows[(start + len(self._rows)) // 2 :]
        length, width = usual_width(lower), usual_width([row[: used_width([row])] for row in lower])
        titles = list(takewhile(lambda row: _is_shaped_as_title(row, length, width), self._rows[start:-1]))
        below = self._rows[start + len(titles) :]
        end = start + _count_leading(not FirstRow([row, *below[:10]], self._signature).recurring for row in titles)
        if end == start:
            return end
        # One setting amid others may be as wide as the table.
        after = end + 1 + _count_leading(_is_shaped_as_title(row, length, width) for row in self._rows[end + 1 : -1])
        is_setting = after > end + 1 and self._row(end).numbers and not self._row(end).is_axis()
        for first in (after, end) if is_setting else (end,):
            if self._named is not False and self._is_header(first):
                return first
        # With no header to mark its end, a title is one cell of text at the left.
        left = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in below)
        lone = (len(filled_cells(row)) == 1 and is_word("".join(row[: left + 1])) for row in self._rows[start:end])
        return start + _count_leading(lone)

    def _skip_to_features(self, start: int) -> int:
        """Go on to the row with a model's names, if there is one. Only words that are no values may stand above it."""
        signature, rows = self._signature, self._rows[:_JUDGED_ROWS]
        if signature is None or self._named is False:
            return start
        found = next((at for at in range(start, len(rows)) if signature.is_named_by(rows[at])), start)
        if found == start or self._row(found).recurring:
            return start
        for at in range(start, found):
            if numbers_among(rows[at]) or not signature.categories.isdisjoint(filled_cells(rows[at])):
                raise Unreadable(
                    "ambiguous_header",
                    f"{self._place(found)} names the features, but {self._place(at)} above it looks like data; "
                    f"set `skip_rows` to {self._sample[found][0] - 1} to leave out what is above, "
                    "or move the header to the top",
                )
        return found

    def _count_header(self, start: int) -> tuple[int, int]:
        """Give the start and the end of a header of `header_rows`.

        A sparse row that groups the columns passes for a title, so the header moves up rather than take a sample.
        """

        def end_from(first: int) -> int:
            last = max(line for line, _ in islice(self._grid.records(self._sample[first][0]), self._height))
            return sum(line <= last for line, _ in self._sample)

        for first in range(start, -1, -1):
            if (end := end_from(first)) == start + 1 or (end > start and not self._is_sample(end - 1)):
                return first, end
        return start, end_from(start)

    def _guess_end(self, start: int) -> int:
        """Give the row below the names and any units or second axis. Where either of two may have the names, ask."""
        rows, end = self._rows, start + 1
        while end < min(start + _MOST_HEADER_ROWS, len(rows) - 1) and rows[end] != rows[start]:
            row = self._row(end)
            if row.is_units():
                is_rival = all(len(set(filled_cells(rows[at]))) == used_width(rows[start:]) for at in (start, end))
            elif not (is_rival := row.is_axis() and not row.recurring):
                break
            if is_rival and not (self._names_features(start) or self._row(start).is_axis()):
                raise Unreadable(
                    "ambiguous_header",
                    f"{self._place(end)} looks like a second header, with {self._show(end)}; set `header_rows` to "
                    f"{self._count_rows(start, end)} to keep the names above it, or `skip_rows` to "
                    f"{self._sample[end][0] - 1} to take its own; if it is a sample, set `header_rows` to 1",
                )
            end += 1
        return end

    def _doubt_height(self, last: int, height: int) -> list[Notice]:
        reading = self._signature and self._signature.reading
        is_sure = not self._is_sample(last) if self._height else reading and reading.header_rows == height
        if is_sure:
            return []
        detail = (
            f"the header was read as {height} rows, down to {self._show(last)} ({self._place(last)}); "
            "if that is a sample, set a lower `header_rows`"
        )
        return [Notice("header_rows_unsure", detail)]

    def _is_header(self, at: int) -> bool:
        """Tell whether a row is surely a header. In a few rows of text, any first row passes for one."""
        row = self._row(at)
        is_judged = row.has_numeric_column or len(self._rows) - at > _ENOUGH_TEXT_ROWS or self._names_features(at)
        return is_judged and row.guess().header in ((True, None) if self._named else (True,))

    def _is_sample(self, at: int) -> bool:
        row = self._row(at)
        return bool(row.recurring or row.numbers) and not (row.is_units() or row.is_axis())

    def _names_features(self, at: int) -> bool:
        return self._signature is not None and self._signature.is_named_by(self._rows[at])

    def _row(self, at: int) -> "FirstRow":
        return FirstRow(self._rows[at:], self._signature)

    def _place(self, at: int) -> str:
        return f"{self._grid.line_noun} {self._sample[at][0]}"

    def _show(self, at: int) -> str:
        return enumerate_some(filled_cells(self._rows[at]), 3)

    def _count_rows(self, first: int, last: int) -> int:
        """Count the rows from one to another as `header_rows` does: with both, and with any empty ones between."""
        return _count_leading(line <= self._sample[last][0] for line, _ in self._grid.records(self._sample[first][0]))


def title_notice(titles: Sequence[Record], noun: str) -> Notice:
    line, row = titles[-1]
    detail = (
        f"skipped {count(len(titles), 'row')} as a title, down to {quote(' '.join(filled_cells(row)))} "
        f"({noun} {line}); if that is wrong, set `skip_rows`"
    )
    return Notice("title_skipped", detail)


def _count_leading(flags: Iterable[bool]) -> int:
    return len(list(takewhile(bool, flags)))


def _is_shaped_as_title(row: Row, length: int, width: int) -> bool:
    """Tell a row from the table's own, which have `length` cells and fill the first `width`."""
    cells = filled_cells(row)
    if not is_word(cells[0]):
        return len(row) == 1 < width
    is_setting = [cell.strip().endswith((":", "=")) for cell in row[:2]] == [True, False]
    is_longer = len(row) != length and used_width([row]) > width
    return is_setting or is_longer or len(row) < width or len(cells) * 2 <= width


def _uncomment(row: Row, below: Sequence[Row]) -> Row | None:
    """Give the names in a header such as `# a b c`. The mark may also be a name, or start one: `# of rooms`."""
    first, rest = row[0].strip().lstrip("#").strip(), row[1:]
    is_name = first.startswith("of ") or first in rest
    choices = [row] if is_name else [[first, *rest], [*first.split(), *rest]] if first else [rest, row]
    return next((names for names in choices if len(names) in (usual_width(below), used_width(below))), None)


def _join_names(rows: Sequence[Row]) -> Row:
    """Give the first row, unless it spreads each of its names over several columns that the next row names."""
    if len(rows) == 1:
        return rows[0]
    pairs = list(zip_longest(rows[0], rows[1], fillvalue=""))
    upper, lower = [group.strip() for group, _ in pairs], [name.strip() for _, name in pairs]
    repeats = len(set(filled := filled_cells(rows[0]))) < len(filled)
    if not repeats and all(group or not name for group, name in zip(upper[1:], lower[1:], strict=True)):
        return rows[0]
    groups: Iterable[str] = accumulate(upper, lambda left, group: group or left)
    times = Counter(lower)
    return [
        own if not name else name if times[name] == 1 else f"{group} {name}".strip()
        for own, group, name in zip(upper, groups, lower, strict=True)
    ]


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
        cells, *body = ([row[at].strip() if at < len(row) else "" for at in chosen] for row in rows[:_JUDGED_ROWS])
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
