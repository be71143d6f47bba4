import numpy as np
import pytest

from nearplane.data import UNSEEN, Feature
from nearplane.errors import InvalidInput
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.features import MOST_WARNINGS, FeatureReader
from nearplane_service.tables.signature import Signature


def read(rows, *features):
    reader = FeatureReader(InlineTable(rows, Limits()), Signature("the model", features, np.ones(len(features), bool)))
    return np.concatenate([batch.rows for batch in reader.batches()]), reader.warnings


def test_categories_are_read_by_the_models_list():
    rows, warnings = read([[1, "b"], [2, 3.0], [3, "new"], [4, None]], Feature("x"), Feature("c", ("3", "b")))
    np.testing.assert_array_equal(rows[:, 1], [1, 0, UNSEEN, np.nan])
    assert [(warning.code, warning.row) for warning in warnings] == [("unseen_category", 3), ("missing_value", 4)]


def test_names_match_by_case_spaces_and_value():
    rows, _ = read([{"400.0": 1, " MASS": 2}], Feature("mass"), Feature("400"))
    assert rows.tolist() == [[2, 1]]


def test_case_width_spaces_and_underscores_do_not_count_where_they_tell_nothing_apart():
    features = Feature("bill_length_mm"), Feature("kind", ("AA", "Aa", "1_12", "dark blue"))
    cells = ["DarkBlue", " dark_blue", "ｄａｒｋ\u3000ｂｌｕｅ", "Aa", "aa", "1 12", "11_2"]
    rows, _ = read([{"Bill length mm": 1, "ＫＩＮＤ": cell} for cell in cells], *features)
    assert rows[:, 1].tolist() == [3, 3, 3, 1, UNSEEN, 2, UNSEEN]
    with pytest.raises(InvalidInput, match="needs 'a b', 'a_b'"):
        read([{"A B": 1}], Feature("a b"), Feature("a_b"))


def test_a_loose_match_is_never_a_guess():
    with pytest.raises(InvalidInput, match="could be any of"):
        read([{"Mass": 1, "MASS": 2}], Feature("mass"))
    with pytest.raises(InvalidInput, match="needs 'A'"):
        read([{"a": 1}], Feature("a"), Feature("A"))


def test_warnings_are_bounded_and_the_rest_counted():
    _, warnings = read([[1, None]] * (MOST_WARNINGS + 7), Feature("x"), Feature("y"))
    assert len(warnings) == MOST_WARNINGS + 1
    assert warnings[-1].detail.startswith("7 more")
