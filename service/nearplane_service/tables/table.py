"""A table as its source holds it: named columns of cells that have no type yet."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Floats
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane_service.platform.errors import Unreadable, enumerate_some
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.notation import Notation, Typed

Cells = NDArray[np.object_]

BLOCK_CELLS = 100_000
"""Tables are read this many cells at a time, which bounds the memory that their text takes."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows: `cells` is (rows, chosen columns), and `start` rows come before them.

    `lines` has each row's number in its file, which counts in `line_noun`s.
    """

    cells: Cells
    names: Sequence[str]
    start: int
    lines: Sequence[int] | None = None
    line_noun: str = "line"

    def row(self, index: int) -> str:
        """Say where a row is, in a message. Rows count from 1."""
        line = f" ({self.line_noun} {self.lines[index]})" if self.lines is not None else ""
        return f"row {self.start + index + 1}{line}"

    def row_numbers(self) -> Sequence[int]:
        """Give the rows' numbers as the user's editor shows them, if they are from a file that has lines."""
        return self.lines or range(self.start + 1, self.start + len(self.cells) + 1)

    def take(self, rows: slice) -> "Block":
        return replace(
            self, cells=self.cells[rows], start=self.start + rows.start, lines=self.lines and self.lines[rows]
        )

    def select(self, columns: Sequence[int]) -> "Block":
        return replace(self, cells=self.cells[:, columns], names=[self.names[column] for column in columns])


class Table(ABC):
    names: Sequence[str]
    file = ""
    """The name of its file, where it is one of several that are to be joined."""
    named = True
    """False where the source names no column, and `names` were made up."""
    notation: Notation = Typed()
    reading: Reading | None = None
    warnings: Sequence[Notice] = ()
    index_columns: Sequence[int] = ()
    """Columns that hold a data frame's index, which is no feature."""
    added_columns: Sequence[int] = ()
    """Columns that say which file a row is from or what is known of it, or that it sets apart. They are no features."""
    category_columns: Sequence[int] = ()
    """Columns that the file declares to hold categories, though they may look like numbers."""
    traced_columns: Sequence[str] = ()
    """The columns that each answer copies unasked, so that it can be traced to its file."""
    label_doubt: InvalidInput | None = None
    """Why the last column can't be taken for the label unasked."""
    sheets: Sequence[str] = ()
    """Those of the workbook that it is from."""
    beside: Mapping[str, Block] = {}
    """Each row's `label`, `group` or `weight`, where those came as lists beside JSON rows and in no column."""
    cut = False
    """Whether `blocks` stopped at a byte limit, before the end."""

    @abstractmethod
    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Read the given columns from the first row on. It may be called again."""

    def explain(self, error: NearplaneError) -> NearplaneError:
        """Give a refusal of the table, with its cause if that may lie in how the file was read."""
        return error

    def quick_blocks(self, columns: Sequence[int], numeric: Sequence[int]) -> Iterator[tuple[Block, Floats | None]]:
        """Do as `blocks` does, for distinct columns, of which those at the places `numeric` should hold numbers.

        A block may come with those numbers, if each is ordinary or missing. Their cells are then None.
        """
        return ((block, None) for block in self.blocks(columns))


def spread(values: NDArray[Any], places: Sequence[int], width: int, filler: object = None) -> NDArray[Any]:
    """Put values at their `places`, which must rise, among columns of `filler`."""
    if len(places) == width:
        return values
    if not places and filler is None:
        return np.broadcast_to(np.array(None), (len(values), width))
    wide = np.full((len(values), width), filler)
    wide[:, places] = values
    return wide


def gather_cells(rows: Iterable[Iterable[object]], height: int, width: int) -> Cells:
    # np.array would take a cell that is itself a list for a third dimension.
    return np.fromiter(chain.from_iterable(rows), object, height * width).reshape(height, width)


def block_height(width: int) -> int:
    return max(1, BLOCK_CELLS // max(1, width))


def make_up_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def refuse_duplicates(names: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInput("duplicate_column", f"more than one column is named {enumerate_some(repeated)}")


def refuse_wide(width: int, limits: Limits) -> None:
    if excess := limits.excess("max_columns", width):
        raise InvalidInput("too_many_columns", f"the table has {width:,} columns, {excess}")


@contextmanager
def reporting_damage(problem: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn the `faults` by which a library gives up on a file into a refusal."""
    try:
        yield
    except (NearplaneError, MemoryError):
        raise
    except faults as error:
        raise Unreadable("unreadable_file", f"{problem}: {error}") from None
