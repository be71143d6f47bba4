"""Rows that came as JSON: in a request, as one document, or as JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import Any

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import TooLarge, Unreadable, count, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import parse_json
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.table import (
    Block,
    Table,
    block_height,
    gather_cells,
    make_up_names,
    refuse_duplicates,
    refuse_wide,
)
from nearplane_service.tables.text import TextFile

_INDEX = "index"
_REMARK = re.compile(r"\s*(#|//|/\*)")
_JSON_ARRAY = re.compile(r"\s*\[\s*[\[{]")
# An object that spreads over lines, or is the only line and starts with an array or an object.
_JSON_OBJECT = re.compile(r'\s*\{(\s*\n\s*"|\s*"([^"\\]|\\.)*+"\s*:\s*[\[{][^\r\n]*+\s*$)')
_JSON_LINES = re.compile(r'\s*(\{\s*["}]|\[\s*(["0-9-]|null|true|false)[^\n]*,[^\n]*\]\s*(\n|$))')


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

    def __len__(self) -> int:
        return len(self._rows)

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


def open_json(text: TextFile, skip_rows: int | None, limits: Limits, byte_limit: int | None) -> Table | None:
    """Give the table of a JSON or JSON Lines file, or None for other text."""
    lines = filter(str.strip, islice(text.lines(), skip_rows, None))
    first = next(lines, "")
    opening = "".join(islice(dropwhile(_REMARK.match, chain([first], lines)), 2))
    is_document = _JSON_ARRAY.match(opening) or _JSON_OBJECT.match(opening)
    if not (is_document or _JSON_LINES.match(opening)):
        return None
    if _REMARK.match(first):
        # Read as a text table, it would be refused for its quotes, or even be taken.
        raise Unreadable("invalid_json", "the file starts with a comment, which JSON doesn't allow; remove them all")
    if skip_rows:
        raise InvalidInput("invalid_request", "`skip_rows` is only for a text table or a workbook")
    if not is_document:
        return _JsonLinesTable(text, limits, byte_limit)
    if excess := limits.excess("max_json_bytes", text.size):
        raise TooLarge("file_too_large", f"the JSON file has {text.size:,} bytes, {excess}; send it as JSON Lines")
    table = _read_document(parse_json("".join(text.lines()).encode(errors="replace"), limits, "the file"), limits)
    table.reading = Reading("json", text.encoding)
    return table


def _read_document(document: Any, limits: Limits) -> Table:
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
    """Read pandas' forms `split` and `table`. Another list that fits the rows may be their labels or names."""
    rows, names, schema = document["data"], document.get("columns"), document.get("schema")
    for key in sorted(document.keys() - {"data", "columns", "index"}):
        if isinstance(document[key], list) and len(document[key]) in (len(rows), len(rows[0])):
            detail = f"the JSON object's {quote(key)} would be left out; put names in 'columns', and values in 'data'"
            raise InvalidInput("invalid_row", detail)
    table = InlineTable(rows, limits, list(map(str, names)) if isinstance(names, list) else None)
    keys = schema.get("primaryKey") if isinstance(schema, dict) else None
    table.index_columns = [at for at, name in enumerate(table.names) if isinstance(keys, list) and name in keys]
    return table


def _read_nested(outer: dict[str, dict[str, Any]], limits: Limits) -> Table:
    """Read the form `columns`, or `index`, whose objects are rows: numbered, or mixing text with numbers."""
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


class _JsonLinesTable(Table):
    """A key that a line lacks is a missing value, since many writers leave nulls out."""

    def __init__(self, text: TextFile, limits: Limits, byte_limit: int | None) -> None:
        self._text = text
        self._limits = limits
        self._byte_limit = byte_limit
        self.reading = Reading("jsonl", text.encoding)
        self.warnings = text.warnings
        _, first = next(self._records())
        self.named = isinstance(first, dict)
        if self.named:
            keys: dict[str, object] = {}
            for _, row in self._records():
                if not row.keys() <= keys.keys():
                    # The fuller row gives the order, which decides what the last column is.
                    keys = row | keys if len(row) > len(keys) else keys | row
                refuse_wide(len(keys), limits)
            self.names = list(keys)
        else:
            refuse_wide(len(first), limits)
            self.names = make_up_names(len(first))
        if not self.names:
            raise InvalidInput("empty_row", "the file's rows are empty")

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        records = self._records()
        start = 0
        while batch := list(islice(records, block_height(len(self.names)))):
            rows = (map(row.get, names) if self.named else map(row.__getitem__, columns) for _, row in batch)
            yield Block(gather_cells(rows, len(batch), len(names)), names, start, [line for line, _ in batch])
            start += len(batch)

    def _records(self) -> Iterator[tuple[int, Any]]:
        first = None
        for line, text in enumerate(self._text.lines(), 1):
            if not text.strip():
                continue
            if first is not None and self._text.is_past(self._byte_limit):
                self.cut = True
                return
            row = parse_json(text.encode(errors="replace"), self._limits, f"line {line} of the JSON Lines file")
            first = row if first is None else first
            if not isinstance(row, dict | list) or type(row) is not type(first):
                raise InvalidInput(
                    "invalid_row", f"line {line} is unlike the first: all must be objects, or all arrays"
                )
            if isinstance(row, list) and len(row) != len(first):
                raise InvalidInput(
                    "wrong_width", f"line {line} has {count(len(row), 'value')}; the first has {len(first)}"
                )
            yield line, row
