import re

import pytest

from in_process import InProcess
from live import QUICK, XOR, assert_problem

API_KEY, READ_KEY = "full-3f9a1c", "read-77b2e0"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("keyed"), api_key=API_KEY, read_key=READ_KEY) as running:
        running.train("xor", XOR | QUICK)
        yield running


def call(server, method, path, key=None, **options):
    request = server.http.build_request(method, path, headers={"Authorization": f"Bearer {key}"}, **options)
    if key is None:
        del request.headers["Authorization"]
    return server.http.send(request)


def operations(server):
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        if path.startswith("/api/"):
            yield from ((method.upper(), re.sub(r"{\w+}", "1", path)) for method in methods)


def test_every_api_route_needs_a_key(keyed):
    for method, path in operations(keyed):
        assert_problem(call(keyed, method, path), 401, "key_required")
        response = call(keyed, method, path, API_KEY[:-1])
        assert_problem(response, 401, "wrong_key")
        assert response.headers["www-authenticate"] == "Bearer"


def test_the_read_key_reads_and_classifies_and_changes_nothing(keyed):
    for method, path in operations(keyed):
        reads = method == "GET" or path.endswith(("/classify", "/compare", "/drift", "/evaluate", "/preview"))
        assert (call(keyed, method, path, READ_KEY).status_code not in (401, 403)) == reads, path
    answer = call(keyed, "POST", "/api/v1/models/xor/classify", READ_KEY, json={"rows": [[0, 1]]})
    assert answer.json()["predictions"][0]["class"] == 1
    assert_problem(call(keyed, "POST", "/api/v1/models/classify/train", READ_KEY, json=XOR), 403, "read_only_key")


def test_health_and_docs_are_open(keyed):
    for path in ("/healthz", "/readyz", "/docs", "/openapi.json", "/static/docs/swagger-ui.css"):
        assert call(keyed, "GET", path).status_code == 200


def test_with_a_key_any_host_and_origin_will_do(keyed):
    headers = {"Host": "models.example", "Origin": "https://app.example"}
    assert keyed.http.get("/api/v1/models", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["page.example", "127.0.0.1.page.example:8000", "localhost.page.example", "[::1"])
def test_without_a_key_a_foreign_host_is_refused(server, host):
    assert_problem(server.http.get("/api/v1/models", headers={"Host": host}), 403, "foreign_host", "--no-auth")


@pytest.mark.parametrize("origin", ["https://page.example", "null", "http://127.0.0.1:1"])
def test_without_a_key_a_foreign_origin_is_refused(server, origin):
    assert_problem(server.post("models/driven/train", XOR, headers={"Origin": origin}), 403, "foreign_origin")


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:80"])
def test_without_a_key_the_services_own_pages_are_let_in(server, host):
    assert server.http.get("/api/v1/models", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_no_auth_lets_anyone_in(tmp_path):
    with InProcess(tmp_path, no_auth=True, no_worker=True) as server:
        headers = {"Host": "models.example", "Origin": "https://app.example"}
        assert server.http.get("/api/v1/models", headers=headers).status_code == 200
