"""A scoring job's file, until it expires. The job's row has its key, format, rows, bytes and end in `result`."""

import os
import time
import uuid
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import RunningJob
from nearplane_service.jobs.store import ACTIVE, Job
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.errors import Conflict, Gone, NotFound
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.platform.storage import Folder

_PIECE = 4 * MEGABYTE
_UNEXPIRED = jobs.c.result["expires_at"].as_float() > sa.bindparam("now", callable_=time.time, type_=sa.Double)

RESULTS = Folder("results", sa.select(jobs.c.result["key"].as_string()).where(_UNEXPIRED))


def store_result(job: RunningJob, file: IO[bytes], format: str, rows: int) -> dict[str, Any]:
    """Each attempt has a key of its own, so that one that has lapsed can't replace the file that was published."""
    key, size = RESULTS.key(f"{job.id}.{uuid.uuid4().hex[:16]}.{format}"), file.seek(0, os.SEEK_END)
    job.storage.write(key, file)
    expires_at = time.time() + job.settings.result_retention_days * 86_400
    return {"key": key, "format": format, "rows": rows, "bytes": size, "expires_at": expires_at}


def read_result(backend: Backend, job: Job) -> Iterator[bytes]:
    """It refuses before it returns. Each piece is fetched apart, so that a slow reader holds no connection to S3."""
    result = _find_result(job)
    if result["expires_at"] <= time.time():
        raise Gone("result_expired", f"the result of job {job['id']} has expired or was deleted; score again")
    pieces = (backend.storage.read_part(result["key"], at, _PIECE) for at in range(0, result["bytes"], _PIECE))
    try:
        return chain([next(pieces)], pieces)
    except FileNotFoundError:
        raise Gone("data_lost", f"the result of job {job['id']} is gone from the storage; score again") from None


def delete_result(backend: Backend, job: Job) -> None:
    result = _find_result(job)
    expired = result | {"expires_at": min(result["expires_at"], time.time())}
    with backend.database.write() as connection:
        connection.execute(jobs.update().where(jobs.c.id == job["id"]).values(result=expired))
    backend.storage.discard(result["key"])


def _find_result(job: Job) -> dict[str, Any]:
    name, status = f"job {job['id']}", job["status"]
    if job["kind"] != "score":
        raise NotFound("no_result", f"{name} is of the kind {job['kind']}; only one that scores has a file")
    if status in ACTIVE:
        raise Conflict("job_not_finished", f"{name} is still {status}; wait for it, as with ?wait=60")
    if status != "succeeded":
        cause = f"failed: {job['error']['detail']}" if job["error"] else "was cancelled"
        raise Conflict("no_result", f"there is no result, as {name} {cause}")
    return dict(job["result"])
