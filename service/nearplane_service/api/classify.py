"""The classify route."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from nearplane.data import Label
from nearplane.errors import InvalidInput
from nearplane.model import Classification, Model
from nearplane_service.api import bodies
from nearplane_service.api.bodies import JsonBody, Rows
from nearplane_service.api.context import Name, OptionalReference, TheService, WarningItem
from nearplane_service.api.openapi import request_body
from nearplane_service.errors import quote
from nearplane_service.registry.cache import Served
from nearplane_service.tables.inline import InlineTable
from nearplane_service.tables.matching import FeatureReader

router = APIRouter(prefix="/api/v1/models", tags=["classify"])

OUTPUTS: dict[str, Callable[[Model, Classification], list[Any]]] = {
    "unit": lambda model, result: result.unit.tolist(),
    "class": lambda model, result: [model.classes[target] for target in result.target.tolist()],
    "distance": lambda model, result: result.distance.tolist(),
    "distances": lambda model, result: result.distances.tolist(),
    "probabilities": lambda model, result: result.probabilities.tolist(),
    "activations": lambda model, result: result.activations.tolist(),
}
DEFAULT_OUTPUTS = ("unit", "class", "distance", "distances", "probabilities")

_SMALL_BODY = 16 * 1024
"""Up to this size, handing the work to a thread would cost more than doing it on the event loop."""


class ClassifyRequest(JsonBody):
    rows: Rows = Field(
        description="Arrays in the model's feature order, or objects in any key order. `null` is a missing value."
    )


class Prediction(BaseModel):
    """Holds the fields that `outputs` picked."""

    unit: int = Field(0, description="The winner: the index of the smallest of `distances`.")
    class_: Label = Field(0, alias="class", description="The winner's class, or the output layer's choice.")
    distance: float = Field(0, description="The distance to the winner.")
    distances: list[float] = Field([], description="The distance to each unit, never squared.")
    probabilities: list[float] = Field([], description="One for each of `classes`.")
    activations: list[float] = Field([], description="exp(−distance²/σ²), for each unit.")


class ClassifyResponse(BaseModel):
    model: str
    version: int
    method: str
    classes: list[Label]
    unit_classes: list[Label]
    predictions: list[Prediction]
    warnings: list[WarningItem]


_EXAMPLES = {"Arrays": {"rows": [[0, 1], [1, 1]]}, "Objects": {"rows": [{"b": 1, "a": 0}]}}


@router.post(
    "/{name}/classify",
    response_model=ClassifyResponse,
    openapi_extra=request_body({bodies.JSON: ClassifyRequest}, _EXAMPLES),
)
async def classify(
    service: TheService,
    request: Request,
    name: Name,
    version: OptionalReference = None,
    outputs: Annotated[
        list[str] | None,
        Query(description=f"The fields of a prediction, separated by commas: {', '.join(OUTPUTS)}."),
    ] = None,
) -> Response:
    """Give each row its winning unit, that unit's class, and its distance to every unit."""
    chosen = _choose_outputs(outputs)
    served = await service.served(name, version)
    bodies.choose_media_type(request, bodies.JSON)
    body = await bodies.read_json_bytes(request, service.settings)
    if len(body) <= _SMALL_BODY:
        answer = _answer(served, body, chosen)
    else:
        answer = await run_in_threadpool(_answer, served, body, chosen)
    return Response(answer, media_type=bodies.JSON)


def _choose_outputs(asked: Sequence[str] | None) -> Sequence[str]:
    if asked is None:
        return DEFAULT_OUTPUTS
    chosen = [name.strip() for names in asked for name in names.split(",")]
    for name in chosen:
        if name not in OUTPUTS:
            raise InvalidInput("unknown_output", f"there is no output {quote(name)}; there are {', '.join(OUTPUTS)}")
    return list(dict.fromkeys(chosen))


def _answer(served: Served, body: bytes, outputs: Sequence[str]) -> bytes:
    model = served.model
    asked = bodies.validate(ClassifyRequest, bodies.parse_json(body))
    table = InlineTable(asked.rows, expected=(len(model.features), f"{served.title} expects"))
    reader = FeatureReader(table, model.features, model.used, served.title)
    result = model.classify(np.concatenate([reader.read(block) for block in table.blocks(reader.columns)]))
    columns = [OUTPUTS[name](model, result) for name in outputs]
    return msgspec.json.encode(
        {
            "model": served.stored.model,
            "version": served.stored.version,
            "method": model.method,
            "classes": model.classes,
            "unit_classes": [model.classes[index] for index in model.unit_classes.tolist()],
            "predictions": [dict(zip(outputs, values, strict=True)) for values in zip(*columns, strict=True)],
            "warnings": reader.warnings,
        }
    )
