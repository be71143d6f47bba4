"""Evaluate and compare: versions scored on labelled data."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane.metrics import DEFAULT_ALPHA
from nearplane_service.api import bodies
from nearplane_service.api.bodies import TableForm
from nearplane_service.api.context import Name, OptionalReference, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.sources import Data, work_on_data
from nearplane_service.inference import evaluation
from nearplane_service.inference.evaluation import ScoringOptions
from nearplane_service.inference.options import Alpha, Resample
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.platform.validation import Values
from nearplane_service.registry.catalog import LATEST
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import BLANK, REFERENCE
from nearplane_service.schemas.scores import Comparison, Evaluation
from nearplane_service.tables.examples import Source, Upload

router = APIRouter(prefix="/api/v1/models", tags=["classify"])

_LABEL = "The column of classes. By default, the one that training took, or else the last."
_GROUP = "The column whose equal values mark repeats of one sample. By default, the one that training took, if any."
_BASELINE = "A number or an alias. By default the served version, or the one before it if that is the candidate."

_Task = Callable[[Source, ScoringOptions], dict[str, Any]]


class EvaluateRequest(Data):
    label: str | None = Field(None, description=f"In place of `labels`. {_LABEL}")
    group: str | None = Field(None, description=_GROUP)
    groups: Values | None = Field(None, description="One a row, in place of `group`.")

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if self.groups is not None and (self.group is not None or self.rows is None):
            raise ValueError("groups goes with rows, in place of group")
        return self


class EvaluateForm(TableForm):
    label: str | None = Field(None, description=_LABEL, json_schema_extra=BLANK)
    group: str | None = Field(None, description=_GROUP, json_schema_extra=BLANK)
    resample: Resample = False


_LABELLED_DATA = request_body(
    {bodies.JSON: EvaluateRequest, bodies.FORM: EvaluateForm},
    {"XOR": {"rows": [[0, 0], [1, 1], [0, 1], [1, 0]], "labels": [0, 0, 1, 1]}},
)


@router.post("/{name}/evaluate", response_model=Evaluation, openapi_extra=_LABELLED_DATA)
async def evaluate(
    service: TheService,
    request: Request,
    name: Name,
    version: OptionalReference = None,
    resample: Resample = False,
    alpha: Alpha = DEFAULT_ALPHA,
) -> dict[str, Any]:
    """Score a version on labelled data. Nothing is stored."""
    _check_query(request, "version")
    served = await service.served(name, version)
    return await _run(service, request, partial(evaluation.score, served, service.settings), served, resample, alpha)


@router.post("/{name}/compare", response_model=Comparison, openapi_extra=_LABELLED_DATA)
async def compare(
    service: TheService,
    request: Request,
    name: Name,
    baseline: Annotated[str | None, Query(pattern=REFERENCE, description=_BASELINE)] = None,
    candidate: Annotated[str, Query(pattern=REFERENCE, description="A version's number, or an alias.")] = LATEST,
    resample: Resample = False,
    alpha: Alpha = DEFAULT_ALPHA,
) -> dict[str, Any]:
    """Test whether the candidate is more accurate than the baseline, on the same labelled rows. Nothing is stored."""
    _check_query(request, "baseline", "candidate")
    old, new = await service.served(name, baseline), await service.served(name, candidate)
    if baseline is None and old.stored.version == new.stored.version:
        old = await service.served(name, await run_in_threadpool(_version_before, service, name, new.stored.version))
    return await _run(service, request, partial(evaluation.compare, old, new, service.settings), new, resample, alpha)


def _version_before(service: Service, name: str, version: int) -> str:
    if not (earlier := [number for number in service.catalog.numbers(name) if number < version]):
        detail = f"version {version} is both the candidate and the served one, and has none before it; name a baseline"
        raise InvalidInput("no_baseline", detail)
    return str(earlier[-1])


def _is_json(request: Request) -> bool:
    return bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON


def _check_query(request: Request, *own: str) -> None:
    fields = () if _is_json(request) else EvaluateForm.model_fields
    bodies.refuse_unknown_query(request, *own, "resample", "alpha", *fields)


async def _run(
    service: Service, request: Request, task: _Task, served: Served, resample: bool, alpha: float
) -> dict[str, Any]:
    if _is_json(request):
        on_json = partial(_run_on_json, task, served, resample, alpha)
        async with work_on_data(service, request, EvaluateRequest, on_json) as (answer, _):
            return answer
    async with bodies.read_form(request, EvaluateForm, service.settings) as form:
        upload, options = form.upload(), ScoringOptions(form.label, form.group, form.resample, alpha)
        return await service.runner.run(
            partial(task, upload, options), place_for_reading(upload), request.is_disconnected
        )


def _run_on_json(
    task: _Task, served: Served, resample: bool, alpha: float, asked: EvaluateRequest, stored: dict[str, Upload]
) -> dict[str, Any]:
    if asked.labels is not None and asked.label is not None:
        raise InvalidInput("invalid_request", "give either labels or label, not both")
    source = asked.source(stored, asked.label or served.label, served.model.method, asked.groups)
    return task(source, ScoringOptions(asked.label, asked.group, resample, alpha))
