"""A message names the true cause, and whoever follows its advice gets the right table."""

import io
import re
import zipfile

import numpy as np
import openpyxl
import pytest

from instruments import zipped
from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.matching.labelled import read_labelled_table
from reading import assert_refused, classify, model_of, opened, profile, read, sheet, trained

KINDS = ["oak", "pine", "ash"] * 10
VALUES = np.random.default_rng(0).uniform(1, 9, (30, 12)).round(3)
ROWS = [[*row[:3], kind] for row, kind in zip(VALUES.tolist(), KINDS, strict=True)]
NAMES = ["moisture", "density", "hardness", "species"]
SPECTRA = [[*map(str, range(1100, 1124, 2)), "species"], *zip(*VALUES.T.tolist(), KINDS, strict=True)]


def csv(*rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def with_density(cell, rows):
    return csv(NAMES, *([row[0], cell, *row[2:]] if at in rows else row for at, row in enumerate(ROWS)))


def advice(work):
    """The refusal, or else the warnings."""
    try:
        return " ".join(warning.detail for warning in work().warnings)
    except NearplaneError as error:
        return error.detail


def assert_is_clean(table):
    assert [feature.name for feature in table.data.features] == NAMES[:3]
    assert table.data.rows.tolist() == VALUES[:, :3].tolist()
    assert [table.data.classes[target] for target in table.data.targets] == KINDS


CLEAN = csv(NAMES, *ROWS)
FOLLOWED = {
    "units as names": (csv(NAMES, ["ppm", "kg", "N", "-"], *ROWS), "`header_rows` to 2", {"header_rows": 2}),
    "names below words": (csv(["A", "B", "C", "D"], NAMES, *ROWS), "`skip_rows` to 1", {"skip_rows": 1}),
    "the same units": (csv(NAMES, ["%", "%", "%", "-"], *ROWS), "`header_rows`", {"header_rows": 2}),
    "units of one": (csv(NAMES, ["%", 1, 1, ""], *ROWS), "`header_rows`", {"header_rows": 2}),
    "wide settings": (
        csv(["Make", "X", "No", 12], ["Gain", 2, "Lamp", 3], NAMES, *ROWS),
        "`skip_rows`",
        {"skip_rows": 2},
    ),
    "units in brackets": (
        csv(NAMES, ["[%]", "[g/cm3]", "[N]", "[-]"], *ROWS),
        "`header_rows` to 2",
        {"header_rows": 2},
    ),
    "one unit": (csv(NAMES, ["%", "", "", "oak"], *ROWS), "`header_rows`", {"header_rows": 2}),
    "a title with a quote": ('"Trial" 4\n' + CLEAN, "`skip_rows`", {"skip_rows": 1}),
    "thousands or fractions": (
        csv(NAMES, *[[*(f"{x:.3f}".replace(".", ",") for x in row[:3]), row[3]] for row in ROWS], delimiter=";"),
        "`decimal` to ','",
        {"decimal": ","},
    ),
    "another delimiter": (csv(NAMES, *ROWS, delimiter=":"), "`delimiter`", {"delimiter": ":"}),
}


@pytest.mark.parametrize("case", FOLLOWED)
def test_an_option_that_a_message_names_gives_the_clean_table(case):
    content, words, options = FOLLOWED[case]
    assert words in advice(lambda: trained(content))
    assert_is_clean(trained(content, **options))


@pytest.mark.parametrize("rows", [{1}, {4, 17}, set(range(3, 30)), set(range(18))], ids=len)
@pytest.mark.parametrize(
    ("cell", "option", "value", "expected"),
    [
        ("< LOD", "below_limit", "zero", 0),
        ("<0.5", "below_limit", "half", 0.25),
        ("<1", "below_limit", "missing", np.nan),
        ("n.d.", "missing", ["n.d."], np.nan),
    ],
)
def test_what_stands_for_a_measurement_is_named_with_its_option(cell, option, value, expected, rows):
    content = with_density(cell, rows)
    message = advice(lambda: trained(content))
    assert re.findall("`(below_limit|missing|skip_rows|header_rows)`", message) == [option]
    column = trained(content, **{option: value}).data.rows[:, 1]
    np.testing.assert_array_equal(column, [expected if at in rows else VALUES[at, 1] for at in range(30)])


@pytest.mark.parametrize("levels", [["<1", "1", "2"], ["<30", "30-40", ">40"], ["<0.01", "<0.05", "<0.1"]])
def test_levels_that_look_like_limits_stay_categories(levels):
    content = csv(["age", "kind"], *zip(levels * 10, KINDS, strict=True))
    assert trained(content).data.features[0].categories == tuple(sorted(levels))


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "#WERT!"])
def test_a_formulas_error_is_a_gap_as_in_a_workbook(cell):
    assert read(with_density(cell, {0, 5})) == read(with_density("", {0, 5}))
    assert_is_clean(trained(f"{CLEAN}1,2,3,{cell}\n"))


