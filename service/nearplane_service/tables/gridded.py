"""The table within a grid."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from nearplane.errors import InvalidInput
from nearplane_service.errors import count
from nearplane_service.limits import Limits
from nearplane_service.tables.grid import Grid, Record
from nearplane_service.tables.header import Row, find_start, usual_width
from nearplane_service.tables.layout import Layout
from nearplane_service.tables.notation import Written, detect_decimal, either_number
from nearplane_service.tables.options import Decimal, ReadOptions
from nearplane_service.tables.table import (
    Block,
    Table,
    block_height,
    gather_cells,
    make_up_names,
    refuse_duplicates,
    refuse_wide,
)

_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 200_000
_DECIMAL_CELLS = 20_000
_INDEX_NAMES = ("", "Unnamed: 0")


def _take_sample(grid: Grid, limits: Limits | None) -> list[Row]:
    sample: list[Row] = []
    cells = 0
    for _, row in islice(grid.filled_records(), _SAMPLE_ROWS):
        if limits is not None:
            refuse_wide(len(row), limits)
        sample.append(row)
        cells += len(row)
        if cells > _SAMPLE_CELLS:
            break
    if not sample:
        raise InvalidInput("no_rows", "the file is empty")
    return sample


def _used_width(rows: Sequence[Row]) -> int:
    """Without the empty columns that a spreadsheet leaves at the right."""
    return max(next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0) for row in rows)


def _fit_row(record: Record, width: int, noun: str, source: str) -> Row:
    line, row = record
    if len(row) < width or any(map(str.strip, row[width:])):
        raise InvalidInput("wrong_width", f"{noun} {line} has {count(len(row), 'value')}; {source} {width}")
    return row[:width]


class GriddedTable(Table):
    def __init__(
        self, grid: Grid, options: ReadOptions, limits: Limits, layout: Layout | None, byte_limit: int | None
    ) -> None:
        self._grid = grid
        self._byte_limit = byte_limit
        sample = _take_sample(grid, limits)
        start = find_start(sample, options.header, layout)
        self._above = start.skipped + start.header
        body = sample[self._above :]
        if not body:
            raise InvalidInput("no_rows", "the file has a header, but no rows")
        self.named = start.header
        if start.header:
            self._read_header(sample[start.skipped], body)
        else:
            width = usual_width(body)
            exact = layout is not None and len(layout.features) == width
            self.names = make_up_names(width if exact else min(width, _used_width(body)))
        decimal = options.decimal or self._detect_decimal(layout.decimal if layout else None)
        self.notation = Written(decimal)
        skipped = grid.reading.skipped_rows + start.skipped
        self.reading = replace(grid.reading, decimal=decimal or ".", header=start.header, skipped_rows=skipped)
        self.warnings = [*grid.warnings, *([start.warning] if start.warning else [])]

    def _read_header(self, header: Row, body: Sequence[Row]) -> None:
        header = [unicodedata.normalize("NFC", name.strip()) for name in header]
        names_rows = _names_rows([row[0] for row in body])
        if names_rows and len(header) > 1 and all(_used_width([row]) == len(header) + 1 for row in body):
            # R's write.table has no cell above its row names.
            header = ["", *header]
        header = header[: max(_used_width([header]), min(len(header), _used_width(body)))]
        self.names = [name or spare for name, spare in zip(header, make_up_names(len(header)), strict=True)]
        refuse_duplicates(self.names)
        if header[0] in _INDEX_NAMES and (names_rows or all(row[0].strip().isdigit() for row in body)):
            self.index_columns = [0]

    def _detect_decimal(self, hint: Decimal | None) -> Decimal | None:
        """Where decimal commas are usual, the search goes on past any number of whole numbers."""
        patient = self._grid.reading.delimiter == ";"
        marked: list[str] = []
        seen = 0
        for _, row in islice(self._grid.filled_records(), self._above, None):
            seen += len(row)
            if "," in (text := "".join(row)) or "." in text:
                marked += [cell for cell in row if "," in cell or "." in cell]
            if len(marked) > _DECIMAL_CELLS or (seen > _SAMPLE_CELLS and not patient):
                break
        return detect_decimal(marked, hint)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        width, noun = len(self.names), self._grid.line_noun
        source = "the header has" if self.named else "most rows have"
        records = self._within_limit(islice(self._grid.filled_records(), self._above, None))
        start = 0
        while batch := list(islice(records, block_height(width))):
            rows = (record[1] if len(record[1]) == width else _fit_row(record, width, noun, source) for record in batch)
            cells = gather_cells(rows, len(batch), width)
            yield Block(cells[:, columns], names, start, [line for line, _ in batch], noun)
            start += len(batch)

    def _within_limit(self, records: Iterator[Record]) -> Iterator[Record]:
        if self._byte_limit is None:
            yield from records
            return
        for number, record in enumerate(records):
            if number and self._grid.is_past(self._byte_limit):
                self.cut = True
                return
            yield record


def _names_rows(cells: Sequence[str]) -> bool:
    """Whether a first column tells the rows apart, as words or as whole numbers."""
    numbers = [either_number(cell) for cell in cells]
    return len(set(cells)) == len(cells) and all(value is None or value.is_integer() for value in numbers)


class TransposedGrid(Grid):
    """An instrument's export, with one sample a column. It is held in memory, as compact text."""

    line_noun = "file column"

    def __init__(self, grid: Grid, limits: Limits) -> None:
        sample = _take_sample(grid, None)
        width = usual_width(sample)
        # Only a title is narrow or nearly empty: the rows of names and of labels have a cell for each sample.
        titles = next(
            index for index, row in enumerate([*sample, []]) if _used_width([row]) > min(2, width - 1) or not row
        )
        width = min(width, _used_width(sample))
        self._rows = []
        for record in islice(grid.filled_records(), titles, None):
            row = _fit_row(record, width, grid.line_noun, "most rows have")
            self._rows.append(np.array(row, dtype=np.dtypes.StringDType()))
            refuse_wide(len(self._rows), limits)
        self._width = width
        self.reading = replace(grid.reading, transpose=True, skipped_rows=titles)
        self.warnings = grid.warnings

    def records(self) -> Iterator[Record]:
        step = block_height(len(self._rows))
        for start in range(0, self._width, step):
            columns = zip(*(row[start : start + step].tolist() for row in self._rows), strict=True)
            yield from enumerate(map(list, columns), start + 1)
