import numpy as np
import pandas as pd
import pytest

from live import assert_problem
from nearplane_service.monitoring import recorder
from watching import ids_of, sample, tell, train, watch


def test_logged_rows_get_the_answer_that_they_would_get_if_sent(server, monkeypatch):
    monkeypatch.setattr(recorder, "merge_files", lambda backend: None)
    train(server, name := "logged-drift")
    path = f"models/{name}/drift"
    nothing = server.get(path, since="24h")
    assert (nothing["rows"], nothing["drifted"], nothing["warnings"][0]["code"]) == (0, False, "no_rows")
    rows, _ = sample(1, count=90)
    server.classify(name, rows, outputs="class")
    assert not server.get(path, since="24h")["drifted"]

    moved = [row | {"y": row["y"] + 3} for row in rows]
    train(server, name)
    for start in range(0, 90, 10):
        server.classify(name, moved[start : start + 10])
        server.service.recorder.flush()
    logged, sent = server.get(path, since="24h"), server.post(path, {"rows": moved}).json()
    assert (logged["version"], logged["drifted"], logged["features"][0]["feature"]) == (2, True, "y")
    for key in ("rows", "p_value", "novel_share"):
        assert logged[key] == pytest.approx(sent[key])
    assert [warning["code"] for warning in logged["warnings"]] == ["other_versions"]
    assert (server.get(path, version=1)["drifted"], server.get(path, until="1h")["rows"]) == (False, 0)

    watch(server, name, log=False)
    assert [warning["code"] for warning in server.get(path, version=2)["warnings"]] == ["log_off"]
    assert_problem(server.http.get(f"/api/v1/{path}?version=9"), 404, "unknown_version")


def test_a_long_calm_period_hides_no_recent_change_and_a_sorted_file_is_none(server):
    def draw(count):
        labels = np.arange(count) * 2 // count
        return random.normal(size=(count, 3)) + np.outer(labels, [3, 0, 0]), labels.tolist()

    def send(rows):
        server.classify(name, rows.tolist(), outputs="class")
        return server.get(f"models/{name}/drift")

    random, name = np.random.default_rng(0), "calm"
    rows, labels = draw(400)
    server.train(name, {"rows": rows.tolist(), "labels": labels, "method": "flats", "params": {"units_per_class": 1}})
    watch(server, name)
    for count in (15_000, 15_000, 600):
        found = send(draw(count)[0])
        assert (found["drifted"], found["recent_rows"]) == (False, None)
    found = send(draw(120)[0] + [0, 0, 3])
    assert (found["drifted"], found["rows"], found["recent_rows"]) == (True, 30_720, 120)
    assert found["features"][0]["shift"] == pytest.approx(3, abs=0.4)


def test_columns_that_were_constant_are_logged_and_watched_and_never_refused(server):
    def table(seed, **columns):
        rows, labels = sample(seed)
        frame = pd.DataFrame(rows).assign(**{"lead": 0.0, "line": "north"} | columns, kind=labels)
        return {"file": frame.to_csv(index=False).encode()}

    def moved(found):
        return [(one["feature"], one["change"]) for one in found["features"] if one["moved"]]

    server.train(name := "constant", files=table(0), data={"method": "flats", "categorical": "site"})
    watch(server, name)
    assert not server.post(f"models/{name}/drift", files=table(1)).json()["drifted"]
    changed = table(1, lead=["n.d.", None, *[50.0] * 58], line="south")
    expected = [("lead", "mean"), ("line", "unseen")]
    assert moved(server.post(f"models/{name}/drift", files=changed).json()) == expected
    tell(server, name, ids_of(server.post(f"models/{name}/classify", files=changed).json()), sample(1)[1])
    assert moved(server.get(f"models/{name}/drift")) == expected
    preview = server.post("datasets", {"feedback": name}).json()["preview"]
    assert [row[-3:-1] for row in preview[:3]] == [[None, "south"], [None, "south"], [50, "south"]]
    first, second = sample(2, count=2)[0]
    assert len(server.classes(name, [first | {"lead": 1}, second])) == 2