@pytest.mark.parametrize("form", ["{} ± 0.2", "{:.0f}±1", "{} +/- .2 mg", "{}(3)", "{} (0.25)", "{} (±0.2)"])
def test_a_number_with_its_error_is_refused_unless_it_is_a_category(form):
    content = csv(NAMES, *([form.format(row[0]), *row[1:]] for row in ROWS))
    assert_refused(lambda: trained(content), "not_a_number", "'moisture'", "bare numbers", "`categorical`")
    assert form.format(ROWS[0][0]) in trained(content, categorical=["moisture"]).data.features[0].categories


SETTINGS = [["Mode:", "Scan", "", ""], ["Gain:", 32, "", ""], ["Fit terms:", 0.5, 1.2, 0.03], ["Repeats", 6, "", ""]]


@pytest.mark.parametrize("write", [csv, sheet])
@pytest.mark.parametrize("units", [[], [["%", "g/cm3", "N", ""]]])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 1]], ids=str)
def test_an_instruments_settings_are_no_header(order, units, write):
    table = trained(write(*(SETTINGS[at] for at in order), NAMES, *units, *ROWS))
    assert_is_clean(table)
    assert (table.reading.skipped_rows, table.warnings[0].code) == (len(order), "title_skipped")


def test_a_setting_amid_others_may_be_as_wide_as_the_table():
    assert_is_clean(trained(csv(SETTINGS[0], ["Fit terms", 0.5, 1.2, 0.03], SETTINGS[3], NAMES, *ROWS)))


def test_sparse_samples_above_a_repeated_header_are_no_settings():
    header = ["id", "x", "y", "kind"]
    content = csv(header, *([f"s{n}", n, "", ""] for n in range(4)), header, *([f"t{n}", n, 1, "a"] for n in range(9)))
    assert_refused(lambda: read(content), "repeated_header", "line 6")


@pytest.mark.parametrize("name", ['"{}"', '"B{}"'])
def test_rs_row_names_need_not_count_from_one(name):
    rows = ([name.format(140 + 3 * at), *row[:3], f'"{row[3]}"'] for at, row in enumerate(ROWS))
    assert_is_clean(trained(csv([f'"{name}"' for name in NAMES], *rows)))


def test_a_header_that_lacks_a_name_is_told_to_add_one():
    content = csv(NAMES, *([f"B{at}", *row] for at, row in enumerate(ROWS)))
    assert_refused(lambda: trained(content), "wrong_width", "add one to the header")
    assert_is_clean(trained("id," + content))


def test_thousands_without_quotes_and_another_header_in_the_middle_are_named():
    assert_refused(lambda: trained("mass,count,kind\n1,449,80,a\n619,6,a\n"), "wrong_width", "'1,449'", "thousands")
    content = csv(NAMES, *ROWS[:9], map(str.title, NAMES), *ROWS[9:])
    assert_refused(lambda: trained(content), "not_a_number", "line 11", "a second header")


