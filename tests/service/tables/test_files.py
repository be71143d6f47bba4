import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats import FORMATS, text, workbook
from nearplane.data import Feature
from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.files import open_table
from nearplane_service.tables.profile import profile_table
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table

FRAME = pd.DataFrame(
    {
        "größe": [1.5, -2.25, None, 1e-7],
        "count": [1, 20, 300, 4000],
        "wet": [True, False, True, True],
        "colour": ["red", None, "grün", "red"],
        "kind": ["007", "café", "NA", "007"],
    }
)


def read(content, label=None, **options):
    with open_examples(Upload(io.BytesIO(content), ReadOptions(**options)), Limits()) as examples:
        return read_training_table(examples, Roles(label), Limits()).data


def profile(content, limits=None, **options):
    content = content.encode() if isinstance(content, str) else content
    with open_table(io.BytesIO(content), ReadOptions(**options), limits or Limits()) as table:
        return profile_table(table, [])


def names(found):
    return [column["name"] for column in found["columns"]]


def assert_is_the_frame(data):
    assert data.features == (
        Feature("größe"),
        Feature("count"),
        Feature("wet", ("false", "true")),
        Feature("colour", ("grün", "red")),
    )
    expected = [[1.5, 1, 1, 1], [-2.25, 20, 0, np.nan], [np.nan, 300, 1, 0], [1e-7, 4000, 1, 1]]
    np.testing.assert_array_equal(data.rows, expected)
    assert [data.classes[target] for target in data.targets] == FRAME["kind"].tolist()


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_reads_as_the_same_table(form):
    assert_is_the_frame(read(FORMATS[form](FRAME)))


@given(st.data())
def test_numbers_come_back_exactly_in_every_text_format(data):
    cell = st.floats(-1e30, 1e30, allow_subnormal=False) | st.integers(-(10**6), 10**6).map(float)
    rows = [[0.5, 0.25], *data.draw(st.lists(st.lists(cell, min_size=2, max_size=2), min_size=1, max_size=20))]
    form = data.draw(st.sampled_from([form for form in FORMATS if not form.startswith(("xlsx", "json"))]))
    assert read(FORMATS[form](pd.DataFrame(rows, columns=["a", "b"]).assign(y="x"))).rows.tolist() == rows


@given(st.binary(max_size=200) | st.text(",;\t \"'\n\r.1a[{}]:", max_size=60).map(str.encode), st.booleans())
def test_any_bytes_are_read_or_refused_with_a_reason(content, transpose):
    for start in (b"", b"a,b\n", b"PAR1\x15", b"PK\x03\x04", b"\x1f\x8b"):
        try:
            outcome = profile(start + content, transpose=transpose)["rows"]
        except NearplaneError as error:
            outcome = error.detail
        assert outcome


def test_one_sample_a_column_reads_when_transposed():
    assert_is_the_frame(read(b"Scan export\n" + FRAME.T.to_csv(header=False).encode(), transpose=True))
    spectra = b"nm;oak;oak;ash\n400;0,1;0,2;0,3\n402;0,4;0,5;0,6\n404;0,3;0,2;0,1\n"
    data = read(spectra, label="nm", transpose=True)
    assert ([feature.name for feature in data.features], data.classes) == (["400", "402", "404"], ("ash", "oak"))
    assert data.rows.tolist() == [[0.1, 0.4, 0.3], [0.2, 0.5, 0.2], [0.3, 0.6, 0.1]]


def test_the_reading_says_what_was_found():
    found = profile(b"Trial 4;;\r\n" + FORMATS["european"](FRAME))
    assert found["reading"] == {
        "format": "csv",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "sheet": None,
        "transpose": False,
        "skipped_rows": 1,
        "missing": (),
    } | dict.fromkeys(("files", "block", "x_unit", "y_unit", "header_rows", "below_limit", "y_scale"))
    assert found["warnings"][0]["code"] == "encoding_assumed"


SPECTRA = "".join(
    f"{a:.3f},{b:.3f},{c:.3f},{d:.3f},{n % 2}\n"
    for n, (a, b, c, d) in enumerate(np.random.default_rng(0).random((12, 4)))
)


