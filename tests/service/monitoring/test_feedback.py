import time
from datetime import UTC, datetime

import pytest

from in_process import InProcess
from live import PATIENCE, QUICK, XOR, assert_problem, eventually
from nearplane_service.client import Client
from nearplane_service.monitoring import summaries
from watching import ids_of, sample, tell, train, watch


def serve(server, name, rows, labels, **params):
    return tell(server, name, ids_of(server.classify(name, rows, **params)), labels)


@pytest.mark.parametrize("fields", [{}, {"method": "one_class", "params": {"target": "a"}}])
def test_live_scores_are_those_of_evaluate(server, fields):
    train(server, name := f"live-{len(fields)}", **fields)
    assert server.get(f"models/{name}/feedback") | {"model": 0} == {
        "model": 0, "rows": 0, "accuracy": None, "versions": [], "days": [], "warnings": []
    }  # fmt: skip
    rows, labels = sample(1, kinds=("a", "b", "c", "new"))
    receipt = serve(server, name, rows, labels, alpha=0.2, outputs="class")
    assert [warning["code"] for warning in receipt["warnings"]] == ([] if fields else ["unknown_class"])
    live = server.get(f"models/{name}/feedback", since="1h")
    expected = server.post(f"models/{name}/evaluate?alpha=0.2", {"rows": rows, "labels": labels}).json()
    # The log has the verdicts that were given, and no claim that nobody made.
    expected["verdicts"] = {key: share for key, share in expected["verdicts"].items() if "claims" not in key}
    for key in expected.keys() - {"model", "version", "reading", "warnings", "claims", "min_probability", "seen_rows"}:
        assert live[key] == live["versions"][0][key] == expected[key], key


def test_scores_by_version_and_day_outlive_the_version(server, monkeypatch):
    train(server, name := "live-days")
    rows, _ = sample(2)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: int((time.time() - 2 * 86_400) * 1e9))
        first = server.classify(name, rows[:20])
    tell(server, name, ids_of(first), [prediction["class"] for prediction in first["predictions"]])
    server.train(name, {"rows": [[0], [1], [5], [6]], "labels": ["z", "z", "b", "b"]} | QUICK)
    serve(server, name, [[0], [6], [6], [6], [6]], ["z", "z", "z", "z", "b"])
    assert server.http.delete(f"/api/v1/models/{name}/versions/1").status_code == 204

    live = server.get(f"models/{name}/feedback")
    assert (live["rows"], live["accuracy"], live["confusion"]["classes"]) == (25, 22 / 25, ["b", "z", "a", "c"])
    assert [(one["version"], one["accuracy"]) for one in live["versions"]] == [(1, 1), (2, 0.4)]
    assert [(day["rows"], day["versions"][0]["version"]) for day in live["days"]] == [(20, 1), (5, 2)]
    tomorrow = datetime.fromtimestamp(time.time() - 86_400, UTC)
    for query, count in [({"since": "24h"}, 5), ({"until": tomorrow.isoformat()}, 20), ({"version": "latest"}, 5)]:
        assert server.get(f"models/{name}/feedback", **query)["rows"] == count
    traffic = server.get(f"models/{name}/traffic")["items"]
    assert [(item["version"], item["rows"]) for item in traffic] == [(1, 20), (2, 5)]
    assert traffic[1]["classes"] == [{"class": "b", "rows": 4}, {"class": "z", "rows": 1}]
    dataset = server.post("datasets", {"feedback": name}).json()
    assert (dataset["rows"], dataset["warnings"][-1]["code"]) == (5, "other_features")
    assert_problem(server.http.get(f"/api/v1/models/{name}/feedback?since=soon"), 422, "invalid_request", "24h")
    assert_problem(server.http.get(f"/api/v1/models/{name}/feedback?sinse=1h"), 422, "unknown_field")

    watch(server, name, retention_days=1)
    assert server.get(f"models/{name}/feedback")["rows"] == 5
    assert tell(server, name, ids_of(first)[:1], ["a"])["unknown"] == ids_of(first)[:1]


def test_labelled_rows_make_a_data_set_that_trains(server):
    train(server, name := "live-data")
    assert_problem(server.post("datasets", {"feedback": name}), 422, "no_feedback")
    rows, labels = sample(3, kinds=("a", "b", "c", "new"))
    rows[0]["site"], rows[1]["site"], rows[2]["x"] = "9", None, None
    server.classify(name, rows[:7])
    serve(server, name, rows, labels)
    dataset = server.post("datasets", {"feedback": name}).json()
    assert [column["name"] for column in dataset["columns"]] == ["prediction_id", "x", "y", "site", "kind"]
    assert dataset["rows"] == 60
    expected = [[*row.values(), label] for row, label in zip(rows[:4], labels, strict=False)]
    assert [row[1:] for row in dataset["preview"][:4]] == expected
    server.train(name, {"dataset": dataset["id"], "method": "flats"})
    version = server.get(f"models/{name}/versions/2")
    assert (version["classes"], version["features"][2]["categories"]) == (["a", "b", "c", "new"], ["1", "2", "9"])


def test_learning_takes_each_labelled_row_once_however_late_its_label_comes(server):
    def learn():
        job = client.wait(client.model(name).log.learn()["id"])
        return client.model(name, job["version"])

    train(server, name := "live-learn", keep_data=True)
    rows, labels = sample(5, count=25)
    ids = ids_of(server.classify(name, rows))
    with Client(server.url) as client:
        tell(server, name, ids[10:], labels[10:])
        assert learn().describe()["rows"] == 75
        tell(server, name, ids[:11], [*labels[:10], "corrected"])
        third = learn()
        learnt = {row["id"]: row["label"] for row in third.training_rows() if row["id"]}
        assert learnt == dict(zip(ids, labels, strict=True)) | {ids[10]: "corrected"}
        version = third.describe()
        assert (version["rows"], [feature["name"] for feature in version["features"]]) == (85, ["x", "y", "site"])
        assert "added 10 logged rows to the 15" in str(version["warnings"])
        assert learn().describe()["data_hash"] == version["data_hash"]


