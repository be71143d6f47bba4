"""From the body of an infer call to its answer."""

import zlib
from typing import IO

from nearplane.errors import InvalidInput
from nearplane_service.inference.classifier import Written
from nearplane_service.inference.options import Options, refuse_unknown_outputs
from nearplane_service.inference.placement import CAPACITY, Place, Send, place_for_body, place_for_rows
from nearplane_service.inference.results import Results
from nearplane_service.platform.errors import TooLarge, Unreadable, UnsupportedMediaType, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import parse_body, read_all
from nearplane_service.protocols.v2.inputs import count_rows, read_tensors
from nearplane_service.protocols.v2.messages import (
    DEFAULT_TENSORS,
    JSON_LENGTH,
    TENSORS,
    InferParameters,
    InferRequest,
    RequestedOutput,
)
from nearplane_service.protocols.v2.outputs import write_tensors
from nearplane_service.registry.served import Served

_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


def check_encoding(encoding: str) -> None:
    if encoding != "identity" and encoding not in _WINDOW_BITS:
        raise UnsupportedMediaType(
            "unsupported_encoding", f"the Content-Encoding is {quote(encoding)}; send gzip, deflate or none"
        )


def write_answer(
    served: Served, limits: Limits, encoding: str, length: str | None, file: IO[bytes], place: Place, send: Send
) -> Written[int | None] | Place:
    """`length` is that of the request's JSON. Its note is that of the answer's, if binary tensors follow."""
    body = read_all(file) if encoding == "identity" else _decompress(read_all(file), encoding, limits, place)
    if isinstance(body, Place):
        return body
    if length is not None and not (
        length.isascii() and length.isdigit() and len(length) < 19 and int(length) <= len(body)
    ):
        raise Unreadable("invalid_header", f"{JSON_LENGTH} is {quote(length)}, and the body has {len(body):,} bytes")
    split = int(length or 0) or len(body)
    request = parse_body(InferRequest, body[:split], limits)
    parameters = request.parameters or InferParameters()
    binary = _choose_binary(request.outputs, parameters.binary_data_output)
    options = Options(outputs=tuple(binary), alpha=parameters.alpha, resample=parameters.resample)
    height = count_rows(request.inputs, served.signature)
    options.check_size(height, served.model, limits)
    if (needed := place_for_rows(height, served)) > place:
        return needed
    rows = read_tensors(request.inputs, memoryview(body)[split:], served.signature, served.plain, limits)
    results = Results(served, rows, options)
    pieces = write_tensors(results, binary, request.id)
    for piece in pieces:
        send(piece)
    return results.counts, len(pieces[0]) if len(pieces) > 1 else None


def _choose_binary(outputs: list[RequestedOutput] | None, default: bool) -> dict[str, bool]:
    """The outputs in order, and whether each is binary."""
    chosen = {}
    for output in outputs or ():
        refuse_unknown_outputs([output.name], TENSORS)
        if output.parameters and output.parameters.classification:
            raise InvalidInput(
                "invalid_request", "the classification extension is not supported; ask for class and probabilities"
            )
        own = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = default if own is None else own
    return chosen or dict.fromkeys(DEFAULT_TENSORS, default)


def _decompress(body: bytes, encoding: str, limits: Limits, place: Place) -> bytes | Place:
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        content = stream.decompress(body, int(min(CAPACITY[place].body_bytes, limits.max_json_bytes)) + 1)
    except zlib.error as error:
        raise Unreadable("invalid_encoding", f"the body is not {encoding}: {error}") from None
    if excess := limits.excess("max_json_bytes", len(content)):
        raise TooLarge("body_too_large", f"unpacked, the body has {len(content):,} bytes or more: {excess}")
    if (needed := place_for_body(len(content))) > place:
        return needed
    if not stream.eof or stream.unused_data:
        raise Unreadable("invalid_encoding", f"the body is not exactly one whole {encoding} stream")
    return content
