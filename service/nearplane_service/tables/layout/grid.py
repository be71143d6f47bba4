"""Rows of text cells, as a text file or a sheet holds them: with titles, empty rows and all."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import count
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.table import refuse_wide
from nearplane_service.tables.text import TextFile

Row = list[str]

Record = tuple[int, Row]
"""A row's number in its file, and its cells."""

SAMPLE_CELLS = 200_000
_SAMPLE_ROWS = 200
_COMMENT = re.compile(r"\s*#+(\s|$)")


class Grid(ABC):
    reading: Reading
    """It has a `decimal` only if the grid has settled that itself."""
    warnings: Sequence[Notice] = ()
    sheets: Sequence[str] = ()
    declared = False
    """Whether the format says what its columns are. The first row then has their names, and nothing is guessed."""
    category_columns: Sequence[int] = ()
    added_columns: Sequence[int] = ()
    line_noun = "line"
    quotes_first_cells = False
    """Whether rows start with a quoted cell, as R writes its row names."""
    text: TextFile | None = None
    """The file that the rows are read from as they are asked for."""
    quick_marks: tuple[str, str] | None = None
    """The delimiter and the quote, if the text is long, and pyarrow may split it."""

    @abstractmethod
    def records(self, line: int = 1) -> Iterator[Record]:
        """Start a pass at a line, but never above the rows that the user skips."""

    def filled_records(self, line: int = 1) -> Iterator[Record]:
        return (record for record in self.records(line) if any(map(str.strip, record[1])))

    def data_records(self, line: int) -> Iterator[Record]:
        """Give the filled records, where a cell that is merged over several samples counts for each."""
        return self.filled_records(line)

    def take_sample(self, limits: Limits | None) -> list[Record]:
        sample: list[Record] = []
        cells = 0
        for line, row in islice(self.filled_records(), _SAMPLE_ROWS):
            if limits is not None:
                refuse_wide(len(row), limits)
            sample.append((line, row))
            cells += len(row)
            if cells > SAMPLE_CELLS:
                break
        if not sample:
            skipped = self.reading.skipped_rows
            below = f" below the {count(skipped, self.line_noun)} of `skip_rows`" if skipped else ""
            raise InvalidInput("no_rows", f"the file is empty{below}")
        return sample


def is_comment(text: str) -> bool:
    """Tell whether a line or cell is a comment. `#1` and `#N/A` are values."""
    return _COMMENT.match(text) is not None


def filled_cells(row: Row) -> Row:
    return [cell for cell in map(str.strip, row) if cell]


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def used_width(rows: Sequence[Row]) -> int:
    """Give the width without the empty columns that a spreadsheet leaves at the right."""
    return max(next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0) for row in rows)


def fit_row(record: Record, width: int, noun: str, source: str, remedy: str = "") -> Row:
    line, row = record
    if len(row) < width or any(map(str.strip, row[width:])):
        raise InvalidInput("wrong_width", f"{noun} {line} has {count(len(row), 'value')}; {source} {width}{remedy}")
    return row[:width]
