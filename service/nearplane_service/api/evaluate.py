"""The evaluate route: a version scored on labelled data."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from nearplane import metrics
from nearplane.data import Label
from nearplane_service.api import bodies
from nearplane_service.api.bodies import File, FormBody
from nearplane_service.api.context import Name, OptionalReference, TheService, WarningItem
from nearplane_service.api.openapi import request_body
from nearplane_service.api.train import InlineRows
from nearplane_service.registry.cache import Served
from nearplane_service.tables.delimited import DelimitedTable
from nearplane_service.tables.examples import Examples
from nearplane_service.tables.scoring import read_scored_rows

router = APIRouter(prefix="/api/v1/models", tags=["classify"])

_LABEL = "The column of classes. By default, the one that training took, or else the last."


class EvaluateRequest(InlineRows):
    label: str | None = Field(None, description="The column of classes, in place of `labels`.")


class EvaluateForm(FormBody):
    file: File = Field(description="A CSV file with a header line.")
    label: str | None = Field(None, description=_LABEL, json_schema_extra={"example": ""})


class ClassScores(BaseModel):
    class_: Label = Field(alias="class")
    support: int
    precision: float
    recall: float
    f1: float


class Confusion(BaseModel):
    classes: list[Label]
    counts: list[list[int]] = Field(description="The true classes are the rows.")


class Scores(BaseModel, extra="allow"):
    rows: int
    accuracy: float = Field(description="From 0 to 1.")
    balanced_accuracy: float
    log_loss: float
    per_class: list[ClassScores]
    confusion: Confusion


class Evaluation(Scores):
    model: str
    version: int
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
    service: TheService, request: Request, name: Name, version: OptionalReference = None
) -> dict[str, Any]:
    """Score a version on labelled data. Nothing is stored."""
    served = await service.served(name, version)
    if bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON:
        return await run_in_threadpool(_score_rows, served, await bodies.read_json_bytes(request, service.settings))
    async with bodies.read_form(request, EvaluateForm, service.settings) as form:
        return await run_in_threadpool(_score_file, served, form)


def _score_rows(served: Served, body: bytes) -> dict[str, Any]:
    asked = bodies.validate(EvaluateRequest, bodies.parse_json(body))
    asked.require_labels(asked.label or served.stored.label)
    expected = None if asked.feature_names else (len(served.model.features), f"{served.title} expects")
    return _score(served, Examples.inline(**asked.upload(), expected=expected), asked.label)


def _score_file(served: Served, form: EvaluateForm) -> dict[str, Any]:
    return _score(served, Examples(DelimitedTable(form.file.file)), form.label)


def _score(served: Served, examples: Examples, label: str | None) -> dict[str, Any]:
    model, stored = served.model, served.stored
    if label is None and stored.label in examples.table.names:
        label = stored.label
    data, warnings = read_scored_rows(examples, label, model.features, model.used, model.classes, served.title)
    heading = {"model": stored.model, "version": stored.version}
    return heading | metrics.evaluate(model, data) | {"warnings": [asdict(warning) for warning in warnings]}
