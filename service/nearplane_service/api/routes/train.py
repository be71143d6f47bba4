"""The train route: a request becomes a job."""

from functools import partial
from typing import Annotated, Any, Self, get_args

from fastapi import APIRouter, Header, Request, Response
from msgspec import UNSET
from pydantic import BaseModel, Field, WithJsonSchema, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane.params import Method, Params
from nearplane_service.api import bodies
from nearplane_service.api.bodies import File, TableForm
from nearplane_service.api.context import Name, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.jobs import Job, Wait, wait_for_job
from nearplane_service.api.sources import Data, work_on_data
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.jobs.kinds.train.request import check_training, files_of
from nearplane_service.jobs.kinds.train.spec import DATA, VALIDATION, TrainSpec
from nearplane_service.jobs.submit import NewJob
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import Values
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.options import BLANK

router = APIRouter(prefix="/api/v1/models", tags=["train"])


class _Options(BaseModel):
    # Any text passes here, so that the core's message can list the methods.
    method: Annotated[str, WithJsonSchema({"type": "string", "enum": list(get_args(Method))})] = Field(
        "auto",
        description="`blend` is the most accurate, and its model may hold training rows. No other's does. "
        "`one_class` learns one class alone, from rows that need no labels.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")
    label: str | None = Field(
        None,
        description="The column of classes. In a file it is the last by default, but for `one_class` only if "
        "that holds words, or whole numbers where `target` is one.",
        json_schema_extra=BLANK,
    )
    ignore: list[str] = Field([], description="Columns to leave out.")
    features: list[str] = Field(
        [],
        description="The columns to use, each a name or a range `first..last`. By default, all the others.",
    )
    group: str | None = Field(
        None,
        description="A column that is no feature: rows that share its value stay together in every internal split.",
        json_schema_extra=BLANK,
    )
    weight: str | None = Field(
        None,
        description="A column that is no feature: how much each row counts. 0 leaves a row out.",
        json_schema_extra=BLANK,
    )

    def spec(self, params: dict[str, Any], categorical: list[str], weights_apart: bool = False) -> TrainSpec:
        return TrainSpec(
            self.method,
            params,
            self.seed,
            label=self.label,
            ignore=tuple(self.ignore),
            features=tuple(self.features),
            categorical=tuple(categorical),
            group=self.group,
            weight=self.weight or (None if weights_apart else UNSET),
        )


class TrainRequest(_Options, Data):
    categorical: list[str] = Field([], description="Columns to train on as categories, whatever they hold.")
    groups: Values | None = Field(None, description="One a row, in place of a `group` column.")
    weights: Values | None = Field(None, description="One a row, in place of a `weight` column.")
    params: Annotated[
        dict[str, Any],
        WithJsonSchema({"anyOf": [params.model_json_schema() for params in get_args(Params)]}),
    ] = Field({}, description="The method's parameters.")
    validation: Data | None = Field(None, description="Only scored and plotted: it never steers the fit.")

    @model_validator(mode="after")
    def _check_given_once(self) -> Self:
        for name in ("label", "group", "weight"):
            if getattr(self, f"{name}s") is None:
                continue
            if getattr(self, name) is not None:
                raise ValueError(f"give either {name}s or {name}, not both")
            if self.dataset is not None:
                raise ValueError(f"{name}s goes with rows; in a data set, {name} names the column")
        return self


class TrainForm(_Options, TableForm):
    validation_file: File | None = Field(None, description="Only scored and plotted: it never steers the fit.")
    params: str = Field("{}", description="The method's parameters, as JSON text.")


_XOR = {"rows": [[0, 0], [1, 1], [0, 1], [1, 0]], "labels": [0, 0, 1, 1], "feature_names": ["a", "b"]}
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
    "XOR, by a blend": _XOR | {"method": "blend"},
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
    idempotency_key: Annotated[
        str | None, Header(min_length=1, max_length=255, description="A repeated key returns the first job.")
    ] = None,
) -> dict[str, Any]:
    """Start a job that trains a new version of the model. Once answered with 202, it survives any restart."""
    as_json = bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON
    bodies.refuse_unknown_query(request, "wait", *(() if as_json else TrainForm.model_fields))
    if idempotency_key is None:
        await run_in_threadpool(service.jobs.require_room, service.settings.max_queued_jobs)
    job = await (_submit_json if as_json else _submit_form)(service, request, name, idempotency_key)
    response.headers["Location"] = f"/api/v1/jobs/{job}"
    return await wait_for_job(service, request, job, wait)


async def _submit_json(service: Service, request: Request, name: str, idempotency_key: str | None) -> str:
    check = partial(_check_json, name, service.settings)
    async with work_on_data(service, request, TrainRequest, check) as (checked, stored):
        new, datasets = checked
        files = {part: stored[dataset].file for part, dataset in datasets.items()}
        return await run_in_threadpool(service.submitter.submit, new, files, idempotency_key)


def _check_json(
    name: str, limits: Limits, asked: TrainRequest, stored: dict[str, Upload]
) -> tuple[NewJob, dict[str, str]]:
    """Also returns the data set of each part that names one."""
    parts: dict[str, Data] = {DATA: asked}
    sources = {DATA: asked.source(stored, asked.label, asked.method, asked.groups, asked.weights)}
    if asked.validation is not None:
        parts[VALIDATION] = asked.validation
        sources[VALIDATION] = asked.validation.source(stored, asked.label, asked.method)
    spec = asked.spec(asked.params, asked.categorical, asked.weights is not None)
    new = check_training(name, spec, sources, limits)
    return new, {part: data.dataset for part, data in parts.items() if data.dataset is not None}


async def _submit_form(service: Service, request: Request, name: str, idempotency_key: str | None) -> str:
    async with bodies.read_form(request, TrainForm, service.settings) as form:
        params = parse_json(form.params.encode(), service.settings, "params")
        if not isinstance(params, dict):
            raise InvalidInput("invalid_request", 'params must be a JSON object, such as {"units_per_class": 2}')
        uploads = {DATA: form.upload()}
        if form.validation_file is not None:
            uploads[VALIDATION] = form.upload(form.validation_file)
        check = partial(check_training, name, form.spec(params, []), uploads, service.settings)
        new = await service.runner.run(check, place_for_reading(*uploads.values()), request.is_disconnected)
        return await run_in_threadpool(service.submitter.submit, new, files_of(uploads), idempotency_key)
