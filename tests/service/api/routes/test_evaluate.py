import pytest

from live import XOR, assert_problem


def test_scores_count_the_rows_by_their_true_class(server, xor):
    scores = server.post(f"models/{xor}/evaluate", {"rows": XOR["rows"], "labels": [0, 1, 1, 1]}).json()
    assert scores["accuracy"] == 0.75
    assert scores["confusion"] == {"classes": [0, 1], "counts": [[1, 0], [1, 2]]}
    expected = {"class": 0, "support": 1, "precision": 0.5, "recall": 1, "f1": 2 / 3, "specificity": 2 / 3}
    assert {name: scores["per_class"][0][name] for name in expected} == pytest.approx(expected)
    assert scores["log_loss"] > 0


def test_a_file_and_objects_score_as_arrays_do(server, xor):
    expected = server.post(f"models/{xor}/evaluate", {"rows": [[0, 1], [1, 1]], "labels": [1, 1]}).json()
    file = b"truth,b,note,a\n1,1,x,0\n1.0,1,y,1\n"
    scores = server.post(f"models/{xor}/evaluate", files={"file": file}, data={"label": "truth"}).json()
    assert scores["reading"]["encoding"] == "utf-8"
    assert scores | {"reading": None} == expected
    objects = {"rows": [{"b": 1, "a": 0, "y": "1"}, {"a": 1, "b": 1, "y": "1"}], "label": "y"}
    assert server.post(f"models/{xor}/evaluate", objects).json() == expected


def test_a_class_that_the_model_lacks_counts_as_wrong(server, xor):
    scores = server.post(f"models/{xor}/evaluate", {"rows": [[0, 0], [0, 1], [1, 1]], "labels": [0, 5, None]}).json()
    assert (scores["rows"], scores["accuracy"], scores["confusion"]["classes"]) == (2, 0.5, [0, 1, 5])
    assert [warning["code"] for warning in scores["warnings"]] == ["unknown_class", "unlabelled_rows", "training_rows"]


def test_data_without_usable_labels_is_refused(server, xor):
    path = f"models/{xor}/evaluate"
    assert_problem(server.post(path, {"rows": [[0, 0]]}), 422, "no_labels")
    assert_problem(server.post(path, {"rows": [[0, 0]], "labels": ["no"]}), 422, "label_type", "'no'")
    assert_problem(server.post(path, files={"file": b"a,b\n0,1\n"}), 422, "no_labels", "'b' is a feature")
    assert_problem(server.post(path, {"rows": [[0]], "labels": [0]}), 422, "wrong_width", "expects 2")
