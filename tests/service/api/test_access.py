import hashlib
import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from in_process import InProcess
from live import PATIENCE, XOR, assert_problem
from nearplane.errors import NearplaneError
from nearplane_service.api.access import ROLES
from nearplane_service.cli import app
from nearplane_service.platform.keys import read_keys

API_KEY, READ_KEY, LINE_KEY = "full-3f9a1c", "read-77b2e0", "line-90cd11"
KEYS = {"classify": LINE_KEY, "read": READ_KEY, "write": API_KEY}
NAME, NUMBER = "Marked", "0.73914"


def marked_table():
    """Gives a table in which every name is marked, and one value. The first label is wrong, so its row is a suspect."""
    random = np.random.default_rng(0)
    rows = [[f"{NAME}{at}", *random.normal(at % 2, 0.1, 2), "ab"[at % 2]] for at in range(60)]
    rows[0][3], rows[1][1] = "b", NUMBER
    return "\n".join(",".join(map(str, row)) for row in [["patient", "x", "z", "y"], *rows]).encode()


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    digest = hashlib.sha256(LINE_KEY.encode()).hexdigest()
    (folder / "keys.toml").write_text(f'[line]\nsha256 = "{digest}"\nrole = "classify"\n')
    with InProcess(folder, api_key=API_KEY, read_key=READ_KEY, keys_file=folder / "keys.toml") as running:
        files = {"file": marked_table(), "validation_file": marked_table()}
        running.trained = running.train("m", files=files, data={"method": "flats", "group": "patient", "keep_data": 1})
        yield running


def call(server, method, path, key=None, **options):
    request = server.http.build_request(method, path, headers={"Authorization": f"Bearer {key}"}, **options)
    if key is None:
        del request.headers["Authorization"]
    return server.http.send(request)


def operations(server):
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        yield from ((method.upper(), path, operation) for method, operation in methods.items())


def is_marked(answer):
    content = answer.content
    if content.startswith(b"PK"):
        content = b"".join(map((archive := zipfile.ZipFile(io.BytesIO(content))).read, archive.namelist()))
    return any(mark in content for mark in (NAME.encode(), NUMBER.encode(), np.float64(NUMBER).tobytes()))


def test_every_route_states_its_role_and_refuses_a_lower_one(keyed):
    assert {operation["operationId"] for *_, operation in operations(keyed)} == set(ROLES)
    for method, template, operation in operations(keyed):
        path, needed = re.sub(r"{\w+}", "1", template), ROLES[operation["operationId"]]
        assert method == "GET" or needed == "write" or not path.endswith(("/train", "/score")), path
        assert method in ("GET", "POST") or needed == "write", path
        for key in (None, API_KEY[:-1]):
            assert call(keyed, method, path, key).status_code == (401 if needed else 200), path
        for rank, key in enumerate(KEYS.values()):
            is_too_low = needed is not None and rank < list(KEYS).index(needed)
            assert (call(keyed, method, path, key).status_code == 403) == is_too_low, (path, key)
    assert_problem(call(keyed, "GET", "/api/v1/models"), 401, "key_required")
    assert_problem(wrong := call(keyed, "GET", "/api/v1/models", "wrong"), 401, "wrong_key")
    assert wrong.headers["www-authenticate"] == "Bearer"
    assert_problem(call(keyed, "POST", "/api/v1/models/classify/train", READ_KEY), 403, "read_only_key", "write")
    assert call(keyed, "POST", "/api/v1/models/m/classify", LINE_KEY, json={"rows": [[0, 1]]}).is_success


