"""Two API replicas, one of them with two processes, and two workers, on PostgreSQL and S3."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from live import QUICK, XOR, Process, Server, assert_problem, eventually, is_gone, slow, together
from stores import Scaled

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def cluster(postgres, s3, tmp_path_factory):
    """They all start at once, on an empty database."""
    folder, settings = tmp_path_factory.mktemp("cluster"), Scaled(postgres, s3).settings
    with together(
        Server(folder / "one", "--no-worker", api_key="secret-key", **settings),
        Server(folder / "other", "--no-worker", "--processes", "2", api_key="secret-key", **settings),
        Process(folder / "first", "worker", **settings),
        Process(folder / "second", "worker", **settings),
    ) as running:
        eventually(lambda: running[0].metrics()["nearplane_live_workers",] == 2)
        yield running


def named(version):
    """XOR with labels that tell which training made an answer."""
    return XOR | QUICK | {"labels": [f"{label} of {version}" for label in XOR["labels"]]}


def pin(server, name, version):
    assert server.http.put(f"/api/v1/models/{name}/aliases/default", json={"version": version}).status_code == 200


def serves(server, name, version):
    """Several calls, as each lands on any of the processes."""
    return all(server.classify(name, [[0, 1]])["version"] == version for _ in range(8))


@contextmanager
def load(name, *servers):
    def call(server):
        while not done.is_set():
            answer = server.classify(name, XOR["rows"])
            assert [prediction["class"] for prediction in answer["predictions"]] == named(answer["version"])["labels"]

    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call, server) for server in servers]
        try:
            yield
        finally:
            done.set()
    for caller in callers:
        caller.result()


def test_trainings_and_imports_at_once_each_get_a_version_of_their_own(cluster):
    one, other, *_ = cluster
    one.train("original", XOR | QUICK)
    export = {"file": one.http.get("/api/v1/models/original/versions/1/export").content}
    with ThreadPoolExecutor(12) as pool:
        jobs = list(pool.map(lambda server: server.submit("crowded", XOR | QUICK), [one, other] * 3))
        imports = pool.map(lambda server: server.post("models/crowded/versions", files=export).json(), [one, other] * 6)
    assert sorted(added["version"] for added in (*map(one.wait, jobs), *imports)) == list(range(1, 19))


def test_releasing_under_load_fails_no_request_and_mixes_no_versions(cluster):
    one, other, *_ = cluster
    one.train("loaded", named(1))
    with load("loaded", one, other):
        one.train("loaded", named(2))
        eventually(lambda: serves(other, "loaded", 2))
        for version in (1, 2, 1):
            pin(one, "loaded", version)
            assert serves(one, "loaded", version)
            eventually(lambda version=version: serves(other, "loaded", version))
        assert not other.train("loaded", named(3))["serving"]
        assert one.http.delete("/api/v1/models/loaded/versions/2").status_code == 204
    assert serves(other, "loaded", 1)


def test_no_replica_serves_a_deleted_model_under_a_reused_name(cluster):
    one, other, *_ = cluster
    one.train("reused", named(1))
    assert serves(other, "reused", 1)
    other.classify("reused", [[0, 1]], version=1)
    assert one.http.delete("/api/v1/models/reused").status_code == 204
    one.train("reused", named(2))
    eventually(lambda: serves(other, "reused", 2))
    old = {"body": {"rows": [[0, 1]]}, "params": {"version": 1}}
    eventually(lambda: all(other.post("models/reused/classify", **old).status_code == 404 for _ in range(8)))


def test_any_replica_cancels_a_queued_or_running_job_but_no_finished_one(cluster):
    one, other, *workers = cluster
    running = [one.submit("cancelled", slow()) for _ in workers]
    for job in running:
        one.until_training(job)
    children = [worker.child(job) for worker in workers for job in running if job in worker.log]
    queued = one.submit("cancelled", slow())
    gauges = other.metrics()
    assert (gauges["nearplane_queue_depth",], gauges["nearplane_jobs_running",]) == (1, 2)
    for job in (queued, *running):
        assert other.post(f"jobs/{job}/cancel").json()["status"] == "cancelled"
    eventually(lambda: all(map(is_gone, children)))
    finished = one.train("cancelled", XOR | QUICK)
    assert finished["version"] == 1
    assert_problem(other.post(f"jobs/{finished['id']}/cancel"), 409, "job_finished")
    assert other.metrics()["nearplane_job_seconds_count", "cancelled"] == 2


def test_metrics_add_up_over_processes_and_need_a_key(cluster):
    server = cluster[1]
    server.train("counted", {"rows": [[n % 2 + n / 100] for n in range(40)], "labels": ['a\n"', "b"] * 20} | QUICK)
    route = ("POST", "/api/v1/models/{name}/classify")
    before = server.metrics().get(("nearplane_requests_total", *route, "200"), 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: server.classify("counted", [[0.2], [1.2], [1e6]]), range(40)))
    metrics = server.metrics()
    assert metrics["nearplane_requests_total", *route, "200"] == before + 40
    assert metrics["nearplane_request_seconds_count", *route] >= before + 40
    assert metrics["nearplane_predictions_total", 'a\n"', "counted"] == 40
    assert metrics["nearplane_predictions_total", "b", "counted"] == 80
    assert metrics["nearplane_novel_rows_total", "counted"] == 40
    assert metrics["nearplane_novelty_checks_total", "counted"] == 120
    assert_problem(server.http.get("/metrics", headers={"Authorization": ""}), 401, "key_required")


def test_the_log_is_json_with_the_request_id_and_no_key(cluster):
    server = cluster[0]
    response = server.post("models/logged/train", XOR | QUICK, headers={"X-Request-ID": "call-7"})
    assert response.headers["x-request-id"] == "call-7"
    assert len(server.http.get("/healthz").headers["x-request-id"]) == 24
    server.http.get("/api/v1/models?key=secret-key", headers={"Authorization": "Bearer secret-key-misspelt"})
    eventually(lambda: '"status":401' in server.log.replace(" ", ""))
    lines = [line for line in map(json.loads, server.log.splitlines()) if line.get("request_id") == "call-7"]
    assert lines[0]["job"] == response.json()["id"]
    assert (lines[1]["path"], lines[1]["status"]) == ("/api/v1/models/logged/train", 202)
    assert "secret-key" not in server.log


def test_rows_kept_through_one_replica_are_extended_through_another(cluster):
    one, other = cluster[:2]
    one.train("growing", XOR | QUICK | {"keep_data": True})
    other.train("growing", {"rows": [[5, 5], [6, 5]], "labels": [2, 2], "extend": 1})
    grown = one.get("models/growing/versions/2")
    assert (grown["classes"], other.get(f"datasets/{grown['dataset']}")["rows"]) == ([0, 1, 2], 6)
