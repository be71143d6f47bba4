"""The answer as JSON."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from nearplane.model import Classification
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Rows, Tally, classify_rows
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.options import Reading

_encode = msgspec.json.Encoder().encode


def _column(name: str, result: Classification, alpha: float) -> Sequence[Any]:
    if name == "class":
        return list(map(result.model.classes.__getitem__, result.target.tolist()))
    if name == "novelty":
        return [{"p_value": p_value, "novel": p_value <= alpha} for p_value in result.p_value.tolist()]
    values: list[Any] = getattr(result, name).tolist()
    return values


@lru_cache(256)
def _prediction(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """A struct is built and encoded in a third of a dict's time."""
    return msgspec.defstruct("Prediction", names, gc=False)


def write_predictions(served: Served, rows: Rows, question: Question, tally: Tally) -> Iterator[list[msgspec.Struct]]:
    """A part at a time."""
    prediction = _prediction((*question.outputs, "keep") if question.keep else question.outputs)
    for batch, result in classify_rows(served.model, rows, question, tally):
        columns = [_column(name, result, question.alpha) for name in question.outputs]
        if batch is not None and question.keep:
            columns.append([dict(zip(question.keep, row, strict=True)) for row in batch.others().tolist()])
        yield list(map(prediction, *columns))


def wrap_predictions(served: Served, question: Question, predictions: list[msgspec.Struct]) -> bytes:
    """The whole answer for plain numbers, which give no warning."""
    return b'%b,"predictions":%b,"warnings":[]}' % (_heading(served, question), _encode(predictions))


def write_json(
    served: Served, rows: Rows, question: Question, tally: Tally, reading: Reading | None = None
) -> Iterator[bytes]:
    yield _heading(served, question)
    if reading is not None:
        yield b',"reading":' + _encode(reading)
    yield b',"predictions":['
    for number, predictions in enumerate(write_predictions(served, rows, question, tally)):
        yield (b"," if number else b"") + _encode(predictions)[1:-1]
    yield b'],"warnings":%b}' % _encode(rows.warnings if isinstance(rows, FeatureReader) else [])


def _heading(served: Served, question: Question) -> bytes:
    if "contributions" not in question.outputs:
        return served.json_heading
    return served.json_heading + b',"features":' + _encode([feature.name for feature in served.model.features])
