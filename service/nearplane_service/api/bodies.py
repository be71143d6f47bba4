"""Reading a request's body, as JSON, a form or a file, within the size limits."""

import io
import posixpath
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from email.message import Message as MimeHeaders
from typing import IO, Annotated, BinaryIO, get_origin

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from nearplane.errors import InvalidInput
from nearplane_service.inference.placement import Place, place_for_body
from nearplane_service.platform.errors import TooLarge, UnsupportedMediaType, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import Body, validate
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.formats.archive import pack, tidy_path

JSON = "application/json"
FORM = "multipart/form-data"
CSV = "text/csv"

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
    "text/x-arff",
    "application/gzip",
    "application/x-bzip2",
    "application/x-xz",
    "application/zip",
    "application/x-zip-compressed",
    "chemical/x-jcamp-dx",
    "application/octet-stream",
)

_MOST_FILES = 1000
_TABLE_FIELDS = ("file", "validation_file")

File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


class FormBody(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


class _TableFile(FormBody):
    file: File = Field(
        description="CSV, TSV, xlsx, Parquet, JSON Lines, JCAMP-DX, SPC, OPUS, or a zip of them. Repeat it for several."
    )
    labels_file: File | None = Field(None, description="A table with a column `file`, and each file's label.")


class TableForm(ReadOptions, _TableFile, frozen=True, extra="forbid"):
    def upload(self, file: UploadFile | None = None) -> Upload:
        file = file or self.file
        return Upload(file.file, self.read_options(), file.filename)


def choose_media_type(request: Request, *accepted: str) -> str:
    given = request.headers.get("content-type", accepted[0]).partition(";")[0].strip().lower()
    if given not in accepted:
        remedy = f"-H 'Content-Type: {JSON}'" if JSON in accepted else "-F file=@PATH"
        raise UnsupportedMediaType(
            "unsupported_media_type",
            f"the Content-Type is {quote(given)}; send {' or '.join(accepted[:3])} (with curl: {remedy})",
        )
    return given


async def read_body(request: Request, limits: Limits, setting: str = "max_json_bytes") -> IO[bytes]:
    """The caller closes it. A large body goes to disk: joining its parts would hold up other requests."""
    receive = _limit(request, limits, setting)
    held: list[bytes] = []
    size = 0
    while place_for_body(size) < Place.PROCESS:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        held.append(message.get("body", b""))
        size += len(held[-1])
        if not message.get("more_body"):
            return io.BytesIO(b"".join(held))
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await run_in_threadpool(file.writelines, held)
        async for chunk in Request(request.scope, receive).stream():
            await run_in_threadpool(file.write, chunk)
        on_failure.pop_all()
    return file


def read_options(request: Request, **fixed: object) -> ReadOptions:
    """For a file that is the body itself."""
    headers = MimeHeaders()
    headers["content-type"] = request.headers["content-type"]
    given = {name: value for name, value in request.query_params.items() if value and name != "categorical"}
    missing = [word for word in request.query_params.getlist("missing") if word]
    return validate(ReadOptions, {"encoding": headers.get_content_charset(), **given, "missing": missing, **fixed})


@asynccontextmanager
async def read_form(request: Request, schema: type[Body], limits: Limits) -> AsyncIterator[Body]:
    """Its files are on disk, and last until the block ends. A field may also be in the query.

    An empty field counts as left out.
    """
    async with Request(request.scope, _limit(request, limits, "max_file_bytes")).form(max_files=_MOST_FILES) as form:
        content: dict[str, object] = {}
        tables: dict[str, list[UploadFile]] = {}
        for name in {*form, *request.query_params.keys() & schema.model_fields.keys()}:
            values = [value for value in (*request.query_params.getlist(name), *form.getlist(name)) if value != ""]
            field = schema.model_fields.get(name)
            if name in (*_TABLE_FIELDS, "labels_file") and any(isinstance(value, str) for value in values):
                raise InvalidInput("invalid_request", f"{name} is text, not a file (with curl: -F {name}=@PATH)")
            if name in _TABLE_FIELDS and issubclass(schema, TableForm):
                tables[name] = [value for value in values if isinstance(value, UploadFile)]
            elif field is not None and get_origin(field.annotation) in (list, tuple):
                content[name] = values
            elif len(values) > 1:
                raise InvalidInput("invalid_request", f"the field {quote(name)} is given {len(values)} times")
            elif values:
                content[name] = values[0]
        labels = content.get("labels_file")
        with ExitStack() as packed:
            for name, parts in tables.items():
                if len(parts) == 1 and labels is None:
                    content[name] = parts[0]
                elif parts:
                    content[name] = await _pack(parts, labels, packed.enter_context(tempfile.TemporaryFile()))
            yield validate(schema, content)


async def _pack(parts: list[UploadFile], labels: object, target: BinaryIO) -> UploadFile:
    """As one zip, which is stored, queued and read as any other file is."""
    files = [(part.filename or "", part.file) for part in parts]
    await run_in_threadpool(pack, files, labels.file if isinstance(labels, UploadFile) else None, target)
    shared = posixpath.commonpath([tidy_path(name) for name, _ in files])
    return UploadFile(target, filename=shared or f"{len(parts)} files")


def refuse_unknown_query(request: Request, *known: str) -> None:
    """A misspelt `version` would otherwise be answered by another version, without a word."""
    for name in request.query_params:
        if name not in known:
            raise InvalidInput(
                "unknown_field",
                f"{quote(name)} is no query parameter of this request; there are {', '.join(known) or 'none'}",
            )


def _limit(request: Request, limits: Limits, setting: str) -> Receive:
    """FastAPI's own limit is one for a route, whatever the media type, and answers in plain text."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _check_size(received, limits, setting)
        return message

    _check_size(int(dict(request.scope["headers"]).get(b"content-length", 0)), limits, setting)
    return receive


def _check_size(size: int, limits: Limits, setting: str) -> None:
    if size > getattr(limits, setting):
        raise TooLarge("body_too_large", f"the body has {size:,} bytes or more: {limits.excess(setting, size)}")
