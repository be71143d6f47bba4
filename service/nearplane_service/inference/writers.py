"""Predictions as JSON, and as CSV that is safe to open in a spreadsheet."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from nearplane.data import Label
from nearplane.model import Model
from nearplane_service.inference.outputs import CLAIM_FIELDS, FIELDS, Output, Predictions
from nearplane_service.inference.results import Results
from nearplane_service.tables.notation import may_be_number

Writer = Callable[[Results, Iterable[Predictions]], Iterable[bytes]]
"""Gives an answer in pieces, from some or all of the results' predictions."""

Column = TypeVar("Column")

_encode = msgspec.json.Encoder().encode

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# A spreadsheet that expects semicolons or tabs must not find the start of a cell in the middle of one.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_WARNINGS_A_ROW = 5
_EMPTY = msgspec.Raw(b"")
_ROW_END = b"\xff"
"""No text in UTF-8 has this byte."""


def write_json(results: Results, blocks: Iterable[Predictions]) -> Iterator[bytes]:
    served = results.served
    start = served.json_heading + b',"policy":' + _encode(results.policy)
    if "contributions" in results.options.outputs or "reasons" in results.options.outputs:
        start += b',"features":' + _encode([feature.name for feature in served.model.features])
    if results.reading is not None:
        start += b',"reading":' + _encode(results.reading)
    start += b',"predictions":['
    for block in blocks:
        if not block.objects:
            block.objects += _as_objects(results, block)
        yield start + _encode(block.objects[block.rows])[1:-1]
        start = b","
    yield (b"" if start == b"," else start) + b'],"warnings":%b}' % _encode(results.warnings)


def _as_objects(results: Results, block: Predictions) -> list[msgspec.Struct]:
    options, classes = results.options, (*results.served.model.classes, None)
    lists = {name: values.tolist() for name, values in block.columns.items()}
    for name in lists.keys() & {"class", "claim_class"}:
        lists[name] = [classes[index] for index in lists[name]]
    if "probabilities" in lists and results.served.model.method == "one_class":
        lists["probabilities"] = [None if math.isnan(row[0]) else row for row in lists["probabilities"]]
    if "id" in lists:
        absent = None if "id" in options.outputs else msgspec.UNSET
        lists["id"] = [id or absent for id in lists["id"]]
    if options.keep:
        lists["keep"] = [dict(zip(options.keep, row, strict=True)) for row in kept_cells(results, block).tolist()]
    prediction, fields = _lay_out(options.outputs, options.has_claim, "id" in lists, bool(options.keep))
    values = [map(group, *[lists[name] for name in names]) if group else lists[names[0]] for group, names in fields]
    return list(map(prediction, *values))


@lru_cache(256)
def _lay_out(
    asked: tuple[str, ...], has_claim: bool, has_id: bool, keeps: bool
) -> tuple[type[msgspec.Struct], list[tuple[Any, list[str]]]]:
    """Return a prediction's struct, and for each field any struct of its own and its outputs.

    A struct is built and encoded in a third of a dict's time.
    """
    names = list(dict.fromkeys([*asked, *CLAIM_FIELDS * has_claim, *["id"] * has_id, *["keep"] * keeps]))
    fields: list[tuple[Any, list[str]]] = []
    for name in names:
        members = [output for output in FIELDS.get(name, ()) if output.group]
        group = msgspec.defstruct("Group", [output.key for output in members], gc=False) if members else None
        fields.append((group, [output.name for output in members] or [name]))
    return msgspec.defstruct("Prediction", names, gc=False), fields


