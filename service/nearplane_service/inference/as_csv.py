"""Results as CSV, safe to open in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np

from nearplane.data import Label
from nearplane.model import Model
from nearplane_service.inference.options import Array, Options, Part
from nearplane_service.inference.results import Results
from nearplane_service.tables.notation import may_be_number

Column = TypeVar("Column")

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# A spreadsheet that expects semicolons or tabs must not find the start of a cell in the middle of one.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_WARNINGS_A_ROW = 5
_ROW_END = b"\xff"
"""No text in UTF-8 has this byte."""


def as_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. A negative number needs none."""
    if not isinstance(value, str):
        value = "" if value is None else msgspec.json.encode(value).decode()
    elif _FORMULA.match(value) and not (may_be_number(value) and "inf" not in value.lower()):
        value = "'" + value
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def _titles(array: Array, model: Model) -> list[str]:
    title = array.title or array.name
    if array.across is None:
        return [title]
    return [f"{title}_{str(name).lower() if isinstance(name, bool) else name}" for name in array.across(model)]


def _as_raw(value: object, end: bytes = b"") -> msgspec.Raw:
    return msgspec.Raw(as_cell(value).encode() + end)


def _columns(array: Array, part: Part, classes: Sequence[msgspec.Raw]) -> list[list[Any]]:
    values = array.compute(part)
    if array.kind is str:
        return [list(map(msgspec.Raw, values))]
    if array.kind is Label:
        return [list(map(classes.__getitem__, values.tolist()))]
    return list(values.reshape(len(values), -1).T.tolist())


def _join(columns: Sequence[list[Any]]) -> bytes:
    """As one JSON array, whose encoder writes numbers ten times faster than repr, and commas between the cells."""
    cells: list[Any] = [None] * (len(columns) * len(columns[0]))
    for at, column in enumerate(columns):
        cells[at :: len(columns)] = column
    return msgspec.json.encode(cells)[1:-1].replace(_ROW_END + b",", b"\r\n")[:-1] + b"\r\n"


def row_warnings(part: Part, general: Sequence[str]) -> dict[int, str]:
    """By the row's place in the part. Warnings about the table as a whole go on its first row."""
    result, batch, alpha = part.result, part.batch, part.options.alpha
    assert batch is not None
    notes: dict[int, list[str]] = {0: list(general)} if general and batch.block.start == 0 else {}
    if result.model.method == "one_class":
        # Its `predicted_class` is the same in every row, and would read as a pass.
        for row in np.flatnonzero(result.p_value <= alpha).tolist():
            notes.setdefault(row, []).insert(0, f"rejected: not {result.model.classes[0]} at alpha {alpha:g}")
    for row in np.flatnonzero(batch.odd.any(axis=1)).tolist():
        columns = np.flatnonzero(batch.odd[row]).tolist()
        listed = notes.setdefault(row, [])
        for column in columns[:_WARNINGS_A_ROW]:
            code = "missing_value" if batch.missing[row, column] else "unseen_category"
            listed.append(f"{code}: {batch.block.names[column]}")
        if len(columns) > _WARNINGS_A_ROW:
            listed.append(f"and {len(columns) - _WARNINGS_A_ROW} more")
    return {row: " | ".join(listed) for row, listed in notes.items()}


def in_order(columns: list[Column], options: Options) -> list[Column]:
    """The kept columns come before the outputs, but `row` before all."""
    first = len(options.keep) if "row" in options.outputs else 0
    return [columns[first], *columns[:first], *columns[first + 1 :]]


def column_names(results: Results) -> list[str]:
    model, options = results.served.model, results.options
    titles = [*(title for array in options.arrays() for title in _titles(array, model)), "warnings"]
    return in_order([*(f"keep_{name}" if name in titles else name for name in options.keep), *titles], options)


def _warnings(part: Part, general: Sequence[str]) -> list[msgspec.Raw]:
    cells = [msgspec.Raw(_ROW_END)] * len(part.result.target)
    for row, text in row_warnings(part, general).items():
        cells[row] = _as_raw(text, _ROW_END)
    return cells


def write_csv(results: Results) -> Iterator[bytes]:
    """The results must be those of a table."""
    model, arrays = results.served.model, results.options.arrays()
    yield (",".join(map(as_cell, column_names(results))) + "\r\n").encode()

    classes = list(map(_as_raw, model.classes))
    general = [f"{warning.code}: {warning.detail}" for warning in results.warnings]
    for part in results:
        columns = [list(map(_as_raw, cells)) for cells in part.kept().T.tolist()]
        columns += [column for array in arrays for column in _columns(array, part, classes)]
        yield _join([*in_order(columns, results.options), _warnings(part, general)])
