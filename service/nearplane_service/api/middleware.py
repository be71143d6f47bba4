"""What every request passes through before its route: the root path, and the log and metrics."""

import logging
import random
import re
import time
import urllib.parse
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPMethod

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearplane_service.api.metrics import Metrics
from nearplane_service.api.problems import explain
from nearplane_service.api.service import Service
from nearplane_service.platform import logs
from nearplane_service.schemas.options import MODEL_NAME, REFERENCE

logger = logging.getLogger("nearplane_service.requests")

_GIVEN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_METHODS = frozenset(HTTPMethod.__members__)
_FREQUENT = ("/classify", "/infer", "/healthz", "/readyz", "/metrics", "/live", "/ready")

STATIC_DOCS = "/static/docs"

_OURS = re.compile(r"/($|(api/v1|v2|static|docs|openapi\.json|metrics|healthz|readyz)(/|$))")
_NAMING_THE_ROOT = ("/docs", "/openapi.json")
_ORIGIN = re.compile(rb"^https?://[^/]*")


def without_root(app: ASGIApp, root: str) -> ASGIApp:
    """Take `NEARPLANE_ROOT_PATH` off a path, as some proxies pass it on. It may look like a route, as `/api` does."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path == root and not _OURS.match(path):
            await RedirectResponse(f"{root}/")(scope, receive, send)
            return
        if path.startswith(root) and _OURS.match(path, len(root)):
            scope["path"] = path.removeprefix(root)
        await app(scope, receive, send)

    return call if root else app


def with_root(app: ASGIApp, root: str) -> ASGIApp:
    """Put the root path before a `Location`, which loses the scheme and host that only the client knows."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_root(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    (name, root.encode() + _ORIGIN.sub(b"", value) if name == b"location" else value)
                    for name, value in message["headers"]
                ]
            await send(message)

        if scope.get("path") in _NAMING_THE_ROOT:
            scope.update(root_path=root, path=root + scope["path"])
        await app(scope, receive, send_with_root)

    return call


class Observer:
    """Gives every request an id, a count, and a line in the log."""

    def __init__(self, app: ASGIApp, metrics: Metrics, log_all: bool) -> None:
        self._app = app
        self._metrics = metrics
        self._log_all = log_all

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500
        given = dict(scope["headers"]).get(b"x-request-id")
        identifier = given if given and _GIVEN_ID.fullmatch(given) else random.randbytes(12).hex().encode()
        logs.request_id.set(identifier.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier)]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - start
            # Only values from a fixed set may label a series.
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.count_request(method, route, status, seconds)
            # A line for each classify call would cost a fifth of the throughput.
            # The query is left out, as people put keys in it.
            if self._log_all or given or status >= 400 or not route.endswith(_FREQUENT):
                path = urllib.parse.quote(scope["path"][:300])
                details = logs.fields(method=method, path=path, status=status, seconds=round(seconds, 6))
                logger.info("%s %s: %d", method, path, status, extra=details)


def call_directly(app: ASGIApp, service: Service, routes: Iterable[APIRoute]) -> ASGIApp:
    """Call the endpoints of some POST routes without FastAPI, whose routing costs more than classifying a row does.

    Each takes only the service, the request, a model's `name` and perhaps a `version`, and reads the rest itself.
    """
    parameters = {"name": f"(?P<name>{MODEL_NAME[1:-1]})", "version": f"(?P<version>{REFERENCE[1:-1]})"}
    patterns = [(re.compile(route.path.format(**parameters)), route) for route in routes]

    @lru_cache(256)
    def find(path: str) -> tuple[APIRoute, dict[str, str]] | None:
        return next(((route, found.groupdict()) for known, route in patterns if (found := known.fullmatch(path))), None)

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (found := find(scope["path"])) is None:
            await app(scope, receive, send)
            return
        scope["route"], arguments = found
        request = Request(scope, receive)
        try:
            response = await scope["route"].endpoint(service, request, **arguments)
        except Exception as error:
            response = await explain(request, error)
            if response.status_code == 500:
                await response(scope, receive, send)
                raise
        await response(scope, receive, send)

    return call