def test_only_write_sees_a_marked_cell_on_any_route(keyed):
    keyed.http.put("/api/v1/models/m/monitoring", json={"log": True})
    logged = keyed.classify("m", [[float(NUMBER), 1]] * 30)["predictions"]
    keyed.post("models/m/feedback", {"items": [{"id": one["id"], "label": "a"} for one in logged]})
    kept, wait = keyed.trained["id"], {"wait": PATIENCE}
    scored = keyed.post("models/m/score", {"dataset": kept, "keep": ["patient"]}, params=wait).json()
    late_fault = b"x,z\n" + b"0,1\n" * 100_000 + f"{NAME},1\n".encode()
    failed = keyed.post("models/m/score", files={"file": late_fault}, params=wait).json()
    assert NAME in failed["error"]["detail"]
    ids = [kept, scored["id"], failed["id"], keyed.post("datasets", {"feedback": "m"}).json()["id"]]

    shown = {role: set() for role in KEYS}
    for method, template, operation in operations(keyed):
        paths = {re.sub(r"{\w+}", "1", template.replace("{name}", "m").replace("{id}", id)) for id in ids}
        asked = [{"json": {"dataset": kept, "label": "patient"}}] if method == "POST" else [{}]
        asked += [{"params": {"format": "onnx"}}] * template.endswith("/export")
        for role, key in KEYS.items():
            if role != "write" or method == "GET" or template.endswith("/evaluate"):
                answers = [call(keyed, method, path, key, **request) for path in paths for request in asked]
                assert all(answer.status_code < 500 for answer in answers), template
                shown[role] |= {operation["operationId"] for answer in answers if is_marked(answer)}
    assert shown["classify"] == shown["read"] == set()
    reached = (
        "get_version get_report get_sample list_training_rows export_version get_job get_result get_dataset evaluate"
    )
    assert shown["write"] >= set(reached.split())


def test_only_write_gets_the_exact_shifts_of_logged_rows(keyed):
    """A row's shifts, with the means and deviations of an export, are the row."""

    def shifts(key):
        return [one["shift"] for one in call(keyed, "GET", "/api/v1/models/few/drift", key).json()["features"]]

    keyed.post("models/few/versions", files={"file": keyed.http.get("/api/v1/models/m/versions/1/export").content})
    keyed.http.put("/api/v1/models/few/monitoring", json={"log": True})
    keyed.classify("few", [[float(NUMBER), 1]])
    assert (len(shifts(API_KEY)), shifts(READ_KEY)) == (2, [])
    keyed.classify("few", [[0, 1]] * 9)
    assert shifts(READ_KEY) == [round(shift, 2) for shift in shifts(API_KEY)] != shifts(API_KEY)


def test_only_write_gets_the_views_of_a_blend_from_an_earlier_release(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "homes" / "0.2.0.zip", tmp_path)
    with InProcess(tmp_path, api_key=API_KEY, read_key=READ_KEY, no_worker=True) as old:
        numbers = {version["method"]: version["version"] for version in old.get("models/kept/versions")["items"]}
        blend, flats = (f"/api/v1/models/kept/versions/{numbers[method]}" for method in ("blend", "flats"))
        old.post("models/copy/versions", files={"file": old.http.get(f"{blend}/export").content})
        for part in ("units", "export", "export?format=onnx"):
            for path in (blend, "/api/v1/models/copy/versions/1"):
                assert_problem(call(old, "GET", f"{path}/{part}", READ_KEY), 403, "read_only_key", "training rows")
        for path in (f"{blend}/units?views=false", f"{flats}/units", f"{flats}/export"):
            assert call(old, "GET", path, READ_KEY).is_success
        assert json.loads(old.http.delete("/api/v1/models/watched").headers["Nearplane-Remains"])["datasets"] == 1


def test_the_audit_names_the_key_even_for_a_job(keyed):
    created = keyed.get("audit", model="m")["items"][-1]
    assert (created["actor"], created["action"]) == ("api", "version.created")


def test_a_new_key_is_added_to_the_file_as_a_hash(tmp_path):
    def new(*arguments):
        return CliRunner().invoke(app, ["keys", "new", *arguments, "--file", str(file)])

    file = tmp_path / "keys.toml"
    lims, line = new("lims", "--role", "write").stdout.strip(), new("line").stdout.strip()
    found = read_keys(file)
    assert [found[hashlib.sha256(key.encode()).hexdigest()] for key in (lims, line)] == [
        ("lims", "write"),
        ("line", "classify"),
    ]
    assert lims not in file.read_text()
    assert [new(name).exit_code for name in ("lims", "a]b", "api")] == [1, 1, 1]
    assert read_keys(file) == found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a", "line 1|end of document"),
        ('[a]\nsha256 = "secret"\nrole = "read"', "key a.*sha256"),
        (f'[a]\nsha256 = "{"0" * 64}"\nrole = "admin"', "key a.*role"),
        ("".join(f'[{name}]\nsha256 = "{"0" * 64}"\nrole = "read"\n' for name in "ab"), "key b.*key a"),
    ],
)
def test_a_faulty_file_of_keys_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "keys.toml").write_text(text)
    with pytest.raises(NearplaneError, match=words):
        read_keys(tmp_path / "keys.toml")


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
