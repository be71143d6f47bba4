import json

import pytest

from live import assert_problem

ROWS = "".join(f"{row % 5 / 2},{'spilt' if row == 9 else row / 4},{row % 3},{'ab'[row < 4]}\n" for row in range(24))
STRAY = {"file": ("stray.csv", f"x,note,w,kind\n{ROWS}")}


def test_a_column_that_is_no_use_as_a_feature_blocks_only_a_strict_upload(server):
    refusal = server.post("datasets", files=STRAY)
    assert_problem(refusal, 422, "not_a_number")
    dataset = server.post("datasets", files=STRAY, data={"lenient": "true"}).json()
    assert [column["fault"] for column in dataset["columns"]] == [None, refusal.json()["detail"], None, None]
    assert not any(column["left_out"] for column in dataset["columns"])
    assert dataset["preview"][9][:2] == [2, "spilt"]

    route = f"datasets/{dataset['id']}/review"
    assert_problem(server.post(route, {"label": "kind"}), 422, "not_a_number")
    review = server.post(route, {"label": "kind", "ignore": ["note"], "weight": "w"}).json()
    assert review["features"] == ["x"]
    assert review["classes"] == [{"class": "a", "rows": 14}, {"class": "b", "rows": 2}]


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, "1.5"])
def test_typed_cells_of_no_use_are_faults_too(server, cell):
    text = "\n".join(json.dumps({"odd": cell, "x": row, "kind": "ab"[row % 2]}) for row in range(4))
    dataset = server.post("datasets", files={"file": ("odd.jsonl", text)}, data={"lenient": "true"}).json()
    assert [column["name"] for column in dataset["columns"] if column["fault"]] == ["odd"]
