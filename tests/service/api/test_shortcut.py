"""The fast path beside the ordinary route. A call takes the route the first time, and the fast path after that."""

import asyncio
import gzip
import json

import httpx
import pytest
from starlette.datastructures import Headers

from nearplane_service.api.context import Service, TheService
from nearplane_service.app import create_app
from nearplane_service.platform.settings import Settings

API_KEY, READ_KEY = "a" * 32, "r" * 32
ROWS = {"rows": [[0, 1], [0.3, 0.2]]}
TENSOR = {"inputs": [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}]}
FAST_ROUTES = {
    "/api/v1/models/{name}/classify": ROWS,
    "/v2/models/{name}/infer": TENSOR,
    "/v2/models/{name}/versions/{version}/infer": TENSOR,
}
CLASSIFY, INFER, _ = FAST_ROUTES


class App:
    """In this process, where a call's scope shows which way it went."""

    def __init__(self, service, model):
        self._app, self._model = create_app(service), model
        self.scope = {}

    async def __call__(self, scope, receive, send):
        self.scope = scope
        await self._app(scope, receive, send)

    @property
    def was_fast(self):
        return "route" in self.scope and "app" not in self.scope

    def call(self, path, body=None, headers=None, key=API_KEY, method="POST"):
        url = path.format(name=self._model, version=1, id="absent")
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"x-request-id": "same"} | ({"authorization": f"Bearer {key}"} if key else {}) | (headers or {})

        async def send():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(self), base_url="http://localhost") as client:
                return await client.request(method, url, content=content, headers=headers)

        response = asyncio.run(send())
        return response.status_code, sorted(response.headers.multi_items()), response.content

    def fastapi(self):
        self.call("/healthz", method="GET")
        return self.scope["app"]


@pytest.fixture
def app(server, xor):
    service = Service(Settings(home=server.home, api_key=API_KEY, read_key=READ_KEY, max_json_bytes=100_000))
    yield App(service, xor)
    service.database.engine.dispose()


def test_these_are_all_the_routes_with_a_fast_path(app):
    fast = set()
    for path, methods in app.fastapi().openapi()["paths"].items():
        if "post" in methods:
            app.call(path, {})
            app.call(path, {})
            fast |= {path} if app.was_fast else set()
    assert fast == set(FAST_ROUTES)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        *((path, body, {}, 200) for path, body in FAST_ROUTES.items()),
        *((path, b"{", {}, 400) for path in FAST_ROUTES),
        *((path, b" " * 100_001, {}, 413) for path in FAST_ROUTES),
        *((path.replace("{name}", "absent"), body, {}, 404) for path, body in FAST_ROUTES.items()),
        (CLASSIFY + "?outputs=contributions,novelty&alpha=1&version=1", ROWS, {}, 200),
        (CLASSIFY + "?keep=id", {"rows": [{"a": 0, "b": None, "id": 7}]}, {}, 200),
        (CLASSIFY, ROWS, {"accept": "text/csv"}, 200),
        (CLASSIFY, {"rows": [[0, 1]] * 5000}, {}, 200),
        (CLASSIFY, {"rows": [[0]]}, {}, 422),
        (INFER, TENSOR | {"parameters": {"binary_data_output": True}}, {}, 200),
        (INFER, gzip.compress(json.dumps(TENSOR).encode()), {"content-encoding": "gzip"}, 200),
        (INFER, TENSOR, {"content-encoding": "br"}, 415),
    ],
    ids=lambda value: str(value)[:50] if isinstance(value, str | int) else "",
)
def test_both_give_the_same_status_headers_and_body(app, path, body, headers, status):
    ordinary = app.call(path, body, headers)
    assert (ordinary[0], app.was_fast) == (status, False)
    assert app.call(path, body, headers) == ordinary
    assert app.was_fast


@pytest.mark.parametrize(("path", "body"), FAST_ROUTES.items())
@pytest.mark.parametrize(("key", "status"), [(None, 401), ("wrong", 401), (READ_KEY, 200)])
def test_both_take_the_same_keys(app, path, body, key, status):
    ordinary = app.call(path, body, key=key)
    assert ordinary[0] == status
    app.call(path, body)
    app.call(path, body)
    assert app.was_fast
    assert app.call(path, body, key=key) == ordinary


@pytest.mark.parametrize(("path", "body"), FAST_ROUTES.items())
def test_the_fast_path_skips_no_dependency_or_middleware(app, path, body):
    solved = set()

    class Overrides(dict):
        """FastAPI asks here about each dependency, be it the route's, a router's or the app's."""

        def get(self, dependency, default):
            solved.add(dependency)
            return default

    fastapi = app.fastapi()
    fastapi.dependency_overrides = Overrides(in_use=True)
    app.call(path, body)
    assert solved == {TheService.__metadata__[0].dependency}
    assert not fastapi.user_middleware


@pytest.mark.parametrize(("path", "body"), FAST_ROUTES.items())
def test_the_route_reads_no_header_that_the_fast_path_overlooks(app, path, body, monkeypatch):
    read = []

    def record(method):
        return lambda headers, name: read[-1].add(name.lower()) or method(headers, name)

    for name in ("__getitem__", "__contains__", "getlist"):
        monkeypatch.setattr(Headers, name, record(getattr(Headers, name)))
    for _ in range(2):
        read.append(set())
        app.call(path, body)
    ordinary, fast = read
    assert ordinary
    # FastAPI parses the cookies of every call, whether or not a parameter is taken from them.
    assert ordinary - fast <= {"content-type", "accept", "cookie"}
    parameters = app.fastapi().openapi()["paths"][path]["post"]["parameters"]
    assert "cookie" not in {parameter["in"] for parameter in parameters}
