import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearplane.data import Feature
from nearplane.errors import NearplaneError
from nearplane_service.tables.delimited import DelimitedTable
from nearplane_service.tables.examples import Examples
from nearplane_service.tables.roles import Roles
from nearplane_service.tables.training import read_training_table


def read(text, **roles):
    content = text.encode() if isinstance(text, str) else text
    return read_training_table(Examples(DelimitedTable(io.BytesIO(content))), Roles(**roles))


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

    arrays = Examples.inline([list(row[:2]) for row in rows], [row[2] for row in rows], names[:2])
    objects = Examples.inline([dict(zip(names, row, strict=True)) for row in rows])
    for examples in (arrays, objects):
        data = read_training_table(examples, Roles()).data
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
