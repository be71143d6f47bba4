"""Answers that are already written, as responses."""

import os
from collections.abc import Mapping
from functools import partial
from typing import IO

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from nearplane_service.api.bodies import CSV, JSON
from nearplane_service.platform.limits import MEGABYTE


def prefers_csv(request: Request) -> bool:
    accept = request.headers.get("accept", "").lower()
    if CSV not in accept:
        return False
    qualities = {}
    for item in accept.split(","):
        media_type, _, quality = item.replace(" ", "").partition(";q=")
        qualities[media_type.partition(";")[0]] = float(quality) if quality.replace(".", "", 1).isdecimal() else 1.0
    return qualities.get(CSV, 0) > qualities.get(JSON, 0)


def respond(content: bytes | IO[bytes], headers: Mapping[str, str] | None = None) -> Response:
    """Without headers it is JSON. A file is closed once it is sent."""
    if isinstance(content, bytes):
        return Response(content, headers=headers) if headers else _JsonResponse(content)
    headers = {**(headers or {"Content-Type": JSON}), "Content-Length": str(content.seek(0, os.SEEK_END))}
    content.seek(0)
    chunks = iter(partial(content.read, MEGABYTE), b"")
    return StreamingResponse(chunks, headers=headers, background=BackgroundTask(content.close))


class _JsonResponse(Response):
    def __init__(self, body: bytes) -> None:
        """Response's own takes longer to build the two headers than a row takes to classify."""
        self.status_code, self.background, self.body = 200, None, body
        self.raw_headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
