"""Scoring as a job, and its result."""

import tempfile
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field, field_validator
from starlette.concurrency import run_in_threadpool

from nearplane.metrics import DEFAULT_ALPHA
from nearplane_service.api import bodies
from nearplane_service.api.bodies import TableForm
from nearplane_service.api.context import Name, Service, TheService
from nearplane_service.api.openapi import query_parameters, request_body
from nearplane_service.api.routes.jobs import IdempotencyKey, JobId, Wait, wait_for_job
from nearplane_service.api.sources import read_json
from nearplane_service.inference.as_json import FIELDS
from nearplane_service.inference.options import (
    OUTPUTS,
    Alpha,
    Claimed,
    ClaimedColumn,
    Options,
    Resample,
    refuse_unknown_outputs,
)
from nearplane_service.inference.placement import place_for_describing, place_for_file
from nearplane_service.jobs.kinds.score.result import delete_result, read_result
from nearplane_service.jobs.kinds.score.spec import DATA, ResultFormat, check_scoring
from nearplane_service.platform.validation import JsonBody, validate
from nearplane_service.schemas.answers import Job
from nearplane_service.schemas.options import BLANK, REFERENCE, ReadOptions
from nearplane_service.tables.examples import Upload

router = APIRouter(prefix="/api/v1", tags=["jobs"])

_MEDIA_TYPES = {"csv": bodies.CSV, "parquet": "application/vnd.apache.parquet"}

_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
_NUMBER_AS_TEXT = BeforeValidator(lambda given: str(given) if type(given) is int else given)


class Choices(BaseModel):
    """Classify's options, and the format. Each may be in the query or in the body."""

    version: Annotated[str | None, _NUMBER_AS_TEXT] = Field(
        None, pattern=REFERENCE, description="By default, the one that is served now.", json_schema_extra=BLANK
    )
    format: Annotated[list[Literal[ResultFormat, "table", "spectrum"]], _ONE_OR_MORE] = Field(
        [], description="The result's: `csv`, the default, or `parquet`. Repeat it for the reading option of this name."
    )
    outputs: Annotated[list[str], _ONE_OR_MORE] = Field([], description=Options.model_fields["outputs"].description)
    alpha: Alpha = DEFAULT_ALPHA
    keep: Annotated[list[str], _ONE_OR_MORE] = Field([], description="Columns to copy into the result.")
    resample: Resample = False
    claimed: Annotated[Claimed, _NUMBER_AS_TEXT] = Field(None, json_schema_extra=BLANK)
    claimed_column: ClaimedColumn = Field(None, json_schema_extra=BLANK)

    @field_validator("format")
    @classmethod
    def _check_formats(cls, formats: list[str]) -> list[str]:
        if {"csv", "parquet"} <= set(formats) or {"table", "spectrum"} <= set(formats):
            raise ValueError("give one of csv and parquet, and at most one of table and spectrum")
        return formats

    @property
    def result_format(self) -> ResultFormat:
        return "parquet" if "parquet" in self.format else "csv"

    @property
    def file_format(self) -> str | None:
        return next((format for format in self.format if format not in _MEDIA_TYPES), None)


class ScoreQuery(Choices):
    wait: Wait = 0


class ScoreRequest(Choices, JsonBody):
    dataset: str = Field(description="The `id` of a stored data set.")


class ScoreForm(Choices, TableForm):
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)) | {"format": self.file_format})


@router.post(
    "/models/{name}/score",
    status_code=202,
    response_model=Job,
    openapi_extra=request_body(
        {bodies.FORM: ScoreForm, bodies.JSON: ScoreRequest}, {"Stored": {"dataset": "a data set's id"}}, raw_tables=True
    )
    | query_parameters(ReadOptions, leave_out=("categorical", "format")),
)
async def score(
    service: TheService,
    request: Request,
    response: Response,
    name: Name,
    query: Annotated[ScoreQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Start a job that classifies a file or a data set, with the version that the request means now.

    Once answered with 202, it survives any restart. `GET /jobs/{id}/result` then gives the predictions.
    """
    media_type = bodies.choose_media_type(request, bodies.JSON, bodies.FORM, *bodies.TABLE_TYPES)
    of_files = () if media_type == bodies.JSON else ReadOptions.model_fields
    bodies.refuse_unknown_query(request, *dict.fromkeys([*ScoreQuery.model_fields, *of_files]))
    if idempotency_key is None:
        await run_in_threadpool(service.jobs.require_room, service.settings.max_queued_jobs)
    # Before a long upload.
    await run_in_threadpool(service.catalog.resolve, name, query.version)
    submit = partial(_submit, service, request, name, idempotency_key)
    if media_type == bodies.FORM:
        async with bodies.read_form(request, ScoreForm, service.settings) as form:
            job = await submit(form, form.upload())
    elif media_type == bodies.JSON:
        asked = await read_json(service, request, ScoreRequest)
        choices = validate(Choices, query.model_dump() | asked.model_dump(exclude_unset=True))
        with tempfile.TemporaryFile() as stored:
            job = await submit(choices, await run_in_threadpool(service.datasets.fetch, asked.dataset, stored))
    else:
        reading = bodies.read_options(request, format=query.file_format)
        with await bodies.read_body(request, service.settings, "max_file_bytes") as file:
            job = await submit(query, Upload(file, reading))
    response.headers["Location"] = f"/api/v1/jobs/{job}"
    return await wait_for_job(service, request, job, query.wait)


async def _submit(
    service: Service, request: Request, name: str, idempotency_key: str | None, choices: Choices, upload: Upload
) -> str:
    options = Options.model_validate(choices.model_dump(include=set(Options.model_fields)))
    refuse_unknown_outputs(options.outputs, FIELDS if options.has_claim else OUTPUTS)
    served = await service.served(name, choices.version)
    check = partial(check_scoring, served, choices.version, upload, options, choices.result_format, service.settings)
    place = max(place_for_file(upload, served), place_for_describing(served))
    new = await service.runner.run(check, place, request.is_disconnected)
    return await run_in_threadpool(service.submitter.submit, new, {DATA: upload.file}, idempotency_key)


@router.get(
    "/jobs/{id}/result",
    response_class=Response,
    responses={
        200: {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in _MEDIA_TYPES.values()}}
    },
)
async def get_result(service: TheService, request: Request, job: JobId, wait: Wait = 0) -> Response:
    """A scoring job's predictions. A 409 unless it has succeeded, and a 410 once they have expired."""
    bodies.refuse_unknown_query(request, "wait")
    found = await wait_for_job(service, request, job, wait)
    pieces, result = await run_in_threadpool(read_result, service, found), found["result"]
    headers = {
        "Content-Length": str(result["bytes"]),
        "Content-Disposition": f'attachment; filename="{found["model"]}-{job[:8]}.{result["format"]}"',
        "Nearplane-Version": str(found["version"]),
    }
    return StreamingResponse(pieces, headers=headers, media_type=_MEDIA_TYPES[result["format"]])


@router.delete("/jobs/{id}/result", status_code=204)
def remove_result(service: TheService, job: JobId) -> None:
    """Remove the file now, and not only when it expires."""
    delete_result(service, service.jobs.get(job))
