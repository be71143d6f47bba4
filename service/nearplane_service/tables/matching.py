"""A table read as the features of a model, whose column kinds decide the typing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nearplane.data import UNSEEN, Feature, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.errors import enumerate_some, quote
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.table import Block, Table
from nearplane_service.tables.values import read_categories, read_numbers

MOST_WARNINGS = 100


class FeatureReader:
    """Turns the blocks of one table into rows for a model, and gathers the warnings."""

    def __init__(self, table: Table, features: Sequence[Feature], used: NDArray[np.bool_], owner: str) -> None:
        """`used` marks the features that a table with named columns can't leave out."""
        self._typed = table.typed
        self._features = features
        self._used = used
        if table.named:
            self._positions, self.columns = _match_by_name(table.names, features, used, owner)
        else:
            self._positions = self.columns = list(range(len(features)))
        self._names = [features[position].name for position in self._positions]
        self._warnings: list[Notice] = []
        self._unlisted = 0

    def read(self, block: Block) -> Floats:
        """`block` starts with `columns`."""
        block = replace(block, names=self._names)
        rows = np.full((len(block.cells), len(self._features)), np.nan)
        numeric = []
        for column, position in enumerate(self._positions):
            if (categories := self._features[position].categories) is None:
                numeric.append(column)
            else:
                codes: dict[str | None, float] = {category: code for code, category in enumerate(categories)}
                codes[None] = np.nan
                rows[:, position] = [codes.get(text, UNSEEN) for text in read_categories(block, column)]
                self._warn_of_unseen(block, column, rows[:, position], position)
        rows[:, [self._positions[column] for column in numeric]] = read_numbers(block.select(numeric), self._typed)
        self._check_missing(block, rows)
        return rows

    @property
    def warnings(self) -> list[Notice]:
        listed = sorted(self._warnings, key=lambda warning: warning.row or 0)
        if not self._unlisted:
            return listed
        detail = f"{self._unlisted:,} more missing values or unseen categories are not listed"
        return [*listed, Notice("more_warnings", detail)]

    def _warn_of_unseen(self, block: Block, column: int, codes: Floats, position: int) -> None:
        if self._used[position]:
            for row in self._fitting(np.flatnonzero(codes == UNSEEN)):
                problem = f"{quote(block.cells[row, column])} was never seen, and counts as none of the categories"
                self._warn("unseen_category", block, int(row), position, problem)

    def _check_missing(self, block: Block, rows: Floats) -> None:
        missing = np.isnan(rows) & self._used
        if not missing.any():
            return
        empty = np.flatnonzero(missing[:, self._used].all(axis=1))
        if len(empty):
            raise InvalidInput("empty_row", f"{block.row(int(empty[0]))} has every feature missing")
        for row, position in self._fitting(np.argwhere(missing)):
            self._warn("missing_value", block, int(row), position, "the value is missing, and was filled in")

    def _fitting(self, places: NDArray[np.intp]) -> NDArray[np.intp]:
        """As many places as there is room to list."""
        room = MOST_WARNINGS - len(self._warnings)
        self._unlisted += max(0, len(places) - room)
        return places[:room]

    def _warn(self, code: str, block: Block, row: int, position: int, problem: str) -> None:
        name = self._features[position].name
        detail = f"{block.row(row)}, column {quote(name)}: {problem}"
        self._warnings.append(Notice(code, detail, block.start + row + 1, name))


def _match_by_name(
    names: Sequence[str], features: Sequence[Feature], used: NDArray[np.bool_], owner: str
) -> tuple[list[int], list[int]]:
    """The positions of the used features, and the column of each."""
    index = ColumnIndex(names)
    positions = np.flatnonzero(used).tolist()
    found = [index.find(features[position].name) for position in positions]
    # Features `a` and `A` can't both be read from a column `a`.
    exact = {feature.name for feature in features}
    absent = [
        features[position].name
        for position, column in zip(positions, found, strict=True)
        if column is None or (names[column] != features[position].name and names[column] in exact)
    ]
    if absent:
        raise InvalidInput(
            "missing_column",
            f"{owner} needs {enumerate_some(absent)}; the data has only {enumerate_some(names)}",
        )
    return positions, [column for column in found if column is not None]
