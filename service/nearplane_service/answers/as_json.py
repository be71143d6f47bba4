"""The answer as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from nearplane.model import Classification
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Tally, classify_parts
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching import FeatureReader
from nearplane_service.tables.table import Table


def _column(name: str, result: Classification, alpha: float) -> Sequence[Any]:
    if name == "class":
        classes = result.model.classes
        return [classes[target] for target in result.target.tolist()]
    if name == "novelty":
        return [{"p_value": p_value, "novel": p_value <= alpha} for p_value in result.p_value.tolist()]
    values: list[Any] = getattr(result, name).tolist()
    return values


def write_json(served: Served, table: Table, question: Question, tally: Tally) -> Iterator[bytes]:
    model = served.model
    reader = FeatureReader(table, served.layout)
    heading: dict[str, object] = {
        "model": served.stored.model,
        "version": served.stored.version,
        "method": model.method,
        "classes": model.classes,
        "unit_classes": [model.classes[index] for index in model.unit_classes.tolist()],
    }
    if "contributions" in question.outputs:
        heading["features"] = [feature.name for feature in model.features]
    if table.reading is not None:
        heading["reading"] = table.reading
    yield msgspec.json.encode(heading)[:-1] + b',"predictions":['

    names = [*question.outputs, "keep"] if question.keep else question.outputs
    for number, part in enumerate(classify_parts(model, reader, question, tally)):
        columns = [_column(name, part.result, question.alpha) for name in question.outputs]
        if question.keep:
            columns.append([dict(zip(question.keep, row, strict=True)) for row in part.batch.others().tolist()])
        predictions = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
        yield (b"," if number else b"") + msgspec.json.encode(predictions)[1:-1]
    yield b'],"warnings":' + msgspec.json.encode(reader.warnings) + b"}"
