"""Where a grid's table starts, and which rows name its columns."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise, takewhile, zip_longest
from statistics import median

import numpy as np

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import Unreadable, count, enumerate_some, quote
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.layout.grid import Grid, Record, Row, filled_cells, is_comment, used_width, usual_width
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


_MOST_GUESSED = 4
_UNIT = re.compile(r"%|°.?|\[.*\]|\(.*\)|[µμkm]?[glmL]/[a-zA-Z]{1,2}\^?[23²³]?")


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


@dataclass(frozen=True)
class Start:
    """`titles` rows come before the table. `header` is its first row, if that names the columns."""

    titles: int
    header: Row | None
    warnings: Sequence[Notice] = ()


def find_start(
    sample: Sequence[Record], header: bool | None, signature: Signature | None, noun: str, may_have_title: bool
) -> Start:
    """`sample` has the first rows that aren't empty, and `header` is what the user said."""
    rows = [row for _, row in sample]
    comments = 0 if is_comment(rows[-1][0]) else _count_leading(rows, lambda row: is_comment(row[0]))
    if comments and (may_have_title or comments == 1):
        last, below = rows[comments - 1], rows[comments:]
        if header is not False and not (may_have_title and _has_header(below, None, signature)):
            names = _uncomment(last, below)
            if names is not None and (header or judge([names, *below], signature).header):
                return Start(comments - 1, names)
            if len(last) == usual_width(below) > 1:
                comments -= 1
    titles = comments + _count_titles(sample[comments:], header, signature, noun) if may_have_title else 0

    verdict = judge(rows[titles:], signature)
    warnings = []
    # A title in words above a plain header is the one kind that is surely no data.
    if titles > comments and (not verdict.header or any(map(has_number, rows[comments:titles]))):
        warnings.append(title_notice(sample[comments:titles], noun))
    if header is None:
        if verdict.header is None:
            raise Unreadable(
                "ambiguous_header",
                f"{verdict.doubt} ({noun} {sample[titles][0]}); set `header` to true if it names the columns, "
                "or to false if it is data",
            )
        header = verdict.header
        if verdict.doubt:
            detail = f"{verdict.doubt}, but was read as {'names' if header else 'data'}; if that is wrong, set `header`"
            warnings.append(Notice("header_unsure", detail))
    return Start(titles, rows[titles] if header else None, warnings)


def has_number(row: Row) -> bool:
    return any(either_number(cell) is not None for cell in row)


def title_notice(titles: Sequence[Record], noun: str) -> Notice:
    line, row = titles[-1]
    detail = (
        f"skipped {count(len(titles), 'row')} as a title, down to {quote(' '.join(filled_cells(row)))} "
        f"({noun} {line}); if that is wrong, set `skip_rows`"
    )
    return Notice("title_skipped", detail)


def _count_leading(rows: Sequence[Row], test: Callable[[Row], bool]) -> int:
    """The last row never counts: a table has at least one."""
    return len(list(takewhile(test, rows[:-1])))


def _has_header(rows: Sequence[Row], header: bool | None, signature: Signature | None) -> bool:
    verdict = judge(rows, signature)
    return not verdict.weak and (verdict.header is not False if header else bool(verdict.header))


def _uncomment(row: Row, below: Sequence[Row]) -> Row | None:
    """The names in a header such as `# a b c`, which is how NumPy writes one."""
    first, rest = row[0].strip().lstrip("#").strip(), row[1:]
    if not first:
        return rest if len(rest) == usual_width(below) else None
    if first.startswith("of ") or first in rest:
        # The mark belongs to a name, as in `# of rooms`.
        first = row[0]
    widths = (usual_width(below), used_width(below))
    return next((names for names in ([first, *rest], [*first.split(), *rest]) if len(names) in widths), None)


