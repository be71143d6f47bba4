"""A whole table looked over, before any column has a role: what a data set says of itself."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from nearplane.data import Feature
from nearplane_service.tables.cells.columns import type_columns
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.roles import advice
from nearplane_service.tables.table import Table

_PREVIEW_ROWS = 20
_PREVIEW_CELLS = 20_000
_PREVIEW_CHARACTERS = 200


def profile_table(table: Table, categorical: Sequence[str], lenient: bool = False) -> dict[str, Any]:
    insisted = set(ColumnIndex(table.names).require_ranges(categorical, "categorical"))
    width = len(table.names)
    typed = type_columns(table, range(width), insisted | set(table.added_columns), label=width - 1, lenient=lenient)
    columns, warnings = [], [*table.warnings, *typed.warnings]
    for at, (feature, values) in enumerate(zip(typed.features, typed.rows.T, strict=True)):
        present = values[~np.isnan(values)]
        fault = typed.faults.get(feature.name)
        is_id = fault is None and at not in insisted and advice.is_id(feature, values)
        is_index, is_added = at in table.index_columns, at in table.added_columns
        if (is_index or is_id) and not is_added:
            warnings.append((advice.index_notice if is_index else advice.id_notice)(feature.name))
        counts = {"missing": len(values) - len(present), "distinct": len(np.unique(present))}
        left_out = is_index or is_id or is_added
        columns.append({"name": feature.name, "kind": feature.kind, **counts, "left_out": left_out, "fault": fault})
    noted = {warning.column for warning in warnings}
    warnings += [notice for notice in advice.warn_of_features(typed.features, typed.rows) if notice.column not in noted]
    shown = typed.rows[: max(2, min(_PREVIEW_ROWS, _PREVIEW_CELLS // len(columns)))].tolist()
    return {
        "rows": len(typed.rows),
        "columns": columns,
        "preview": [list(map(_as_cell, typed.features, row)) for row in shown],
        "reading": table.reading and asdict(table.reading),
        "sheets": list(table.sheets),
        "warnings": [asdict(warning) for warning in warnings],
    }


def _as_cell(feature: Feature, value: float) -> float | str | None:
    if np.isnan(value):
        return None
    return value if feature.categories is None else cut_short(feature.categories[int(value)])


def cut_short(text: str) -> str:
    """Shorten text for a preview."""
    return text if len(text) <= _PREVIEW_CHARACTERS else text[: _PREVIEW_CHARACTERS - 1] + "…"