def test_a_title_in_the_middle_is_named():
    content = csv(NAMES, *ROWS[:9], ["Second site"], NAMES, *ROWS[9:])
    assert_refused(lambda: trained(content), "wrong_width", "line 11", "'Second site' is a title")
    assert_refused(lambda: trained(content.replace("Second site\n", "")), "repeated_header", "line 11")


@pytest.mark.parametrize(
    "rows",
    [
        [[row[-1], *row[:-1]] for row in SPECTRA],
        SPECTRA,
        [NAMES, *ROWS],
        [["id", *SPECTRA[0]], *([f"s{at}", *row] for at, row in enumerate(SPECTRA[1:]))],
    ],
    ids=["classes first", "classes last", "named features", "ids"],
)
def test_samples_in_columns_are_told_to_be_transposed(rows):
    content, expected = csv(*zip(*rows, strict=True)), trained(csv(*rows), "species").data
    assert "set `transpose`, and to train, `label` to 'species'" in advice(lambda: trained(content))
    assert trained(content, "species", transpose=True).data.rows.tolist() == expected.rows.tolist()
    signature = model_of(csv(*rows), "species")
    assert_refused(lambda: classify(content, signature), "missing_column", "`transpose`")
    assert classify(content, signature, transpose=True) == expected.rows.tolist()


def test_one_spectrum_beside_its_raw_signals_is_read():
    header = ["Wavelength (nm)", "Absorbance (AU)", "Reference Signal", "Sample Signal"]
    points = [[place, value, 900, 800] for place, value in zip(SPECTRA[0][:-1], VALUES[0], strict=True)]
    assert profile(csv(*SETTINGS, header, *points))["rows"] == 1
    assert classify(csv(header, *points), model_of(csv(*SPECTRA))) == VALUES[:1].tolist()
    assert profile(csv(header, *points))["rows"] == 12


@pytest.mark.parametrize("classes", [KINDS, [1, 2, 3] * 10], ids=["words", "numbers"])
@pytest.mark.parametrize("height", [1, 30])
def test_an_id_before_features_without_a_header_is_refused(classes, height):
    signature = model_of(csv(NAMES, *([*row[:3], label] for row, label in zip(ROWS, classes, strict=True))))
    features = VALUES[:height, :3].tolist()
    content = csv(*([at, *row] for at, row in enumerate(features, 1)))
    assert_refused(lambda: classify(content, signature), "ambiguous_column", "none of the classes", "in a header")
    assert classify(csv(["id", *NAMES[:3]]) + content, signature) == features
    for label in ([], [classes[0]], ["?"], ["unknown"], [-1]):
        assert classify(csv(*([*row, *label] for row in features)), signature) == features


@pytest.mark.parametrize("width", [3, 4])
def test_files_without_a_header_are_checked_in_a_zip_as_they_are_alone(width):
    signature, rows = model_of(CLEAN), [row[:width] for row in ROWS]
    numbered = csv(*([at, *row] for at, row in enumerate(rows, 1)))
    assert_refused(lambda: classify(zipped({"a": numbered}), signature), "ambiguous_column", "in a header")
    assert classify(zipped({"a": csv(*rows[:9]), "b": csv(*rows[9:])}), signature) == VALUES[:, :3].tolist()
    with opened(zipped({"a": csv(*ROWS)}), {}, signature) as table:
        data = read_labelled_table(table, None, signature, signature.classes, Limits()).data
    assert [data.classes[target] for target in data.targets] == KINDS


def test_row_numbers_before_features_and_labels_are_refused():
    signature, content = model_of(CLEAN), csv(*([at, *row] for at, row in enumerate(ROWS, 1)))
    assert_refused(lambda: classify(content, signature), "ambiguous_column", "in a header")
    assert classify(csv(["id", *NAMES]) + content, signature) == VALUES[:, :3].tolist()
    assert classify(csv(*([*row, "a remark"] for row in ROWS)), signature) == VALUES[:, :3].tolist()


