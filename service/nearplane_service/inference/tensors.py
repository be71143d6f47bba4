"""The tensors of the Open Inference Protocol: inputs read as rows, and predictions written as outputs."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.checks import spell_label
from nearplane.data import Floats, Label
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.verdicts import Verdict
from nearplane_service.inference.classifier import Question
from nearplane_service.inference.outputs import (
    OUTPUTS,
    Output,
    Predictions,
    check_size,
    join_blocks,
    refuse_unknown_outputs,
)
from nearplane_service.inference.results import Results
from nearplane_service.platform.errors import Unreadable, count, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import parse_body, validate
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import ClaimOptions, PredictionOptions
from nearplane_service.schemas.v2 import (
    DEFAULT_TENSORS,
    JSON_LENGTH,
    Datatype,
    InferParameters,
    InferRequest,
    Input,
    RequestedOutput,
)
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.plain import are_plain
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Typed, Written, is_missing
from nearplane_service.tables.signature import Signature

TENSORS = {name: output for name, output in OUTPUTS.items() if name != "row" and output.group != "claim"}

_DATATYPES: dict[object, Datatype] = {int: "INT64", float: "FP64", bool: "BOOL", str: "BYTES", Verdict: "BYTES"}
_BITS = (8, 16, 32, 64)
_DTYPES = {
    "BOOL": "?",
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in _BITS},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in _BITS},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in _BITS[1:]},
    "BF16": "<u2",
}

Values = NDArray[Any] | list[Any]
"""A tensor's elements, row by row."""


def read_question(served: Served, query: ClaimOptions, length: str, limits: Limits, body: bytes) -> Question:
    """Read an infer call. `length` is that of its JSON, if binary tensors follow. Its parameters go before `query`."""
    if length and not (length.isascii() and length.isdigit() and len(length) < 19 and int(length) <= len(body)):
        raise Unreadable("invalid_tensor", f"{JSON_LENGTH} is {quote(length)}, and the body has {len(body):,} bytes")
    split = int(length or 0) or len(body)
    request = validate(InferRequest, parse_body(body[:split], limits))
    binary = _choose_binary(request.outputs, bool(request.parameters and request.parameters.binary_data_output))
    options = _as_options(tuple(binary), query, request.parameters)
    if options.has_claim:
        binary.setdefault("verdict", all(binary.values()))
    inputs, signature = request.inputs, served.signature
    height = _matrix_shape(inputs[0], signature)[0] if _is_matrix(inputs, signature) else inputs[0].shape[0]
    check_size(height, served.model, options, limits)
    rows = _read_rows(inputs, memoryview(body)[split:], signature, limits)
    return Question(rows, options, partial(_write_tensors, binary, request.id))


def _choose_binary(outputs: list[RequestedOutput] | None, default: bool) -> dict[str, bool]:
    """Return the outputs in order, and whether each is binary."""
    chosen = {}
    for output in outputs or ():
        refuse_unknown_outputs([output.name], TENSORS)
        if output.parameters and output.parameters.classification:
            raise InvalidInput(
                "invalid_request", "the classification extension is not supported; ask for class and probabilities"
            )
        own = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = default if own is None else own
    return chosen or dict.fromkeys(DEFAULT_TENSORS, default)


@lru_cache(256)
def _as_options(tensors: tuple[str, ...], query: ClaimOptions, parameters: InferParameters | None) -> PredictionOptions:
    given = query.given() | (parameters.given(ClaimOptions) if parameters else {})
    return PredictionOptions(outputs=tuple(TENSORS[name].group or name for name in tensors), **given)


def _read_rows(
    inputs: Sequence[Input], binary: memoryview, signature: Signature, limits: Limits
) -> Floats | InlineTable:
    """Read one tensor of [rows, features] under any name, or one tensor a feature under its name."""
    tensors = _split(inputs, binary)
    if not _is_matrix(inputs, signature):
        return _read_columns(inputs, tensors, signature, limits)
    (values,), (height, width) = tensors, _matrix_shape(inputs[0], signature)
    if not height or width != len(signature.features):
        raise InvalidInput(
            "wrong_width" if height else "no_rows",
            f"input {quote(inputs[0].name)} has the shape {inputs[0].shape}; "
            f"{signature.owner} expects [rows, {len(signature.features)}], with at least one row",
        )
    numbers = Typed().numbers(values) if isinstance(values, list) else None if values.dtype == bool else values
    if numbers is not None:
        matrix = np.asarray(numbers, np.float64).reshape(height, width)
        if are_plain(matrix, signature, limits):
            return matrix
    columns = [
        _as_cells(values[column::width], inputs[0].datatype, feature.categories is None)
        for column, feature in enumerate(signature.features)
    ]
    return InlineTable(list(map(list, zip(*columns, strict=True))), limits, expected=signature.expected)


def _is_matrix(inputs: Sequence[Input], signature: Signature) -> bool:
    first = inputs[0]
    is_column = first.shape[1:] in ([], [1]) and any(feature.name == first.name for feature in signature.features)
    return len(inputs) == 1 and not is_column


def _matrix_shape(tensor: Input, signature: Signature) -> tuple[int, int]:
    """A tensor of one dimension is one row, or else the values of a model's only feature."""
    if len(tensor.shape) == 2:
        return tensor.shape[0], tensor.shape[1]
    return (tensor.shape[0], 1) if len(signature.features) == 1 else (1, tensor.shape[0])


