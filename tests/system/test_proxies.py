"""Behind a real proxy at a sub-path, and called from other origins."""

import re

import httpx
import pytest
from pydantic import ValidationError

from in_process import InProcess
from live import PATIENCE, QUICK, XOR, assert_problem, free_port
from nearplane_service import Client
from nearplane_service.platform.settings import Settings
from stores import find_program, listening

KEY = {"Authorization": "Bearer key"}
APP = "https://app.example.com"


@pytest.fixture(scope="module", params=["/tools/nearplane", "/api"])
def service(request, tmp_path_factory):
    settings = {
        "root_path": f"{request.param}/",
        "api_key": "key",
        "cors_origins": f"{APP}:443/, http://localhost:3000",
    }
    with InProcess(tmp_path_factory.mktemp("proxied"), **settings) as running:
        yield running


@pytest.fixture(params=["/", ""], ids=["strips the prefix", "passes it on"])
def outside(request, service, tmp_path):
    """The service's address at nginx, which doesn't pass the Host on."""
    port, root = free_port(), service.service.settings.root_path
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (settings := tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders}"
        f"server {{ listen 127.0.0.1:{port}; location {root}/ {{ proxy_pass {service.url}{request.param}; "
        "proxy_redirect off; } } }"
    )
    with listening([find_program("nginx"), "-e", "stderr", "-c", settings], port):
        yield f"http://127.0.0.1:{port}{root}"


def test_every_address_leads_back_through_the_proxy(outside):
    with httpx.Client(base_url=outside, trust_env=False, timeout=PATIENCE) as http:
        for page in (http.get("/docs"), http.get("/")):
            for address in re.findall(r"""(?:src="|href="|url: ')([^"'#]+)""", page.text):
                assert http.get(page.url.join(address)).status_code == 200, address
        assert http.base_url.join(http.get("/openapi.json").json()["servers"][0]["url"]) == outside
        assert_problem(http.get("/api/v1/models"), 401, "key_required")

        http.headers.update(KEY)
        trained = http.post(f"/api/v1/models/proxied/train?wait={PATIENCE}", json=XOR | QUICK)
        assert http.get(trained.url.join(trained.headers["location"])).json()["status"] == "succeeded"
        redirected = http.get("/api/v1/models/?limit=1", follow_redirects=True)
        assert redirected.history[0].headers["location"].startswith("/")
        assert (redirected.status_code, redirected.url) == (200, f"{outside}/api/v1/models?limit=1")
        assert list(http.get("/v2/models/absent").json()) == ["error"]
    with Client(outside, "key") as client:
        assert client.model("proxied").predict(XOR["rows"]) == XOR["labels"]


def test_only_listed_origins_may_read_answers(service, server):
    path, asking = "/api/v1/models/absent/classify", {"Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "authorization,content-type,idempotency-key"
    with httpx.Client(base_url=service.url, trust_env=False, timeout=PATIENCE) as http:
        allowed = http.options(path, headers=asking | {"Origin": APP})
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, APP)
        assert "idempotency-key" in allowed.headers["access-control-allow-headers"]
        for key, status in (({}, 401), (KEY, 404), (KEY, 404)):
            answer = http.post(path, json={"rows": [[1]]}, headers=key | {"Origin": APP})
            assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (status, APP)
        other = http.options(path, headers=asking | {"Origin": "https://other.example.com"})
    for refused in (other, server.http.options(path, headers=asking | {"Origin": APP})):
        assert refused.is_error
        assert "access-control-allow-origin" not in refused.headers


def test_without_a_key_listed_origins_are_let_in_but_never_all(tmp_path):
    with InProcess(tmp_path, cors_origins=APP, no_worker=True) as service:
        assert service.http.get("/api/v1/models", headers={"Origin": APP}).status_code == 200
        refused = service.http.get("/api/v1/models", headers={"Origin": "https://other.example.com"})
        assert_problem(refused, 403, "foreign_origin", "NEARPLANE_CORS_ORIGINS")
    with pytest.raises(ValidationError, match="every web page"):
        Settings(cors_origins="*")
