"""The answer as CSV, safe to open in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.model import Classification, Model
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Tally, classify_parts
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching.features import Batch, FeatureReader
from nearplane_service.tables.notation import may_be_number
from nearplane_service.tables.table import Table

_ORDER = ("class", "unit", "distance", "distances", "probabilities", "activations", "contributions", "novelty")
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


def _titles(name: str, model: Model) -> list[str]:
    units = range(len(model.unit_classes))
    classes = [str(label).lower() if isinstance(label, bool) else label for label in model.classes]
    return {
        "class": ["predicted_class"],
        "unit": ["predicted_unit"],
        "distance": ["distance"],
        "distances": [f"distance_{unit}" for unit in units],
        "probabilities": [f"probability_{label}" for label in classes],
        "activations": [f"activation_{unit}" for unit in units],
        "contributions": [f"contribution_{feature.name}" for feature in model.features],
        "novelty": ["novel", "p_value"],
    }[name]


def _join_numbers(values: NDArray[Any]) -> list[str]:
    """Each row as cells with commas between. JSON's encoder writes numbers ten times faster than repr."""
    return msgspec.json.encode(values.reshape(len(values), -1).tolist()).decode()[2:-2].split("],[")


def _columns(name: str, result: Classification, alpha: float, classes: Sequence[str]) -> list[list[str]]:
    if name == "class":
        return [[classes[target] for target in result.target.tolist()]]
    if name == "novelty":
        return [_join_numbers(result.p_value <= alpha), _join_numbers(result.p_value)]
    return [_join_numbers(getattr(result, name))]


def _warnings(batch: Batch, general: Sequence[str]) -> list[str]:
    """Warnings about the table as a whole go on its first row."""
    notes: dict[int, list[str]] = {0: list(general)} if general and batch.block.start == 0 else {}
    for row in np.flatnonzero(batch.odd.any(axis=1)).tolist():
        columns = np.flatnonzero(batch.odd[row]).tolist()
        listed = notes.setdefault(row, [])
        for column in columns[:_WARNINGS_A_ROW]:
            code = "missing_value" if batch.missing[row, column] else "unseen_category"
            listed.append(f"{code}: {batch.block.names[column]}")
        if len(columns) > _WARNINGS_A_ROW:
            listed.append(f"and {len(columns) - _WARNINGS_A_ROW} more")
    return [as_cell(" | ".join(notes[row])) if row in notes else "" for row in range(len(batch.rows))]


def write_csv(served: Served, table: Table, question: Question, tally: Tally) -> Iterator[bytes]:
    model = served.model
    reader = FeatureReader(table, served.signature)
    outputs = [name for name in _ORDER if name in question.outputs]
    titles = [*(title for name in outputs for title in _titles(name, model)), "warnings"]
    header = [*(f"keep_{name}" if name in titles else name for name in question.keep), *titles]
    yield (",".join(map(as_cell, header)) + "\r\n").encode()

    classes = [as_cell(label) for label in model.classes]
    general = [f"{warning.code}: {warning.detail}" for warning in reader.general_warnings]
    for part in classify_parts(model, reader, question, tally):
        columns = [list(map(as_cell, cells)) for cells in part.batch.others().T.tolist()]
        for name in outputs:
            columns += _columns(name, part.result, question.alpha, classes)
        columns.append(_warnings(part.batch, general))
        yield "".join(",".join(row) + "\r\n" for row in zip(*columns, strict=True)).encode()