def _read_columns(inputs: Sequence[Input], tensors: list[Values], signature: Signature, limits: Limits) -> InlineTable:
    height, names = inputs[0].shape[0], [tensor.name for tensor in inputs]
    index = ColumnIndex(names)
    numeric = {index.find(feature.name) for feature in signature.features if feature.categories is None}
    columns = []
    for column, (tensor, values) in enumerate(zip(inputs, tensors, strict=True)):
        if tensor.shape not in ([height], [height, 1]):
            raise InvalidInput(
                "wrong_shape",
                f"input {quote(tensor.name)} has the shape {tensor.shape}; "
                f"with one tensor a feature, each must be [{height}] or [{height}, 1], as the first has {height} rows",
            )
        columns.append(_as_cells(values, tensor.datatype, column in numeric))
    return InlineTable(list(map(list, zip(*columns, strict=True))), limits, names)


def _as_cells(values: Values, datatype: Datatype, numeric: bool) -> list[Any]:
    """As they would stand in JSON rows. Binary tensors have no null, so there NaN is a missing value."""
    if not isinstance(values, list):
        return [None if value != value else value for value in values.tolist()]
    return list(map(_spelt_number, values)) if datatype == "BYTES" and numeric else values


def _spelt_number(cell: object) -> object:
    number = Written(None).number(cell) if isinstance(cell, str) and not is_missing(cell) else None
    return cell if number is None else number


def _split(inputs: Sequence[Input], binary: memoryview) -> list[Values]:
    sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in inputs]
    if (claimed := sum(filter(None, sizes))) != len(binary):
        raise Unreadable(
            "invalid_tensor",
            f"the inputs' binary_data_size comes to {claimed:,}, but {count(len(binary), 'byte')} follow the JSON, "
            f"whose length is in the header {JSON_LENGTH}",
        )
    tensors: list[Values] = []
    for tensor, size in zip(inputs, sizes, strict=True):
        if (size is None) == (tensor.data is None):
            raise InvalidInput("invalid_request", f"input {quote(tensor.name)} needs either data or a binary_data_size")
        values = _flatten(tensor) if size is None else _unpack(tensor, binary[:size])
        if len(values) != math.prod(tensor.shape):
            raise InvalidInput(
                "wrong_shape",
                f"input {quote(tensor.name)} has {count(len(values), 'value')}; its shape is {tensor.shape}",
            )
        tensors.append(values)
        binary = binary[size or 0 :]
    return tensors


def _flatten(tensor: Input) -> list[Any]:
    data = tensor.data or []
    if not data or not isinstance(data[0], list):
        return data
    for number, row in enumerate(data, 1):
        if not isinstance(row, list) or [len(row)] != (tensor.shape[1:] or [1]):
            found = count(len(row), "value") if isinstance(row, list) else "a single value"
            raise InvalidInput(
                "wrong_shape", f"row {number} of input {quote(tensor.name)} has {found}; its shape is {tensor.shape}"
            )
    return list(chain.from_iterable(data))


def _unpack(tensor: Input, content: memoryview) -> Values:
    try:
        if tensor.datatype == "BYTES":
            return _unpack_texts(content, math.prod(tensor.shape))
        # The copy aligns the values, which follow JSON of any length.
        values = np.frombuffer(bytes(content), _DTYPES[tensor.datatype])
    except (ValueError, struct.error) as error:
        raise Unreadable(
            "invalid_tensor", f"the bytes of input {quote(tensor.name)} are not {tensor.datatype}: {error}"
        ) from None
    # BF16 is the upper half of FP32.
    return (values.astype(np.uint32) << 16).view(np.float32) if tensor.datatype == "BF16" else values


def _unpack_texts(content: memoryview, most: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while end < len(content):
        start = end + 4
        end = start + struct.unpack_from("<I", content, end)[0]
        if end > len(content) or len(texts) == most:
            raise ValueError(f"element {len(texts) + 1} runs past the tensor's end")
        texts.append(str(content[start:end], "utf-8"))
    return texts


def datatype_of(output: Output, model: Model) -> Datatype:
    if output.kind is not Label:
        return _DATATYPES[output.kind]
    if model.method == "one_class":
        return "BYTES"
    if isinstance(model.classes[0], bool):
        return "BOOL"
    return "INT64" if all(isinstance(label, int) and -(2**63) <= label < 2**63 for label in model.classes) else "BYTES"


def _write_tensors(
    binary: Mapping[str, bool], identifier: str | None, results: Results, blocks: Iterable[Predictions]
) -> list[bytes]:
    """Return the answer's JSON, and then the bytes of each output that is `binary`."""
    served, block = results.served, join_blocks(blocks)
    tensors, contents = [], []
    for name, is_binary in binary.items():
        values, datatype = block.columns[name][block.rows], datatype_of(TENSORS[name], served.model)
        tensor: dict[str, object] = {"name": name, "datatype": datatype, "shape": values.shape}
        data: Any = values.ravel()
        if TENSORS[name].kind is Label:
            labels = [*map(spell_label, served.model.classes), ""] if datatype == "BYTES" else served.model.classes
            data = [labels[index] for index in values.tolist()]
        if is_binary:
            contents.append(_pack(data, datatype))
            tensor["parameters"] = {"binary_data_size": len(contents[-1])}
        else:
            tensor["data"] = data if isinstance(data, list) else data.tolist()
        tensors.append(tensor)
    answer: dict[str, object] = {"model_name": served.stored.model, "model_version": str(served.stored.version)}
    if identifier is not None:
        answer["id"] = identifier
    if warnings := results.warnings:
        # The protocol allows a parameter no list.
        answer["parameters"] = {"warnings": msgspec.json.encode(warnings).decode()}
    return [msgspec.json.encode(answer | {"outputs": tensors}), *contents]


def _pack(values: Values, datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.asarray(values, _DTYPES[datatype]).tobytes()
    packed = {text: len(text.encode()).to_bytes(4, "little") + text.encode() for text in set(values)}
    return b"".join(map(packed.__getitem__, values))
