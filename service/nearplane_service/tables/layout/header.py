"""Where a grid's table starts, and which rows name its columns. docs/tables.md states the rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile, zip_longest

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import Unreadable, count, enumerate_some, quote
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.layout.first_row import JUDGED_ROWS, FirstRow, numbers_among
from nearplane_service.tables.layout.grid import Grid, Record, Row, filled_cells, is_comment, used_width, usual_width
from nearplane_service.tables.notation import is_word
from nearplane_service.tables.signature import Signature

_ENOUGH_TEXT_ROWS = 10
_MOST_HEADER_ROWS = 4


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
        if end == start or (self._named is not False and self._is_header(end)):
            return end
        # With no header to mark its end, a title is one cell of text at the left.
        left = min(next(at for at, cell in enumerate(row) if cell.strip()) for row in below)
        lone = (len(filled_cells(row)) == 1 and is_word("".join(row[: left + 1])) for row in self._rows[start:end])
        return start + _count_leading(lone)

    def _skip_to_features(self, start: int) -> int:
        """Go on to the row with a model's names, if there is one. Only words that are no values may stand above it."""
        signature, rows = self._signature, self._rows[:JUDGED_ROWS]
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

    def _row(self, at: int) -> FirstRow:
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
