"""The evaluate route: a version scored on labelled data."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from nearplane.errors import InvalidInput
from nearplane.metrics import DEFAULT_ALPHA
from nearplane_service.api import bodies
from nearplane_service.api.bodies import TableForm
from nearplane_service.api.context import Name, OptionalReference, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.sources import Data, work_on_data
from nearplane_service.inference.evaluation import score
from nearplane_service.inference.options import Alpha, Resample
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.report import Scores, WarningItem
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.options import BLANK, Reading

router = APIRouter(prefix="/api/v1/models", tags=["classify"])

_LABEL = "The column of classes. By default, the one that training took, or else the last."


class EvaluateRequest(Data):
    label: str | None = Field(None, description=f"In place of `labels`. {_LABEL}")


class EvaluateForm(TableForm):
    label: str | None = Field(None, description=_LABEL, json_schema_extra=BLANK)
    resample: Resample = False


class Evaluation(Scores):
    model: str
    version: int
    reading: Reading | None = Field(description="For a file, how it was read.")
    warnings: list[WarningItem]


@router.post(
    "/{name}/evaluate",
    response_model=Evaluation,
    openapi_extra=request_body(
        {bodies.JSON: EvaluateRequest, bodies.FORM: EvaluateForm},
        {"XOR": {"rows": [[0, 0], [1, 1], [0, 1], [1, 0]], "labels": [0, 0, 1, 1]}},
    ),
)
async def evaluate(
    service: TheService,
    request: Request,
    name: Name,
    version: OptionalReference = None,
    resample: Resample = False,
    alpha: Alpha = DEFAULT_ALPHA,
) -> dict[str, Any]:
    """Score a version on labelled data. Nothing is stored."""
    limits = service.settings
    as_json = bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON
    bodies.refuse_unknown_query(
        request, "version", "resample", "alpha", *(() if as_json else EvaluateForm.model_fields)
    )
    served = await service.served(name, version)
    if not as_json:
        async with bodies.read_form(request, EvaluateForm, limits) as form:
            upload = form.upload()
            task = partial(score, served, upload, form.label, limits, form.resample, alpha)
            return await service.runner.run(task, place_for_reading(upload), request.is_disconnected)
    task = partial(_score_json, served, limits, resample, alpha)
    async with work_on_data(service, request, EvaluateRequest, task) as (scores, _):
        return scores


def _score_json(
    served: Served, limits: Limits, resample: bool, alpha: float, asked: EvaluateRequest, stored: dict[str, Upload]
) -> dict[str, Any]:
    if asked.labels is not None and asked.label is not None:
        raise InvalidInput("invalid_request", "give either labels or label, not both")
    source = asked.source(stored, asked.label or served.label, served.model.method)
    return score(served, source, asked.label, limits, resample, alpha)
