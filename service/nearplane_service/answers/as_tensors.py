"""The answer as the output tensors of the Open Inference Protocol."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.model import Classification, Model
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Rows, Tally, classify_rows
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching.features import FeatureReader

DEFAULT_TENSORS = ("class", "unit", "distances", "probabilities")
TENSORS = (*DEFAULT_TENSORS, "distance", "novel", "p_value", "activations", "contributions")

_DTYPES = {"INT64": "<i8", "FP64": "<f8", "BOOL": "?"}


def datatype_of(name: str, model: Model) -> str:
    if name != "class":
        return {"unit": "INT64", "novel": "BOOL"}.get(name, "FP64")
    if isinstance(model.classes[0], bool):
        return "BOOL"
    return "INT64" if all(isinstance(label, int) and abs(label) < 2**63 for label in model.classes) else "BYTES"


def write_tensors(
    served: Served, rows: Rows, question: Question, tally: Tally, binary: Mapping[str, bool], identifier: str | None
) -> list[bytes]:
    """The JSON, followed by the bytes of each output that is `binary`."""
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in question.outputs}
    for _, result in classify_rows(served.model, rows, question, tally):
        for name, found in parts.items():
            found.append(_output(name, result, question.alpha))
    outputs, contents = [], []
    for name, found in parts.items():
        values, datatype = found[0] if len(found) == 1 else np.concatenate(found), datatype_of(name, served.model)
        output: dict[str, object] = {"name": name, "datatype": datatype, "shape": values.shape}
        if name == "class":
            labels = served.model.classes
            texts = datatype == "BYTES"
            known = [_as_bytes(str(label)) if binary[name] else str(label) for label in labels] if texts else labels
            values = np.array(known, dtype=object if texts else _DTYPES[datatype])[values]
        if binary[name]:
            contents.append(
                b"".join(values) if datatype == "BYTES" else np.asarray(values, _DTYPES[datatype]).tobytes()
            )
            output["parameters"] = {"binary_data_size": len(contents[-1])}
        else:
            output["data"] = values.ravel().tolist()
        outputs.append(output)
    answer: dict[str, object] = {"model_name": served.stored.model, "model_version": str(served.stored.version)}
    if identifier is not None:
        answer["id"] = identifier
    if isinstance(rows, FeatureReader) and rows.warnings:
        # The protocol allows a parameter no list.
        answer["parameters"] = {"warnings": msgspec.json.encode(rows.warnings).decode()}
    return [msgspec.json.encode(answer | {"outputs": outputs}), *contents]


def _output(name: str, result: Classification, alpha: float) -> NDArray[Any]:
    if name == "novel":
        return result.p_value <= alpha
    return np.asarray(getattr(result, "target" if name == "class" else name))


def _as_bytes(text: str) -> bytes:
    content = text.encode()
    return len(content).to_bytes(4, "little") + content
