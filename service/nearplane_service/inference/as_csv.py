"""Results as CSV, safe to open in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from nearplane.data import Label
from nearplane.model import Model
from nearplane_service.inference.options import Array, Part
from nearplane_service.inference.results import Results
from nearplane_service.tables.notation import may_be_number

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# A spreadsheet that expects semicolons or tabs must not find the start of a cell in the middle of one.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_WARNINGS_A_ROW = 5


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


def _cells(array: Array, part: Part, classes: Sequence[str]) -> list[str]:
    """Each row's cells, with commas between. JSON's encoder writes numbers ten times faster than repr."""
    values = array.compute(part)
    if array.kind is str:
        return list(values)
    if array.kind is Label:
        return [classes[target] for target in values.tolist()]
    return msgspec.json.encode(values.reshape(len(values), -1).tolist()).decode()[2:-2].split("],[")


def _warnings(part: Part, general: Sequence[str]) -> list[str]:
    """Warnings about the table as a whole go on its first row."""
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
    return [as_cell(" | ".join(notes[row])) if row in notes else "" for row in range(len(batch.rows))]


def write_csv(results: Results) -> Iterator[bytes]:
    """The results must be those of a table."""
    model, arrays = results.served.model, results.options.arrays()
    titles = [*(title for array in arrays for title in _titles(array, model)), "warnings"]
    header = [*(f"keep_{name}" if name in titles else name for name in results.options.keep), *titles]
    first = len(results.options.keep) if "row" in results.options.outputs else 0
    header.insert(0, header.pop(first))
    yield (",".join(map(as_cell, header)) + "\r\n").encode()

    classes = [as_cell(label) for label in model.classes]
    general = [f"{warning.code}: {warning.detail}" for warning in results.warnings]
    for part in results:
        columns = [list(map(as_cell, cells)) for cells in part.kept().T.tolist()]
        columns += [_cells(array, part, classes) for array in arrays]
        columns.insert(0, columns.pop(first))
        columns.append(_warnings(part, general))
        yield "".join(",".join(row) + "\r\n" for row in zip(*columns, strict=True)).encode()
