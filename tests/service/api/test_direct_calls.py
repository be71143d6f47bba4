"""The routes that classify are called without FastAPI, and must answer as they would through it."""

import asyncio
import gzip
import json

import httpx
import pytest

from nearplane_service import app
from nearplane_service.api.service import Service
from nearplane_service.platform.settings import Settings

API_KEY, READ_KEY = "a" * 32, "r" * 32
ROWS = {"rows": [[0, 1], [0.3, 0.2]]}
TENSOR = {"inputs": [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}]}
ROUTES = {
    "/api/v1/models/{name}/classify": ROWS,
    "/v2/models/{name}/infer": TENSOR,
    "/v2/models/{name}/versions/1/infer": TENSOR,
}
CLASSIFY, INFER, _ = ROUTES


@pytest.fixture(scope="module")
def both_ways(server, xor):
    """Gives the status, headers and body of a direct call, and of one through FastAPI."""
    service = Service(Settings(home=server.home, api_key=API_KEY, read_key=READ_KEY, max_json_bytes=100_000))
    direct = app.create_app(service)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "call_directly", lambda inner, *_: inner)
        routed = app.create_app(service)

    async def send(through, path, body, headers, key):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"x-request-id": "same"} | ({"authorization": f"Bearer {key}"} if key else {}) | headers
        async with httpx.AsyncClient(transport=httpx.ASGITransport(through), base_url="http://localhost") as client:
            response = await client.post(path.format(name=xor), content=content, headers=headers)
        return response.status_code, sorted(response.headers.multi_items()), response.content

    yield lambda *call: [asyncio.run(send(through, *call)) for through in (direct, routed)]
    service.database.engine.dispose()


@pytest.mark.parametrize(
    ("path", "body", "headers", "key", "status"),
    [
        *((path, body, {}, READ_KEY, 200) for path, body in ROUTES.items()),
        *((path, body, {}, key, 401) for path, body in ROUTES.items() for key in (None, "wrong")),
        *((path, b"{", {}, API_KEY, 400) for path in ROUTES),
        *((path, b" " * 100_001, {}, API_KEY, 413) for path in ROUTES),
        *((path.replace("{name}", "absent"), body, {}, API_KEY, 404) for path, body in ROUTES.items()),
        *((path.replace("{name}", "No%00"), body, {}, API_KEY, 422) for path, body in ROUTES.items()),
        (CLASSIFY + "?outputs=contributions,novelty&alpha=1&version=1", ROWS, {}, API_KEY, 200),
        (CLASSIFY + "?keep=id", {"rows": [{"a": 0, "b": None, "id": 7}]}, {}, API_KEY, 200),
        (CLASSIFY, ROWS, {"accept": "text/csv"}, API_KEY, 200),
        (CLASSIFY, b"a,b\n0,1\n", {"content-type": "text/csv"}, API_KEY, 200),
        (CLASSIFY, {"rows": [[0, 1]] * 5000}, {}, API_KEY, 200),
        (CLASSIFY, {"rows": [[0]]}, {}, API_KEY, 422),
        (INFER, TENSOR | {"parameters": {"binary_data_output": True}}, {}, API_KEY, 200),
        (INFER, gzip.compress(json.dumps(TENSOR).encode()), {"content-encoding": "gzip"}, API_KEY, 200),
        (INFER, TENSOR, {"content-encoding": "br"}, API_KEY, 415),
    ],
    ids=lambda value: str(value)[:50] if isinstance(value, str | int) else "",
)
def test_both_give_the_same_status_headers_and_body(both_ways, path, body, headers, key, status):
    direct, routed = both_ways(path, body, headers, key)
    assert (direct[0], direct) == (status, routed)
