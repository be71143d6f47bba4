import io

import pytest

from live import XOR
from nearplane.errors import InvalidInput
from nearplane_service.client import Client
from nearplane_service.jobs.kinds.train.inputs import read_inputs
from nearplane_service.jobs.kinds.train.spec import DATA, TrainSpec
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload


def read(text, **fields):
    source = Upload(io.BytesIO(text.encode()), ReadOptions())
    return read_inputs(TrainSpec("planes", {}, 0, **fields), {DATA: source}, Limits())


def test_weights_have_mean_1_and_0_leaves_out_a_row_and_a_class_of_such_rows():
    inputs = read("x;w;y\n1;0,5;a\n2;0;b\n3;;\n\n4;1,5;c\n", weight="w")
    assert [feature.name for feature in inputs.data.features] == ["x"]
    assert (inputs.data.classes, inputs.data.targets.tolist()) == (("a", "c"), [0, 1])
    assert inputs.data.weights.tolist() == [0.5, 1.5]
    assert (inputs.table.origins.numbers.tolist(), inputs.table.origins.lines.tolist()) == ([1, 4], [2, 6])
    assert [(notice.code, notice.row) for notice in inputs.warnings] == [("unlabelled_rows", 3), ("weightless_rows", 2)]


@pytest.mark.parametrize(
    ("cell", "code", "words"),
    [
        ("-1", "invalid_weight", r"row 2 \(line 3\).*below 0"),
        ("heavy", "invalid_weight", r"row 2 \(line 3\).*heavy"),
        ("inf", "invalid_weight", "not a finite"),
        ("", "missing_weight", "row 2 has no weight"),
        ("0", "invalid_weight", "every weight is 0"),
    ],
)
def test_a_bad_weight_is_named(cell, code, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        read(f"x,w,y\n1,0,a\n2,{cell},b\n", weight="w")
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("name", "fields"), [("code", {}), ("Sample no.", {"ignore": ("Sample no.",)}), ("jar", {"group": "jar"})]
)
def test_a_row_keeps_its_id_when_others_are_left_out(name, fields):
    rows = "".join(f"s{9 - row},{row * row},{'ab'[row % 2] * (row != 1)}\n" for row in range(10))
    origins = read(f"{name},x,y\n{rows}", **fields).table.origins
    assert [origins.id(row) for row in range(3)] == ["s9", "s7", "s6"]


def test_only_unequal_weights_change_the_hash_and_a_list_does_as_a_column(server):
    with Client(str(server.http.base_url.copy_with(path=""))) as client:
        plain, even, uneven = (
            client.train(
                "weighted", XOR["rows"], XOR["labels"], feature_names=["a", "b"], weights=weights, method="flats"
            )
            for weights in (None, [3] * 4, [1, 2, 1, 2])
        )
        file = io.BytesIO(b"a,b,w,y\n0,0,2,0\n1,1,4,0\n0,1,2,1\n1,0,4,1\n")
        column = client.train("weighted", file, weight="w", method="flats")
        hashes = [model.describe()["data_hash"] for model in (plain, even, uneven, column)]
    assert hashes[0] == hashes[1] != hashes[2] == hashes[3]


def test_costs_move_the_boundary_and_a_cost_for_no_class_is_refused_at_once(server):
    rows = [[value / 10] for value in range(60)]
    labels = [value % 5 < value // 12 for value in range(60)]
    with Client(str(server.http.base_url.copy_with(path=""))) as client:
        choices = [{"effort": "fast", "class_weight": costs} for costs in (None, {"true": 5})]
        models = [client.train("costly", rows, labels, params=params) for params in choices]
        plain, costly = (model.describe()["metrics"]["cross_validation"]["per_class"][1]["recall"] for model in models)
    assert costly > plain + 0.15
    body = {"rows": rows, "labels": labels, "params": {"class_weight": {"yes": 5}}}
    refused = server.http.post("/api/v1/models/costly/train", json=body)
    assert refused.status_code == 422
    assert "names 'yes', and the classes are ['false', 'true']" in refused.json()["detail"]
