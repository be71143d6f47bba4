"""Finding where a grid's table starts: below any title, with a header or without."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from nearplane.errors import Notice
from nearplane_service.platform.errors import Unreadable, count, quote
from nearplane_service.tables.layout.grid import Record, Row, filled_cells, is_comment, used_width, usual_width
from nearplane_service.tables.layout.header import JUDGED_ROWS, FirstRow, judge, names_features
from nearplane_service.tables.notation import either_number, is_word
from nearplane_service.tables.signature import Signature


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
