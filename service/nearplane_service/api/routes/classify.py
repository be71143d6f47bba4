"""The classify route."""

import json
from dataclasses import asdict, replace
from email.message import Message
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from nearplane.data import Label
from nearplane_service.answers import parts
from nearplane_service.answers.as_csv import write_csv
from nearplane_service.answers.as_json import write_json
from nearplane_service.answers.outputs import OUTPUTS, Question, choose_outputs
from nearplane_service.answers.parts import Tally
from nearplane_service.api import bodies
from nearplane_service.api.answering import (
    IN_A_THREAD,
    ON_THE_LOOP,
    Allowance,
    Send,
    Written,
    answer_body,
    answer_from_disk,
)
from nearplane_service.api.bodies import JsonBody, Rows, TableForm
from nearplane_service.api.context import Name, OptionalReference, Service, TheService
from nearplane_service.api.openapi import query_parameters, request_body
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.report import WarningItem
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.files import open_table
from nearplane_service.tables.formats.inline import InlineTable
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.options import Reading, ReadOptions
from nearplane_service.tables.table import Table

router = APIRouter(prefix="/api/v1/models", tags=["classify"])

_QUERY = ("version", "outputs", "alpha", "keep")


class ClassifyRequest(JsonBody):
    rows: Rows = Field(
        description="Arrays in the model's feature order, or objects in any key order. `null` is a missing value."
    )


class ClassifyForm(TableForm):
    keep: list[str] = Field([], description="Columns to copy into each prediction.")


class Novelty(BaseModel):
    p_value: float = Field(description="The share of rows like the training rows that lie at least as far out.")
    novel: bool = Field(description="Whether `p_value` is at most `alpha`: none of these classes.")


class Prediction(BaseModel):
    """Holds the fields that `outputs` picked."""

    unit: int = Field(0, description="The winner: the index of the smallest of `distances`.")
    class_: Label = Field(0, alias="class", description="The winner's class, or the output layer's choice.")
    distance: float = Field(0, description="The distance to the winner.")
    distances: list[float] = Field([], description="The distance to each unit, never squared.")
    probabilities: list[float] = Field([], description="One for each of `classes`.")
    novelty: Novelty | None = None
    activations: list[float] = Field([], description="exp(−distance²/σ²), for each unit.")
    contributions: list[float] = Field([], description="Each feature's share of the winner's squared residual.")
    keep: dict[str, Any] = Field({}, description="The columns that `keep` named.")


class ClassifyResponse(BaseModel):
    model: str
    version: int
    method: str
    classes: list[Label]
    unit_classes: list[Label]
    features: list[str] = Field([], description="With `contributions`, the feature that each belongs to.")
    reading: Reading | None = Field(None, description="For a file, how it was read.")
    predictions: list[Prediction]
    warnings: list[WarningItem]


_EXAMPLES = {"Arrays": {"rows": [[0, 1], [1, 1]]}, "Objects": {"rows": [{"b": 1, "a": 0}]}}


@router.post(
    "/{name}/classify",
    response_model=ClassifyResponse,
    responses={200: {"content": {bodies.CSV: {"schema": {"type": "string"}}}}},
    openapi_extra=request_body({bodies.JSON: ClassifyRequest, bodies.FORM: ClassifyForm}, _EXAMPLES, raw_tables=True)
    | query_parameters(ReadOptions, leave_out="categorical"),
)
async def classify(
    service: TheService,
    request: Request,
    name: Name,
    version: OptionalReference = None,
    outputs: Annotated[
        list[str], Query(description=f"The fields of a prediction, separated by commas: {', '.join(OUTPUTS)}.")
    ] = [],  # noqa: B006
    alpha: Annotated[float, Query(ge=0, le=1, description="The share of ordinary rows to call novel.")] = 0.01,
    keep: Annotated[list[str], Query(description="Columns to copy into each prediction.")] = [],  # noqa: B006
) -> Response:
    """Give each row its winning unit, that unit's class, and its distance to every unit.

    The rows come as JSON, or as a table file: in a form, or as the body itself. `Accept: text/csv` gives a table back.
    """
    limits = service.settings
    media_type = bodies.choose_media_type(request, bodies.JSON, bodies.FORM, *bodies.TABLE_TYPES)
    bodies.refuse_unknown_query(request, *_QUERY, *(() if media_type == bodies.JSON else ReadOptions.model_fields))
    question = Question(choose_outputs(outputs), alpha, list(dict.fromkeys(keep)), _prefers_csv(request))
    if media_type == bodies.JSON:
        return await service.shortcuts.take(request, partial(_answer_json, service, name, version, question))
    served = await service.served(name, version)
    if media_type == bodies.FORM:
        async with bodies.read_form(request, ClassifyForm, limits) as form:
            question = replace(question, keep=list(dict.fromkeys(form.keep)))
            return await _answer_file(service, request, served, question, form.upload())
    options = _options_of_raw_body(request)
    async with bodies.read_file(request, limits) as file:
        return await _answer_file(service, request, served, question, Upload(file, options))


