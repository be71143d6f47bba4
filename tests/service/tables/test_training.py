import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearplane.data import Feature
from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Inline, Upload, open_examples
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table


def read(source, limits=None, **roles):
    limits = limits or Limits()
    if isinstance(source, str):
        source = Upload(io.BytesIO(source.encode()), ReadOptions(header=True))
    with open_examples(source, limits) as examples:
        return read_training_table(examples, Roles(**roles), limits)


@given(
    st.lists(
        st.tuples(
            st.floats(-1e100, 1e100) | st.none(),
            st.sampled_from(["red", 'say "no"', "a,b", "two\nlines", None]),
            st.sampled_from(["yes", "007", "NA"]),
        ),
        min_size=1,
    )
)
def test_a_file_arrays_and_objects_give_the_same_table(rows):
    names, text = ["size", "colour", "label"], io.StringIO()
    csv.writer(text).writerows([names, *rows])
    expected = read(text.getvalue()).data
    np.testing.assert_array_equal(expected.rows[:, 0], [np.nan if row[0] is None else row[0] for row in rows])
    assert [expected.classes[target] for target in expected.targets] == [row[2] for row in rows]

    arrays = Inline([list(row[:2]) for row in rows], [row[2] for row in rows], names[:2])
    objects = Inline([dict(zip(names, row, strict=True)) for row in rows])
    for examples in (arrays, objects):
        data = read(examples).data
        assert (data.features, data.classes) == (expected.features, expected.classes)
        np.testing.assert_array_equal(data.rows, expected.rows)
        np.testing.assert_array_equal(data.targets, expected.targets)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["2", "10", "2.0", "-1"], (-1, 2, 10)),
        (["007", "7", "7", "7"], ("007", "7")),
        (["yes", " no ", "NA", "no"], ("NA", "no", "yes")),
        (["0.5", "1.5", "0.5", "1.5"], ("0.5", "1.5")),
    ],
)
def test_a_files_labels_are_integers_or_trimmed_text(labels, classes):
    assert read("x,y\n" + "".join(f"1,{label}\n" for label in labels)).data.classes == classes


def test_columns_are_picked_by_role():
    table = read("id,w1,w2,w3,scan,y\n1,1,2,3,s,a\n2,4,5,6,t,\n3,7,8,9,s,b\n", features=["w2..scan"], group="scan")
    assert (table.label, table.data.features) == ("y", (Feature("w2"), Feature("w3")))
    assert table.data.rows.tolist() == [[2, 3], [8, 9]]
    assert table.data.groups.tolist() == [0, 0]
    assert [(warning.code, warning.row) for warning in table.warnings] == [("unlabelled_rows", 2)]


def test_a_few_levels_that_mix_words_and_numbers_are_categories_with_a_warning():
    table = read("doors,y\n" + "2,a\n3,a\n4,b\n5more,b\n" * 5)
    assert table.data.features == (Feature("doors", ("2", "3", "4", "5more")),)
    assert [warning.code for warning in table.warnings] == ["numbers_as_categories"]


@pytest.mark.parametrize(
    ("text", "roles", "code", "words"),
    [
        ("x,y\n1,a\n\n2,b\nn.a,b\n", {}, "not_a_number", "row 3 (line 5), column 'x': the text 'n.a'"),
        ("x,y\n1,a\n2,b\n1_000,b\n", {}, "not_a_number", "'1_000'"),
        ("x,y\n1,a\n-inf,b\n", {}, "not_finite", "row 2"),
        ("x,y\n1,a\n1e308,b\n", {}, "value_too_large", "row 2"),
        ("x,y\n1,a\n1,2,b\n", {}, "wrong_width", "line 3 has 3 values"),
        ("x,x,y\n1,2,a\n", {}, "duplicate_column", "'x'"),
        ("x,y\n", {}, "no_rows", "no rows"),
        ("x,y\n1,\n", {}, "no_labels", "no row"),
        ('x,y\n1,"a\n', {}, "unreadable_file", "line 2"),
        ("x,y\n" + "".join(f"1,{n / 7}\n" for n in range(30)), {}, "continuous_label", "30 different numbers"),
        ("x,y\n1,a\n", {"ignore": ["x"]}, "no_features", "no column"),
        ("x,y,id\n1,a,1\n", {"ignore": ["id"]}, "column_conflict", "the last column"),
        ("x,z,y\n1,2,a\n", {"features": ["z..x"]}, "unknown_column", "backwards"),
    ],
)
def test_a_fault_is_named_with_its_place(text, roles, code, words):
    with pytest.raises(NearplaneError) as raised:
        read(text, **roles)
    assert raised.value.code == code
    assert words in raised.value.detail


def codes(table):
    return [(warning.code, warning.column) for warning in table.warnings]


def test_an_index_and_an_id_are_left_out_and_a_row_number_is_pointed_out():
    table = read(",name,n,x,y\n" + "".join(f"{n},s{n},{n + 1},{n % 3},{n % 2}\n" for n in range(12)))
    assert [feature.name for feature in table.data.features] == ["n", "x"]
    assert table.data.rows[4].tolist() == [5, 1]
    assert codes(table) == [("index_column", "column_1"), ("id_column", "name"), ("row_number_column", "n")]


def test_a_column_named_categorical_is_so_whatever_it_holds():
    table = read("zip,y\n1010,a\n1010.0,b\n0420,a\nnone,b\n", categorical=["zip"])
    assert table.data.features == (Feature("zip", ("0420", "1010", "none")),)


def test_gaps_are_missing_and_a_late_fraction_stays():
    table = read("x,c,y\n" + "1,u,a\n" * 40_000 + ",NA,a\nNA,?,b\n?,,a\nnan,null,b\n1.7,v,b\n")
    np.testing.assert_array_equal(table.data.rows[-5:], [[np.nan, np.nan]] * 4 + [[1.7, 1]])


def test_labels_and_categories_that_look_like_slips_are_pointed_out():
    table = read("c,y\nred,cat\nRed,Cat\nred,NA\n")
    assert codes(table) == [("similar_categories", "c"), ("similar_classes", "y"), ("missing_as_class", "y")]
    assert ("label_like_id", "y") in codes(read("x,y\n" + "".join(f"{n % 2},s{n}\n" for n in range(9))))


@pytest.mark.parametrize("cells", [["5%", "7%", "5%"], ["$5", "$1,200.50", "$7"], ["1.5", "2.5", "(3)"]])
def test_numbers_in_disguise_are_no_categories(cells):
    with pytest.raises(NearplaneError, match="is not a number"):
        read("x;y\n" + "".join(f"{cell};a\n" for cell in cells))


@pytest.mark.parametrize(
    ("limit", "code"),
    [("max_columns", "too_many_columns"), ("max_classes", "too_many_classes")],
)
def test_a_table_past_a_limit_is_refused(limit, code):
    with pytest.raises(NearplaneError, match=f"NEARPLANE_{limit.upper()}") as raised:
        read("x,c,y\n1,u,a\n2,v,b\n3,w,c\n", Limits(**{limit: 2}))
    assert raised.value.code == code
