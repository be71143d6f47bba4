"""What users send: JSON parsed within the limits, and values checked against a schema."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic_core
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.limits import Limits

Body = TypeVar("Body", bound=BaseModel)

_VALUE = {"type": ["number", "string", "boolean", "null"]}
_ROW = {"anyOf": [{"type": "array", "items": _VALUE}, {"type": "object", "additionalProperties": _VALUE}]}

# The tables package checks these cell by cell, as only it can name the row and the column.
Rows = Annotated[list[Any], WithJsonSchema({"type": "array", "minItems": 1, "items": _ROW})]
Values = Annotated[list[Any], WithJsonSchema({"type": "array", "items": _VALUE})]
_UNCHECKED = {"rows", "labels", "groups", "weights", "data"}

_MOST_CHECKED = 350_000
"""Room for the largest feedback. Columns are named in so many places that their limit may raise it."""

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKET = bytes(set(range(256)) - set(b"[{]}"))
_SHORTEST_EXAMPLE = len("[1,0],")


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


def validate(schema: type[Body], content: object, strict: bool | None = None) -> Body:
    try:
        return schema.model_validate(content, strict=strict)
    except ValidationError as error:
        raise explain_invalid(error.errors(include_input=False, include_url=False)) from None


def parse_body(text: bytes, limits: Limits) -> dict[str, Any]:
    """Return the fields of a JSON body, once they are known to be few enough to check."""
    content, most = parse_json(text, limits), max(_MOST_CHECKED, 10 * limits.max_columns)
    if not isinstance(content, dict):
        raise InvalidInput("invalid_request", "the body: Input should be an object")
    if len(text) > 2 * most:
        _refuse_many_values(content, most)
    return content


def _refuse_many_values(content: object, most: int) -> None:
    """Pydantic lists every fault, and takes a kilobyte for each, where the body took two bytes."""
    waiting, count = [content], 0
    while waiting:
        if isinstance(value := waiting.pop(), list | dict) and (count := count + len(value)) > most:
            detail = f"beside its rows and their labels, the body has more than {most:,} values"
            raise TooLarge("body_too_large", detail)
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            waiting += (value[field] for field in value.keys() - _UNCHECKED)


def explain_invalid(faults: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Pydantic's findings as one error. They never echo the input, which may be large, or not valid JSON."""
    sentences = []
    for fault in faults[:5]:
        place = ".".join(str(part)[:80] for part in fault["loc"] if part not in ("body", "query", "path", "header"))
        if fault["type"] == "extra_forbidden":
            sentences.append(f"{place} is not a field of this request")
        elif fault["type"] == "missing":
            sentences.append(f"{place} is required")
        else:
            message = "Input should be an object" if fault["type"] in ("model_type", "dict_type") else fault["msg"]
            sentences.append(f"{place or 'the body'}: {message.removeprefix('Value error, ')}")
    unknown = any(fault["type"] == "extra_forbidden" for fault in faults)
    return InvalidInput("unknown_field" if unknown else "invalid_request", "; ".join(sentences))


def refuse_crowded(text: bytes, limits: Limits, what: str = "the body") -> None:
    """Parsed, an array takes some 80 bytes however short it is. No body of labelled rows has too many."""
    most = limits.max_json_bytes // _SHORTEST_EXAMPLE + limits.max_json_depth
    if len(text) <= 2 * most or count_openings(text) <= most:
        return
    if (found := count_openings(_STRING.sub(b"", text))) > most:
        raise TooLarge(
            "body_too_large",
            f"{what} has {found:,} arrays and objects, more than the limit of {most:,} "
            f"(one for every {_SHORTEST_EXAMPLE} bytes of NEARPLANE_MAX_JSON_BYTES)",
        )


def count_openings(text: bytes) -> int:
    """No fewer than it has arrays and objects."""
    return text.count(b"[") + text.count(b"{")


def count_at_depth(text: bytes, depth: int) -> int:
    """Of its arrays and objects. The outermost is at depth 1."""
    steps = _steps(text)
    return int(np.count_nonzero((steps.cumsum(dtype=np.int32) == depth) & (steps > 0)))


def _steps(text: bytes) -> NDArray[np.int8]:
    """1 for each bracket that opens, and −1 for each that closes."""
    return np.frombuffer(_STRING.sub(b"", text).translate(_AS_STEPS, _NO_BRACKET), np.int8)


def parse_json(text: bytes, limits: Limits, what: str = "the body") -> Any:
    """NaN and Infinity pass here, so that their refusal can name a row and a column."""
    refuse_crowded(text, limits, what)
    if count_openings(text) > limits.max_json_depth:
        depth = int(_steps(text).cumsum(dtype=np.int32).max(initial=0))
        if excess := limits.excess("max_json_depth", depth):
            raise InvalidInput("too_deep", f"{what} nests {depth:,} levels deep, {excess}")
    try:
        return pydantic_core.from_json(text.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=True)
    except ValueError as error:
        raise Unreadable("invalid_json", f"{what} is not valid JSON: {error}") from None
