"""What users send, checked against a schema."""

from collections.abc import Mapping, Sequence
from typing import IO, Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.json_text import parse_json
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


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


def validate(schema: type[Body], content: object) -> Body:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise explain_invalid(error.errors(include_input=False, include_url=False)) from None


def parse_body(schema: type[Body], body: bytes | IO[bytes], limits: Limits) -> Body:
    text = body if isinstance(body, bytes) else read_all(body)
    content, most = parse_json(text, limits), max(_MOST_CHECKED, 10 * limits.max_columns)
    if len(text) > 2 * most:
        _refuse_many_values(content, most)
    return validate(schema, content)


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


def read_all(body: IO[bytes]) -> bytes:
    body.seek(0)
    return body.read()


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
            message = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
            sentences.append(f"{place or 'the body'}: {message.removeprefix('Value error, ')}")
    unknown = any(fault["type"] == "extra_forbidden" for fault in faults)
    return InvalidInput("unknown_field" if unknown else "invalid_request", "; ".join(sentences))
