import pytest

from live import assert_problem
from nearplane_service.monitoring import recorder, summaries
from watching import sample, train, watch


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

    monkeypatch.setattr(summaries, "MOST_VALUES", 600)
    watch(server, name, log=False)
    part = server.get(path, version=2)
    assert (part["drifted"], part["rows"], part["novel_share"]) == (True, 90, logged["novel_share"])
    assert part["samples"] <= 30
    assert [warning["code"] for warning in part["warnings"]] == ["log_off"]
    assert_problem(server.http.get(f"/api/v1/{path}?version=9"), 404, "unknown_version")
