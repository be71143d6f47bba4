"""Scoring: a table in, and a file of predictions out, which is kept until it expires.

The job's row has that file's key, format, rows, bytes and expiry in `result`.
"""

import hashlib
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from itertools import chain
from typing import IO, Any

from threadpoolctl import threadpool_limits

from nearplane.errors import InvalidInput, NearplaneError
from nearplane.model import Model
from nearplane_service.backend import Backend
from nearplane_service.inference.results import Results, open_results
from nearplane_service.inference.writers import write_csv
from nearplane_service.jobs.kind import JobSpec, Kind, RunningJob
from nearplane_service.jobs.store import (
    ACTIVE,
    CHECKED_AT_ONCE,
    RESULTS,
    Job,
    NewJob,
    expired,
    fingerprint,
    upload_key,
)
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.errors import Conflict, NotFound, count
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.registry.files import Damaged, ModelFile, dump_model, load_model
from nearplane_service.registry.served import Monitoring, Served, StoredVersion
from nearplane_service.schemas.options import PredictionOptions, ReadOptions, ResultFormat, ScoreOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Upload

DATA, MODEL = "data", "model"
_PIECE = 4 * MEGABYTE


class ScoreSpec(JobSpec, frozen=True, forbid_unknown_fields=False):
    """The job has its own copy of the model, so that deleting the version doesn't fail it.

    `columns`, `label` and `trained_reading` are those of the version's training data.
    """

    model: str
    version: int
    sha256: str
    columns: list[str]
    label: str | None
    trained_reading: Reading | None
    file: str | None
    reading: dict[str, Any]
    options: dict[str, Any]
    format: ResultFormat
    parts: tuple[str, ...] = (DATA, MODEL)


def check_scoring(served: Served, options: ScoreOptions, limits: Limits, data: Upload) -> NewJob:
    """Return the job for a request. A fault in the file's header or first rows is refused now."""
    if "id" in options.outputs:
        raise InvalidInput("unknown_output", "a job's predictions are not logged, and have no `id`; classify's do")
    with open_results(served, data, options, limits, CHECKED_AT_ONCE) as results:
        next(results.blocks())
    stored, content = served.stored, dump_model(served.model)
    asked = options.model_dump(include=set(PredictionOptions.model_fields), exclude_defaults=True)
    spec = ScoreSpec(
        stored.model,
        stored.version,
        hashlib.sha256(content).hexdigest(),
        served.columns,
        served.label,
        served.reading,
        data.name,
        data.options.model_dump(exclude_defaults=True),
        asked | {"outputs": options.outputs},
        options.result_format,
    )
    # With the reference and not the number, a retry finds its job even if an alias has moved meanwhile.
    # A stored key must also find its job from a release whose default outputs had no verdict.
    known_by = asked | {"outputs": asked.get("outputs") or tuple(one for one in options.outputs if one != "verdict")}
    digest = fingerprint(stored.model, [options.version, spec.reading, known_by, spec.format], files=[data.file])
    findings = {"version": stored.version, "reading": results.reading and asdict(results.reading)}
    return NewJob("score", stored.model, spec, digest, {MODEL: content}, findings)


def score(spec: ScoreSpec, job: RunningJob) -> dict[str, object]:
    """Do the work in the job's own process, a block of rows at a time, and return columns of the job's row."""
    job.report(0.0, "reading the data")
    model = job.outlast_outage(load_copy, job, spec.sha256)
    copy = ModelFile(upload_key(job.id, MODEL), spec.sha256)
    stored = StoredVersion(spec.model, spec.version, copy, Monitoring(), model.policy)
    served = Served(stored, model, spec.columns, spec.label, spec.trained_reading)
    options, rows, share = PredictionOptions.model_validate(spec.options), 0, 0.0
    with ExitStack() as files:
        file = job.outlast_outage(lambda: files.enter_context(job.open_upload(DATA)))
        upload, size = Upload(file, ReadOptions.model_validate(spec.reading), spec.file), file.seek(0, os.SEEK_END)
        results = files.enter_context(open_results(served, upload, options, job.settings))
        output = files.enter_context(tempfile.TemporaryFile())
        # As classify does, so that the numbers are the same.
        with threadpool_limits(1):
            for _ in _write(spec, results, output):
                if rows := results.counts.targets.total():
                    # A packed file has been read to its end by now, and its place says nothing.
                    share = max(share, file.tell() % size / size)
                    job.report(0.02 + 0.93 * share, f"scoring: {count(rows, 'row')} done")
        job.report(0.95, "storing the result")
        result = job.outlast_outage(store_result, job, output, spec.format, rows)
    return {
        "result": result,
        "reading": results.reading and asdict(results.reading),
        "warnings": [asdict(warning) for warning in results.warnings],
    }


def load_copy(job: RunningJob, sha256: str) -> Model:
    try:
        return load_model(job.storage, ModelFile(upload_key(job.id, MODEL), sha256), "the job's model")
    except Damaged:
        raise NearplaneError("data_lost", "the job's copy of the model is gone or damaged; send it again") from None


def _write(spec: ScoreSpec, results: Results, output: IO[bytes]) -> Iterator[object]:
    """Write the result, in a step for each block."""
    if spec.format == "csv":
        return map(output.write, write_csv(results, results.blocks()))
    # pyarrow is large, and most processes never need it.
    from nearplane_service.inference.parquet import write_parquet

    return write_parquet(results, output)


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
        raise NearplaneError(
            "result_expired", f"the result of job {job['id']} has expired or was deleted; run it again"
        )
    pieces = (backend.storage.read_part(result["key"], at, _PIECE) for at in range(0, result["bytes"], _PIECE))
    try:
        return chain([next(pieces)], pieces)
    except FileNotFoundError:
        detail = f"the result of job {job['id']} is gone from the storage; run it again"
        raise NearplaneError("result_expired", detail) from None


def delete_result(backend: Backend, job: Job) -> None:
    result = _find_result(job)
    backend.database.change(jobs.update().where(jobs.c.id == job["id"]).values(result=expired(result)))
    backend.storage.discard(result["key"])


def _find_result(job: Job) -> dict[str, Any]:
    name, status = f"job {job['id']}", job["status"]
    if job["kind"] == "train":
        raise NotFound("not_found", f"{name} is of the kind {job['kind']}, which has no file")
    if status in ACTIVE:
        raise Conflict("job_not_finished", f"{name} is still {status}; wait for it, as with ?wait=60")
    if status != "succeeded":
        cause = f"failed: {job['error']['detail']}" if job["error"] else "was cancelled"
        raise Conflict("no_result", f"there is no result, as {name} {cause}")
    return dict(job["result"])


KIND = Kind(
    "scoring",
    ScoreSpec,
    f"{__name__}:score",
    publish=lambda columns, *_: columns,
    crash_code="scoring_crashed",
    memory_advice="send CSV, Parquet or JSON Lines, which are read a part at a time",
)
