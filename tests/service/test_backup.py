"""Backups that are taken under load, and databases that are older than their storage."""

import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from in_process import InProcess
from live import NEARPLANE, QUICK, UNHURRIED, XOR, assert_problem, environment
from nearplane.errors import NearplaneError
from nearplane_service import backup
from nearplane_service.backup import recover
from nearplane_service.jobs.janitor import open_stores, sweep
from nearplane_service.monitoring.files import merge_files
from nearplane_service.platform.settings import Settings
from watching import ids_of, tell, watch

TABLE = {"file": ("rows.csv", b"a,b,kind\n0,1,x\n1,1,y\n")}


def log_rows(server, name, labelled=False):
    ids = ids_of(server.classify(name, XOR["rows"]))
    if labelled:
        tell(server, name, ids, XOR["labels"])
    server.service.recorder.flush()


def files_in(home):
    return {path for path in (home / "storage").rglob("*") if path.is_file()}


def test_a_backup_under_load_is_restored_whole(new_stores, tmp_path, server, xor, monkeypatch, caplog):
    export = {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}
    first, second = (new_stores().settings | {"no_worker": True} for _ in range(2))
    done, copy_files = threading.Event(), backup._copy_files  # noqa: SLF001

    def work():
        while not done.wait(0.05):
            log_rows(live, "m")
            merge_files(live.service)

    def copy_late(*arguments):
        """Everything that removes files happens after the database is copied, and before the files are."""
        log_rows(live, "m")
        merge_files(live.service)
        live.http.delete("/api/v1/models/m/versions/2").raise_for_status()
        live.http.delete(f"/api/v1/datasets/{dataset}").raise_for_status()
        live.post(f"jobs/{job}/cancel").raise_for_status()
        sweep(live.service, 0)
        copy_files(*arguments)

    with InProcess(tmp_path / "live", **first) as live:
        for _ in range(2):
            live.post("models/m/versions", files=export).raise_for_status()
        live.http.put("/api/v1/models/m/aliases/default", json={"version": 1}).raise_for_status()
        watch(live, "m")
        for _ in range(3):
            log_rows(live, "m", labelled=True)
        dataset, job = live.post("datasets", files=TABLE).json()["id"], live.submit("m", XOR | QUICK)
        expected = live.classify("m", XOR["rows"], version=2, outputs="distances")["predictions"]
        with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
            patch.setattr(backup, "_copy_files", copy_late)
            load = pool.submit(work)
            try:
                backup.back_up(live.service.settings, tmp_path / "backup")
            finally:
                done.set()
            load.result()
        sweep(live.service, -60)
        assert (len(live.service.storage.list("models")), live.service.storage.list("datasets")) == (1, {})
        with pytest.raises(NearplaneError, match="in use"):
            backup.restore(live.service.settings, tmp_path / "backup")

    backup.restore(settings := Settings(**UNHURRIED | second), tmp_path / "backup")
    open_stores(settings)
    assert "never heard of" not in caplog.text
    with InProcess(tmp_path / "restored", **second) as restored:
        assert restored.get("models/m/drift")["rows"] >= 12
        assert restored.get("models/m/feedback")["rows"] == 12
        found = restored.classify("m", XOR["rows"], version=2, outputs="distances")["predictions"]
        assert [one["distances"] for one in found] == [one["distances"] for one in expected]
        assert restored.post(f"datasets/{dataset}/review", {}).status_code == 200
        assert restored.get(f"jobs/{job}")["status"] == "queued"
        assert list(restored.service.storage.list("uploads")) == [f"uploads/{job}.data"]
        assert restored.post("models/m/versions", files=export).json()["version"] == 3
        assert restored.post("datasets", files=TABLE).status_code == 201
        restored.submit("m", XOR | QUICK)


def test_an_older_database_destroys_nothing_and_takes_the_rest_back(tmp_path, caplog):
    def copy_database(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    with InProcess(tmp_path) as server:
        server.train("m", XOR | QUICK)
        watch(server, "m")
        log_rows(server, "m")
    database, older = server.home / "nearplane.sqlite", tmp_path / "older.sqlite"
    with InProcess(tmp_path, no_worker=True) as server:
        job = server.submit("m", XOR | QUICK | {"keep_data": True})
        copy_database(database, older)
    with InProcess(tmp_path) as server:
        assert server.wait(job)["version"] == 2
        second = server.http.patch("/api/v1/models/m/versions/2", json={"policy": {"alpha": 0.2}}).json()
        export = {"file": server.http.get("/api/v1/models/m/versions/1/export").content}
        for name in ("m", "new"):
            server.post(f"models/{name}/versions", files=export).raise_for_status()
        server.http.delete("/api/v1/models/m/versions/3").raise_for_status()
        watch(server, "new", retention_days=90)
        log_rows(server, "new")
        server.classify("m", XOR["rows"], version=1)
        server.service.recorder.flush()
        merge_files(server.service)
    # As an earlier release left it.
    for name in ("records/new.1", "numbers/new.last"):
        (server.home / "storage" / name).unlink()
    open_stores(server.service.settings)
    copy_database(older, database)

    before = files_in(server.home)
    open_stores(settings := server.service.settings)
    assert all(words in caplog.text for words in ("m version 2", "new version 1", "`nearplane recover`"))
    with InProcess(tmp_path) as server:
        assert server.wait(job)["error"]["code"] == "data_lost"
        sweep(server.service, -60)
        assert files_in(server.home) == before
        assert server.post("models/m/versions", files=export).json()["version"] == 4
        assert_problem(server.http.get("/api/v1/models/m/drift?version=1"), 503, "data_lost", "nearplane recover")

        assert list(recover(settings, discard=False))[-1] == "The database knows every file in the storage."
        sweep(server.service, -60)
        assert server.get("models/m/versions/2") == second
        assert server.classes("new", XOR["rows"], outputs="class") == XOR["labels"]
        assert server.get(f"datasets/{second['dataset']}")["rows"] == 4
        assert server.get("models/m/drift", version=1)["rows"] == 8
        assert (server.get("models/new/drift")["rows"], server.get("models/new/monitoring")["retention_days"]) == (
            8,
            90,
        )

        (stranger := server.home / "storage/models/copied-by-hand").touch()
        assert "copied-by-hand" in list(recover(settings, discard=False))[-1]
        assert (list(recover(settings, discard=True)), stranger.exists()) == (["Removed 1 file."], False)


@pytest.mark.system
def test_the_commands_refuse_what_would_lose_data(tmp_path):
    def run(*arguments):
        return subprocess.run([NEARPLANE, *arguments], cwd=tmp_path, env=environment(), capture_output=True, text=True)

    with InProcess(tmp_path) as server:
        server.train("m", XOR | QUICK)
        assert run("backup", "saved", "--home", server.home).returncode == 0
    assert "exists already" in run("backup", "saved", "--home", server.home).stderr
    assert "is no backup" in run("restore", ".", "--home", "new").stderr
    shutil.rmtree(server.home)
    assert run("restore", "saved", "--home", server.home).returncode == 0
    with InProcess(tmp_path) as server:
        assert server.classes("m", XOR["rows"]) == XOR["labels"]
