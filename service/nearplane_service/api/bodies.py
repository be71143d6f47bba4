"""Reading a request's body, as JSON or as a form, within the size limits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypeVar, get_origin

import pydantic_core
from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema
from starlette.datastructures import UploadFile
from starlette.types import Message

from nearplane.errors import InvalidInput
from nearplane_service.api.problems import explain_invalid
from nearplane_service.errors import TooLarge, Unreadable, UnsupportedMediaType, quote
from nearplane_service.settings import Settings

JSON = "application/json"
FORM = "multipart/form-data"

_VALUE = {"type": ["number", "string", "boolean", "null"]}

# The tables package checks these cell by cell, as only it can name the row and the column.
Rows = Annotated[
    list[Any],
    WithJsonSchema(
        {
            "type": "array",
            "minItems": 1,
            "items": {
                "anyOf": [
                    {"type": "array", "items": _VALUE},
                    {"type": "object", "additionalProperties": _VALUE},
                ]
            },
        }
    ),
]
Values = Annotated[list[Any], WithJsonSchema({"type": "array", "items": _VALUE})]
File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class FormBody(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)


Body = TypeVar("Body", bound=BaseModel)


def choose_media_type(request: Request, *accepted: str) -> str:
    given = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    if given not in accepted:
        raise UnsupportedMediaType(
            "unsupported_media_type",
            f"the Content-Type is {quote(given)}; send {' or '.join(accepted)} (with curl: -H 'Content-Type: {JSON}')",
        )
    return given


def parse_json(text: bytes | str, what: str = "the body") -> Any:
    """NaN and Infinity pass here, so that their refusal can name a row and a column."""
    try:
        return pydantic_core.from_json(text, allow_inf_nan=True)
    except ValueError as error:
        raise Unreadable("invalid_json", f"{what} is not valid JSON: {error}") from None


def validate(schema: type[Body], content: object) -> Body:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise explain_invalid(error.errors(include_input=False, include_url=False)) from None


async def read_json_bytes(request: Request, settings: Settings) -> bytes:
    return await _limit(request, settings.max_json_bytes, "NEARPLANE_MAX_JSON_BYTES").body()


@asynccontextmanager
async def read_form(request: Request, schema: type[Body], settings: Settings) -> AsyncIterator[Body]:
    """Its files are on disk, and last until the block ends. An empty field counts as left out."""
    async with _limit(request, settings.max_file_bytes, "NEARPLANE_MAX_FILE_BYTES").form(max_files=2) as form:
        content: dict[str, object] = {}
        for name in form:
            values = [value for value in form.getlist(name) if value != ""]
            field = schema.model_fields.get(name)
            if field is not None and get_origin(field.annotation) is list:
                content[name] = values
            elif len(values) > 1:
                raise InvalidInput("invalid_request", f"the field {quote(name)} is given {len(values)} times")
            elif values:
                content[name] = values[0]
        for name in ("file", "validation_file"):
            if isinstance(content.get(name), str):
                raise InvalidInput("invalid_request", f"{name} is text, not a file (with curl: -F {name}=@PATH)")
        yield validate(schema, content)


def _limit(request: Request, most: int, setting: str) -> Request:
    """FastAPI's own limit is one for a route, whatever the media type, and answers in plain text."""
    received = 0

    def check(size: int) -> None:
        if size > most:
            raise TooLarge("body_too_large", f"the body is larger than the limit of {most:,} bytes ({setting})")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
