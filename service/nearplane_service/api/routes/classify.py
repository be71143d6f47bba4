"""The classify route."""

import json
from dataclasses import asdict
from functools import partial
from types import GenericAlias
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from nearplane_service.api import bodies
from nearplane_service.api.bodies import TableForm
from nearplane_service.api.context import Name, OptionalReference, Service, TheService
from nearplane_service.api.openapi import query_parameters, request_body
from nearplane_service.api.responses import prefers_csv, respond
from nearplane_service.inference.as_json import FIELDS
from nearplane_service.inference.classifier import Answer, ClassifyRequest
from nearplane_service.inference.options import (
    OUTPUTS,
    Array,
    Claimed,
    ClaimedColumn,
    Options,
    Resample,
    refuse_unknown_outputs,
)
from nearplane_service.registry.served import Served
from nearplane_service.schemas.answers import ClassifyHeading
from nearplane_service.schemas.options import BLANK, ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.examples import Upload

router = APIRouter(prefix="/api/v1/models", tags=["classify"])


class _Version(BaseModel, frozen=True):
    version: OptionalReference = None


class ClassifyQuery(Options, _Version, frozen=True):
    def options(self, **changes: object) -> Options:
        return Options.model_validate(dict(self) | changes)


class ClassifyForm(TableForm):
    keep: list[str] = Field([], description="Columns to copy into each prediction.")
    resample: Resample = False
    claimed: Claimed = Field(None, json_schema_extra=BLANK)
    claimed_column: ClaimedColumn = Field(None, json_schema_extra=BLANK)


def _describe_field(name: str, arrays: list[Array]) -> Any:
    first = arrays[0]
    if first.group:
        members: dict[str, Any] = {array.key: (array.kind, Field(description=array.description)) for array in arrays}
        return create_model(name.title(), **members) | None, None
    if first.kind is str:
        return str | None, Field(None, description=first.description)
    kind, default = (GenericAlias(list, first.kind), []) if first.across else (first.kind, 0)
    return kind, Field(default, description=first.description)


Prediction = create_model(
    "Prediction",
    __doc__="Holds the fields that `outputs` picked.",
    **{name: _describe_field(name, arrays) for name, arrays in FIELDS.items()},
    keep=(dict[str, Any], Field({}, description="The columns that `keep` named.")),
)


class ClassifyResponse(ClassifyHeading):
    predictions: list[Prediction]


_EXAMPLES = {"Arrays": {"rows": [[0, 1], [1, 1]]}, "Objects": {"rows": [{"b": 1, "a": 0}]}}


@router.post(
    "/{name}/classify",
    response_model=ClassifyResponse,
    responses={200: {"content": {bodies.CSV: {"schema": {"type": "string"}}}}},
    openapi_extra=request_body({bodies.JSON: ClassifyRequest, bodies.FORM: ClassifyForm}, _EXAMPLES, raw_tables=True)
    | query_parameters(ReadOptions, leave_out="categorical"),
)
async def classify(
    service: TheService, request: Request, name: Name, query: Annotated[ClassifyQuery, Query()]
) -> Response:
    """Give each row its winning unit, that unit's class, and its distance to every unit.

    The rows come as JSON, or as a table file: in a form, or as the body itself. `Accept: text/csv` gives a table back.
    """
    media_type = bodies.choose_media_type(request, bodies.JSON, bodies.FORM, *bodies.TABLE_TYPES)
    of_files = () if media_type == bodies.JSON else ReadOptions.model_fields
    bodies.refuse_unknown_query(request, *ClassifyQuery.model_fields, *of_files)
    refuse_unknown_outputs(query.outputs, FIELDS if query.has_claim else OUTPUTS)
    as_csv = prefers_csv(request)
    if media_type == bodies.JSON:
        answerer = partial(_answer_json, service, name, query.version, query.options(), as_csv)
        return await service.shortcuts.take(request, answerer)
    served = await service.served(name, query.version)
    answer_file = partial(service.classifier.answer_file, served, as_csv=as_csv, abandoned=request.is_disconnected)
    if media_type == bodies.FORM:
        async with bodies.read_form(request, ClassifyForm, service.settings) as form:
            asked = form.model_dump(include=set(Options.model_fields), exclude_none=True)
            answer = await answer_file(form.upload(), query.options(**asked))
    else:
        reading = bodies.read_options(request)
        with await bodies.read_body(request, service.settings, "max_file_bytes") as file:
            answer = await answer_file(Upload(file, reading), query.options())
    return _respond(served, answer, as_csv)


async def _answer_json(
    service: Service, name: str, version: str | None, options: Options, as_csv: bool, request: Request
) -> Response:
    served = service.cache.peek(name, version) or await service.served(name, version)
    with await bodies.read_body(request, service.settings) as body:
        answer = await service.classifier.answer_json(served, body, options, as_csv, request.is_disconnected)
    return _respond(served, answer, as_csv)


def _respond(served: Served, answer: Answer[Reading | None], as_csv: bool) -> Response:
    content, reading = answer
    if not as_csv:
        return respond(content)
    headers = {"Content-Type": f"{bodies.CSV}; charset=utf-8", "Nearplane-Version": str(served.stored.version)}
    if reading is not None:
        headers["Nearplane-Reading"] = json.dumps(asdict(reading))
    return respond(content, headers)
