import io
import json
import pickle
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest

from live import QUICK, XOR, assert_problem, eventually, is_gone, slow

FLIPPED = XOR | QUICK | {"labels": [1, 1, 0, 0]}


def alias(server, name, which, version):
    return server.http.put(f"/api/v1/models/{name}/aliases/{which}", json={"version": version})


def delete(server, path):
    return server.http.delete(f"/api/v1/models/{path}")


def test_a_pinned_default_holds_against_training_until_it_is_moved(server):
    server.train("pinned", XOR | QUICK)
    assert alias(server, "pinned", "default", 1).json() == {
        "model": "pinned",
        "alias": "default",
        "version": 1,
        "warnings": [],
    }
    assert server.classes("pinned", [[0, 1]]) == [1]
    assert server.train("pinned", FLIPPED)["serving"] is False
    assert (server.classes("pinned", [[0, 1]]), server.classes("pinned", [[0, 1]], version="latest")) == ([1], [0])

    for version in (2, 1):
        alias(server, "pinned", "default", version)
        assert server.classify("pinned", [[0, 1]])["version"] == version
    alias(server, "pinned", "staging", 2)
    model = server.get("models/pinned")
    assert (model["aliases"], model["serving_version"]) == ({"default": 1, "staging": 2}, 1)
    assert server.get("models/pinned/versions/staging")["aliases"] == ["staging"]

    assert delete(server, "pinned/aliases/default").status_code == 204
    assert server.classify("pinned", [[0, 1]])["version"] == 2
    assert_problem(delete(server, "pinned/aliases/default"), 404, "unknown_alias", "default")
    assert_problem(alias(server, "pinned", "default", 3), 404, "unknown_version")
    assert_problem(alias(server, "pinned", "latest", 1), 422, "reserved_alias")
    assert_problem(alias(server, "pinned", "7up", 1), 422, "invalid_request", "alias")


def test_a_deleted_version_is_gone_and_its_number_is_never_reused(server):
    jobs = [server.train("pruned", body) for body in (XOR | QUICK, FLIPPED)]
    alias(server, "pruned", "keep", 1)
    assert server.classify("pruned", [[0, 1]])["version"] == server.classify("pruned", [[0, 1]], version=2)["version"]
    assert_problem(delete(server, "pruned/versions/1"), 409, "version_has_alias", "keep")
    assert delete(server, "pruned/versions/2").status_code == 204
    assert server.classify("pruned", [[0, 1]])["version"] == 1
    assert_problem(server.post("models/pruned/classify?version=2", {"rows": [[0, 1]]}), 404, "unknown_version")

    assert delete(server, "pruned").status_code == 204
    assert_problem(server.post("models/pruned/classify", {"rows": [[0, 1]]}), 404, "unknown_model")
    assert_problem(delete(server, "pruned"), 404, "unknown_model")
    assert not [path for job in jobs for path in (server.home / "storage/models").glob(f"{job['id']}*")]
    assert server.train("pruned", FLIPPED)["version"] == 3
    assert (server.classes("pruned", [[0, 1]]), server.get("models/pruned")["aliases"]) == ([0], {})


def test_a_model_deleted_during_training_does_not_come_back(server):
    running, queued = server.submit("doomed", slow()), server.submit("doomed", XOR | QUICK)
    child = server.child(running)
    assert delete(server, "doomed").status_code == 204
    eventually(lambda: is_gone(child))
    server.train("after-the-doomed", XOR | QUICK)
    assert [server.wait(job)["status"] for job in (running, queued)] == ["cancelled"] * 2
    assert_problem(server.http.get("/api/v1/models/doomed"), 404, "unknown_model")


@pytest.fixture(scope="module")
def export(server):
    rows = [[row % 7, "uvw"[row % 3], row * row % 11] for row in range(60)]
    server.train("exported", {"rows": rows, "labels": ["big" if row[0] > 3 else "small" for row in rows]})
    response = server.http.get("/api/v1/models/exported/versions/latest/export")
    assert response.headers["content-disposition"] == 'attachment; filename="exported-1.npz"'
    return response.content


def test_an_import_answers_as_its_export_did(server, export):
    assert all(array.dtype != object for array in np.load(io.BytesIO(export), allow_pickle=False).values())
    response = server.post("models/imported/versions", files={"file": export})
    assert response.status_code == 201
    theirs, ours = server.get("models/exported/versions/1"), server.http.get(response.headers["location"]).json()
    assert ours == theirs | {"model": "imported", "job": None, "created_at": ours["created_at"]}
    rows = [[1, "u", 2], [6, "new", None]]
    assert server.classify("imported", rows) == server.classify("exported", rows) | {"model": "imported"}
    assert server.get("models/imported/versions/1/history") == server.get("models/exported/versions/1/history")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def changed(export, **arrays):
    np.savez(buffer := io.BytesIO(), **dict(np.load(io.BytesIO(export))) | arrays)
    return buffer.getvalue()


def test_an_import_is_not_trusted(server, export, tmp_path):
    arrays, payload = np.load(io.BytesIO(export)), Payload(tmp_path / "ran")
    about = json.loads(arrays["report"].tobytes())
    about["report"]["metrics"]["train"]["accuracy"] = float("nan")
    with zipfile.ZipFile(boastful := io.BytesIO(), "w") as archive, archive.open("centers.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    for content, words in (
        (pickle.dumps(payload), "not a Nearplane export"),
        (changed(export, support=np.array([payload])), "pickled"),
        (export[: len(export) // 2], "not a Nearplane export"),
        (boastful.getvalue(), "doesn't match its size"),
        (changed(export, **{"units.centers": arrays["units.centers"] * np.nan}), "not finite"),
        (changed(export, **{"units.centers": arrays["units.centers"][:, 1:]}), "shape"),
        (changed(export, unit_classes=arrays["unit_classes"] + 1), "unit_classes"),
        (changed(export, report=np.frombuffer(json.dumps(about).encode(), np.uint8)), "accuracy"),
        (changed(export, report=np.zeros(3, np.uint8)), "report"),
    ):
        assert_problem(server.post("models/untrusted/versions", files={"file": content}), 422, "invalid_model", words)
    assert not payload.path.exists()
    assert_problem(server.http.get("/api/v1/models/untrusted"), 404, "unknown_model")


def test_an_import_or_a_note_that_a_delete_follows_at_once_is_still_answered(server, xor, monkeypatch):
    export = {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}
    write = server.service.database.write

    @contextmanager
    def write_and_delete():
        with write() as connection:
            yield connection
        if server.service.catalog.numbers("raced"):
            monkeypatch.undo()
            assert server.http.delete("/api/v1/models/raced").status_code == 204

    monkeypatch.setattr(server.service.database, "write", write_and_delete)
    imported = server.post("models/raced/versions", files=export)
    assert (imported.status_code, imported.json()["version"]) == (201, 1)
    server.post("models/raced/versions", files=export).raise_for_status()
    monkeypatch.setattr(server.service.database, "write", write_and_delete)
    noted = server.http.patch("/api/v1/models/raced/versions/2", json={"description": "Gone"})
    assert (noted.status_code, noted.json()["description"]) == (200, "Gone")
