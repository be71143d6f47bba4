"""Jobs: submit one, look at it, wait for it, follow it, cancel it, and fetch its result."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.bodies import CSV, JSON, PARQUET
from nearplane_service.api.openapi import FILE
from nearplane_service.api.requests import Call
from nearplane_service.api.routes import OfModel, Page, Paging, TheService
from nearplane_service.api.service import Service
from nearplane_service.jobs.kinds.score import delete_result, read_result
from nearplane_service.jobs.store import ACTIVE, NewJob
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.keys import withhold_cells
from nearplane_service.schemas.answers import Job, JobKind, Status
from nearplane_service.schemas.options import Waiting

router = APIRouter(prefix="/api/v1/jobs", tags=["jobs"])

JobId = Annotated[str, Path(alias="id", description="The `id` that the train, score or transfer call answered with.")]
Wait = Annotated[Waiting, Query()]
_Key = Annotated[str | None, Header(min_length=1, max_length=255, description="A repeated key returns the first job.")]

_POLL_EVERY = 0.1
_MEDIA_TYPES = {"csv": CSV, "parquet": PARQUET, "json": JSON}
_JOB = TypeAdapter(Job)


def _show(service: Service, jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return jobs as the caller may see them. A process that reports a success must also serve its result."""
    if names := {job["model"] for job in jobs if job["version"] is not None}:
        service.cache.refresh(names)
    return list(map(withhold_cells, jobs))


async def _watch(service: Service, job: str, with_curve: bool = False) -> AsyncIterator[dict[str, Any]]:
    """Yield a job again and again, until it ends or the process stops.

    Once the job has been seen, an outage only delays the news: a 503 would hide that it was accepted.
    """

    def look() -> dict[str, Any]:
        return _show(service, [service.jobs.get(job, with_curve)])[0]

    yield (found := await run_in_threadpool(look))
    while found["status"] in ACTIVE and not service.draining:
        await asyncio.sleep(_POLL_EVERY)
        with suppress(Unavailable):
            found = await run_in_threadpool(look)
        yield found


async def wait_for_job(service: Service, request: Request, job: str, seconds: float) -> dict[str, Any]:
    deadline = time.monotonic() + seconds
    async for found in _watch(service, job):
        if found["status"] not in ACTIVE or time.monotonic() >= deadline or await request.is_disconnected():
            break
    return found


def _prepare_submission(service: TheService, response: Response, idempotency_key: _Key = None) -> object:
    """Refuse before a long upload while the queue is full. A repeated key needs no room."""
    if idempotency_key is None:
        with service.database.read() as connection:
            service.jobs.require_room(connection)
    return partial(_submit, response, idempotency_key)


Submit = Annotated[Callable[[Call[Any], NewJob], Awaitable[dict[str, Any]]], Depends(_prepare_submission)]


async def _submit(response: Response, idempotency_key: str | None, call: Call[Any], new: NewJob) -> dict[str, Any]:
    """Queue a job with the call's files, and return it after the call's `wait`."""
    files = {part: upload.file for part, upload in call.uploads.items()}
    job = await run_in_threadpool(call.service.jobs.submit, new, files, idempotency_key)
    call.files.close()
    response.headers["Location"] = f"{router.prefix}/{job}"
    return await wait_for_job(call.service, call.request, job, call.options.wait)


@router.get("", response_model=Page[Job])
def list_jobs(
    service: TheService,
    paging: Paging,
    model: OfModel = None,
    status: Status | None = None,
    kind: JobKind | None = None,
) -> dict[str, Any]:
    """The newest first."""
    page = paging.page(partial(service.jobs.newest, model=model, status=status, kind=kind))
    return page | {"items": _show(service, page["items"])}


@router.get("/{id}", response_model=Job)
async def get_job(service: TheService, request: Request, job: JobId, query: Wait) -> dict[str, Any]:
    return await wait_for_job(service, request, job, query.wait)


@router.post("/{id}/cancel", response_model=Job)
def cancel_job(service: TheService, job: JobId) -> dict[str, Any]:
    """A job that has succeeded or failed gives a 409."""
    return _show(service, [service.jobs.cancel(job)])[0]


def _existing_job(service: TheService, job: JobId) -> str:
    """Once a stream has begun, it is too late for a 404."""
    service.jobs.get(job)
    return job


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_job(
    service: TheService, job: Annotated[str, Depends(_existing_job)]
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events.

    `point` carries one point of the learning curve, from the first on. `progress` carries the job, whenever it
    changes. `end` carries the finished job, and closes the stream.
    """
    epoch, shown = -1, None
    async for found in _watch(service, job, with_curve=True):
        for point in found["curve"]:
            if point["epoch"] > epoch:
                epoch = point["epoch"]
                yield ServerSentEvent(event="point", data=point)
        current = _JOB.dump_python(_JOB.validate_python(found), mode="json")
        if current != shown:
            shown = current
            yield ServerSentEvent(event="progress", data=current)
        if current["status"] not in ACTIVE:
            yield ServerSentEvent(event="end", data=current)


@router.get(
    "/{id}/result", response_class=Response, responses={200: {"content": dict.fromkeys(_MEDIA_TYPES.values(), FILE)}}
)
async def get_result(service: TheService, request: Request, job: JobId, query: Wait) -> Response:
    """A scoring job's predictions, or a transfer's spectra. A 409 unless it succeeded, and a 410 once expired."""
    found = await wait_for_job(service, request, job, query.wait)
    pieces, result = await run_in_threadpool(read_result, service, found), found["result"]
    headers = {
        "Content-Length": str(result["bytes"]),
        "Content-Disposition": f'attachment; filename="{found["model"]}-{job[:8]}.{result["format"]}"',
        "Nearplane-Version": str(found["version"]),
    }
    return StreamingResponse(pieces, headers=headers, media_type=_MEDIA_TYPES[result["format"]])


@router.delete("/{id}/result", status_code=204)
def remove_result(service: TheService, job: JobId) -> None:
    """Remove the file now, and not only when it expires."""
    delete_result(service, service.jobs.get(job))
