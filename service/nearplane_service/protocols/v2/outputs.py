"""Results as output tensors."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.data import Label
from nearplane.model import Model
from nearplane_service.inference.options import Array
from nearplane_service.inference.results import Results
from nearplane_service.protocols.v2.messages import TENSORS, Datatype

_DATATYPES: dict[object, Datatype] = {int: "INT64", float: "FP64", bool: "BOOL", str: "BYTES"}
_DTYPES = {"INT64": "<i8", "FP64": "<f8", "BOOL": "?"}


def datatype_of(array: Array, model: Model) -> Datatype:
    if array.kind is not Label:
        return _DATATYPES[array.kind]
    if isinstance(model.classes[0], bool):
        return "BOOL"
    return "INT64" if all(isinstance(label, int) and -(2**63) <= label < 2**63 for label in model.classes) else "BYTES"


def write_tensors(results: Results, binary: Mapping[str, bool], identifier: str | None) -> list[bytes]:
    """The JSON, followed by the bytes of each output that is `binary`."""
    served = results.served
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in results.options.outputs}
    for part in results:
        for name, found in parts.items():
            found.append(TENSORS[name].compute(part))
    outputs, contents = [], []
    for name, found in parts.items():
        values = found[0] if len(found) == 1 else np.concatenate(found)
        datatype = datatype_of(TENSORS[name], served.model)
        output: dict[str, object] = {"name": name, "datatype": datatype, "shape": values.shape}
        if TENSORS[name].kind is Label:
            labels = served.model.classes
            texts = datatype == "BYTES"
            known = [_as_bytes(str(label)) if binary[name] else str(label) for label in labels] if texts else labels
            values = np.array(known, dtype=object if texts else _DTYPES[datatype])[values]
        elif datatype == "BYTES" and binary[name]:
            values = np.array(list(map(_as_bytes, values)), dtype=object)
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
    if results.warnings:
        # The protocol allows a parameter no list.
        answer["parameters"] = {"warnings": msgspec.json.encode(results.warnings).decode()}
    return [msgspec.json.encode(answer | {"outputs": outputs}), *contents]


def _as_bytes(text: str) -> bytes:
    content = text.encode()
    return len(content).to_bytes(4, "little") + content
