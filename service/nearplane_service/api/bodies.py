"""Reading a request's body, as JSON, a form or a file, within the size limits."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import IO, Annotated, Any, TypeVar, get_origin

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from nearplane.errors import InvalidInput
from nearplane_service.api.problems import explain_invalid
from nearplane_service.platform.errors import TooLarge, UnsupportedMediaType, quote
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.options import ReadOptions

JSON = "application/json"
FORM = "multipart/form-data"
CSV = "text/csv"

HELD_BYTES = 2 * MEGABYTE
"""A body of up to this size is read in the HTTP process."""

TABLE_TYPES = (
    CSV,
    "text/tab-separated-values",
    "text/plain",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.ms-excel",
    "application/vnd.apache.parquet",
    "application/x-parquet",
    "application/jsonl",
    "application/x-ndjson",
    "application/x-jsonlines",
    "application/gzip",
    "application/octet-stream",
)

_VALUE = {"type": ["number", "string", "boolean", "null"]}
_ROW = {"anyOf": [{"type": "array", "items": _VALUE}, {"type": "object", "additionalProperties": _VALUE}]}

# The tables package checks these cell by cell, as only it can name the row and the column.
Rows = Annotated[list[Any], WithJsonSchema({"type": "array", "minItems": 1, "items": _ROW})]
Values = Annotated[list[Any], WithJsonSchema({"type": "array", "items": _VALUE})]
File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class FormBody(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)


class _TableFile(FormBody):
    file: File = Field(description="CSV, TSV, xlsx, Parquet or JSON Lines.")


class TableForm(ReadOptions, _TableFile):
    def upload(self, file: UploadFile | None = None) -> Upload:
        return Upload((file or self.file).file, self.read_options())


Body = TypeVar("Body", bound=BaseModel)


def choose_media_type(request: Request, *accepted: str) -> str:
    given = request.headers.get("content-type", accepted[0]).partition(";")[0].strip().lower()
    if given not in accepted:
        remedy = f"-H 'Content-Type: {JSON}'" if JSON in accepted else "-F file=@PATH"
        raise UnsupportedMediaType(
            "unsupported_media_type",
            f"the Content-Type is {quote(given)}; send {' or '.join(accepted[:3])} (with curl: {remedy})",
        )
    return given


def validate(schema: type[Body], content: object) -> Body:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise explain_invalid(error.errors(include_input=False, include_url=False)) from None


def parse_body(schema: type[Body], body: bytes, limits: Limits) -> Body:
    return validate(schema, parse_json(body, limits))


async def read_json_bytes(request: Request, limits: Limits) -> bytes:
    return await _limit(request, limits, "max_json_bytes").body()


async def read_body(request: Request, limits: Limits) -> bytes | IO[bytes]:
    """A large body goes to a file, which the caller closes: joining its parts would hold up other requests."""
    _check_length(request, limits, "max_json_bytes")
    held: list[bytes] = []
    size = 0
    while size <= HELD_BYTES:
        message = await request.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        held.append(message.get("body", b""))
        size += len(held[-1])
        _check_size(size, limits, "max_json_bytes")
        if not message.get("more_body"):
            return b"".join(held)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await run_in_threadpool(file.writelines, held)
        async for chunk in request.stream():
            _check_size(size := size + len(chunk), limits, "max_json_bytes")
            await run_in_threadpool(file.write, chunk)
        on_failure.pop_all()
    return file


@asynccontextmanager
async def read_file(request: Request, limits: Limits) -> AsyncIterator[IO[bytes]]:
    """The body as a file on disk, which lasts until the block ends."""
    with tempfile.TemporaryFile() as file:
        async for chunk in _limit(request, limits, "max_file_bytes").stream():
            await run_in_threadpool(file.write, chunk)
        yield file


@asynccontextmanager
async def read_form(request: Request, schema: type[Body], limits: Limits) -> AsyncIterator[Body]:
    """Its files are on disk, and last until the block ends. A field may also be in the query.

    An empty field counts as left out.
    """
    async with _limit(request, limits, "max_file_bytes").form(max_files=2) as form:
        content: dict[str, object] = {}
        for name in {*form, *request.query_params.keys() & schema.model_fields.keys()}:
            values = [value for value in (*request.query_params.getlist(name), *form.getlist(name)) if value != ""]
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


def refuse_unknown_query(request: Request, *known: str) -> None:
    """A misspelt `version` would otherwise be answered by another version, without a word."""
    for name in request.query_params:
        if name not in known:
            raise InvalidInput(
                "unknown_field",
                f"{quote(name)} is no query parameter of this request; there are {', '.join(known) or 'none'}",
            )


def _limit(request: Request, limits: Limits, setting: str) -> Request:
    """FastAPI's own limit is one for a route, whatever the media type, and answers in plain text."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _check_size(received, limits, setting)
        return message

    _check_length(request, limits, setting)
    return Request(request.scope, receive)


def _check_length(request: Request, limits: Limits, setting: str) -> None:
    _check_size(int(dict(request.scope["headers"]).get(b"content-length", 0)), limits, setting)


def _check_size(size: int, limits: Limits, setting: str) -> None:
    if size > getattr(limits, setting):
        raise TooLarge("body_too_large", f"the body has {size:,} bytes or more: {limits.excess(setting, size)}")
