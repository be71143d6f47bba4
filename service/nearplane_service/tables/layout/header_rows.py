"""A header of several rows: names above units or a second axis, or groups above names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, zip_longest

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import Unreadable, enumerate_some
from nearplane_service.tables.layout.grid import Grid, Record, Row, filled_cells, used_width
from nearplane_service.tables.layout.header import FirstRow, names_features
from nearplane_service.tables.layout.start import find_start
from nearplane_service.tables.options import ReadOptions
from nearplane_service.tables.signature import Signature

_MOST_GUESSED = 4
_UNIT = re.compile(r"%|°.?|\[.*\]|\(.*\)|[µμkm]?[glmL]/[a-zA-Z]{1,2}\^?[23²³]?")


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