def write_csv(results: Results, blocks: Iterable[Predictions]) -> Iterator[bytes]:
    """The predictions must be those of a table."""
    yield (",".join(map(as_cell, column_names(results))) + "\r\n").encode()
    classes, general = list(map(_as_raw, (*results.served.model.classes, None))), general_warnings(results)
    for block in blocks:
        columns = [list(map(_as_raw, cells)) for cells in kept_cells(results, block).T.tolist()]
        for output in results.outputs:
            values = block.columns[output.name]
            if values.dtype == object:
                columns.append(list(map(msgspec.Raw, values)))
            elif output.kind is Label:
                columns.append(list(map(classes.__getitem__, values.tolist())))
            elif output.name == "probabilities" and np.isnan(values).any():
                columns += [[_EMPTY if math.isnan(one) else one for one in column] for column in values.T.tolist()]
            else:
                columns += values.reshape(len(values), -1).T.tolist()
        warnings = [msgspec.Raw(_ROW_END)] * block.height
        for row, text in row_warnings(results, block, general).items():
            warnings[row] = _as_raw(text, _ROW_END)
        yield _join([*in_order(columns, results), warnings])


def as_cell(value: object) -> str:
    """Return a CSV cell. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        value = "" if value is None else _encode(value).decode()
    elif _FORMULA.match(value) and not (may_be_number(value) and "inf" not in value.lower()):
        value = "'" + value
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def _as_raw(value: object, end: bytes = b"") -> msgspec.Raw:
    return msgspec.Raw(as_cell(value).encode() + end)


def _join(columns: Sequence[list[Any]]) -> bytes:
    """Return CSV lines by way of one JSON array, whose encoder writes numbers ten times faster than repr."""
    cells: list[Any] = [None] * (len(columns) * len(columns[0]))
    for at, column in enumerate(columns):
        cells[at :: len(columns)] = column
    return _encode(cells)[1:-1].replace(_ROW_END + b",", b"\r\n")[:-1] + b"\r\n"


def kept_cells(results: Results, block: Predictions) -> Any:
    assert block.batch is not None
    return block.batch.others()[:, : len(results.options.keep)]


def column_names(results: Results) -> list[str]:
    titles = [*(title for output in results.outputs for title in _titles(output, results.served.model)), "warnings"]
    return in_order([*(f"keep_{name}" if name in titles else name for name in results.options.keep), *titles], results)


def _titles(output: Output, model: Model) -> list[str]:
    title = output.title or output.name
    if output.across is None:
        return [title]
    return [f"{title}_{str(name).lower() if isinstance(name, bool) else name}" for name in output.across(model)]


def in_order(columns: list[Column], results: Results) -> list[Column]:
    """Move `row` to the front, before the kept columns and the other outputs."""
    first = len(results.options.keep) if "row" in results.options.outputs else 0
    return [columns[first], *columns[:first], *columns[first + 1 :]]


def general_warnings(results: Results) -> list[str]:
    return [f"{warning.code}: {warning.detail}" for warning in results.warnings]


def row_warnings(results: Results, block: Predictions, general: Sequence[str]) -> dict[int, str]:
    """Return the warnings by each row's place in the block. Those about the whole table go on its first row."""
    model, batch = results.served.model, block.batch
    assert batch is not None
    notes: dict[int, list[str]] = {0: list(general)} if general and batch.block.start == 0 else {}
    if model.method == "one_class":
        for row in np.flatnonzero(block.columns["verdict"] == "rejected").tolist():
            notes.setdefault(row, []).insert(0, f"rejected: not {model.classes[0]} at alpha {results.policy.alpha:g}")
    for row in np.flatnonzero(batch.odd.any(axis=1)).tolist():
        columns = np.flatnonzero(batch.odd[row]).tolist()
        listed = notes.setdefault(row, [])
        for column in columns[:_WARNINGS_A_ROW]:
            code = "missing_value" if batch.missing[row, column] else "unseen_category"
            listed.append(f"{code}: {batch.block.names[column]}")
        if len(columns) > _WARNINGS_A_ROW:
            listed.append(f"and {len(columns) - _WARNINGS_A_ROW} more")
    return {row: " | ".join(listed) for row, listed in notes.items()}
