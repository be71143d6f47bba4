"""A way past FastAPI for the calls that classify, whose routing and validation cost more than their answer.

What FastAPI makes of a call depends only on its path, its query and two headers. So a route hands over the function
that answers its call, and the next call that agrees in those four goes straight to that function.
"""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nearplane_service.api.problems import explain

Answerer = Callable[[Request], Awaitable[Response]]
_Key = tuple[str, bytes, bytes, bytes]

_MOST_CALLS = 2000
_LONGEST_KEY = 2000


def _key(scope: Scope) -> _Key:
    # Reversed, since of a repeated header FastAPI takes the first.
    headers = dict(reversed(scope["headers"]))
    return scope["path"], scope["query_string"], headers.get(b"content-type", b"absent"), headers.get(b"accept", b"")


class Shortcuts:
    def __init__(self) -> None:
        self._known: dict[_Key, tuple[object, Answerer]] = {}

    async def take(self, request: Request, answer: Answerer) -> Response:
        """Answer a POST, and remember how."""
        key = _key(request.scope)
        if sum(map(len, key)) <= _LONGEST_KEY:
            if len(self._known) >= _MOST_CALLS:
                self._known.clear()
            self._known[key] = request.scope["route"], answer
        return await answer(request)

    def before(self, app: ASGIApp) -> ASGIApp:
        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            known = self._known.get(_key(scope)) if scope.get("method") == "POST" else None
            if known is None:
                await app(scope, receive, send)
                return
            scope["route"], answer = known
            request = Request(scope, receive)
            try:
                response = await answer(request)
            except Exception as error:
                response = explain(request, error)
                if response.status_code == 500:
                    await response(scope, receive, send)
                    raise
            await response(scope, receive, send)

        return dispatch