@pytest.mark.parametrize(
    ("content", "first", "rows"),
    [
        ("400,402,404,406,class\n" + SPECTRA, "400", 12),
        ("0,1,2,3,4\n" + SPECTRA, "0", 12),
        ("1100.5,1099.7,1003.1,998,kind\n" + SPECTRA.replace(",0\n", ",a\n").replace(",1\n", ",b\n"), "1100.5", 12),
        (SPECTRA, "column_1", 12),
        ("Run 7\n" + SPECTRA, "column_1", 12),
        ("0,0,a\n1,1,a\n0,1,b\n1,0,b\n", "column_1", 4),
        ("5.1,,,a\n4.9,3,1,a\n6.2,2.9,1,b\n", "column_1", 3),
        ("red,yes\nblue,no\nred,yes\n", "column_1", 3),
        ("colour,ripe\nblue,no\nred,yes\n", "colour", 2),
        ('"x" "y" "kind"\n"1" 0.5 2 "a"\n"2" 1.5 3 "b"\n', "column_1", 2),
        ("sep=;\nx;y\n1;a\n2;b\n", "x", 2),
    ],
)
def test_a_header_is_told_from_data(content, first, rows):
    found = profile(content)
    assert (names(found)[0], found["rows"]) == (first, rows)


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("x;y\n1,234;a\n", {"decimal": ","}, 1.234),
        ("x;y\n1,234;a\n", {"decimal": "."}, 1234),
        ("x;y\n1,234;a\n0,5;b\n", {}, 1.234),
        ("x;y\n1.234,5;a\n", {}, 1234.5),
        ("x;y\n1\u00a0234,5;a\n", {}, 1234.5),
        ('x,y\n"1,234.5",a\n', {}, 1234.5),
        ("x,y\n−1.5,a\n", {}, -1.5),
        ("x,y\n+.5E1,a\n", {}, 5),
        ("x:y\n7:a\n", {"delimiter": ":"}, 7),
        ("1,2\n3,4\n", {"header": True}, 3),
        ("x,y\nu,v\n", {"header": False}, "x"),
        ("x,y\nяблоко,1\n".encode("cp1251"), {"encoding": "cp1251"}, "яблоко"),
    ],
)
def test_numbers_and_options(content, options, value):
    assert profile(content, **options)["preview"][0][0] == value


def test_a_late_decimal_comma_among_whole_numbers_is_found():
    assert read(b"x;y\n" + b"1;a\n" * 120_000 + b"1,7;b\n").rows[-1, 0] == 1.7


def test_a_sheet_is_chosen_by_name_or_number():
    book = openpyxl.Workbook()
    book.active["A1"] = "Notes on the trial"
    for name, value in (("first", 1), ("second", 2)):
        sheet = book.create_sheet(name)
        for row in (["Results"], [], ["x", "y", "z"], [value, "a", 0], ["oops" if value == 2 else 0, "b", 0]):
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    found = profile(buffer.getvalue())
    assert (found["reading"]["sheet"], found["preview"][0]) == ("first", [1, "a", 0])
    assert found["warnings"][0]["code"] == "several_sheets"
    for sheet in ("second", "3"):
        with pytest.raises(NearplaneError, match=r"row 2 \(sheet row 5\), column 'x'"):
            profile(buffer.getvalue(), sheet=sheet)
    with pytest.raises(NearplaneError, match="no sheet 'third'"):
        profile(buffer.getvalue(), sheet="third")


def test_json_lines_may_leave_out_keys_or_be_arrays():
    assert profile('{"a": 1}\n\n{"b": "x", "a": 2}\n')["preview"] == [[None, 1], ["x", 2]]
    assert profile('[1, "x"]\n[2, "y"]\n')["preview"] == [[1, "x"], [2, "y"]]


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("x;y\n1,234;a\n", "ambiguous_decimal", "1.234 or 1234"),
        ("x;z;y\n1.5;2,5;a\n2.5;3,5;b\n3.5;4;b\n", "not_a_number", "`decimal`"),
        ("0.3,oops,0.1,0.7,0\n" + SPECTRA, "ambiguous_header", "'oops'"),
        ("x,y\nmm,a\n1,a\n2,b\n", "not_a_number", "row 1 (line 2)"),
        ("x,y,\n1,a,\n" + "2,b,\n" * 300 + "3,c,d\n", "wrong_width", "line 303"),
        ('{"a": 1}\n{"a": \n', "invalid_json", "line 2"),
        ('{"a": 1}\n[1]\n', "invalid_row", "line 2"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "unreadable_file", "a picture"),
        (workbook(FRAME)[:-100], "unreadable_file", "workbook"),
        (FRAME.to_parquet()[:-100], "unreadable_file", "Parquet"),
        (gzip.compress(text(FRAME).encode())[:-10], "unreadable_file", "gzip"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_or_broken_is_refused(content, code, words):
    with pytest.raises(NearplaneError) as raised:
        profile(content)
    assert (raised.value.code, words in raised.value.detail) == (code, True), raised.value.detail


@pytest.mark.parametrize("form", ["gzip", "xlsx", "parquet"])
def test_the_size_limit_holds_for_the_unpacked_file(form):
    content = FORMATS[form](pd.DataFrame({"x": [123456789.5] * 3000, "y": "a"}))
    assert len(content) < 40_000
    with pytest.raises(NearplaneError, match="unpacked"):
        profile(content, Limits(max_file_bytes=40_000))


@pytest.mark.parametrize("comment", ["# exported today\n", "//a\n\n// b\n"])
@pytest.mark.parametrize("rows", ['{"a": 1, "b": "x"}\n{"a": 2, "b": "y"}\n', "[1, 2]\n[3, 4]\n", '[\n{"a": 1}]'])
def test_a_comment_above_json_is_named(comment, rows):
    with pytest.raises(NearplaneError, match="starts with a comment"):
        profile(comment + rows)
