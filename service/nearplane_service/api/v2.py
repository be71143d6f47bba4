"""The Open Inference Protocol, with Triton's extension for binary tensors."""

import zlib
from functools import partial
from importlib.metadata import version as installed_version
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from nearplane.errors import InvalidInput
from nearplane_service.answers.as_tensors import DEFAULT_TENSORS, TENSORS, datatype_of, write_tensors
from nearplane_service.answers.outputs import Question
from nearplane_service.answers.parts import Tally
from nearplane_service.api import bodies
from nearplane_service.api.answering import Allowance, Send, Written, answer_body
from nearplane_service.api.context import Name, Reference, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.platform.errors import TooLarge, Unavailable, Unreadable, UnsupportedMediaType, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.table import Table
from nearplane_service.tables.tensors import Datatype, Input, Message, count_rows, read_tensors

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_JSON_LENGTH = "Inference-Header-Content-Length"
_BINARY = "application/octet-stream"
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


class OutputParameters(Message):
    binary_data: bool | None = Field(None, description="Overrides `binary_data_output`.")
    classification: int = Field(0, description="Not supported: ask for `class` and `probabilities`.")


class RequestedOutput(Message):
    name: str = Field(description=f"One of {', '.join(TENSORS)}.")
    parameters: OutputParameters | None = None


class InferParameters(Message):
    binary_data_output: bool = False
    alpha: float = Field(0.01, ge=0, le=1, description="The share of ordinary rows to call novel.")


class InferRequest(Message):
    id: str | None = None
    parameters: InferParameters | None = None
    inputs: list[Input] = Field(
        min_length=1, description="One tensor of [rows, features] under any name, or one a feature under its name."
    )
    outputs: list[RequestedOutput] | None = Field(None, description=f"By default, {', '.join(DEFAULT_TENSORS)}.")


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class Output(TensorMetadata):
    data: list[float | bool | str] = Field([], description="Flat. Left out of a binary output.")
    parameters: dict[str, int] = {}


class InferResponse(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    parameters: dict[str, str] = Field({}, description="`warnings`, if there are any, as JSON text.")
    outputs: list[Output]


class ServerMetadata(BaseModel):
    name: str = "nearplane"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "nearplane"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class Live(BaseModel):
    live: bool = True


class Ready(BaseModel):
    ready: bool = True


class ModelReady(Ready):
    name: str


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
    inputs: list[tuple[str, str, list[int]]] = [("rows", "FP64", [-1, len(model.features)])]
    if any(feature.categories is not None for feature in model.features):
        inputs = [(feature.name, "FP64" if feature.categories is None else "BYTES", [-1]) for feature in model.features]
    widths = {"distances": [len(model.unit_classes)], "probabilities": [len(model.classes)]}
    outputs = [(name, datatype_of(name, model), [-1, *widths.get(name, [])]) for name in DEFAULT_TENSORS]
    tensors = {
        side: [dict(zip(TensorMetadata.model_fields, tensor, strict=True)) for tensor in listed]
        for side, listed in (("inputs", inputs), ("outputs", outputs))
    }
    return ModelMetadata.model_validate({"name": served.stored.model, "versions": list(map(str, versions)), **tensors})


def _infer_route(path: str) -> Any:
    example = {"inputs": [{"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [0, 1, 1, 1]}]}
    extra = request_body({bodies.JSON: InferRequest}, {"Flat": example})
    binary = {_BINARY: {"schema": {"type": "string", "format": "binary"}}}
    extra["requestBody"]["content"] |= binary
    headers = {
        _JSON_LENGTH: "With binary tensors, the length of the JSON that comes before them. So too in the answer.",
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
    encoding, length = request.headers.get("content-encoding", "identity").lower(), request.headers.get(_JSON_LENGTH)
    if encoding != "identity" and encoding not in _WINDOW_BITS:
        raise UnsupportedMediaType(
            "unsupported_encoding", f"the Content-Encoding is {quote(encoding)}; send gzip, deflate or none"
        )
    body = await bodies.read_body(request, service.settings)
    write = partial(_write, served, service.settings, encoding, length)
    return await answer_body(service, request, served, body, write)


def _write(
    served: Served, limits: Limits, encoding: str, length: str | None, body: bytes, allowance: Allowance, send: Send
) -> Written:
    if encoding != "identity":
        body = _decompress(body, encoding, limits, allowance)
    if length is not None and not (
        length.isascii() and length.isdigit() and len(length) < 19 and int(length) <= len(body)
    ):
        raise Unreadable("invalid_header", f"{_JSON_LENGTH} is {quote(length)}, and the body has {len(body):,} bytes")
    split = int(length or 0) or len(body)
    request = bodies.parse_body(InferRequest, body[:split], limits)
    parameters = request.parameters or InferParameters()
    binary = _choose_binary(request.outputs, parameters.binary_data_output)
    question = Question(tuple(binary), parameters.alpha)
    height = count_rows(request.inputs, served.signature)
    question.check_size(height, served.model, limits)
    allowance.check_rows(height, served)
    rows, tally = (
        read_tensors(request.inputs, memoryview(body)[split:], served.signature, served.plain, limits),
        Tally(),
    )
    source = FeatureReader(rows, served.signature) if isinstance(rows, Table) else rows
    pieces = write_tensors(served, source, question, tally, binary, request.id)
    for piece in pieces:
        send(piece)
    if len(pieces) == 1:
        return tally, {"Content-Type": bodies.JSON}
    return tally, {"Content-Type": _BINARY, _JSON_LENGTH: str(len(pieces[0]))}


def _choose_binary(outputs: list[RequestedOutput] | None, default: bool) -> dict[str, bool]:
    """The outputs in order, and whether each is binary."""
    chosen = {}
    for output in outputs or ():
        if output.name not in TENSORS:
            raise InvalidInput(
                "unknown_output", f"there is no output {quote(output.name)}; there are {', '.join(TENSORS)}"
            )
        if output.parameters and output.parameters.classification:
            raise InvalidInput(
                "invalid_request", "the classification extension is not supported; ask for class and probabilities"
            )
        own = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = default if own is None else own
    return chosen or dict.fromkeys(DEFAULT_TENSORS, default)


def _decompress(body: bytes, encoding: str, limits: Limits, allowance: Allowance) -> bytes:
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        content = stream.decompress(body, int(min(allowance.body_bytes, limits.max_json_bytes)) + 1)
    except zlib.error as error:
        raise Unreadable("invalid_encoding", f"the body is not {encoding}: {error}") from None
    if excess := limits.excess("max_json_bytes", len(content)):
        raise TooLarge("body_too_large", f"unpacked, the body has {len(content):,} bytes or more: {excess}")
    allowance.check_body(len(content))
    if not stream.eof or stream.unused_data:
        raise Unreadable("invalid_encoding", f"the body is not exactly one whole {encoding} stream")
    return content
