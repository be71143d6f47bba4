"""Every error as RFC 9457 problem details, or under /v2 as that protocol has it."""

import errno
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform import errors
from nearplane_service.platform.validation import explain_invalid

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[NearplaneError], int] = {
    errors.Unreadable: 400,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Gone: 410,
    errors.TooLarge: 413,
    errors.UnsupportedMediaType: 415,
    InvalidInput: 422,
    errors.QueueFull: 429,
    errors.Unavailable: 503,
}


class Problem(BaseModel):
    """A problem, with a stable `code` and a `detail` that names the cause."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: str = Field(description="Stable, for programs.", examples=["wrong_width"])
    detail: str = Field(
        description="Names the cause and the place.", examples=["row 3 has 59 values; model sonar expects 60"]
    )


class InferenceError(BaseModel):
    """An error that names the cause, in the one form that the Open Inference Protocol's clients read."""

    error: str


def is_v2(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def problem(path: str, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    if is_v2(path):
        return JSONResponse(InferenceError(error=detail).model_dump(), status, headers)
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def explain(request: Request, error: Exception) -> JSONResponse:
    refuse = partial(problem, request.scope["path"])
    if isinstance(error, RequestValidationError):
        error = explain_invalid(error.errors())
    if isinstance(error, NearplaneError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
        return refuse(status, error.code, error.detail, {"Retry-After": "5"} if status in (429, 503) else None)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return refuse(503, "disk_full", "the service has no disk space left for temporary files")
    if isinstance(error, ClientDisconnect):
        return refuse(400, "incomplete_body", "the connection closed before the body was complete")
    if isinstance(error, HTTPException):
        routing = error.status_code in (404, 405)
        detail = f"there is no route {request.method} {request.url.path}; see /docs" if routing else error.detail
        return refuse(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, error.headers)
    return refuse(500, "internal_error", "the service met a fault of its own; its log has the details")


def handle_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        return explain(request, error)

    for kind in (NearplaneError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)
