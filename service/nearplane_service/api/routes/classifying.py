"""Classifying rows: at once, as a job, or only as far as reading them."""

import json
from dataclasses import asdict
from functools import partial
from types import GenericAlias
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field, create_model

from nearplane_service.api.bodies import CSV, header, prefers_csv, respond
from nearplane_service.api.requests import DATA, FILES, Call, Reader
from nearplane_service.api.routes import Name, TheService, takes
from nearplane_service.api.routes.jobs import Submit
from nearplane_service.inference.classifier import Question, read_question
from nearplane_service.inference.outputs import FIELDS, Output, choose_outputs
from nearplane_service.inference.preview import preview
from nearplane_service.inference.writers import write_csv, write_json
from nearplane_service.jobs.kinds.score import check_scoring
from nearplane_service.schemas.answers import ClassifyHeading, Job, Preview
from nearplane_service.schemas.options import ClassifyOptions, PreviewOptions, ScoreOptions
from nearplane_service.tables.examples import JsonRows

router = APIRouter(prefix="/api/v1/models", tags=["classify"])


def _describe_field(name: str, outputs: list[Output]) -> Any:
    first = outputs[0]
    if first.group:
        members: dict[str, Any] = {one.key: (one.kind, Field(description=one.description)) for one in outputs}
        return create_model(name.title(), **members) | None, None
    kind: Any = GenericAlias(list, first.kind) if first.across else first.kind
    return kind | None, Field(None, description=first.description)


Prediction = create_model(
    "Prediction",
    __doc__="Holds the fields that `outputs` picked.",
    **{name: _describe_field(name, outputs) for name, outputs in FIELDS.items()},
    keep=(dict[str, Any], Field({}, description="The columns that `keep` named.")),
)


class ClassifyResponse(ClassifyHeading):
    predictions: list[Prediction]


@router.post(
    "/{name}/classify",
    response_model=ClassifyResponse,
    responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}},
)
@takes(
    Reader(ClassifyOptions, (*FILES, "rows")),
    {"Arrays": {"rows": [[0, 1], [1, 1]]}, "Objects": {"rows": [{"b": 1, "a": 0}]}},
)
async def classify(service: TheService, call: Call[ClassifyOptions], name: Name) -> Response:
    """Give each row a verdict, its winning unit, that unit's class, and its distance to every unit.

    The rows come as JSON, or as a table file: in a form, or as the body itself. `Accept: text/csv` gives a table back.
    """
    as_csv = prefers_csv(header(call.request, b"accept"))
    write = write_csv if as_csv else write_json
    options, data = call.options, call.parts[DATA]
    choose_outputs(options.outputs, options.has_claim)
    served = await service.served(name, options.version)
    if isinstance(data, JsonRows):
        read = partial(read_question, served, options, write, service.settings)
        answer = await service.classifier.answer_body(served, data.body, read, call.request.is_disconnected)
    else:
        answer = await service.classifier.answer(served, Question(data, options, write), call.request.is_disconnected)
    if not as_csv:
        return respond(answer.content)
    headers = {
        "Nearplane-Version": str(served.stored.version),
        "Nearplane-Policy": json.dumps(asdict(served.policy_for(options))),
        "Nearplane-Verdicts": json.dumps(answer.verdicts),
    }
    if answer.reading is not None:
        headers["Nearplane-Reading"] = json.dumps(asdict(answer.reading))
    return respond(answer.content, CSV, headers)


@router.post("/{name}/score", status_code=202, response_model=Job)
@takes(Reader(ScoreOptions, (*FILES, "dataset")), {"Stored": {"dataset": "a data set's id"}})
async def score(service: TheService, call: Call[ScoreOptions], name: Name, submit: Submit) -> dict[str, Any]:
    """Start a job that classifies a file or a data set, with the version that the request means now.

    Once answered with 202, it survives any restart. `GET /jobs/{id}/result` then gives the predictions.
    """
    served = await service.served(name, call.options.version)
    new = await call.run(partial(check_scoring, served, call.options, service.settings), served)
    return await submit(call, new)


@router.post("/{name}/preview", response_model=Preview)
@takes(Reader(PreviewOptions, FILES))
async def preview_rows(service: TheService, call: Call[PreviewOptions], name: Name) -> Preview:
    """Read a file as classify would, and give the values of the features in use. Nothing is classified or stored."""
    served = await service.served(name, call.options.version)
    return await call.run(partial(preview, served.signature, call.options, service.settings))
