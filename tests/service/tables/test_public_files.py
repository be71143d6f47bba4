"""Files as people published them, and made-up ones that each show a kind of fault."""

import numpy as np
import pytest

from reading import assert_refused, classify, model_of, profile, trained

BOARDS = ["moisture", "density", "hardness"]


@pytest.fixture(scope="module")
def file(data_folder):
    return lambda name: (data_folder / (name if "/" in name else f"awkward/{name}")).read_bytes()


def used(table):
    return [feature.name for at, feature in enumerate(table.data.features) if at not in table.data.unused]


def codes(table):
    return [warning.code for warning in table.warnings]


@pytest.mark.parametrize(
    ("name", "rows", "features", "label", "classes"),
    [("sonar.arff", 208, 60, "Class", 2), ("iris.tab", 150, 4, "iris", 3), ("datatest.txt", 2665, 5, "Occupancy", 2)],
)
def test_published_files_with_their_own_kind_of_header(file, name, rows, features, label, classes):
    table = trained(file(f"wild/{name}"))
    assert (len(table.data.rows), len(used(table)), table.label) == (rows, features, label)
    assert len(table.data.classes) == classes


def test_published_exports_of_instruments(file):
    assert_refused(lambda: profile(file("wild/bodmerton.csv")), "not_a_number", "`below_limit`")
    assert profile(file("wild/bodmerton.csv"), below_limit="missing")["rows"] == 5
    assert profile(file("wild/nirscan_cotton.csv"))["rows"] == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("units_row.csv", "two_level_header.csv", "padded_preamble.csv", "error_cell.csv")),
        *((name, {}) for name in ("boards.arff", "orange.tab", "one_table.zip", "table.csv.bz2")),
        *((name, {}) for name in ("pandas_default.json", "r_row_names_subset.csv", "r_row_names_text.csv")),
        ("merged_label.xlsx", {"label": "species"}),
        ("lod_few.csv", {"below_limit": "zero"}),
        ("lod_mostly.csv", {"below_limit": "zero"}),
    ],
    ids=str,
)
def test_an_awkward_file_reads_as_the_table_of_boards(file, name, options):
    table = trained(file(name), **options)
    assert (used(table), table.data.classes) == (BOARDS, ("ash", "oak", "pine"))
    assert table.data.rows.shape == (30, 3)
    assert not any(feature.categories for feature in table.data.features)
    assert np.isnan(table.data.rows).sum() == (name == "error_cell.csv")


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("plus_minus.csv", "not_a_number", "bare numbers"),
        ("plus_minus_rounded.csv", "not_a_number", "bare numbers"),
        ("lod_few.csv", "not_a_number", "`below_limit`"),
        ("lod_mostly.csv", "not_a_number", "`below_limit`"),
        ("dense.libsvm", "unreadable_file", "LIBSVM"),
        ("spectra_in_columns.csv", "duplicate_column", "`transpose`"),
    ],
)
def test_an_awkward_file_is_refused_with_its_cause(file, name, code, words):
    assert_refused(lambda: trained(file(name)), code, words)


@pytest.mark.parametrize(
    ("name", "code"),
    [("replicate_ids.csv", "group_found"), ("epoch_train.csv", "clock_column"), ("timestamp_text.csv", "clock_column")],
)
def test_a_column_that_would_leak_is_unused(file, name, code):
    table = trained(file(name))
    (column,) = (warning.column for warning in table.warnings if warning.code == code)
    assert column not in used(table)
    assert (table.special.get("group") == column) == (code == "group_found")


def test_a_second_axis_below_the_first_is_dropped(file):
    assert (
        trained(file("two_header_rows.csv")).data.rows.tolist() == trained(file("spectra_train.csv")).data.rows.tolist()
    )


def test_odd_labels_are_named(file):
    (alike,) = (warning for warning in trained(file("label_case.csv")).warnings if warning.code == "similar_classes")
    assert alike.detail.count("' and '") >= 3


def test_summary_rows_and_unquoted_thousands(file):
    table = trained(file("summary_rows.csv"), "species")
    assert (table.data.classes, len(table.data.rows), codes(table)) == (("ash", "oak", "pine"), 30, ["summary_rows"])
    assert_refused(lambda: trained(file("failing/thousands_unquoted.csv")), "wrong_width", "thousands")


@pytest.mark.parametrize(
    ("name", "training"),
    [("_descending", "_x"), ("", "_x"), ("_x", ""), ("_nm", ""), ("_rounded", "_long")],
)
def test_wavelengths_match_in_any_spelling(file, name, training):
    table, signature = (read(file(f"spectra_train{training}.csv")) for read in (trained, model_of))
    rows = np.array(classify(file(f"spectra_new{name}.csv"), signature))
    nearest = np.linalg.norm(rows[:, None] - table.data.rows, axis=2).argmin(axis=1)
    assert [table.data.classes[target] for target in table.data.targets[nearest]] == ["oak", "pine", "ash"]


@pytest.mark.parametrize(
    ("name", "training", "code", "words"),
    [
        ("id_first_no_header.csv", "clean.csv", "ambiguous_column", "none of the classes"),
        ("one_spectrum_in_column.csv", "spectra_train.csv", "missing_column", "`transpose`"),
    ],
)
def test_rows_that_would_be_misread_are_not_classified(file, name, training, code, words):
    assert_refused(lambda: classify(file(name), model_of(file(training))), code, words)
