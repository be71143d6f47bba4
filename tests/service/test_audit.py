"""Who changed what: the audit, its webhooks, changes that would overwrite others, and what a deletion leaves."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook
from typer.testing import CliRunner

from live import PATIENCE, QUICK, XOR, Server, assert_problem, eventually
from nearplane_service import Client, ClientError
from nearplane_service.cli import app
from nearplane_service.platform.settings import Settings

SECRET = "whsec_c2l4dGVlbiBieXRlcyBvciBtb3JlLCBwbGVhc2U="


@pytest.fixture(scope="module")
def export(server, xor):
    return server.http.get(f"/api/v1/models/{xor}/versions/1/export").content


def add(server, name, export):
    return server.post(f"models/{name}/versions", files={"file": export}).json()


def run(server, *arguments):
    return CliRunner().invoke(app, [*arguments, "--url", server.url]).stdout


def test_every_change_is_recorded_and_a_refused_one_is_not(server, export):
    name, path = "traced", "/api/v1/models/traced"
    for _ in range(2):
        add(server, name, export)
    for version in (1, 2, 1, 9):
        server.http.put(f"{path}/aliases/default", json={"version": version})
    server.http.patch(f"{path}/versions/2", json={"description": "<b>Trial"})
    server.http.put(f"{path}/monitoring", json={"log": True})
    report = server.http.get(f"{path}/versions/1/report").text
    assert all(words in report for words in ("alias.set", "&lt;b&gt;Trial", "counter(pages)", '"traced, version 1"'))
    assert server.http.delete(f"{path}/versions/1").status_code == 409
    for part in ("/aliases/default", "/versions/2", ""):
        server.http.delete(path + part)

    with Client(server.url) as client:
        items = client.audit(model=name)[::-1]
    assert [(item["action"], item["version"]) for item in items] == [
        *[("version.created", 1), ("version.created", 2), ("alias.set", 1), ("alias.set", 2), ("alias.set", 1)],
        *[("version.changed", 2), ("monitoring.changed", None), ("alias.deleted", 1), ("version.deleted", 2)],
        ("model.deleted", None),
    ]
    assert {item["actor"] for item in items} == {"anonymous"}
    assert items[4]["details"] == {"alias": "default", "previous": 2}
    assert items[5]["details"] == {"description": {"from": None, "to": "<b>Trial"}}
    first = server.get("audit", model=name, limit=7)
    assert (first["items"] + server.get("audit", model=name, cursor=first["next_cursor"])["items"])[::-1] == items
    assert run(server, "audit", name).count("alias.set") == 3


def test_notes_from_an_older_reading_are_refused(server, export):
    path = "/api/v1/models/noted/versions/1"
    add(server, "noted", export)
    opened = server.http.get(path).headers["ETag"]
    saved = server.http.patch(path, json={"tags": {"by": "first"}}, headers={"If-Match": opened})
    late = server.http.patch(path, json={"tags": {"by": "second"}}, headers={"If-Match": opened})
    assert_problem(late, 412, "version_changed")
    assert server.http.get(path).headers["ETag"] == saved.headers["ETag"] != opened
    with Client(server.url) as client:
        model = client.model("noted", 1)
        with pytest.raises(ClientError, match="changed since"):
            model.annotate(description="late", if_match=opened)
        assert model.annotate(description="new", if_match=f"W/{model.etag()}")["tags"] == {"by": "first"}


def test_a_deletion_says_what_remains_and_purge_removes_it(server):
    name = "purged"
    kept = server.train(name, XOR | QUICK | {"keep_data": True})["id"]
    upload = server.post("datasets", files={"file": b"a,b\n0,1\n"}).json()["id"]
    scored = server.post(f"models/{name}/score", {"dataset": upload}, params={"wait": PATIENCE}).json()["id"]
    assert_problem(server.http.delete(f"/api/v1/models/{name}?prge=true"), 422, "unknown_field")
    assert "1 data set of its rows and 1 scoring result remain" in run(server, "delete", name)
    assert server.get("audit", model=name)["items"][0]["details"]["remains"] == {
        "datasets": [kept],
        "results": [scored],
    }
    assert server.http.get(f"/api/v1/jobs/{scored}/result").is_success

    assert "No kept rows" in run(server, "delete", name, "--purge")
    assert_problem(server.http.get(f"/api/v1/jobs/{scored}/result"), 410, "result_expired")
    assert [server.http.get(f"/api/v1/datasets/{one}").status_code for one in (kept, upload)] == [404, 200]
    assert not [file for job in (kept, scored) for file in server.home.rglob(f"{job}*")]
    assert [item["action"] for item in server.get("audit", model=name)["items"][:2]] == [
        "model.deleted",
        "dataset.deleted",
    ]
    assert_problem(server.http.delete(f"/api/v1/models/{name}?purge=true"), 404, "unknown_model")


class Receiver(BaseHTTPRequestHandler):
    """It hangs until its server is `awake`, and refuses each item once."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        item, server = Webhook(SECRET).verify(body, dict(self.headers)), self.server
        was_awake = server.awake.is_set()
        server.tried.append((self.headers["webhook-id"], was_awake))
        if not was_awake:
            server.awake.wait()
            return
        if is_taken := server.tried.count((item["id"], True)) > 1:
            server.taken[item["id"]] = item
        self.send_response(204 if is_taken else 503)
        self.end_headers()


@pytest.mark.system
def test_webhooks_outlast_a_hanging_receiver_and_a_kill(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.awake, receiver.tried, receiver.taken = threading.Event(), [], {}
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        hook = {"webhook_url": f"http://127.0.0.1:{receiver.server_port}/token-4711", "webhook_secret": SECRET}
        with Server(tmp_path, worker_timeout=4, **hook) as server:
            server.train("hooked", XOR | QUICK)
            eventually(lambda: receiver.tried)
            assert server.train("hooked", XOR | QUICK)["version"] == 2
            failing = XOR | {"method": "paper", "params": {"learning_rate": 1000, "normalize": False}}
            assert server.wait(server.submit("hooked", failing))["status"] == "failed"
            server.http.put("/api/v1/models/hooked/aliases/default", json={"version": 1})
            server.kill()
            receiver.awake.set()
            server.start()
            items = server.get("audit")["items"]
            assert [item["action"] for item in items] == ["alias.set", "job.failed", *["version.created"] * 2]
            eventually(lambda: len(receiver.taken) == len(items))
            assert receiver.taken == {item["id"]: item for item in items}
            assert "status 503" in server.log
            assert server.http.delete("/api/v1/models/hooked?purge=true").status_code == 204
            assert "token-4711" not in server.log
        receiver.shutdown()


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [("lims/hook", SECRET, "URL"), ("http://127.0.0.1/", None, "SECRET"), ("http://127.0.0.1/", "whsec_a", "SECRET")],
)
def test_a_webhook_needs_an_address_and_a_secret(url, secret, named):
    with pytest.raises(ValidationError, match=f"NEARPLANE_WEBHOOK_{named}"):
        Settings(webhook_url=url, webhook_secret=secret)
