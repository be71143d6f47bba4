"""Where an answer is worked out: on the event loop, in a thread or in a process, by how much work it is."""

import asyncio
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from nearplane_service.answers.parts import Tally
from nearplane_service.api.bodies import HELD_BYTES
from nearplane_service.api.context import Service
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Upload


class _TooMuchWork(Exception):
    pass


class Allowance(NamedTuple):
    """What one place takes on. `reads` counts the bytes of the model once for each row."""

    body_bytes: float
    distances: float
    reads: float

    def check_body(self, size: int) -> None:
        if size > self.body_bytes:
            raise _TooMuchWork

    def covers(self, rows: int, served: Served) -> bool:
        return rows * len(served.model.unit_classes) <= self.distances and rows * served.nbytes <= self.reads

    def check_rows(self, rows: int, served: Served) -> None:
        if not self.covers(rows, served):
            raise _TooMuchWork


ON_THE_LOOP = Allowance(16 * 1024, 4000, 16 * MEGABYTE)
"""Up to here, a thread would cost more than the work."""

IN_A_THREAD = Allowance(HELD_BYTES, 300_000, 8192 * MEGABYTE)
_IN_A_PROCESS = Allowance(math.inf, math.inf, math.inf)

Send = Callable[[bytes], object]
Written = tuple[Tally, dict[str, str]]
"""What an answer said, and its headers."""

BodyWriter = Callable[[bytes, Allowance, Send], Written]
"""Checks its allowance as soon as it knows the size of its work, and is then called again in the next place."""


async def answer_body(
    service: Service, request: Request, served: Served, body: bytes | IO[bytes], write: BodyWriter
) -> Response:
    if not isinstance(body, bytes):
        with body:
            return await answer_from_disk(service, request, served, partial(_write_stored, write, body))
    pieces: list[bytes] = []
    if len(body) <= ON_THE_LOOP.body_bytes:
        with suppress(_TooMuchWork):
            return _respond(service, served, write(body, ON_THE_LOOP, pieces.append), pieces)
    with suppress(_TooMuchWork):
        task = asyncio.get_running_loop().run_in_executor(service.classifier, write, body, IN_A_THREAD, pieces.append)
        return _respond(service, served, await task, pieces)
    return await answer_from_disk(service, request, served, partial(write, body, _IN_A_PROCESS))


async def answer_from_disk(
    service: Service, request: Request, served: Served, write: Callable[[Send], Written], light: Upload | None = None
) -> Response:
    """The answer is complete before its first byte is sent, so that a fault in the last row is still a 422.

    It is written in a process, unless it comes from a file that is `light` work, and small.
    """
    answer = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        task = partial(_write_to, write, answer)
        tally, headers = await service.work(request, task, [light] if light else [], heavy=light is None)
    except BaseException:
        answer.close()
        raise
    service.metrics.count_predictions(served, tally)
    headers = headers | {"Content-Length": str(answer.seek(0, 2))}
    answer.seek(0)
    chunks = iter(partial(answer.read, MEGABYTE), b"")
    return StreamingResponse(chunks, headers=headers, background=BackgroundTask(answer.close))


def _respond(service: Service, served: Served, written: Written, pieces: list[bytes]) -> Response:
    service.metrics.count_predictions(served, written[0])
    return Response(b"".join(pieces), headers=written[1])


def _write_stored(write: BodyWriter, body: IO[bytes], send: Send) -> Written:
    body.seek(0)
    return write(body.read(), _IN_A_PROCESS, send)


def _write_to(write: Callable[[Send], Written], file: IO[bytes]) -> Written:
    return write(file.write)
