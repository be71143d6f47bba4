"""A table as one JSON value: an array of rows, or an object in any of the forms that pandas writes."""

from itertools import chain
from typing import Any

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.formats.inline import InlineTable
from nearplane_service.tables.table import Table

_INDEX = "index"


def read_document(document: Any, limits: Limits) -> Table:
    if isinstance(document, list):
        return InlineTable(document, limits)
    kinds = set(map(type, document.values()))
    rows = document.get("data")
    if isinstance(rows, list) and rows and isinstance(rows[0], list | dict):
        return _read_wrapped(document, limits)
    if kinds == {dict}:
        return _read_nested(document, limits)
    if kinds != {list}:
        return InlineTable([document], limits)
    (first, height), *others = ((name, len(values)) for name, values in document.items())
    for name, length in others:
        if length != height:
            detail = f"the JSON object's {quote(first)} has {height} values, and {quote(name)} has {length}"
            raise InvalidInput("wrong_width", f"{detail}; each must be a column")
    return InlineTable(list(map(list, zip(*document.values(), strict=True))), limits, list(document))


def _read_wrapped(document: dict[str, Any], limits: Limits) -> Table:
    """The forms `split` and `table`."""
    names, schema = document.get("columns"), document.get("schema")
    table = InlineTable(document["data"], limits, list(map(str, names)) if isinstance(names, list) else None)
    keys = schema.get("primaryKey") if isinstance(schema, dict) else None
    table.index_columns = [at for at, name in enumerate(table.names) if isinstance(keys, list) and name in keys]
    return table


def _read_nested(outer: dict[str, dict[str, Any]], limits: Limits) -> Table:
    """The form `columns`, or `index`, whose objects are rows: they are numbered, or each mixes text with numbers."""
    inner = list(dict.fromkeys(chain.from_iterable(outer.values())))
    if (short := next((key for key, cells in outer.items() if len(cells) < len(inner)), None)) is not None:
        absent = next(key for key in inner if key not in outer[short])
        raise InvalidInput(
            "missing_column", f"the JSON object's {quote(short)} has no {quote(absent)}; write null for it"
        )
    mixed = sum(len({type(cell) is str for cell in cells.values() if cell is not None}) > 1 for cells in outer.values())
    if mixed * 2 > len(outer) or (_counts(list(outer)) and not all(map(str.isdigit, inner))):
        names, index, rows = inner, list(outer), [list(map(row.get, inner)) for row in outer.values()]
    else:
        names, index, rows = list(outer), inner, [[column.get(key) for column in outer.values()] for key in inner]
    if _counts(index) or _INDEX in names:
        return InlineTable(rows, limits, names)
    table = InlineTable([[key, *row] for key, row in zip(index, rows, strict=True)], limits, [_INDEX, *names])
    table.index_columns = [0]
    return table


def _counts(keys: list[str]) -> bool:
    return keys == [str(number) for number in range(len(keys))]
