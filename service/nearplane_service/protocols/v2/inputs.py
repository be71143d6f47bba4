"""The input tensors, read as rows."""

import math
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import Unreadable, count, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.protocols.v2.messages import JSON_LENGTH, Datatype, Input
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.plain import PlainReader
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import Typed, Written, is_missing
from nearplane_service.tables.signature import Signature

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


def count_rows(inputs: Sequence[Input], signature: Signature) -> int:
    """As the shapes claim, before anything is read."""
    return _matrix_shape(inputs[0], signature)[0] if _is_matrix(inputs, signature) else inputs[0].shape[0]


def read_tensors(
    inputs: Sequence[Input], binary: memoryview, signature: Signature, plain: PlainReader, limits: Limits
) -> Floats | InlineTable:
    """One tensor of [rows, features] under any name, or one tensor a feature under its name."""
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
        if plain.takes(matrix, limits.max_columns):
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
            raise InvalidInput("invalid_tensor", f"input {quote(tensor.name)} needs either data or a binary_data_size")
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
