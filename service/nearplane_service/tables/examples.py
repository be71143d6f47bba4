"""Labelled data as it was sent, and the roles of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearplane.errors import InvalidInput
from nearplane_service.errors import count
from nearplane_service.tables.inline import InlineTable
from nearplane_service.tables.table import Table


@dataclass(frozen=True)
class Examples:
    """A table, with its labels and groups where they came beside it and not in a column."""

    table: Table
    labels: Sequence[object] | None = None
    groups: Sequence[object] | None = None

    @classmethod
    def inline(
        cls,
        rows: list[Any],
        labels: list[Any] | None = None,
        feature_names: list[str] | None = None,
        groups: list[Any] | None = None,
        expected: tuple[int, str] | None = None,
    ) -> "Examples":
        table = InlineTable(rows, feature_names, expected)
        for noun, values in (("label", labels), ("group", groups)):
            if values is not None and len(values) != len(rows):
                raise InvalidInput(
                    f"{noun}_count",
                    f"{count(len(values), noun)} for {count(len(rows), 'row')}; send one a row",
                )
        return cls(table, labels, groups)


def inline_row(index: int) -> str:
    return f"row {index + 1}"
