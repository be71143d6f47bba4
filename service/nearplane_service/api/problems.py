"""Every error as RFC 9457 problem details, or under /v2 as that protocol has it."""

import errno
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.validation import explain_invalid
from nearplane_service.schemas.answers import Option
from nearplane_service.schemas.codes import REFUSALS

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
FAULTS = (NearplaneError, RequestValidationError, HTTPException, ClientDisconnect, Exception)
_LISTED_CODES = "\n".join(f"- {status}: `{'`, `'.join(codes)}`" for status, codes in REFUSALS.items())


class Problem(BaseModel):
    """A problem, with a stable `code` and a `detail` that names the cause."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: str = Field(
        description=f"Stable, for programs. A release may add some.\n\n{_LISTED_CODES}", examples=["wrong_width"]
    )
    detail: str = Field(
        description="Names the cause and the place.", examples=["row 3 has 59 values; model sonar expects 60"]
    )
    option: Option


class InferenceError(BaseModel):
    """An error that names the cause, in the one form that the Open Inference Protocol's clients read."""

    error: str


def is_v2(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def status_of(error: NearplaneError) -> int:
    """Return the status under which the table has the error's code. Of two, invalid input takes the 422."""
    if isinstance(error, InvalidInput) and error.code in REFUSALS[422]:
        return 422
    return next((status for status, codes in REFUSALS.items() if error.code in codes), 500)


def problem(path: str, error: NearplaneError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    status = status_of(error)
    headers = {**_HEADERS.get(status, {}), **(headers or {})}
    if is_v2(path):
        return JSONResponse(InferenceError(error=error.detail).model_dump(), status, headers)
    fields = {"title": HTTPStatus(status).phrase, "status": status, "code": error.code, "detail": error.detail}
    return JSONResponse(Problem.model_validate(fields).model_dump(), status, headers, MEDIA_TYPE)


async def explain(request: Request, error: Exception) -> JSONResponse:
    headers = error.headers if isinstance(error, HTTPException) else None
    return problem(request.scope["path"], _translate(request, error), headers)


def _translate(request: Request, error: Exception) -> NearplaneError:
    match error:
        case NearplaneError():
            return error
        case RequestValidationError():
            return explain_invalid(error.errors())
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return NearplaneError("disk_full", "the service has no disk space left for temporary files")
        case ClientDisconnect():
            return NearplaneError("bad_request", "the connection closed before the body was complete")
        case HTTPException(status_code=400):
            return NearplaneError("bad_request", error.detail)
        case HTTPException(status_code=404 | 405):
            detail = f"there is no route {request.method} {request.url.path}; see /docs"
            return NearplaneError("not_found" if error.status_code == 404 else "method_not_allowed", detail)
    return NearplaneError("internal_error", "the service met a fault of its own; its log has the details")
