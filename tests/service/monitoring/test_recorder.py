import csv
import io
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from in_process import InProcess
from live import XOR, assert_problem, eventually
from nearplane_service.backup import recover
from nearplane_service.monitoring.files import Predictions, merge_files, read_period
from nearplane_service.platform.errors import Unavailable
from nearplane_service.registry.logs import Period
from watching import ids_of, tell, watch


def logged(server, name):
    server.service.recorder.flush()
    parts = read_period(server.service, server.service.logs.period(name, None, None), list)
    return Predictions.join(parts) if parts else None


def stored(server):
    return list((server.home / "storage" / "logs").glob("*"))


@pytest.fixture(scope="module")
def export(server, xor):
    return server.http.get(f"/api/v1/models/{xor}/versions/1/export").content


@pytest.fixture
def copy(export, request):
    def add(server):
        name = request.node.name.partition("[")[0][-40:].strip("_")
        assert server.post(f"models/{name}/versions", files={"file": export}).status_code == 201
        return name

    return add


def test_the_log_is_off_until_it_is_turned_on_and_keeps_what_is_left_out(server, copy):
    name = copy(server)
    assert server.get(f"models/{name}/monitoring") == {"log": False, "sample": 1, "retention_days": 30}
    assert ids_of(server.classify(name, XOR["rows"])) == [None] * 4
    assert [one["code"] for one in server.classify(name, XOR["rows"], outputs="id")["warnings"]] == ["log_off"]
    watch(server, name, retention_days=365)
    assert server.classify(name, XOR["rows"], outputs="id")["warnings"] == []
    assert len(set(ids_of(server.classify(name, XOR["rows"])))) == 4
    assert watch(server, name, log=False) == {"log": False, "sample": 1, "retention_days": 365}
    assert ids_of(server.classify(name, XOR["rows"])) == [None] * 4
    assert len(logged(server, name).ids) == 8
    for wrong in ({"sample": 1.5}, {"retention_days": 0}, {"log": "yes"}):
        assert_problem(server.http.put(f"/api/v1/models/{name}/monitoring", json=wrong), 422, "invalid_request")
    assert_problem(server.http.put("/api/v1/models/absent/monitoring", json={"log": True}), 404, "unknown_model")


def test_every_way_in_is_logged_as_it_was_answered(server, copy):
    watch(server, name := copy(server))
    path, rows = f"models/{name}/classify", np.random.default_rng(0).random((6000, 2)).tolist()
    whole = server.classify(name, rows)["predictions"]
    ids = [prediction["id"] for prediction in whole]
    for row in rows[:2]:
        ids += ids_of(server.classify(name, [row], outputs="class"))
    ids += ids_of(server.post(path, files={"file": ("rows.csv", b"1,0\n0,0\n")}).json())
    table = server.post(f"{path}?outputs=class,id", {"rows": [[0, 1]]}, headers={"Accept": "text/csv"})
    ids += [line["id"] for line in csv.DictReader(io.StringIO(table.text))]
    tensor = {"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [1, 1]}
    answer = server.http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor], "outputs": [{"name": "id"}]})
    ids += answer.json()["outputs"][0]["data"]

    lines = logged(server, name)
    assert lines.ids.tolist() == ids
    assert lines.rows.tolist() == [*rows, *rows[:2], [1, 0], [0, 0], [0, 1], [1, 1]]
    again = [*whole, *whole[:2]]
    assert lines.targets[:6002].tolist() == [prediction["class"] for prediction in again]
    assert lines.probabilities[:6002] == pytest.approx(np.array([prediction["probabilities"] for prediction in again]))
    assert lines.p_values[:6002] == pytest.approx([prediction["novelty"]["p_value"] for prediction in again])
    metrics = server.metrics()
    assert metrics["nearplane_logged_rows_total", name] == len(ids)
    assert metrics["nearplane_version_predictions_total", "1", name, "1"] == lines.targets.sum()
    assert metrics["nearplane_predictions_total", "1", name] == lines.targets.sum()


