"""What all kinds of job share: the key of a request, the wait, and the result."""

import math
import time
from collections.abc import Callable
from typing import cast

from nearplane_service.client.connection import ClientError, Connection, route
from nearplane_service.client.downloads import Output, download
from nearplane_service.schemas.answers import Job

OnProgress = Callable[[Job], object]

_OUTAGE_SECONDS = 30
"""A job survives a restart of the service, so waiting for one does too."""


def idempotency_header(key: str | None) -> dict[str, str]:
    if key is not None and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise ClientError("invalid_request", "idempotency_key must be printable ASCII, to fit in a header")
    return {} if key is None else {"Idempotency-Key": key}


def wait_for(connection: Connection, job: str, timeout: float | None, on_progress: OnProgress | None) -> Job:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    hold = 0.25 if on_progress else min(20, (connection.timeout or math.inf) / 2)
    found = cast(Job, connection.call("GET", route("jobs", job)))
    while True:
        if on_progress is not None:
            on_progress(found)
        if found["status"] == "succeeded":
            return found
        if found["status"] == "cancelled":
            raise ClientError("cancelled", f"job {job} was cancelled")
        if found["status"] == "failed" and (error := found["error"]):
            raise ClientError(error["code"], error["detail"])
        if (left := deadline - time.monotonic()) <= 0:
            raise ClientError("timeout", f"job {job} is still {found['status']} after {timeout:g} s, and goes on")
        found = _look_again(connection, job, min(left, hold), deadline)


def _look_again(connection: Connection, job: str, hold: float, deadline: float) -> Job:
    give_up = deadline
    while True:
        try:
            return cast(Job, connection.call("GET", route("jobs", job), params={"wait": f"{hold:.3f}"}))
        except ClientError as error:
            if error.status not in (None, 502, 503, 504):
                raise
            give_up = min(give_up, time.monotonic() + _OUTAGE_SECONDS)
            if time.monotonic() >= give_up:
                detail = f"{error.detail}; job {job} is stored, and goes on when the service does"
                raise ClientError(error.code, detail, error.status) from error
        time.sleep(0.5)


def save_result(connection: Connection, job: str, output: Output) -> None:
    download(connection, "GET", route("jobs", job, "result"), output, "text/csv", "application/vnd.apache.parquet")
