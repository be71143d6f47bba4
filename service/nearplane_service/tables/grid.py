"""Rows of text cells, as a text file or a sheet holds them: with titles, gaps and all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from nearplane.errors import Notice
from nearplane_service.tables.options import Reading

Record = tuple[int, list[str]]
"""A row's number in its file, and its cells."""


class Grid(ABC):
    reading: Reading
    warnings: Sequence[Notice] = ()
    line_noun = "line"

    @abstractmethod
    def records(self) -> Iterator[Record]:
        """Start a pass from the top."""

    def filled_records(self) -> Iterator[Record]:
        return (record for record in self.records() if any(map(str.strip, record[1])))

    def is_past(self, size: int) -> bool:
        """Whether the pass under way has read beyond this many bytes."""
        return False