@pytest.mark.parametrize("above", [[], [["Trial 4"], []]])
@pytest.mark.parametrize(
    "header", [[["a", "b", "c"]], [[1100, 1200, 1300]], [["a", "b", "c"], ["%", "%", "N"]]], ids=str
)
def test_other_names_are_matched_by_position_as_told(above, header):
    signature, rows = model_of(csv(["400", "500", "600", "species"], *ROWS)), VALUES[:, :3].tolist()
    signature = signature if header[0][0] == "a" else model_of(CLEAN)
    content = csv(*above, *header, *rows)
    skipped = re.search(
        r"`header` to false and `skip_rows` to (\d)", advice(lambda: classify(content, signature, header=True))
    )
    assert classify(content, signature, header=False, skip_rows=int(skipped[1])) == rows


def test_one_column_of_values_is_told_to_be_transposed():
    signature, content = model_of(CLEAN), "1.5\n2.5\n3.5\n"
    assert_refused(lambda: classify(content, signature), "wrong_width", "`transpose`")
    assert classify(content, signature, transpose=True) == [[1.5, 2.5, 3.5]]


def test_units_that_leave_a_column_out_are_read_as_such():
    assert_is_clean(trained(csv(NAMES, ["[%]", "[g/cm3]", "[N]", ""], *ROWS)))


@pytest.mark.parametrize("cell", [">100", "about 5"])
def test_a_value_in_words_is_not_advised_away(cell):
    message = advice(lambda: trained(with_density(cell, {0})))
    assert "is not a number; write bare numbers" in message
    assert "`missing`" not in message


def test_an_id_may_stand_where_a_first_label_stood():
    signature = model_of(csv(*([row[3], *row[:3]] for row in [NAMES, *ROWS])), "species")
    assert classify("7,1.5,2.5,3.5\n", signature) == [[1.5, 2.5, 3.5]]


def test_summary_rows_are_left_out():
    by_label = csv(NAMES, *ROWS, [5, 5, 5, "Mean"], [2, 2, 2, "Std. dev."])
    by_id = csv(["id", *NAMES], *([f"B{at}", *row] for at, row in enumerate(ROWS)), ["Average", 5, 5, 5, "all"])
    for content, words in ((by_label, "2 summary rows, named 'Mean', 'Std. dev.'"), (by_id, "named 'Average'")):
        assert_is_clean(trained(content))
        assert words in advice(lambda content=content: trained(content))
    assert trained(by_label.replace("oak", "1").replace("pine", "2").replace("ash", "3")).data.classes == (1, 2, 3)
    assert_refused(lambda: trained(CLEAN + "Total,5,5,oak\n"), "not_a_number", "a total")
    assert advice(lambda: trained(CLEAN.replace("pine", "average"))) == ""
    assert len(trained(by_id.replace("Average", "B30").replace("B7,", "Max,")).data.rows) == 31
    signature = model_of(CLEAN)
    with opened(by_label, {}, signature) as table:
        scored = read_labelled_table(table, None, signature, signature.classes, Limits())
    assert (len(scored.data.rows), [warning.code for warning in scored.warnings]) == (30, ["summary_rows"])


def test_every_pair_of_labels_that_look_alike_is_named():
    content = csv(NAMES, *ROWS, *([1, 2, 3, kind.title()] for kind in KINDS[:3]))
    assert "'Ash' and 'ash'; 'Oak' and 'oak'; 'Pine' and 'pine'" in advice(lambda: trained(content))


@pytest.mark.parametrize("save", [csv, sheet])
def test_a_model_classifies_the_file_with_settings_that_it_was_trained_on(save):
    content = save(*SETTINGS, NAMES, *ROWS)
    assert classify(content, model_of(content)) == VALUES[:, :3].tolist()


@pytest.mark.parametrize("width", [6, 12])
def test_a_model_classifies_the_file_with_two_axes_that_it_was_trained_on(width):
    names, *rows = ([*row[:width], row[-1]] for row in SPECTRA)
    content = csv(names, [*(round(1e7 / int(name), 1) for name in names[:-1]), "species"], *rows)
    signature = model_of(content, header=True, header_rows=2)
    assert classify(content, signature) == VALUES[:, :width].tolist()


