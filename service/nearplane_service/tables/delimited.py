"""A CSV file: UTF-8, commas, and a header line."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

from nearplane.errors import InvalidInput
from nearplane_service.errors import Unreadable, count
from nearplane_service.tables.table import BLOCK_CELLS, Block, gather_cells, make_up_names, refuse_duplicates


class DelimitedTable:
    named = True
    typed = False

    def __init__(self, file: IO[bytes], byte_limit: int | None = None) -> None:
        """With `byte_limit`, the table ends with the row that reaches about that far into the file."""
        self._file = file
        self._byte_limit = byte_limit
        _, header = next(self._records(), (0, []))
        if not header:
            raise InvalidInput("no_rows", "the file is empty")
        self.names = [name.strip() or spare for name, spare in zip(header, make_up_names(len(header)), strict=True)]
        refuse_duplicates(self.names)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        width = len(self.names)
        records = islice(self._records(), 1, None)
        start = 0
        while batch := list(islice(records, max(1, BLOCK_CELLS // width))):
            lines, rows = zip(*batch, strict=True)
            for line, row in batch:
                if len(row) != width:
                    raise InvalidInput(
                        "wrong_width", f"line {line} has {count(len(row), 'value')}; the header has {width}"
                    )
            yield Block(gather_cells(rows, len(rows), width)[:, columns], names, start, lines)
            start += len(rows)
        if not start:
            raise InvalidInput("no_rows", "the file has a header, but no rows")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, encoding="utf-8-sig", newline="")
        reader = csv.reader(text, strict=True, skipinitialspace=True)
        try:
            for record in reader:
                if any(record):
                    yield reader.line_num, record
                if self._byte_limit is not None and self._file.tell() > self._byte_limit:
                    return
        except UnicodeDecodeError as error:
            raise Unreadable("unreadable_file", "the file is not UTF-8 text; save it as CSV UTF-8") from error
        except csv.Error as error:
            raise Unreadable("unreadable_file", f"line {reader.line_num} is not valid CSV: {error}") from error
        finally:
            # Otherwise the wrapper would close the file, which the next pass reads again.
            if not text.closed:
                text.detach()
