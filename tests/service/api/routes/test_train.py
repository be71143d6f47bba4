import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from live import PATIENCE, QUICK, XOR, assert_problem

CSV = b"id,a,b,kind\n1,0,0,same\n2,1,1,same\n3,0,1,other\n4,1,0,other\n"
FORM = {"method": "planes", "params": json.dumps(QUICK["params"]), "ignore": "id"}


def test_train_answers_202_with_a_job_and_its_location(server):
    response = server.post("models/accepted/train", XOR | QUICK)
    assert response.status_code == 202
    assert response.json()["status"] in ("queued", "running")
    job = server.http.get(response.headers["location"], params={"wait": PATIENCE}).json()
    assert job["id"] == response.json()["id"]
    assert (job["status"], job["progress"], job["version"], job["serving"]) == ("succeeded", 1, 1, True)
    assert job["error"] is None
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert not list((server.home / "storage" / "uploads").glob(f"{job['id']}*"))


def test_a_file_trains_on_its_last_column_and_scores_its_validation_file(server):
    flipped = b"kind,b,a\nother,0,0\nsame,1,1\n"
    response = server.post(
        "models/filed/train", files={"file": CSV, "validation_file": flipped}, data=FORM, params={"wait": PATIENCE}
    )
    assert response.status_code == 202
    assert (response.json()["status"], response.json()["label"]) == ("succeeded", "kind")
    version = server.get("models/filed/versions/1")
    assert [feature["name"] for feature in version["features"]] == ["a", "b"]
    assert version["classes"] == ["other", "same"]
    assert (version["metrics"]["train"]["accuracy"], version["metrics"]["validation"]["accuracy"]) == (1, 0.5)

    inline = XOR | QUICK | {"labels": ["same", "same", "other", "other"]}
    server.train("filed", inline)
    assert server.get("models/filed/versions/2")["data_hash"] == version["data_hash"]
    assert server.get("models/filed/versions/2/units") == server.get("models/filed/versions/1/units")


def test_a_column_of_subclasses_gives_one_unit_each(server):
    lines = {"low": (0, "outer"), "middle": (1, "inner"), "high": (2, "outer")}
    rows = [{"x": x, "y": y, "line": line, "is": label} for line, (y, label) in lines.items() for x in range(4)]
    server.train("lines", {"rows": rows, "label": "is", "method": "planes", "params": {"subclass": "line"}})
    answer = server.classify("lines", [[9, 0.1], [9, 0.9], [-9, 2.2]])
    assert sorted(answer["unit_classes"]) == ["inner", "outer", "outer"]
    assert [prediction["class"] for prediction in answer["predictions"]] == ["outer", "inner", "outer"]


def test_a_repeated_idempotency_key_returns_the_first_job(server):
    def submit(_):
        return server.submit("repeated", files={"file": CSV}, data=FORM, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as pool:
        (job,) = set(pool.map(submit, range(6)))
    assert server.wait(job)["version"] == 1
    assert submit(None) == job
    assert len(server.get("jobs", model="repeated")["items"]) == 1
    for name, data in (("repeated", FORM | {"seed": "1"}), ("another-model", FORM)):
        response = server.post(
            f"models/{name}/train", files={"file": CSV}, data=data, headers={"Idempotency-Key": "once"}
        )
        assert_problem(response, 422, "idempotency_key_reused", job)


def with_cell(cell):
    return {"rows": [[0, 0], [1, 1], [0, cell], [1, 0]]}


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"rows": []}, "no_rows", []),
        ({"rows": [[], [], [], []]}, "empty_row", ["row 1"]),
        ({"rows": [0, 1, 0, 1]}, "invalid_row", ["row 1"]),
        ({"rows": [[0, 0], [1], [0, 1], [1, 0]], "feature_names": None}, "wrong_width", ["row 2 has 1 value;"]),
        ({"feature_names": ["a"]}, "wrong_width", ["feature_names has 1"]),
        ({"feature_names": ["a", "a"]}, "duplicate_column", ["'a'"]),
        (with_cell(float("nan")), "not_finite", ["row 3", "'b'", "NaN"]),
        (with_cell(float("-inf")), "not_finite", ["row 3", "-Infinity"]),
        (with_cell(1e308), "value_too_large", ["row 3", "1e+308"]),
        (with_cell(10**400), "value_too_large", ["row 3"]),
        (with_cell("one"), "not_a_number", ["row 3", "'b'", "'one'"]),
        (with_cell("1"), "not_a_number", ["row 3"]),
        (with_cell(True), "not_a_number", ["row 3", "true"]),
        (with_cell([1]), "not_a_number", ["an array"]),
        ({"labels": [0, 0, "1", "1"]}, "mixed_labels", ["row 1", "row 3"]),
        ({"labels": [0, 0, True, True]}, "mixed_labels", ["boolean"]),
        ({"labels": [0.5, 0.5, 1, 1]}, "continuous_label", ["row 1"]),
        ({"labels": [0, 1]}, "wrong_shape", ["2 labels for 4 rows"]),
        ({"labels": [1, 1, 1, 1]}, "one_class", []),
        ({"labels": None}, "no_labels", ["labels is required"]),
        ({"label": "a"}, "invalid_request", ["not both"]),
        ({"groups": [1, 2]}, "wrong_shape", []),
        ({"groups": [1, None, 2, 2]}, "missing_group", ["row 2"]),
        ({"ignore": ["c"]}, "unknown_column", ["'c'"]),
        ({"method": "svm"}, "unknown_method", ["svm", "paper"]),
        ({"method": "paper", "params": {"epoch": 3}}, "unknown_parameter", ["epoch"]),
        ({"method": "paper", "params": {"epochs": -1}}, "invalid_parameter", ["epochs"]),
        ({"method": "paper", "params": {"learning_rate": float("nan")}}, "invalid_parameter", ["learning_rate"]),
        ({"params": {"row_transform": "snv"}}, "invalid_parameter", ["snv", "3 numeric"]),
        ({"seed": -1}, "invalid_request", ["seed"]),
        ({"seed": float("nan")}, "invalid_request", ["seed"]),
        ({"lables": [0]}, "unknown_field", ["lables"]),
        ({"validation": {"rows": [[0]], "labels": [0]}}, "wrong_width", ["validation", "expects 2"]),
        ({"validation": {"rows": [[0, 0]], "labels": ["x"]}}, "label_type", ["validation", "'x'"]),
    ],
)
def test_bad_rows_are_refused_at_once(server, change, code, words):
    response = server.post("models/refused/train", content=json.dumps(XOR | change))
    assert_problem(response, 422, code, *words)
    assert server.get("jobs", model="refused")["items"] == []


