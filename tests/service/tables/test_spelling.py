"""The same values mean the same in every format."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

from formats import FORMATS, text
from nearplane.data import UNSEEN
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.matching.labelled import read_labelled_table
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table
from nearplane_service.tables.signature import Signature


def opened(content, signature=None):
    return open_examples(Upload(io.BytesIO(content), ReadOptions()), Limits(), signature)


def train(content, **roles):
    with opened(content) as examples:
        return read_training_table(examples, Roles(**roles), Limits())


def score(content, data):
    signature = Signature("the model", data.features, np.ones(len(data.features), bool))
    with opened(content, signature) as examples:
        return read_labelled_table(examples, None, signature, data.classes, Limits()).data


FRAME = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-01-01", "2024-02-03", "2024-01-01"]),
        "moment": pd.to_datetime(["2024-01-01 00:00", "2024-01-01 10:30", "2024-01-01 10:30"]),
        "dose": [0.5, 2.0, 0.125],
        "kind": [1.0, 0.0, 1.0],
    }
)
SAVED = {name: FORMATS[name] for name in ("csv", "european", "quoted decimal commas", "xlsx", "parquet")} | {
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    "float32": lambda frame: frame.astype({"dose": "float32"}).to_parquet(),
}
PADDED = ("%.4f", "%.3e")


@pytest.mark.parametrize("form", SAVED)
def test_dates_fractions_and_labels_are_spelt_one_way(form):
    data = train(SAVED[form](FRAME), categorical=["day", "moment", "dose"]).data
    assert [feature.categories for feature in data.features] == [
        ("2024-01-01", "2024-02-03"),
        ("2024-01-01", "2024-01-01 10:30:00"),
        ("0.125", "0.5", "2"),
    ]
    assert (data.classes, type(data.classes[0])) == ((0, 1), int)


def test_a_model_of_one_format_reads_every_other():
    formats = [*SAVED.values(), *(lambda frame, form=form: text(frame, float_format=form).encode() for form in PADDED)]
    for labels in (FRAME["kind"], FRAME["day"]):
        files = [save(FRAME.assign(kind=labels)) for save in formats]
        for first, second in itertools.product(files, repeat=2):
            data = train(first, categorical=["day", "moment", "dose"]).data
            scored = score(second, data)
            assert (scored.rows.tolist(), scored.targets.tolist()) == (data.rows.tolist(), data.targets.tolist())


def test_a_label_with_a_decimal_comma_matches_its_class():
    data = train(b"x,y\n1,0.5\n2,1.5\n").data
    assert score(b"x;y\n1;1,5\n2;0,50\n", data).targets.tolist() == [1, 0]


def test_codes_that_only_look_like_one_number_stay_apart():
    table = train(b"code,y\n1.1,1E1\n1.10,007\n007,1E1\n", categorical=["code"])
    assert (table.data.features[0].categories, table.data.classes) == (("007", "1.1", "1.10"), ("007", "1E1"))
    assert [warning.code for warning in table.warnings] == ["similar_categories"]
    assert score(b"code,y\n1.10,007\n1.100,007\n7,007\n", table.data).rows.ravel().tolist() == [2, UNSEEN, UNSEEN]


def test_a_float32_is_the_number_that_a_text_file_shows():
    frame = pd.DataFrame({"x": np.float32([0.1, np.nan, 3e-20]), "y": list("aba")})
    np.testing.assert_array_equal(train(frame.to_parquet()).data.rows, train(text(frame).encode()).data.rows)


@pytest.mark.parametrize("index", [["sample"], ["site", "sample"]])
def test_a_named_index_in_parquet_is_neither_the_label_nor_a_feature_unasked(index):
    frame = pd.DataFrame({"site": list("uvu"), "sample": [7, 3, 9], "x": [1, 2, 3], "y": list("aba")})
    content = frame[[*index, "x", "y"]].set_index(index).to_parquet()
    table = train(content)
    assert (table.label, [feature.name for feature in table.data.features]) == ("y", ["x"])
    assert [warning.column for warning in table.warnings] == index
    assert train(content, features=["sample", "x"]).data.rows[0].tolist() == [7, 1]


def test_lists_and_objects_in_parquet_are_left_out_with_a_warning():
    table = train(pd.DataFrame({"x": [1, 2], "a": [[1], []], "y": ["u", "v"], "b": [{"n": 1}] * 2}).to_parquet())
    assert (table.columns, table.warnings[0].code) == (["x", "y"], "nested_columns")
