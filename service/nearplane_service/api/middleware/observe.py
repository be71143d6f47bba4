"""What every request gets: an id, a count, and a line in the log."""

import logging
import random
import re
import time
from http import HTTPMethod
from urllib.parse import quote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nearplane_service.api.metrics import Metrics
from nearplane_service.platform import logs

logger = logging.getLogger("nearplane_service.requests")

_GIVEN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_METHODS = frozenset(HTTPMethod.__members__)
_FREQUENT = ("/classify", "/infer", "/healthz", "/readyz", "/metrics", "/live", "/ready")


class Observer:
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
                path = quote(scope["path"][:300])
                details = logs.fields(method=method, path=path, status=status, seconds=round(seconds, 6))
                logger.info("%s %s: %d", method, path, status, extra=details)