def test_scoring_takes_no_more_memory_for_more_labels(server, xor, monkeypatch):
    monkeypatch.setattr("nearplane_service.monitoring.summaries._MOST_RANKED", 1000)
    monkeypatch.setattr("nearplane_service.monitoring.recorder.merge_files", lambda backend: None)
    name, export = "live-many", server.http.get(f"/api/v1/models/{xor}/versions/1/export").content
    server.post(f"models/{name}/versions", files={"file": export})
    watch(server, name)
    parts = []
    for _ in range(8):
        serve(server, name, 100 * XOR["rows"], 100 * [0, 0, 1, 0], outputs="class")
        server.service.recorder.flush()
    add = summaries._Tally.add  # noqa: SLF001
    monkeypatch.setattr(summaries._Tally, "add", lambda tally, part: (parts.append(tally), add(tally, part)))  # noqa: SLF001
    live = server.get(f"models/{name}/feedback")
    assert (live["rows"], live["accuracy"], live["confusion"]["counts"]) == (3200, 0.75, [[1600, 800], [0, 800]])
    assert (len(parts), len(parts[0].outcomes)) == (8, 3)
    assert 400 < sum(len(labels) for labels, _ in parts[0].ranked) < 600


def test_labels_come_in_a_file_as_a_spreadsheet_saves_the_answer(server):
    train(server, name := "live-file", keep_data=True)
    rows, labels = sample(4, count=6)
    ids, path = ids_of(server.classify(name, rows)), f"models/{name}/feedback"
    lines = [f"{given};a;{label};" for given, label in zip(ids, labels, strict=True)]
    lines = ["ID;predicted_class;Kind;warnings", *lines[:5], f"{ids[5]};a;;", ";a;b;", "gone;a;b;"]
    receipt = server.post(path, files={"file": "\r\n".join(lines).encode("utf-8-sig")}).json()
    assert (receipt["accepted"], receipt["unknown"]) == (5, ["gone"])
    assert [one["support"] for one in server.get(path)["per_class"]] == [2, 2, 1]
    assert (
        server.post(f"{path}?label=truth", files={"file": f"truth,id\nc,{ids[5]}\n".encode()}).json()["accepted"] == 1
    )
    for content, code in [
        (f"id,predicted_class\n{ids[0]},a\n", "unknown_column"),
        ("row,label\n1,a\n", "unknown_column"),
        (f"id,label\n{ids[0]},\n", "no_labels"),
    ]:
        assert_problem(server.post(path, files={"file": content.encode()}), 422, code)
    server.train(name, {"dataset": server.post("datasets", {"feedback": name}).json()["id"], "extend": "1"})
    assert server.get(f"models/{name}/versions/2")["rows"] == 66


def test_any_replica_takes_feedback_early_or_twice_and_reports_unknown_ids(stores, tmp_path, server, xor, monkeypatch):
    monkeypatch.setattr("nearplane_service.monitoring.feedback._PATIENCE", PATIENCE)
    export = {"file": server.http.get(f"/api/v1/models/{xor}/versions/1/export").content}
    settings = stores.settings | {"no_worker": True}
    with InProcess(tmp_path, **settings) as one, InProcess(tmp_path, **settings) as other:
        one.post("models/xor/versions", files=export)
        one.classify("xor", [[0, 1]])
        watch(other, "xor")
        eventually(lambda: ids_of(one.classify("xor", [[0, 1]])) != [None])
        ids = ids_of(one.classify("xor", XOR["rows"]))
        wrong = [ids[0][:15] + "0f"[ids[0][15] == "0"] + ids[0][16:], "", "\0"]
        receipt = tell(other, "xor", [*ids, *wrong], ["1"] * 7)
        assert (receipt["accepted"], receipt["unknown"]) == (4, wrong)
        assert tell(other, "xor", [ids[0], ids[0]], [1, 0])["accepted"] == 1
        for label, code in [("one", "label_type"), (None, "invalid_request"), (0.5, "continuous_label")]:
            assert_problem(other.post("models/xor/feedback", {"items": [{"id": ids[1], "label": label}]}), 422, code)
        live = other.get("models/xor/feedback")
        assert (live["rows"], live["accuracy"], live["warnings"]) == (4, 0.75, [])
        assert other.get("models/xor/drift", since="1h")["rows"] == 5
        assert other.post("datasets", {"feedback": "xor"}).json()["rows"] == 4

        assert other.http.delete("/api/v1/models/xor").status_code == 204
        assert other.service.storage.list("logs") == {}
        one.post("models/xor/versions", files=export)
        watch(one, "xor")
        assert tell(one, "xor", ids, XOR["labels"])["unknown"] == ids


def test_labels_are_stored_in_parts_and_none_is_lost(server, xor, monkeypatch):
    monkeypatch.setattr("nearplane_service.registry.logs._LABELS_AT_ONCE", 3)
    name, export = "live-parts", server.http.get(f"/api/v1/models/{xor}/versions/1/export").content
    server.post(f"models/{name}/versions", files={"file": export})
    watch(server, name)
    assert serve(server, name, 2 * XOR["rows"], 2 * XOR["labels"])["accepted"] == 8
    assert server.get(f"models/{name}/feedback")["rows"] == 8