def _count_titles(sample: Sequence[Record], header: bool | None, signature: Signature | None, noun: str) -> int:
    rows = [row for _, row in sample]
    lower = rows[len(rows) // 2 :]
    length, width = usual_width(lower), usual_width([row[: used_width([row])] for row in lower])

    def is_misshapen(row: Row) -> bool:
        """Empty cells at the right don't count, as a header may lack those that the rows below have."""
        sparse = len(filled_cells(row)) * 2 <= width
        return sparse or len(row) < width or (len(row) != length and used_width([row]) > width)

    def is_title(row: Row, body: Sequence[Row]) -> bool:
        cells, first = filled_cells(row), FirstRow([row, *body], signature)
        if not is_word(cells[0]):
            return len(row) == 1 < width
        return not first.recurring and (is_misshapen(row) or len(first.words) >= max(1, len(first.numbers)))

    listed = (is_misshapen(row) or used_width([row]) < width or _is_key(row) for row in rows[:JUDGED_ROWS])
    preamble = 0 if header is False else _count_preamble(rows, listed, signature)
    if header is not False and signature is not None:
        found = next((at for at, row in enumerate(rows[:JUDGED_ROWS]) if names_features(row, signature)), None)
        if found is not None:
            data = next((at for at in range(found) if not is_title(rows[at], rows[found + 1 :][:10])), None)
            if data is None or found == preamble:
                return found
            if _is_no_data(rows[found], [*rows[:found], *rows[found + 1 :]], signature):
                raise _refuse_rows_above(sample[data][0], sample[found][0], noun)

    misshapen = _count_leading(rows, is_misshapen)
    if preamble > misshapen:
        return preamble
    if not misshapen:
        return 0
    body = rows[misshapen:]
    above_header = header is not False and _has_header(body, header, signature)
    if above_header and all(is_title(row, body[1:10]) for row in rows[:misshapen]):
        return misshapen
    # With no header to mark its end, a title is one cell of text at the left.
    left = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in body)
    return _count_leading(
        rows[: misshapen + 1],
        lambda row: len(filled_cells(row)) == 1 and is_word("".join(row[: left + 1])) and is_title(row, body[:10]),
    )


def _is_key(row: Row) -> bool:
    return [cell.strip().endswith((":", "=")) for cell in row[:2]] == [True, False]


def _count_preamble(rows: Sequence[Row], listed: Iterable[bool], signature: Signature | None) -> int:
    """An instrument's settings above a plain header. Most are `listed`, but some may fill the table's width."""
    headers: list[int] = []
    settings = 0
    for at, (row, is_setting) in enumerate(zip(rows[:-1], listed, strict=False)):
        settings += is_setting
        if not is_setting and settings * 2 > at:
            first = FirstRow(rows[at : at + 12], signature)
            if first.is_axis() or (first.words and not (first.numbers or first.recurring)):
                headers.append(at)
        if row[0].strip() and not is_word(row[0]):
            break
    while len(headers) > 1 and headers[-2] == headers[-1] - 1:
        headers.pop()
    return headers[-1] if headers and rows[headers[-1]] not in rows[: headers[-1]] else 0


def _is_no_data(row: Row, others: Sequence[Row], signature: Signature) -> bool:
    """Of a row with the model's names, which a row of small numbers can have by chance."""
    first = FirstRow([row, *others], signature)
    return not first.recurring and (not first.numbers or bool(first.words) or first.is_distant())


def _refuse_rows_above(data: int, header: int, noun: str) -> Unreadable:
    remedy = f"set `skip_rows` to {header - 1} to leave out what is above, or move the header to the top"
    return Unreadable(
        "ambiguous_header", f"{noun} {header} names the features, but {noun} {data} above it looks like data; {remedy}"
    )


@dataclass(frozen=True)
class Header:
    """It takes the sample's rows from `start` up to `end`. `height` counts as `header_rows` does, if it is over 1."""

    start: int
    end: int
    names: Row | None
    warnings: Sequence[Notice]
    height: int | None = None


