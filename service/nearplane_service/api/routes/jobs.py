"""Jobs: look at one, wait for it, follow it, cancel it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.context import (
    Limit,
    NumberCursor,
    Page,
    Service,
    TheService,
    paginate,
)
from nearplane_service.jobs.store import ACTIVE
from nearplane_service.platform.errors import Unavailable
from nearplane_service.schemas.answers import Job, Status
from nearplane_service.schemas.options import MODEL_NAME

router = APIRouter(prefix="/api/v1/jobs", tags=["jobs"])

JobId = Annotated[str, Path(alias="id", description="The `id` that the train or score call answered with.")]
Wait = Annotated[
    float,
    Query(
        ge=0,
        le=600,
        description="Hold the answer until the job ends, for at most this many seconds.",
        openapi_examples={"a minute": {"value": 60}},
    ),
]
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="A repeated key returns the first job.")
]

_POLL_EVERY = 0.1
_JOB = TypeAdapter(Job)


def _complete(service: Service, jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add what the jobs' rows can't know: whether a version is served, or is gone."""
    names = {job["model"] for job in jobs if job["version"] is not None}
    serving, gone = {}, set()
    if names:
        serving = service.catalog.serving(names)
        named = {(job["model"], job["version"]) for job in jobs if job["version"] is not None}
        gone = named - service.catalog.existing(named)
        # A process that reports a success must also serve its result.
        service.cache.refresh(names)
    return [
        job
        | {"serving": serving.get(job["model"], 0) == job["version"]}
        | {"version_deleted": (job["model"], job["version"]) in gone}
        for job in jobs
    ]


def _look_up(service: Service, job: str, with_curve: bool = False) -> dict[str, Any]:
    return _complete(service, [service.jobs.get(job, with_curve)])[0]


async def wait_for_job(service: Service, request: Request, job: str, seconds: float) -> dict[str, Any]:
    """Once the job has been seen, an outage only delays the answer: a 503 would hide that it was accepted."""
    deadline = time.monotonic() + seconds
    found = await run_in_threadpool(_look_up, service, job)
    while found["status"] in ACTIVE and (left := deadline - time.monotonic()) > 0:
        if service.draining or await request.is_disconnected():
            break
        await asyncio.sleep(min(_POLL_EVERY, left))
        with suppress(Unavailable):
            found = await run_in_threadpool(_look_up, service, job)
    return found


@router.get("", response_model=Page[Job])
def list_jobs(
    service: TheService,
    model: Annotated[str | None, Query(pattern=MODEL_NAME)] = None,
    status: Status | None = None,
    kind: Literal["train", "score"] | None = None,
    limit: Limit = 100,
    cursor: NumberCursor = None,
) -> dict[str, Any]:
    """The newest first."""
    before = int(cursor) if cursor else None
    return paginate(
        lambda most: _complete(service, service.jobs.newest(before, most, model=model, status=status, kind=kind)),
        limit,
        "number",
    )


@router.get("/{id}", response_model=Job)
async def get_job(service: TheService, request: Request, job: JobId, wait: Wait = 0) -> dict[str, Any]:
    return await wait_for_job(service, request, job, wait)


@router.post("/{id}/cancel", response_model=Job)
def cancel_job(service: TheService, job: JobId) -> dict[str, Any]:
    """A job that has succeeded or failed gives a 409."""
    return _complete(service, [service.jobs.cancel(job)])[0]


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
    while not service.draining:
        try:
            found = await run_in_threadpool(_look_up, service, job, with_curve=True)
        except Unavailable:
            await asyncio.sleep(1)
            continue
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
            return
        await asyncio.sleep(_POLL_EVERY)