def _prefers_csv(request: Request) -> bool:
    accept = request.headers.get("accept", "").lower()
    if bodies.CSV not in accept:
        return False
    qualities = {}
    for item in accept.split(","):
        media_type, _, quality = item.replace(" ", "").partition(";q=")
        qualities[media_type.partition(";")[0]] = float(quality) if quality.replace(".", "", 1).isdecimal() else 1.0
    return qualities.get(bodies.CSV, 0) > qualities.get(bodies.JSON, 0)


def _options_of_raw_body(request: Request) -> ReadOptions:
    header = Message()
    header["content-type"] = request.headers["content-type"]
    given = {name: value for name, value in request.query_params.items() if value and name != "categorical"}
    return bodies.validate(ReadOptions, {"encoding": header.get_content_charset()} | given)


async def _answer_json(
    service: Service, name: str, version: str | None, question: Question, request: Request
) -> Response:
    limits = service.settings
    served = service.cache.peek(name, version) or await service.served(name, version)
    body = await bodies.read_body(request, limits)
    if question.is_plain and isinstance(body, bytes) and len(body) <= ON_THE_LOOP.body_bytes:
        rows = served.plain.pack_json(body, limits.max_columns)
        if rows and ON_THE_LOOP.covers(len(rows), served):
            question.check_size(len(rows), served.model, limits)
            if answer := await service.gatherer.answer(served, question, rows):
                return _JsonAnswer(answer)
    return await answer_body(service, request, served, body, partial(_write_rows, served, question, limits))


class _JsonAnswer(Response):
    def __init__(self, body: bytes) -> None:
        """Response's own takes longer to build the two headers than a row takes to classify."""
        self.status_code, self.background, self.body = 200, None, body
        self.raw_headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]


async def _answer_file(
    service: Service, request: Request, served: Served, question: Question, file: Upload
) -> Response:
    write = partial(_write_file, served, question, file, service.settings)
    most_rows = file.file.seek(0, 2) // (2 * int(served.model.used.sum()))
    light = file if IN_A_THREAD.covers(most_rows, served) else None
    return await answer_from_disk(service, request, served, write, light)


def _write_rows(
    served: Served, question: Question, limits: Limits, body: bytes, allowance: Allowance, send: Send
) -> Written:
    plain = served.plain.read_json(body, limits.max_columns) if question.is_plain else None
    rows = bodies.parse_body(ClassifyRequest, body, limits).rows if plain is None else plain
    if not question.as_csv:
        question.check_size(len(rows), served.model, limits)
    allowance.check_rows(len(rows), served)
    if isinstance(rows, list):
        return _write_table(served, InlineTable(rows, limits, expected=served.signature.expected), question, send)
    return _write_json(served, rows, question, send)


def _write_file(served: Served, question: Question, upload: Upload, limits: Limits, send: Send) -> Written:
    with open_table(upload.file, upload.options, limits, served.signature) as table:
        return _write_table(served, table, question, send)


def _write_table(served: Served, table: Table, question: Question, send: Send) -> Written:
    if not question.as_csv:
        return _write_json(served, FeatureReader(table, served.signature), question, send, table.reading)
    tally = Tally()
    for piece in write_csv(served, table, question, tally):
        send(piece)
    headers = {"Content-Type": f"{bodies.CSV}; charset=utf-8", "Nearplane-Version": str(served.stored.version)}
    if table.reading is not None:
        headers["Nearplane-Reading"] = json.dumps(asdict(table.reading))
    return tally, headers


def _write_json(
    served: Served, rows: parts.Rows, question: Question, send: Send, reading: Reading | None = None
) -> Written:
    tally = Tally()
    for piece in write_json(served, rows, question, tally, reading):
        send(piece)
    return tally, {"Content-Type": bodies.JSON}
