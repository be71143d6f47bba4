import shutil
import subprocess

import pytest

from live import A_MOMENT, QUICK, XOR, Server, assert_problem, eventually, with_timeout
from nearplane_service.backend import Heartbeat
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import migrate
from stores import Scaled

pytestmark = pytest.mark.lengthy


def prepare(server):
    """A model that is loaded, one that isn't, and a job that is held in mid-training."""
    server.train("loaded", XOR | QUICK)
    server.train("stored", XOR | QUICK)
    server.classify("loaded", XOR["rows"])
    job = server.submit("later", A_MOMENT)
    server.until_training(job)
    child = server.child(job)
    child.suspend()
    return job, child


def check_degraded(server, part):
    for reference in ({}, {"version": 1}, {"version": "latest"}):
        assert server.classes("loaded", XOR["rows"], **reference) == XOR["labels"]
    assert_problem(server.post("models/stored/classify", {"rows": XOR["rows"]}), 503, f"{part}_unavailable")
    assert_problem(server.post("models/refused/train", XOR | QUICK), 503, f"{part}_unavailable")
    ready = server.http.get("/readyz")
    assert (ready.status_code, ready.json()[part]) == (200, "unavailable")


def check_recovered(server, job):
    assert server.wait(job)["version"] == 1
    assert server.log.count(f"job {job}: training") == 1
    assert server.classes("stored", XOR["rows"]) == XOR["labels"]
    assert server.train("refused", XOR | QUICK)["version"] == 1
    eventually(lambda: server.http.get("/readyz").json()["status"] == "ok")


@with_timeout(4)
def test_with_the_storage_away_loaded_models_serve_and_all_recovers(tmp_path, new_stores, timeout):
    stores = new_stores()
    with Server(tmp_path / str(timeout), store_timeout=timeout, **stores.settings) as server:
        job, child = prepare(server)
        with stores.storage_away():
            child.resume()
            check_degraded(server, "storage")
            eventually(lambda: server.get(f"jobs/{job}")["stage"] == "waiting for the storage")
        check_recovered(server, job)


@with_timeout(4)
def test_with_the_database_away_loaded_models_serve_and_all_recovers(tmp_path, postgres, s3, timeout):
    stores = Scaled(postgres, s3)
    with Server(tmp_path / str(timeout), store_timeout=timeout, worker_timeout=3, **stores.settings) as server:
        job, child = prepare(server)
        with stores.database_away():
            child.resume()
            check_degraded(server, "database")
            for path in ("jobs", f"jobs/{job}", "models", "models/loaded/versions/1", "datasets"):
                assert_problem(server.http.get(f"/api/v1/{path}"), 503, "database_unavailable")
            assert server.metrics()["nearplane_database_up",] == 0
            eventually(lambda: len(stores.files("models")) == 3 and server.log.count("no heartbeat") > 5)
            assert server.classes("loaded", XOR["rows"]) == XOR["labels"]
        check_recovered(server, job)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], capture_output=True, text=True)
    if mount.returncode != 0:
        pytest.skip(f"a small disk can't be mounted: {mount.stderr.strip()}")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_fails_the_job_clearly_and_damages_nothing(tmp_path, small_disk):
    with Server(tmp_path, home=small_disk) as server:
        server.train("kept", XOR | QUICK)
        job = server.submit("kept", A_MOMENT)
        server.until_training(job)
        child = server.child(job)
        child.suspend()
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert_problem(server.post("models/kept/train", XOR | QUICK), 503, "disk_full")
        child.resume()
        error = server.wait(job)["error"]
        assert error["code"] == "disk_full"
        assert "free some space" in error["detail"]
        assert server.classes("kept", XOR["rows"]) == XOR["labels"]

        (small_disk / "filler").unlink()
        assert server.train("kept", XOR | QUICK)["version"] == 2
        server.restart()
        assert server.classes("kept", XOR["rows"], version=1) == XOR["labels"]


def test_sqlite_writes_on_for_as_long_as_the_disk_is_full(small_disk):
    database = Database(f"sqlite:///{small_disk / 'nearplane.sqlite'}")
    try:
        migrate(database)
        database.keep_reserve()
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        heartbeat = Heartbeat(database, timeout=600)
        for worker in range(3000):
            heartbeat.beat(str(worker))
        assert heartbeat.alive() == 3000
    finally:
        database.engine.dispose()
