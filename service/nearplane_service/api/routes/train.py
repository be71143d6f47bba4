"""The train route: a request becomes a job."""

import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from nearplane_service.api import bodies
from nearplane_service.api.context import Compatible, Name, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.jobs import IdempotencyKey, Wait, wait_for_job
from nearplane_service.api.sources import Data, Wanted, work_on_data
from nearplane_service.api.training import TrainForm, TrainRequest, make_spec
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.jobs.kinds.train.like import Precedent, find_precedent
from nearplane_service.jobs.kinds.train.request import check_training, files_of
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, VALIDATION, Sent
from nearplane_service.jobs.submit import NewJob
from nearplane_service.schemas.answers import Job
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Inline, Upload

router = APIRouter(prefix="/api/v1/models", tags=["train"])

_Check = Callable[..., NewJob]

_CORNERS = [[0, 0], [1, 1], [0, 1], [1, 0]]
_XOR = {"rows": _CORNERS, "labels": [0, 0, 1, 1], "feature_names": ["a", "b"]}
_PAPER = {"units_per_class": 1, "learning_rate": 0.01, "epochs": 500, "batch": "sum", "scaling": "none"}
_EXAMPLES = {
    "XOR, by the paper's rule": _XOR | {"method": "paper", "params": _PAPER},
    "XOR as objects, by exact regression": {
        "rows": [{"a": 0, "b": 0}, {"a": 1, "b": 1}, {"a": 0, "b": 1}, {"a": 1, "b": 0}],
        "labels": [0, 0, 1, 1],
        "method": "planes",
        "params": {"units_per_class": 1},
    },
    "XOR, by the default method": _XOR,
    "XOR with rows enough to hold out, by a blend": {
        "rows": [[a + slip, b - slip] for slip in (0, 0.125, -0.125) for a, b in _CORNERS],
        "labels": [0, 0, 1, 1] * 3,
        "feature_names": ["a", "b"],
        "method": "blend",
    },
}


@router.post(
    "/{name}/train",
    status_code=202,
    response_model=Job,
    openapi_extra=request_body({bodies.JSON: TrainRequest, bodies.FORM: TrainForm}, _EXAMPLES),
)
async def train(
    service: TheService,
    request: Request,
    response: Response,
    name: Name,
    wait: Wait = 0,
    compatible: Compatible = False,
    idempotency_key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Start a job that trains a new version of the model. Once answered with 202, it survives any restart."""
    as_json = bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON
    bodies.refuse_unknown_query(request, "wait", "compatible", *(() if as_json else TrainForm.model_fields))
    if idempotency_key is None:
        await run_in_threadpool(service.jobs.require_room, service.settings.max_queued_jobs)
    served = await run_in_threadpool(service.releases.to_be_replaced, name) if compatible else None
    check = partial(check_training, name, limits=service.settings, compatible=compatible, served=served)
    job = await (_submit_json if as_json else _submit_form)(service, request, name, check, idempotency_key)
    response.headers["Location"] = f"/api/v1/jobs/{job}"
    return await wait_for_job(service, request, job, wait)


async def _submit_json(
    service: Service, request: Request, name: str, check: _Check, idempotency_key: str | None
) -> str:
    precedents: list[Precedent] = []

    def look_up(earlier: tuple[str, bool]) -> list[str]:
        precedents.append(find_precedent(service.database, name, *earlier))
        return [kept] if (kept := precedents[0].kept) else []

    task = partial(_check_json, check, precedents)
    async with work_on_data(service, request, TrainRequest, task, look_up) as (checked, stored):
        new, datasets = checked
        files = {part: stored[dataset].file for part, dataset in datasets.items()}
        return await run_in_threadpool(service.submitter.submit, new, files, idempotency_key)


def _check_json(
    check: _Check, precedents: list[Precedent], asked: TrainRequest, stored: dict[str, Upload]
) -> tuple[NewJob, dict[str, str]] | Wanted:
    """Also returns the data set of each part that names one."""
    if asked.earlier and not precedents:
        return Wanted([], asked.earlier)
    precedent, given = precedents[0] if precedents else None, asked.given()
    parts: dict[str, Data] = {DATA: asked} | ({VALIDATION: asked.validation} if asked.validation else {})
    datasets = {part: data.dataset for part, data in parts.items() if data.dataset is not None}
    sent = {part: Sent() for part in parts} | {part: Sent(stored[id].name, id) for part, id in datasets.items()}
    spec = make_spec(given, sent, precedent)
    sources = {DATA: asked.source(stored, spec.label, spec.method, asked.groups, asked.weights)}
    if asked.validation is not None:
        sources[VALIDATION] = asked.validation.source(stored, spec.label, spec.method)
    if precedent and precedent.kept:
        sources[KEPT], datasets[KEPT] = stored[precedent.kept], precedent.kept
    if precedent and isinstance(rows := sources[DATA], Inline):
        sources[DATA] = precedent.name_columns(rows)
    bare = precedent and {key: value for key, value in given.items() if key not in ("rows", "validation")}
    return check(spec, sources, asked=bare), datasets


async def _submit_form(
    service: Service, request: Request, name: str, check: _Check, idempotency_key: str | None
) -> str:
    async with bodies.read_form(request, TrainForm, service.settings) as form, AsyncExitStack() as files:
        given, precedent = form.given(service.settings), None
        uploads = {DATA: form.upload()}
        if form.earlier:
            precedent = await run_in_threadpool(find_precedent, service.database, name, *form.earlier)
            options = ReadOptions.model_validate(precedent.choices["reading"] | given)
            uploads[DATA] = replace(uploads[DATA], options=options)
        if precedent and precedent.kept:
            copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            uploads[KEPT] = await run_in_threadpool(service.datasets.fetch, precedent.kept, copy)
        sent = {DATA: Sent(form.file.filename)}
        if (file := form.validation_file) is not None:
            own = given.get("validation_reading")
            options = uploads[DATA].options if own is None else ReadOptions.model_validate(own)
            uploads[VALIDATION] = Upload(file.file, options, file.filename)
            sent[VALIDATION] = Sent(file.filename, options_are_borrowed=own is None)
        spec = make_spec(given, sent, precedent)
        task = partial(check, spec, uploads, asked=precedent and given)
        new = await service.runner.run(task, place_for_reading(*uploads.values()), request.is_disconnected)
        return await run_in_threadpool(service.submitter.submit, new, files_of(uploads), idempotency_key)
