"""A table as its source holds it: named columns of cells that have no type yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from nearplane.errors import InvalidInput
from nearplane_service.errors import enumerate_some

Cells = NDArray[np.object_]

BLOCK_CELLS = 100_000
"""Tables are read this many cells at a time, which bounds the memory that their text takes."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows: `cells` is (rows, chosen columns), and `start` rows come before them."""

    cells: Cells
    names: Sequence[str]
    start: int
    lines: Sequence[int] | None = None

    def row(self, index: int) -> str:
        """Where a row is, in a message. Rows count from 1."""
        line = f" (line {self.lines[index]})" if self.lines is not None else ""
        return f"row {self.start + index + 1}{line}"

    def select(self, columns: Sequence[int]) -> "Block":
        return Block(self.cells[:, columns], [self.names[column] for column in columns], self.start, self.lines)


class Table(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    @property
    def named(self) -> bool:
        """False where the source names no column, and `names` were made up."""

    @property
    def typed(self) -> bool:
        """Whether cells are JSON values. If not, all are text."""

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Read the given columns from the first row on. It may be called again."""


def gather_cells(rows: Iterable[Iterable[object]], height: int, width: int) -> Cells:
    # np.array would take a cell that is itself a list for a third dimension.
    return np.fromiter(chain.from_iterable(rows), object, height * width).reshape(height, width)


def make_up_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def refuse_duplicates(names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInput("duplicate_column", f"more than one column is named {enumerate_some(repeated)}")
