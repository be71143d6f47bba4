"""The routes under /v2."""

from functools import partial
from importlib.metadata import version as installed_version
from typing import Any

from fastapi import APIRouter, Request, Response

from nearplane_service.api import bodies
from nearplane_service.api.context import Name, Reference, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.responses import respond
from nearplane_service.platform.errors import Unavailable
from nearplane_service.protocols.v2.infer import check_encoding, write_answer
from nearplane_service.protocols.v2.messages import (
    DEFAULT_TENSORS,
    JSON_LENGTH,
    TENSORS,
    InferRequest,
    InferResponse,
    Live,
    ModelMetadata,
    ModelReady,
    Ready,
    ServerMetadata,
    TensorMetadata,
)
from nearplane_service.protocols.v2.outputs import datatype_of
from nearplane_service.registry.served import Served

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_BINARY = "application/octet-stream"


@router.get("")
async def describe_server() -> ServerMetadata:
    return ServerMetadata(version=installed_version("nearplane"))


@router.get("/health/live")
async def is_server_live() -> Live:
    return Live()


@router.get("/health/ready")
async def is_server_ready(service: TheService) -> Ready:
    if service.draining:
        raise Unavailable("draining", "the process is stopping")
    return Ready()


@router.get("/models/{name}/ready")
async def is_model_ready(service: TheService, name: Name) -> ModelReady:
    """Loads the version that is served, if need be."""
    await service.served(name, None)
    return ModelReady(name=name)


@router.get("/models/{name}/versions/{version}/ready")
async def is_version_ready(service: TheService, name: Name, version: Reference) -> ModelReady:
    await service.served(name, version)
    return ModelReady(name=name)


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
    for array in map(TENSORS.__getitem__, DEFAULT_TENSORS):
        shape = [-1, len(array.across(model))] if array.across else [-1]
        outputs.append(TensorMetadata(name=array.name, datatype=datatype_of(array, model), shape=shape))
    return ModelMetadata(name=served.stored.model, versions=list(map(str, versions)), inputs=inputs, outputs=outputs)


def _infer_route(path: str) -> Any:
    example = {"inputs": [{"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [0, 1, 1, 1]}]}
    extra = request_body({bodies.JSON: InferRequest}, {"Flat": example})
    binary = {_BINARY: {"schema": {"type": "string", "format": "binary"}}}
    extra["requestBody"]["content"] |= binary
    headers = {
        JSON_LENGTH: "With binary tensors, the length of the JSON that comes before them. So too in the answer.",
        "Content-Encoding": "`gzip` or `deflate`.",
    }
    extra["parameters"] = [
        {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
        for name, text in headers.items()
    ]
    return router.post(path, response_model=InferResponse, responses={200: {"content": binary}}, openapi_extra=extra)


@_infer_route("/models/{name}/infer")  # type: ignore[untyped-decorator]
async def infer(service: TheService, request: Request, name: Name) -> Response:
    """Classify with the version that is served. The Content-Type doesn't matter."""
    bodies.refuse_unknown_query(request)
    return await service.shortcuts.take(request, partial(_answer, service, name, None))


@_infer_route("/models/{name}/versions/{version}/infer")  # type: ignore[untyped-decorator]
async def infer_with_version(service: TheService, request: Request, name: Name, version: Reference) -> Response:
    bodies.refuse_unknown_query(request)
    return await service.shortcuts.take(request, partial(_answer, service, name, version))


async def _answer(service: Service, name: str, version: str | None, request: Request) -> Response:
    served = await service.served(name, version)
    encoding, length = request.headers.get("content-encoding", "identity").lower(), request.headers.get(JSON_LENGTH)
    check_encoding(encoding)
    with await bodies.read_body(request, service.settings) as body:
        write = partial(write_answer, served, service.settings, encoding, length, body)
        content, json_length = await service.classifier.answer_body(served, body, write, request.is_disconnected)
    return respond(content, {"Content-Type": _BINARY, JSON_LENGTH: str(json_length)} if json_length else None)
