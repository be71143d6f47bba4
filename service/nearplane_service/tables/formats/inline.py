"""Rows that came as JSON: arrays, or objects keyed by column name."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import count, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.table import (
    Block,
    Table,
    block_height,
    gather_cells,
    make_up_names,
    refuse_duplicates,
    refuse_wide,
)


class InlineTable(Table):
    def __init__(
        self,
        rows: list[Any],
        limits: Limits,
        names: Sequence[str] | None = None,
        expected: tuple[int, str] | None = None,
    ) -> None:
        """`expected` is the width that arrays must have, and who expects it."""
        self._rows = rows
        self._objects = _check_form(rows)
        self.named = self._objects or names is not None
        if names is not None:
            refuse_duplicates(names)
            expected = expected or (len(names), "feature_names has")
        if self._objects:
            self.names = names or list(dict.fromkeys(chain.from_iterable(rows)))
            refuse_wide(len(self.names), limits)
        else:
            width, source = expected or (len(rows[0]), "row 1 has")
            refuse_wide(width, limits)
            _check_widths(rows, width, source)
            self.names = names or make_up_names(width)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        height = block_height(len(columns) if self._objects else len(self.names))
        for start in range(0, len(self._rows), height):
            rows = self._rows[start : start + height]
            if self._objects:
                cells = gather_cells(_pick(rows, names, start), len(rows), len(names))
            else:
                cells = gather_cells(rows, len(rows), len(self.names))[:, columns]
            yield Block(cells, names, start)


def _check_form(rows: list[Any]) -> bool:
    """Return whether the rows are objects."""
    if not rows:
        raise InvalidInput("no_rows", "rows is empty; send at least one row")
    form = type(rows[0])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | dict):
            raise InvalidInput(
                "invalid_row",
                f"row {number} is {quote(row)}, not an array or an object; "
                'even a single row goes in a list, as in "rows": [[1, 2]]',
            )
        if type(row) is not form:
            raise InvalidInput("invalid_row", f"row {number} differs from row 1: send all arrays or all objects")
        if not row:
            raise InvalidInput("empty_row", f"row {number} is empty")
    return form is dict


def _check_widths(rows: list[Any], width: int, source: str) -> None:
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise InvalidInput("wrong_width", f"row {number} has {count(len(row), 'value')}; {source} {width}")


def _pick(rows: list[Any], names: Sequence[str], start: int) -> Iterator[list[object]]:
    for number, row in enumerate(rows, start + 1):
        try:
            yield [row[name] for name in names]
        except KeyError as error:
            raise InvalidInput(
                "missing_column", f"row {number} has no {quote(error.args[0])}; send null for a missing value"
            ) from None
