"""The routes of the Open Inference Protocol."""

from contextlib import ExitStack
from functools import partial
from importlib.metadata import version as installed_version
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.bodies import BINARY, JSON, decompress, header, read_body, respond
from nearplane_service.api.openapi import FILE, describe_request, schema_of
from nearplane_service.api.requests import Reader
from nearplane_service.api.routes import Name, Reference, TheService
from nearplane_service.api.service import Service
from nearplane_service.inference.tensors import TENSORS, datatype_of, read_question
from nearplane_service.platform.errors import Unavailable
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import ClaimOptions
from nearplane_service.schemas.v2 import (
    DEFAULT_TENSORS,
    JSON_LENGTH,
    InferRequest,
    InferResponse,
    ModelMetadata,
    ServerMetadata,
    TensorMetadata,
)

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_QUERY = Reader(ClaimOptions)


@router.get("")
async def describe_server() -> ServerMetadata:
    return ServerMetadata(version=installed_version("nearplane"))


@router.get("/health/live")
async def is_server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def is_server_ready(service: TheService) -> dict[str, bool]:
    if service.draining:
        raise Unavailable("draining", "the process is stopping")
    return {"ready": True}


@router.get("/models/{name}/ready")
async def is_model_ready(service: TheService, name: Name) -> dict[str, str | bool]:
    """Loads the version that is served, if need be."""
    await service.served(name, None)
    return {"name": name, "ready": True}


@router.get("/models/{name}/versions/{version}/ready")
async def is_version_ready(service: TheService, name: Name, version: Reference) -> dict[str, str | bool]:
    await service.served(name, version)
    return {"name": name, "ready": True}


@router.get("/models/{name}")
def describe_served_model(service: TheService, name: Name) -> ModelMetadata:
    """All the versions, and the tensors of the one that is served."""
    return _describe(service.cache.get(name, None), service.catalog.numbers(name))


@router.get("/models/{name}/versions/{version}")
async def describe_model_version(service: TheService, name: Name, version: Reference) -> ModelMetadata:
    served = await service.served(name, version)
    return _describe(served, [served.stored.version])


def _describe(served: Served, versions: list[int]) -> ModelMetadata:
    model = served.model
    inputs = [TensorMetadata(name="rows", datatype="FP64", shape=[-1, len(model.features)])]
    if any(feature.categories is not None for feature in model.features):
        inputs = [
            TensorMetadata(name=feature.name, datatype="FP64" if feature.categories is None else "BYTES", shape=[-1])
            for feature in model.features
        ]
    outputs = []
    for output in map(TENSORS.__getitem__, DEFAULT_TENSORS):
        shape = [-1, len(output.across(model))] if output.across else [-1]
        outputs.append(TensorMetadata(name=output.name, datatype=datatype_of(output, model), shape=shape))
    return ModelMetadata(name=served.stored.model, versions=list(map(str, versions)), inputs=inputs, outputs=outputs)


def _describe_infer() -> dict[str, Any]:
    example = {"inputs": [{"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [0, 1, 1, 1]}]}
    content = {JSON: {"schema": schema_of(InferRequest), "examples": {"Flat": {"value": example}}}, BINARY: FILE}
    headers = {
        JSON_LENGTH: "With binary tensors, the length of the JSON that comes before them. So too in the answer.",
        "Content-Encoding": "`gzip` or `deflate`.",
    }
    parameters = describe_request(_QUERY)["parameters"] + [
        {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
        for name, text in headers.items()
    ]
    return {
        "response_model": InferResponse,
        "responses": {200: {"content": {BINARY: FILE}}},
        "openapi_extra": {"parameters": parameters, "requestBody": {"required": True, "content": content}},
    }


@router.post("/models/{name}/infer", **_describe_infer())
async def infer(service: TheService, request: Request, name: Name) -> Response:
    """Classify with the version that is served. The Content-Type doesn't matter."""
    return await _answer(service, request, name, None)


@router.post("/models/{name}/versions/{version}/infer", **_describe_infer())
async def infer_with_version(service: TheService, request: Request, name: Name, version: Reference) -> Response:
    return await _answer(service, request, name, version)


async def _answer(service: Service, request: Request, name: str, version: str | None) -> Response:
    options, limits = _QUERY.read_query(request.scope["query_string"]), service.settings
    served = await service.served(name, version)
    with ExitStack() as files:
        body = await read_body(request, limits, files)
        if (encoding := header(request, b"content-encoding", "identity").lower()) != "identity":
            body = await run_in_threadpool(decompress, body, encoding, limits, files)
        read = partial(read_question, served, options, header(request, JSON_LENGTH.lower().encode()), limits)
        content, _, json_length, _ = await service.classifier.answer_body(served, body, read, request.is_disconnected)
    return respond(content, BINARY, {JSON_LENGTH: str(json_length)}) if json_length else respond(content)
