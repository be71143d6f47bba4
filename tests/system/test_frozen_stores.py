"""A store that takes connections and then says nothing, as a hung server does."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from in_process import InProcess
from live import QUICK, XOR, assert_problem, eventually, with_timeout
from stores import S3, frozen
from watching import watch

pytestmark = pytest.mark.lengthy

CSV = {"content": "a,b\n0,0\n0,1\n", "headers": {"Content-Type": "text/csv", "Accept": "text/csv"}}


@pytest.fixture(scope="module")
def export(server, xor):
    return {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}


@contextmanager
def prepared(folder, export, timeout, **settings):
    """The model `loaded` is in memory, by no other reference than the default, and has a prediction log."""
    with InProcess(folder / str(timeout), no_worker=True, store_timeout=timeout, **settings) as service:
        for name in ("loaded", "stored"):
            assert service.post(f"models/{name}/versions", files=export).status_code == 201
        service.service.releases.set_alias("loaded", "stable", 1, compatible=False)
        watch(service, "loaded")
        service.classify("loaded", XOR["rows"])
        service.service.recorder.flush()
        yield service


@contextmanager
def crowd(service, code):
    """More callers than a pool has threads, who all wait throughout the block, and then get their 503."""

    def call(path, body=None):
        start = time.monotonic()
        return service.post(path, body) if body else service.http.get(f"/api/v1/{path}"), time.monotonic() - start

    calls = [("models/stored/classify", {"rows": XOR["rows"]}), ("models/new/train", XOR | QUICK)]
    # Those who read the log first wait for this row to be written.
    service.classify("loaded", [[0, 0]])
    with ThreadPoolExecutor(95) as pool:
        waiting = [pool.submit(call, *each) for each in 5 * [("models/loaded/drift",)] + 45 * calls]
        time.sleep(0.5)
        yield
        assert not all(caller.done() for caller in waiting)
        for caller in waiting:
            response, seconds = caller.result()
            assert_problem(response, 503, code)
            assert seconds < 3.5 * service.service.settings.store_timeout


def check_loaded_model_serves(service):
    for reference in ({}, {"version": 1}, {"version": "latest"}, {"version": "stable"}):
        assert service.post("models/loaded/classify", params=reference, **CSV).status_code == 200
    assert service.http.get("/static/console/index.html").status_code == 200


@with_timeout(3)
def test_a_frozen_s3_holds_up_only_those_who_need_it(tmp_path, export, monkeypatch, timeout):
    s3 = S3()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    with s3.as_process() as process, prepared(tmp_path, export, timeout, storage_url=s3.create_bucket()) as service:
        reads, read = [], service.service.storage.read
        monkeypatch.setattr(service.service.storage, "read", lambda key: reads.append(key) or read(key))
        with frozen(process), crowd(service, "storage_unavailable"):
            assert service.post("models/loaded/classify", **CSV).status_code == 200
            assert service.get("jobs")["items"] == []
            assert service.metrics()["nearplane_database_up",] == 1
            assert sum(key.startswith("models/") for key in reads) == 1
        assert service.classes("stored", XOR["rows"]) == XOR["labels"]


@with_timeout(3)
def test_a_frozen_postgresql_holds_up_only_those_who_need_it(tmp_path, export, postgres, timeout):
    with prepared(tmp_path, export, timeout, database_url=postgres.create_database()) as service:
        with postgres.frozen(), crowd(service, "database_unavailable"), ThreadPoolExecutor(1) as pool:
            metrics = pool.submit(service.metrics)
            check_loaded_model_serves(service)
            assert metrics.result()["nearplane_database_up",] == 0
        classify = partial(service.post, "models/stored/classify", {"rows": XOR["rows"]})
        eventually(lambda: classify().status_code == 200)
