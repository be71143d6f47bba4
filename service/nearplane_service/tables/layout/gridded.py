"""The table within a grid."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from nearplane.data import Floats
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane_service.platform.errors import quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import SPACES, Decimal
from nearplane_service.tables.layout.grid import SAMPLE_CELLS, Grid, Record, Row, fit_row, used_width, usual_width
from nearplane_service.tables.layout.header import Header, Top
from nearplane_service.tables.layout.transposed import explain_sideways, refuse_features_in_rows
from nearplane_service.tables.names import names_an_id
from nearplane_service.tables.notation import Written, detect_decimal, either_number, is_missing
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import (
    Block,
    Table,
    block_height,
    gather_cells,
    make_up_names,
    refuse_duplicates,
    spread,
)

_INDEX_NAMES = ("", "Unnamed: 0")
_NEAR_THE_TOP = 3
_CUT_NUMBER = re.compile(r"(?<![^,])[-+$€£]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?(?![^,])")
_ROW_NAMES = Notice(
    "row_names_assumed",
    "the header is one name short, so the first column was read as row names, as R writes them; "
    "if another name is missing, add it",
)


class GriddedTable(Table):
    def __init__(
        self, grid: Grid, options: ReadOptions, limits: Limits, signature: Signature | None, byte_limit: int | None
    ) -> None:
        self._grid = grid
        self._byte_limit = byte_limit
        self._sample = grid.take_sample(limits)
        if signature is not None and not options.transpose:
            refuse_features_in_rows([row for _, row in self._sample], signature)
        try:
            self._lay_out(options, signature)
        except NearplaneError as error:
            raise self.explain(error) from None

    def explain(self, error: NearplaneError) -> NearplaneError:
        if not (self._grid.reading.transpose or self._grid.declared):
            error = explain_sideways(error, [row for _, row in self._sample])
        # A refusal carries no warnings, but the wrong sheet or code page may be its cause.
        doubts = [
            one.detail for one in self._grid.warnings if one.code == "several_sheets" or not error.detail.isascii()
        ]
        return type(error)(error.code, "; ".join([error.detail, *doubts])) if doubts else error

    def _lay_out(self, options: ReadOptions, signature: Signature | None) -> None:
        grid, sample = self._grid, self._sample
        if grid.declared:
            header = Header(0, 1, sample[0][1], (), grid.reading.header_rows)
        else:
            header = Top(grid, sample, options, signature).find_header()
        self.category_columns, self.added_columns = grid.category_columns, grid.added_columns
        self.named = header.names is not None
        self.sheets = grid.sheets
        self.warnings = [*grid.warnings, *header.warnings]
        body = [row for _, row in sample[header.end :]]
        if not body:
            remedy = "; if it is data, set `header` to false" * (not grid.declared and header.height is None)
            raise InvalidInput("no_rows", f"the file has a header, but no rows{remedy}")
        self._top = 0 if grid.declared else sample[: header.end + _NEAR_THE_TOP][-1][0]
        self._first_line = sample[header.end][0]
        self._never_data: Row | None = None
        if header.names is not None:
            self._read_header(header.names, body)
        else:
            width = usual_width(body)
            exact = signature is not None and len(signature.features) == width
            self.names = make_up_names(width if exact else min(width, used_width(body)))
        hint = signature.decimal if signature else None
        decimal = options.decimal or grid.reading.decimal or detect_decimal(self._texts(), grid.reading.delimiter, hint)
        self.notation = Written(decimal)
        self._decimal: Decimal = decimal or "."
        skipped = sample[header.start][0] - 1 if header.start else grid.reading.skipped_rows
        self.reading = replace(
            grid.reading, decimal=self._decimal, header=self.named, skipped_rows=skipped, header_rows=header.height
        )

    def _read_header(self, header: Row, body: Sequence[Row]) -> None:
        if len(header) > 1 and not all(len(name) <= 2 and name.isdigit() for name in header if name):
            self._never_data = header
        header = [unicodedata.normalize("NFC", name.strip()) for name in header]
        if self._lacks_cell_above_row_names(header, body):
            header = ["", *header]
            self.warnings = [*self.warnings, _ROW_NAMES]
        header = header[: max(used_width([header]), min(len(header), used_width(body)))]
        self.names = [name or spare for name, spare in zip(header, make_up_names(len(header)), strict=True)]
        refuse_duplicates(self.names)
        firsts = [row[0].strip() for row in body]
        if header[0] in _INDEX_NAMES and (_names_rows(firsts) or all(map(str.isdigit, firsts))):
            self.index_columns = [0]

    def _lacks_cell_above_row_names(self, header: Row, body: Sequence[Row]) -> bool:
        """Tell whether the header lacks a cell as in R's write.table, which quotes its row names or parts by spaces."""
        is_short = 1 < len(header) < used_width(body) and all(len(row) == len(header) + 1 for row in body)
        is_like_r = self._grid.quotes_first_cells or (self._grid.reading.delimiter in (SPACES, "\t") and len(body) > 2)
        if not (is_short and is_like_r and _names_rows([row[0].strip() for row in body])) or names_an_id(header[0]):
            return False
        # Decimal commas that lack their quotes lengthen a row too.
        return self._grid.reading.delimiter != "," or body[0][0].isdigit() or "." in "".join(map("".join, body))

    def _texts(self) -> Iterator[Row]:
        """Give the rows to judge the decimal mark by: all of them, where decimal commas are usual."""
        seen = 0
        for _, row in self._grid.filled_records(self._first_line):
            yield row
            seen += len(row)
            if seen > SAMPLE_CELLS and self._grid.reading.delimiter != ";":
                return

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        return self._gather(self._first_line, 0, columns)

    def quick_blocks(self, columns: Sequence[int], numeric: Sequence[int]) -> Iterator[tuple[Block, Floats | None]]:
        line, start = self._first_line, 0
        if numeric and self._grid.quick_marks and self._byte_limit is None:
            # pyarrow is large, and most processes never need it.
            from nearplane_service.tables.layout.quick_text import read_runs

            names, places = [self.names[column] for column in columns], sorted({*range(len(columns))} - {*numeric})
            numbers, texts = [columns[at] for at in numeric], [columns[at] for at in places]
            with closing(read_runs(self._grid, line, len(self.names), numbers, texts, self._decimal)) as runs:
                for run in runs:
                    if run is None or self._may_repeat_header(run[0], numbers):
                        break
                    values, cells = run
                    lines = range(line, line + len(values))
                    yield Block(spread(cells, places, len(columns)), names, start, lines), values
                    line, start = lines.stop, start + len(lines)
                else:
                    return
        yield from ((block, None) for block in self._gather(line, start, columns))

    def _may_repeat_header(self, values: Floats, columns: Sequence[int]) -> bool:
        """Tell whether a row of numbers may be a header of wavelengths."""
        if self._never_data is None or len(self._never_data) != len(self.names):
            return False
        for at, column in enumerate(columns):
            if not is_missing(name := self._never_data[column]):
                values = values[values[:, at] == self.notation.number(name)]
            if not len(values):
                return False
        return True

    def _gather(self, line: int, start: int, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        width, records = len(self.names), self._within_limit(self._grid.data_records(line))
        while batch := list(islice(records, block_height(width))):
            cells = gather_cells(map(self._fit, batch), len(batch), width)
            yield Block(cells[:, columns], names, start, [line for line, _ in batch], self._grid.line_noun)
            start += len(batch)

    def _fit(self, record: Record) -> Row:
        line, row = record
        noun = self._grid.line_noun
        if row == self._never_data:
            raise InvalidInput("repeated_header", f"{noun} {line} repeats the header; remove it")
        if len(row) == len(self.names):
            return row
        source = "the header has" if self.named else "most rows have"
        return fit_row(record, len(self.names), noun, source, self._remedy_width(line, row))

    def _remedy_width(self, line: int, row: Row) -> str:
        is_longer = len(row) > len(self.names)
        if is_longer and self._grid.reading.delimiter == "," and (cut := _CUT_NUMBER.search(",".join(row))):
            return f"; if {quote(cut[0])} is one number, its thousands separator needs quotes around it"
        if line > self._top:
            return f"; if {quote(row[0])} is a title or a note, remove it" * (len(row) == 1)
        remedy = "; if the table starts lower down, set `skip_rows`, or else check `delimiter`"
        if not self.named or len(row) != len(self.names) + 1:
            return remedy
        return (
            f"; if a column has no name, add one to the header, and if numbers have decimal commas, quote them{remedy}"
        )

    def _within_limit(self, records: Iterator[Record]) -> Iterator[Record]:
        text, limit = self._grid.text, self._byte_limit
        for number, record in enumerate(records):
            if number and text and text.is_past(limit):
                self.cut = True
                return
            yield record


def _names_rows(cells: Sequence[str]) -> bool:
    """Tell whether a first column tells the rows apart, as words or as whole numbers."""
    numbers = [either_number(cell) for cell in cells]
    return len(set(cells)) == len(cells) and all(value is None or value.is_integer() for value in numbers)
