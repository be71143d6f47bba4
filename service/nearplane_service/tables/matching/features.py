"""A table read as the features of a model, whose column kinds decide the typing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import UNSEEN, Flags, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.tables.cells.values import read_known_categories, read_numbers
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.options import Reading
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Cells, Table

MOST_WARNINGS = 100


@dataclass(frozen=True)
class Batch:
    """Rows for a model. `block` has the cells of its used features, followed by any other columns asked for.

    `odd` (rows, used features) marks the values that are missing, or are a category never seen.
    """

    rows: Floats
    block: Block
    odd: Flags
    missing: Flags

    def others(self) -> Cells:
        return self.block.cells[:, self.odd.shape[1] :]

    def take(self, rows: slice) -> "Batch":
        block = self.block
        part = replace(block, cells=block.cells[rows], start=block.start + rows.start, lines=None)
        return Batch(self.rows[rows], part, self.odd[rows], self.missing[rows])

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
        self._features = signature.features
        self._positions: list[int] = np.flatnonzero(signature.used).tolist()
        self.general_warnings = list(table.warnings)
        self._names = table.names if table.named else self._name_by_position(signature)
        self.columns = _match_by_name(self._names, signature, self._positions, table.reading)
        self._categories = {
            column: Vocabulary(categories)
            for column, position in enumerate(self._positions)
            if (categories := self._features[position].categories) is not None
        }
        self._listed: list[Notice] = []
        self._unlisted = 0

    def _name_by_position(self, signature: Signature) -> Sequence[str]:
        width = len(self._table.names)
        names = signature.names_by_position(width)
        if names is None:
            raise InvalidInput(
                "wrong_width",
                f"the file has no header and {count(width, 'column')}; "
                f"{signature.owner} expects {len(signature.features)}",
            )
        if len(names) < width:
            detail = f"the file has no header: the first {len(names)} of its {width} columns were read as the features"
            self.general_warnings.append(Notice("matched_by_position", detail))
        return names

    def find_column(self, name: str, role: str) -> int:
        """A column that has no header goes by `column_N`, or else by the name that it had in training."""
        table = self._table
        if not table.named and name not in table.names and (column := ColumnIndex(self._names).find(name)) is not None:
            return column
        return ColumnIndex(table.names).require(name, role)

    def batches(self, others: Sequence[int] = ()) -> Iterator[Batch]:
        names = [self._features[position].name for position in self._positions]
        for block in self._table.blocks([*self.columns, *others]):
            batch = self._read(replace(block, names=[*names, *block.names[len(names) :]]))
            if odd := int(np.count_nonzero(batch.odd)):
                room = min(odd, MOST_WARNINGS - len(self._listed))
                self._listed += [notice for _, notice in zip(range(room), batch.notices(), strict=False)]
                self._unlisted += odd - room
            yield batch

    @property
    def warnings(self) -> list[Notice]:
        """Complete once all the batches have been read."""
        detail = f"{self._unlisted:,} more missing values or unseen categories are not listed"
        return [*self.general_warnings, *self._listed, *([Notice("more_warnings", detail)] if self._unlisted else [])]

    def _read(self, block: Block) -> Batch:
        values = np.empty((len(block.cells), len(self._positions)))
        unseen = np.zeros(values.shape, dtype=bool)
        numeric = [column for column in range(len(self._positions)) if column not in self._categories]
        values[:, numeric] = read_numbers(block.select(numeric), self._table.notation)
        for column, known in self._categories.items():
            values[:, column] = read_known_categories(block, column, self._table.notation, known)
            unseen[:, column] = values[:, column] == UNSEEN
        missing = np.isnan(values)
        if len(empty := np.flatnonzero(missing.all(axis=1))):
            raise InvalidInput("empty_row", f"{block.row(int(empty[0]))} has every feature missing")
        rows = np.full((len(values), len(self._features)), np.nan)
        rows[:, self._positions] = values
        return Batch(rows, block, missing | unseen, missing)


def _match_by_name(
    names: Sequence[str], signature: Signature, positions: Sequence[int], reading: Reading | None
) -> list[int]:
    wanted = [signature.features[position].name for position in positions]
    index = ColumnIndex(names)
    found = [index.find(name) for name in wanted]
    # Features `a` and `A` can't both be read from a column `a`.
    exact = {feature.name for feature in signature.features}
    absent = [
        name
        for name, column in zip(wanted, found, strict=True)
        if column is None or (names[column] != name and names[column] in exact)
    ]
    if absent:
        misread = len(absent) == len(wanted) and reading is not None and reading.header
        hint = "; if that row is data, set `header` to false, or if it is a title, `skip_rows`" if misread else ""
        raise InvalidInput(
            "missing_column",
            f"{signature.owner} needs {enumerate_some(absent)}; the data has {enumerate_some(names)}{hint}",
        )
    return [column for column in found if column is not None]
