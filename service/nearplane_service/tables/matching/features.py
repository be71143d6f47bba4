"""A table read as the features of a model, whose column kinds decide the typing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import UNSEEN, Flags, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary
from nearplane_service.platform.errors import quote
from nearplane_service.tables.cells.values import MissingValues, read_known_categories
from nearplane_service.tables.matching.columns import match_columns, name_by_position
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Cells, Table, block_height

MOST_WARNINGS = 100


@dataclass(frozen=True)
class Batch:
    """Rows for a model. `block` has the cells of its used features, followed by any other columns asked for.

    The cells of numeric features may be None. `odd` (rows, used features) marks the values that are missing, or are a
    category never seen.
    """

    rows: Floats
    block: Block
    odd: Flags
    missing: Flags

    def others(self) -> Cells:
        return self.block.cells[:, self.odd.shape[1] :]

    def take(self, rows: slice) -> "Batch":
        return Batch(self.rows[rows], self.block.take(rows), self.odd[rows], self.missing[rows])

    def notices(self) -> Iterator[Notice]:
        block = self.block
        for row, column in np.argwhere(self.odd).tolist():
            if self.missing[row, column]:
                code, problem = "missing_value", "the value is missing, and was filled in"
            else:
                code = "unseen_category"
                problem = f"{quote(block.cells[row, column])} was never seen, and counts as none of the categories"
            name = block.names[column]
            yield Notice(code, f"{block.row(row)}, column {quote(name)}: {problem}", block.start + row + 1, name)


class FeatureReader:
    """Turns one table into rows for a model, and gathers the warnings."""

    def __init__(self, table: Table, signature: Signature) -> None:
        self._table = table
        self._missing = MissingValues(table.reading or signature.reading, table.notation)
        self._features = signature.features
        self._positions: list[int] = np.flatnonzero(signature.used).tolist()
        self._names, doubts = (table.names, []) if table.named else name_by_position(table, signature)
        self.general_warnings = [*table.warnings, *doubts]
        sources = match_columns(self._names, signature, table.reading)
        self.general_warnings += sources.warnings
        self._resampling = sources.resampling
        self.columns: list[int] = sources.columns.tolist()
        self.columns += sources.resampling.columns.tolist() if sources.resampling else []
        self._categories = {
            column: Vocabulary(categories)
            for column, position in enumerate(self._positions)
            if (categories := self._features[position].categories) is not None
        }
        self._numeric = [column for column in range(len(self._positions)) if column not in self._categories]
        self._listed: list[Notice] = []
        self._unlisted = 0

    def find_column(self, name: str, role: str) -> int:
        """A column that has no header goes by `column_N`, or else by the name that it had in training."""
        table = self._table
        if not table.named and name not in table.names and (column := ColumnIndex(self._names).find(name)) is not None:
            return column
        return ColumnIndex(table.names).require(name, role)

    def batches(self, others: Sequence[int] = ()) -> Iterator[Batch]:
        for block, numbers in self._blocks([*self.columns, *others]):
            batch = self._read(block, numbers)
            if odd := int(np.count_nonzero(batch.odd)):
                room = min(odd, MOST_WARNINGS - len(self._listed))
                self._listed += [notice for _, notice in zip(range(room), batch.notices(), strict=False)]
                self._unlisted += odd - room
            yield batch

    def _blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Floats | None]]:
        """A coarse grid's columns each serve many features, so its blocks are widened a few rows at a time."""
        if len(set(columns)) == len(columns):
            yield from self._table.quick_blocks(columns, [] if self._resampling else self._numeric)
            return
        distinct, spread = np.unique(columns, return_inverse=True)
        height = block_height(len(columns))
        for block in self._table.blocks(distinct.tolist()):
            for start in range(0, len(block.cells), height):
                yield block.take(slice(start, start + height)).select(spread.tolist()), None

    @property
    def warnings(self) -> list[Notice]:
        """Complete once all the batches have been read."""
        detail = f"{self._unlisted:,} more missing values or unseen categories are not listed"
        return [*self.general_warnings, *self._listed, *([Notice("more_warnings", detail)] if self._unlisted else [])]

    def _read(self, block: Block, numbers: Floats | None) -> Batch:
        width, resampling = len(self._positions), self._resampling
        if not self._table.named:
            block = replace(block, names=[*(self._names[column] for column in self.columns), *block.names[width:]])
        if numbers is None:
            numbers = self._missing.read_numbers(block.select(self._numeric))
        else:
            numbers = self._missing.blank(numbers)
        values = _spread(numbers, self._numeric, width)
        unseen = np.zeros(values.shape, dtype=bool)
        if resampling is not None:
            given = self._missing.read_numbers(block.select(range(width, len(self.columns))))
            neighbours = given[:, resampling.neighbours.reshape(resampling.weights.shape)]
            values[:, resampling.features] = (neighbours * resampling.weights).sum(axis=2)
            block = block.select([*range(width), *range(len(self.columns), len(block.names))])
        names = [self._features[position].name for position in self._positions]
        block = replace(block, names=[*names, *block.names[width:]])
        for column, known in self._categories.items():
            cells = self._missing.as_categories(block.select([column]))
            values[:, column] = read_known_categories(cells, 0, self._table.notation, known)
            unseen[:, column] = values[:, column] == UNSEEN
        missing = np.isnan(values)
        if missing.any() and len(empty := np.flatnonzero(missing.all(axis=1))):
            raise InvalidInput("empty_row", f"{block.row(int(empty[0]))} has every feature missing")
        return Batch(_spread(values, self._positions, len(self._features)), block, missing | unseen, missing)


def _spread(values: Floats, places: Sequence[int], width: int) -> Floats:
    """With NaN in all other columns. The `places` rise."""
    if len(places) == width:
        return values
    spread = np.full((len(values), width), np.nan)
    spread[:, places] = values
    return spread