def read_header(grid: Grid, sample: Sequence[Record], options: ReadOptions, signature: Signature | None) -> Header:
    if options.header_rows and options.header is False:
        raise InvalidInput("invalid_request", "`header_rows` is given, but `header` is false")
    may_have_title = options.skip_rows is None and not options.transpose
    start = find_start(
        sample, True if options.header_rows else options.header, signature, grid.line_noun, may_have_title
    )
    top, noun, warnings = start.titles, grid.line_noun, list(start.warnings)
    if start.header is None:
        return Header(top, top, None, warnings)
    rows = [*(row for _, row in sample[:top]), start.header, *(row for _, row in sample[top + 1 :])]

    def end_of(first: int) -> int:
        records = islice(grid.records_from(sample[first][0]), options.header_rows)
        last = max(line for line, _ in records)
        return sum(line <= last for line, _ in sample)

    def is_data(at: int) -> bool:
        row = FirstRow(rows[at:], signature)
        return at > top and bool(row.recurring or row.numbers) and not (row.is_units() or row.is_axis())

    if options.header_rows is None:
        end = top + _count_plain_rows(
            [(sample[top][0], start.header), *sample[top + 1 :]], signature, noun, options.header
        )
    else:
        # A sparse row of groups passes for a title, but the user counted it.
        top = next((at for at in range(top, -1, -1) if end_of(at) > top and not is_data(end_of(at) - 1)), top)
        end = end_of(top)
    height = options.header_rows or (grid.count_rows(sample[top][0], sample[end - 1][0]) if end > top + 1 else 1)
    if end > top + 1:
        # The doubt came from taking the header's own lower rows for samples.
        warnings = [warning for warning in warnings if warning.code != "header_unsure"]
    expected = options.header_rows or (signature and signature.reading and signature.reading.header_rows)
    if end > top + 1 and (is_data(end - 1) if options.header_rows else height != expected):
        line, cells = sample[end - 1]
        detail = (
            f"the header was read as {height} rows, down to {enumerate_some(filled_cells(cells), 3)} ({noun} {line}); "
            "if that is a sample, set a lower `header_rows`"
        )
        warnings.append(Notice("header_rows_unsure", detail))
    return Header(top, end, _join_names(rows[top:end]), warnings, height if height > 1 else None)


def _count_plain_rows(records: Sequence[Record], signature: Signature | None, noun: str, header: bool | None) -> int:
    """How many rows are plainly the header, given that the first is. Where either of two may have the names, ask."""
    rows = [row for _, row in records]
    known = FirstRow(rows, signature).is_axis() or (signature is not None and names_features(rows[0], signature))
    height = 1
    while height < min(_MOST_GUESSED, len(rows) - 1) and rows[height] != rows[0]:
        row, line = FirstRow(rows[height:], signature), records[height][0]
        is_units = row.is_units()
        could_name = all(len(set(filled_cells(one))) == used_width(rows) for one in (rows[0], rows[height]))
        could_name = could_name and not any(map(_UNIT.fullmatch, filled_cells(rows[height])))
        if not known and (could_name if is_units else header is None and row.is_lone_grid() and not row.recurring):
            raise Unreadable(
                "ambiguous_header",
                f"{noun} {line} looks like a second header, with {enumerate_some(filled_cells(rows[height]), 3)}; "
                f"set `header_rows` to {line - records[0][0] + 1} to keep the names above it, or `skip_rows` to "
                f"{line - 1} to take its own{'' if is_units else '; if it is a sample, set `header_rows` to 1'}",
            )
        if not (is_units or (known and row.is_axis() and not row.recurring)):
            break
        height += 1
    return height


def _join_names(rows: Sequence[Row]) -> Row:
    """The first row has the names, unless it spreads each of its own over several columns that the next row names."""
    if len(rows) == 1:
        return rows[0]
    pairs = list(zip_longest(rows[0], rows[1], fillvalue=""))
    upper, lower = [group.strip() for group, _ in pairs], [name.strip() for _, name in pairs]
    repeats = len(set(filled := filled_cells(rows[0]))) < len(filled)
    if not repeats and all(group or not name for group, name in zip(upper[1:], lower[1:], strict=True)):
        return rows[0]
    groups: Iterator[str] = accumulate(upper, lambda left, group: group or left)
    times = Counter(lower)
    return [
        own if not name else name if times[name] == 1 else f"{group} {name}".strip()
        for own, group, name in zip(upper, groups, lower, strict=True)
    ]
