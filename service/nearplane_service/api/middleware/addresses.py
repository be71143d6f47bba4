"""The service's own addresses, as a client behind a proxy knows them.

Everything else sees paths without `NEARPLANE_ROOT_PATH`, and writes a `Location` from the root.
"""

import re

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OURS = re.compile(r"/($|(api/v1|v2|static|docs|openapi\.json|metrics|healthz|readyz)(/|$))")
_NAMING_THE_ROOT = ("/docs", "/openapi.json")
_ORIGIN = re.compile(rb"^https?://[^/]*")


def without_root(app: ASGIApp, root: str) -> ASGIApp:
    """Some proxies pass the prefix on, and some don't. It may itself look like a route, as `/api` does."""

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
    """A redirect loses its scheme and host, which only the client knows."""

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
