"""The drift route: whether new rows still look like those that a version was trained on."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from nearplane.metrics import DEFAULT_ALPHA
from nearplane_service.api import bodies
from nearplane_service.api.context import Name, OptionalReference, TheService
from nearplane_service.api.openapi import query_parameters, request_body
from nearplane_service.api.periods import PeriodQuery
from nearplane_service.api.routes.evaluate import EvaluateForm, EvaluateRequest
from nearplane_service.api.sources import work_on_data
from nearplane_service.inference.drift import find_drift
from nearplane_service.inference.options import Alpha, Resample
from nearplane_service.inference.placement import place_for_file
from nearplane_service.monitoring.summaries import find_logged_drift
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import BLANK, ReadOptions
from nearplane_service.schemas.scores import Drift
from nearplane_service.tables.examples import Inline, Source, Upload

router = APIRouter(prefix="/api/v1/models", tags=["monitoring"])

_NO_LABEL = "Labels have no effect. They are taken so that evaluate's request will do."


class DriftRequest(EvaluateRequest):
    label: str | None = Field(None, description=_NO_LABEL)


class DriftForm(EvaluateForm):
    label: str | None = Field(None, description=_NO_LABEL, json_schema_extra=BLANK)


@router.post(
    "/{name}/drift",
    response_model=Drift,
    openapi_extra=request_body(
        {bodies.JSON: DriftRequest, bodies.FORM: DriftForm}, {"XOR": {"rows": [[0, 1], [1, 1]]}}, raw_tables=True
    )
    | query_parameters(ReadOptions, leave_out="categorical"),
)
async def check_drift(
    service: TheService,
    request: Request,
    name: Name,
    version: OptionalReference = None,
    group: Annotated[str | None, Query(description="As the body's `group`, for a file that is the body.")] = None,
    resample: Resample = False,
    alpha: Alpha = DEFAULT_ALPHA,
) -> dict[str, Any]:
    """Test whether rows differ from those that the version was trained on. They need no labels. Nothing is stored."""
    limits = service.settings
    media_type = bodies.choose_media_type(request, bodies.JSON, bodies.FORM, *bodies.TABLE_TYPES)
    of_files = () if media_type == bodies.JSON else DriftForm.model_fields
    bodies.refuse_unknown_query(request, "version", "group", "resample", "alpha", *of_files)
    served = await service.served(name, version)

    async def test_file(upload: Upload, group: str | None, resample: bool) -> dict[str, Any]:
        task = partial(find_drift, served, upload, group, limits, resample, alpha)
        return await service.runner.run(task, place_for_file(upload, served), request.is_disconnected)

    if media_type == bodies.FORM:
        async with bodies.read_form(request, DriftForm, limits) as form:
            return await test_file(form.upload(), form.group, form.resample)
    if media_type != bodies.JSON:
        reading = bodies.read_options(request)
        with await bodies.read_body(request, limits, "max_file_bytes") as file:
            return await test_file(Upload(file, reading), group, resample)
    task = partial(_test_json, served, group, limits, resample, alpha)
    async with work_on_data(service, request, DriftRequest, task) as (answer, _):
        return answer


@router.get("/{name}/drift", response_model=Drift)
async def check_logged_drift(service: TheService, name: Name, query: Annotated[PeriodQuery, Query()]) -> dict[str, Any]:
    """The same test, of the logged rows that a version answered: by default, the one that is served."""
    served = await service.served(name, query.version)
    period = await run_in_threadpool(query.period, service, name)
    return await run_in_threadpool(find_logged_drift, service, served, period)


def _test_json(
    served: Served,
    group: str | None,
    limits: Limits,
    resample: bool,
    alpha: float,
    asked: DriftRequest,
    stored: dict[str, Upload],
) -> dict[str, Any]:
    source: Source = (
        stored[str(asked.dataset)]
        if asked.rows is None
        else Inline(asked.rows, None, asked.feature_names, asked.groups)
    )
    return find_drift(served, source, asked.group or group, limits, resample, alpha)