@pytest.mark.parametrize(
    ("options", "status", "code", "word"),
    [
        ({"content": '{"rows": [[0, 1]'}, 400, "invalid_json", "line 1"),
        ({"content": ""}, 422, "invalid_request", "rows or file or dataset is required"),
        ({"content": b'{"rows": "\xff"}'}, 400, "invalid_json", "unicode"),
        ({"content": "[" * 100_000}, 422, "too_deep", "NEARPLANE_MAX_JSON_DEPTH"),
        ({"json": {"labels": [0]}}, 422, "invalid_request", "labels goes with rows"),
        ({"json": {"dataset": "none"}}, 404, "unknown_dataset", "'none'"),
        ({"json": XOR, "params": {"metod": "paper"}}, 422, "unknown_field", "'metod' is no query parameter"),
        ({"content": "[1]"}, 422, "invalid_request", "object"),
        ({"data": {"rows": "1"}}, 415, "unsupported_media_type", "Content-Type: application/json"),
        ({"content": "x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "bad_request", "boundary"),
        ({"files": {"table": CSV}}, 422, "unknown_field", "send it as `file`"),
        ({"files": {"file": (None, "sonar.csv")}}, 422, "invalid_request", "file=@"),
        ({"files": {"file": b""}}, 422, "no_rows", "empty"),
        ({"files": {"file": CSV}, "data": {"label": "knd"}}, 422, "unknown_column", "did you mean 'kind'"),
        ({"files": {"file": CSV}, "data": {"params": "{"}}, 400, "invalid_json", "params"),
        ({"files": {"file": CSV}, "data": {"params": "[]"}}, 422, "invalid_request", "object"),
        ({"files": {"file": CSV}, "data": {"seed": ["1", "2"]}}, 422, "invalid_request", "2 times"),
        ({"files": {"file": CSV}, "params": {"wait": 601}}, 422, "invalid_request", "wait"),
    ],
)
def test_bad_bodies_are_refused(server, options, status, code, word):
    assert_problem(server.post("models/refused/train", **options), status, code, word)


@pytest.mark.parametrize("name", ["Upper", "-dash", "a" * 65, "new%0A"])
def test_a_bad_name_is_refused(server, name):
    assert_problem(server.post(f"models/{name}/train", XOR), 422, "invalid_request", "name")


def test_a_fault_past_the_first_16_megabytes_fails_the_job_and_one_class_there_does_not(server):
    filler = b"x" * 2000
    start = b"a,note,kind\n" + b"".join(b"%d,%s,first\n" % (row, filler) for row in range(9_000))
    job = server.submit("late", files={"file": start + b"oops,x,second\n"}, data={"ignore": "note"})
    failed = server.wait(job)
    assert (failed["status"], failed["error"]["code"]) == ("failed", "not_a_number")
    assert "row 9001 (line 9002), column 'a'" in failed["error"]["detail"]
