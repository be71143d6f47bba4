"""The train route: a request becomes a job."""

from typing import Annotated, Any, Self, get_args

from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel, Field, WithJsonSchema, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane.params import Method, Params
from nearplane_service.api import bodies
from nearplane_service.api.bodies import File, FormBody, JsonBody, Rows, Values
from nearplane_service.api.context import Name, Service, TheService
from nearplane_service.api.jobs import Job, Wait, wait_for_job
from nearplane_service.api.openapi import request_body
from nearplane_service.jobs.recipe import Form, Recipe, Upload

router = APIRouter(prefix="/api/v1/models", tags=["train"])

_BLANK: dict[str, Any] = {"example": ""}
"""Keeps /docs from filling an optional form field with the word `string`."""


class _Options(BaseModel):
    # Any text passes here, so that the core's message can list the methods.
    method: Annotated[str, WithJsonSchema({"type": "string", "enum": list(get_args(Method))})] = "auto"
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")
    label: str | None = Field(
        None,
        description="The column of classes. In a file it is the last by default.",
        json_schema_extra=_BLANK,
    )
    ignore: list[str] = Field([], description="Columns to leave out.")
    features: list[str] = Field(
        [],
        description="The columns to use, each a name or a range `first..last`. By default, all the others.",
    )
    group: str | None = Field(
        None,
        description="A column that is no feature: rows that share its value stay together in every internal split.",
        json_schema_extra=_BLANK,
    )

    def recipe(self, form: Form, params: dict[str, Any], has_validation: bool) -> Recipe:
        return Recipe(
            self.method,
            params,
            self.seed,
            form,
            has_validation,
            self.label,
            tuple(self.ignore),
            tuple(self.features),
            self.group,
        )


class InlineRows(JsonBody):
    rows: Rows = Field(description="Arrays, or objects keyed by column name. `null` is a missing value.")
    labels: Values | None = Field(None, description="One a row: all integers, all booleans or all strings.")
    feature_names: list[str] | None = Field(None, description="The name of each column of the arrays.")

    def upload(self) -> dict[str, Any]:
        return {"rows": self.rows, "labels": self.labels, "feature_names": self.feature_names}

    def require_labels(self, label: str | None, field: str = "labels") -> None:
        """Unlike a file's, the last column of inline rows is not taken for the label unasked."""
        if self.labels is None and label is None:
            raise InvalidInput("no_labels", f"{field} is required, unless label names a column of the rows")


class TrainRequest(_Options, InlineRows):
    groups: Values | None = Field(None, description="One a row, in place of a `group` column.")
    params: Annotated[
        dict[str, Any],
        WithJsonSchema({"anyOf": [params.model_json_schema() for params in get_args(Params)]}),
    ] = Field({}, description="The method's parameters.")
    validation: InlineRows | None = Field(None, description="Only scored and plotted: it never steers the fit.")

    @model_validator(mode="after")
    def _check_given_once(self) -> Self:
        for name, column, values in (("label", self.label, self.labels), ("group", self.group, self.groups)):
            if column is not None and values is not None:
                raise ValueError(f"give either {name}s or {name}, not both")
        return self


class TrainForm(_Options, FormBody):
    file: File = Field(description="A CSV file with a header line.")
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
    if bodies.choose_media_type(request, bodies.JSON, bodies.FORM) == bodies.JSON:
        body = await bodies.read_json_bytes(request, service.settings)
        job = await run_in_threadpool(_submit_rows, service, name, body, idempotency_key)
    else:
        async with bodies.read_form(request, TrainForm, service.settings) as form:
            job = await run_in_threadpool(_submit_files, service, name, form, idempotency_key)
    response.headers["Location"] = f"/api/v1/jobs/{job}"
    return await wait_for_job(service, request, job, wait)


def _submit_rows(service: Service, name: str, body: bytes, idempotency_key: str | None) -> str:
    asked = bodies.validate(TrainRequest, bodies.parse_json(body))
    asked.require_labels(asked.label)
    uploads: dict[str, Upload] = {"data": asked.upload() | {"groups": asked.groups}}
    if asked.validation is not None:
        asked.validation.require_labels(asked.label, "validation.labels")
        uploads["validation"] = asked.validation.upload()
    recipe = asked.recipe("inline", asked.params, asked.validation is not None)
    return service.submitter.submit(name, recipe, uploads, idempotency_key)


def _submit_files(service: Service, name: str, form: TrainForm, idempotency_key: str | None) -> str:
    params = bodies.parse_json(form.params, "params")
    if not isinstance(params, dict):
        raise InvalidInput("invalid_request", 'params must be a JSON object, such as {"units_per_class": 2}')
    uploads: dict[str, Upload] = {"data": form.file.file}
    if form.validation_file is not None:
        uploads["validation"] = form.validation_file.file
    recipe = form.recipe("file", params, form.validation_file is not None)
    return service.submitter.submit(name, recipe, uploads, idempotency_key)