@pytest.mark.parametrize(
    ("name", "cell", "delimiter"),
    [("B{}", "{}", "\t"), ("B{}", "{}", " "), ("{}", "{}", "\t"), ('"B{}"', '"{}"', ",")],
)
def test_rs_row_names_are_read_with_any_quoting(name, cell, delimiter):
    rows = ([name.format(140 + 3 * at), *map(cell.format, row)] for at, row in enumerate(ROWS))
    content = csv(map(cell.format, NAMES), *rows, delimiter=delimiter)
    assert_is_clean(trained(content))
    assert classify(content, model_of(CLEAN)) == VALUES[:, :3].tolist()


def test_a_header_that_names_the_ids_lacks_another_name():
    content = csv(["sample", *NAMES[:3]], *([f"B{at}", *row] for at, row in enumerate(ROWS)), delimiter="\t")
    assert_refused(lambda: trained(content), "wrong_width", "add one to the header")


def test_quoted_measurements_are_no_row_names():
    content = csv(*([f'"{cell}"' for cell in row] for row in [NAMES[:3], *VALUES[:, :4]]))
    assert_refused(lambda: classify(content, model_of(CLEAN)), "wrong_width", "add one to the header")


@pytest.mark.parametrize("word", ["n.d.", "-", "ND", "Err:502", "<NA>"])
def test_a_gap_in_the_first_sample_is_not_called_a_header(word):
    content = with_density(word, {0, 7})
    assert "`header_rows`" not in (told := advice(lambda: trained(content)))
    assert "`missing`" in told
    assert np.flatnonzero(np.isnan(trained(content, missing=[word]).data.rows[:, 1])).tolist() == [0, 7]


def test_a_few_measurements_among_gaps_are_told_of_missing():
    content = with_density("n.d.", set(range(5, 30)))
    assert "`missing`" in advice(lambda: trained(content))
    assert trained(content, missing=["n.d."]).data.rows[:5].tolist() == VALUES[:5, :3].tolist()


@pytest.mark.parametrize("word", ["<NWG", "< BG", "<L.D.", "BLQ", "＜0.01"])
def test_other_laboratories_limits_are_known(word):
    assert_refused(lambda: trained(with_density(word, {3})), "not_a_number", "`below_limit`")
    assert trained(with_density(word, {3}), below_limit="zero").data.rows[3, 1] == 0


@pytest.mark.parametrize("form", ["{} mg/100 g", "{}*"])
def test_marked_measurements_are_no_ids(form):
    content = csv(NAMES, *([form.format(row[0]), *row[1:]] for row in ROWS))
    assert_refused(lambda: trained(content), "not_a_number", "bare numbers")


def test_a_note_below_the_table_is_to_be_removed():
    assert_refused(lambda: trained(CLEAN + "Exported by hand,,,\n"), "not_a_number", "is a note")


@pytest.mark.parametrize("name", ["Mean (n=30)", "oak total", "S.D.", "Écart-type", "Gesamt", "Desviación estándar"])
def test_summary_rows_are_known_in_other_spellings(name):
    assert_is_clean(trained(csv(NAMES, *ROWS, [4, 5, 6, name])))


@pytest.mark.parametrize("form", ["{}", "B{}"])
def test_shuffled_ids_before_the_features_shift_nothing(form):
    content = csv(*([form.format(at * 37 % 101), *row] for at, row in enumerate(ROWS[:4])))
    assert_refused(lambda: classify(content, model_of(CLEAN)), "ambiguous_column", "in a header")
    assert classify(csv(["id", *NAMES]) + content, model_of(CLEAN)) == VALUES[:4, :3].tolist()