def test_a_csv_answer_keeps_its_columns_and_a_refused_call_leaves_nothing(server, copy):
    name = copy(server)
    call = {"body": {"rows": [[0, 1]]}, "headers": {"Accept": "text/csv"}}
    before = server.post(f"models/{name}/classify", **call).text
    watch(server, name)
    assert server.post(f"models/{name}/classify", **call).text == before
    assert server.post(f"models/{name}/classify", {"rows": [[0, 1], [1, "x"]]}).status_code == 422
    assert len(logged(server, name).ids) == 1


def test_a_call_can_stay_out_of_the_log(server, copy):
    watch(server, name := copy(server))
    assert ids_of(server.classify(name, XOR["rows"], log=False)) == [None] * 4
    tensor = {"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}
    trial = {"inputs": [tensor], "outputs": [{"name": "id"}], "parameters": {"log": False}}
    assert server.http.post(f"/v2/models/{name}/infer", json=trial).json()["outputs"][0]["data"] == [""]
    assert server.post(f"models/{name}/classify", files={"file": b"1,0\n"}, data={"log": "false"}).status_code == 200
    assert logged(server, name) is None


def test_every_row_of_an_answer_that_outgrows_the_buffer_is_logged(tmp_path, copy):
    with InProcess(tmp_path, no_worker=True, log_buffer_bytes=20 * 2**20) as server:
        watch(server, name := copy(server))
        file = {"file": b"a,b\n" + b"0,1\n" * 160_000}
        answer = server.post(f"models/{name}/classify?outputs=id", files=file, headers={"Accept": "text/csv"})
        ids = [line.partition(",")[0] for line in answer.text.splitlines()[1:]]
        assert sorted(logged(server, name).ids) == ids
        assert len(set(ids)) == 160_000


@pytest.mark.parametrize("damage", [lambda old: old[:-20], lambda old: b"", lambda old: old[:60] + b"xx" + old[62:]])
def test_a_damaged_file_is_named_and_can_be_dropped(tmp_path, copy, damage):
    with InProcess(tmp_path, no_worker=True) as server:
        watch(server, name := copy(server))
        tell(server, name, ids_of(server.classify(name, XOR["rows"])), XOR["labels"])
        server.service.recorder.flush()
        (file,) = stored(server)
        file.write_bytes(damage(file.read_bytes()))
        server.classify(name, [[0, 1]])
        for route in ("drift", "feedback"):
            assert_problem(server.http.get(f"/api/v1/models/{name}/{route}"), 503, "data_lost", file.name, "recover")
        merge_files(server.service)
        assert "4 rows" in " ".join(recover(server.service.settings, discard=False))
        assert server.get(f"models/{name}/drift")["rows"] == 1


def test_the_log_across_midnight_and_its_retention(tmp_path, copy, monkeypatch):
    def set_clock(seconds):
        clock = SimpleNamespace(
            time=lambda: midnight + seconds, time_ns=lambda: round((midnight + seconds) * 1000) * 10**6
        )
        for module in ("inference.logged", "registry.logs"):
            monkeypatch.setattr(f"nearplane_service.{module}.time", clock)

    def rows_by(route, items, key, **query):
        return [(item[key][:13], item["rows"]) for item in server.get(f"models/{name}/{route}", **query)[items]]

    midnight = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
    with InProcess(tmp_path, no_worker=True, cleanup_age=0.6) as server:
        watch(server, name := copy(server), retention_days=1)
        ids = []
        for seconds in (-2, -0.001, 0, 2, 3):
            set_clock(seconds)
            ids += ids_of(server.classify(name, [[0, 1]]))
            if abs(seconds) == 2:
                server.service.recorder.flush()
        assert tell(server, name, ids, [1, 0, 1, 1, 1])["accepted"] == 5
        server.service.recorder.flush()
        eventually(lambda: len(stored(server)) == 2)
        assert rows_by("traffic", "items", "start") == [("2024-12-31T00", 2), ("2025-01-01T00", 3)]
        assert rows_by("traffic", "items", "start", step="hour") == [("2024-12-31T23", 2), ("2025-01-01T00", 3)]
        assert rows_by("feedback", "days", "day") == [("2024-12-31", 2), ("2025-01-01", 3)]
        assert [day["accuracy"] for day in server.get(f"models/{name}/feedback")["days"]] == [0.5, 1]
        for query, rows in (({"since": "2025-01-01"}, 3), ({"until": "2025-01-01T01:00+01:00"}, 2)):
            assert [server.get(f"models/{name}/{route}", **query)["rows"] for route in ("drift", "feedback")] == [
                rows
            ] * 2

        set_clock(86_400)
        assert rows_by("feedback", "days", "day") == [("2025-01-01", 3)]
        assert tell(server, name, ids, [1] * 5)["unknown"] == ids[:2]
        eventually(lambda: len(stored(server)) == 1)
        watch(server, name, retention_days=30)
        assert rows_by("traffic", "items", "start") == [("2025-01-01T00", 3)]
        set_clock(31 * 86_400)
        eventually(lambda: not stored(server))
        assert server.service.logs.count_labels(Period(name, 0, 2**40))[0] == 0


def test_only_the_sampled_rows_have_ids(server, copy):
    watch(server, name := copy(server), sample=0.25)
    ids = ids_of(server.classify(name, [[row, 0] for row in range(2000)]))
    lines = logged(server, name)
    assert 350 < len(lines.ids) < 650
    assert [ids[int(row)] for row in lines.rows[:, 0]] == lines.ids.tolist() == list(filter(None, ids))


def test_small_files_are_merged_and_expire(server, copy):
    watch(server, name := copy(server))
    for row in XOR["rows"]:
        server.classify(name, [row])
        before = logged(server, name)
    merge_files(server.service)
    files = server.service.logs.files(server.service.logs.period(name, None, None))
    assert len(files) == len({file.hour for file in files})
    assert logged(server, name).ids.tolist() == before.ids.tolist()
    watch(server, name, retention_days=1e-9)
    watch(server, name, retention_days=30)
    assert logged(server, name) is None
    assert not any((server.home / "storage" / file.key).exists() for file in files)


def test_a_full_buffer_drops_rows_an_outage_none_and_a_stop_writes_the_rest(tmp_path, copy):
    with InProcess(tmp_path, no_worker=True, log_buffer_bytes=2000) as server:
        watch(server, name := copy(server))
        server.get(f"models/{name}/versions/1/units")
        (server.home / "storage").rename(tmp_path / "away")
        assert all(server.classes(name, [[0, 1]]) == [1] for _ in range(10))
        with pytest.raises(Unavailable):
            server.service.recorder.flush()
        assert server.metrics()["nearplane_log_dropped_rows_total", name] == 8
        (tmp_path / "away").rename(server.home / "storage")
        assert len(logged(server, name).ids) == 2
        server.classify(name, [[0, 1]])
    with InProcess(tmp_path, no_worker=True) as server:
        assert len(logged(server, name).ids) == 3


@pytest.mark.parametrize("what", ["", "/versions/1", "/monitoring"])
def test_deleting_removes_the_rows_and_those_still_to_be_written(tmp_path, copy, what):
    with InProcess(tmp_path, no_worker=True) as server:
        watch(server, name := copy(server))
        server.classify(name, XOR["rows"])
        assert logged(server, name)
        server.classify(name, XOR["rows"])
        assert server.http.delete(f"/api/v1/models/{name}{what}").status_code == 204
        copy(server)
        assert not server.get(f"models/{name}/monitoring")["log"]
        watch(server, name)
        assert logged(server, name) is None
        assert stored(server) == []
