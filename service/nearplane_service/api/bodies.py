"""The bytes of requests and of answers, within the size limits. What is long goes through a temporary file."""

import os
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import IO

import mimeparse
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from nearplane.errors import NearplaneError
from nearplane_service.inference.classifier import LONG_BODY
from nearplane_service.platform.errors import TooLarge, Unreadable, quote
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.examples import JsonRows

JSON = "application/json"
FORM = "multipart/form-data"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
BINARY = "application/octet-stream"

TABLE_TYPES = (
    CSV,
    "text/tab-separated-values",
    "text/plain",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.ms-excel",
    PARQUET,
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
    BINARY,
)

_MOST_FILES = 1000
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


def header(request: Request, name: bytes, default: str = "") -> str:
    """Return a header by its lower-case name, several times faster than `request.headers` does."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return default


def choose_media_type(request: Request, *accepted: str) -> str:
    given = header(request, b"content-type", accepted[0]).partition(";")[0].strip().lower()
    if given not in accepted:
        raise NearplaneError(
            "unsupported_media_type",
            f"the Content-Type is {quote(given)}; send {' or '.join(accepted[:3])} "
            f"(with curl: -H 'Content-Type: {JSON}', or -F)",
        )
    return given


@lru_cache(64)
def prefers_csv(accept: str) -> bool:
    """Tell whether an Accept header ranks CSV above JSON. One that can't be parsed doesn't."""
    try:
        return bool(mimeparse.best_match([CSV, JSON], accept.lower()) == CSV)
    except ValueError:
        return False


def is_long(request: Request) -> bool:
    return int(header(request, b"content-length", "0")) > LONG_BODY


async def read_body(
    request: Request, limits: Limits, files: ExitStack, setting: str = "max_json_bytes"
) -> bytes | IO[bytes]:
    """Return a short body's bytes, or a long one as a file, since joining its parts would hold up other requests."""
    receive = _limit(request, limits, setting)
    held: list[bytes] = []
    size = 0
    while size <= LONG_BODY:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        held.append(message.get("body", b""))
        size += len(held[-1])
        if not message.get("more_body"):
            return b"".join(held)
    file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    await run_in_threadpool(file.writelines, held)
    async for chunk in Request(request.scope, receive).stream():
        await run_in_threadpool(file.write, chunk)
    return file


async def read_form(request: Request, limits: Limits, files: ExitStack) -> list[tuple[str, UploadFile | str]]:
    form = await Request(request.scope, _limit(request, limits, "max_file_bytes")).form(max_files=_MOST_FILES)
    for _, value in form.multi_items():
        if isinstance(value, UploadFile):
            files.enter_context(value.file)
    return form.multi_items()


def decompress(body: bytes | IO[bytes], encoding: str, limits: Limits, files: ExitStack) -> bytes | IO[bytes]:
    """Undo a Content-Encoding, and return the body as `read_body` does."""
    if encoding not in _WINDOW_BITS:
        detail = f"the Content-Encoding is {quote(encoding)}; send gzip, deflate or none"
        raise NearplaneError("unsupported_media_type", detail)
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        content = stream.decompress(JsonRows(body).text(), limits.max_json_bytes + 1)
    except zlib.error as error:
        raise Unreadable("bad_request", f"the body is not {encoding}: {error}") from None
    _check_size(len(content), limits, "max_json_bytes", "unpacked, the body")
    if not stream.eof or stream.unused_data:
        raise Unreadable("bad_request", f"the body is not exactly one whole {encoding} stream")
    if len(content) <= LONG_BODY:
        return content
    file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(content)
    return file


def _limit(request: Request, limits: Limits, setting: str) -> Receive:
    """FastAPI's own limit is one for a route, whatever the media type, and answers in plain text."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _check_size(received, limits, setting)
        return message

    _check_size(int(header(request, b"content-length", "0")), limits, setting)
    return receive


def _check_size(size: int, limits: Limits, setting: str, what: str = "the body") -> None:
    if size > getattr(limits, setting):
        raise TooLarge("body_too_large", f"{what} has {size:,} bytes or more: {limits.excess(setting, size)}")


def respond(content: bytes | IO[bytes], media_type: str = JSON, headers: Mapping[str, str] | None = None) -> Response:
    """Return an answer that is already written. A file is closed once it is sent."""
    if isinstance(content, bytes):
        return Response(content, headers=headers, media_type=media_type)
    headers = {**(headers or {}), "Content-Length": str(content.seek(0, os.SEEK_END))}
    content.seek(0)
    chunks = iter(partial(content.read, MEGABYTE), b"")
    return StreamingResponse(chunks, headers=headers, media_type=media_type, background=BackgroundTask(content.close))