def test_one_named_column_of_values_is_told_to_be_transposed():
    signature, content = model_of(CLEAN), "board 7\n1.5\n2.5\n3.5\n"
    assert_refused(lambda: classify(content, signature), "missing_column", "`transpose`, and `skip_rows` to 1")
    assert classify(content, signature, transpose=True, skip_rows=1) == [[1.5, 2.5, 3.5]]


def test_libsvm_is_known_with_words_for_labels():
    assert_refused(lambda: trained("oak 1:10 2:5.5 3:8\nash 1:9 3:7\n"), "unreadable_file", "LIBSVM")


def test_a_readme_beside_a_zipped_table_is_skipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("README.txt", "Boards, as measured in May.\n")
        archive.writestr("boards.csv", CLEAN)
    assert_is_clean(trained(buffer.getvalue()))


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "gęstość"), ("cp1251", "плотность"), ("shift_jis", "密度、"), ("cp850", "Güte")]
)
def test_another_code_page_is_told_to_set_the_encoding(encoding, name):
    text = CLEAN.replace("density", name)
    content, signature = text.encode(encoding), model_of(text)
    assert "set `encoding`" in advice(lambda: trained(content))
    assert "set `encoding`" in advice(lambda: classify(content, signature))
    assert trained(content, encoding=encoding).data.features[1].name == name
    assert classify(content, signature, encoding=encoding) == VALUES[:, :3].tolist()


def test_a_refusal_of_the_largest_sheet_names_the_others():
    book = openpyxl.load_workbook(io.BytesIO(sheet(NAMES, *ROWS)))
    raw = book.create_sheet("Raw")
    for row in [["a", "b", "c"], *VALUES.reshape(-1, 3).tolist()]:
        raw.append(row)
    book.save(buffer := io.BytesIO())
    content, signature, told = buffer.getvalue(), model_of(CLEAN), "set `sheet` for another of 'Sheet', 'Raw'"
    assert_refused(lambda: trained(content), "continuous_label", told)
    assert_refused(lambda: classify(content, signature), "missing_column", told)
    assert_is_clean(trained(content, sheet="Sheet"))
    assert classify(content, signature, sheet="Sheet") == VALUES[:, :3].tolist()


@pytest.mark.parametrize("header", [["nm", "one", "two"], ["nm", "Abs", "abs"], []], ids=str)
def test_several_columns_of_a_spectrum_are_read_as_told(header):
    content, signature = csv(header, *zip(SPECTRA[0], *VALUES[:2], strict=False)), model_of(csv(*SPECTRA))
    with opened(content, {"format": "spectrum"}, signature) as table:
        block = re.search("set `block` for one of '(.*)', or `transpose`", table.warnings[0].detail)[1]
    assert classify(content, signature, format="spectrum", block=block) == VALUES[1:2].tolist()
    assert classify(content, signature, format="spectrum", transpose=True) == VALUES[:2].tolist()


def test_files_that_name_no_result_are_read_as_spectra_as_told():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for at, (row, kind) in enumerate(zip(VALUES[:6], KINDS, strict=False)):
            points = zip(SPECTRA[0], row, row / 100, strict=False)
            archive.writestr(f"{kind}/{at}.csv", csv(["nm", f"scan {at}", "fit"], *points))
    assert_refused(lambda: trained(buffer.getvalue()), "unknown_block", "set `block`")
    data = trained(buffer.getvalue(), format="spectrum").data
    assert (data.rows.tolist(), [data.classes[at] for at in data.targets]) == (VALUES[:6].tolist(), KINDS[:6])


def test_one_spectrum_down_a_plain_table_is_told_to_be_transposed():
    signature, points = model_of(csv(*SPECTRA)), csv(*zip(SPECTRA[0], VALUES[0], strict=False))
    content = "nm,absorbance\n" + points
    assert_refused(lambda: classify(content, signature), "missing_column", "set `transpose`")
    assert classify(content, signature, transpose=True) == VALUES[:1].tolist()
    assert classify(content, signature, format="spectrum") == classify(points, signature) == VALUES[:1].tolist()
