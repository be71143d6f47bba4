"""Formats that say more than a CSV file does, and those that are refused by name."""

import bz2
import io
import lzma
import tarfile
import uuid
import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.files import open_table
from reading import assert_refused, opened, profile, read, sheet, trained

ARFF = """% A comment, with a comma
@RELATION 'two words'

@attribute 'wood\\'s weight' REAL
@attribute grade {1, 2, 3}
@attribute cut date "yyyy-MM-dd"
@attribute kind{oak,'red, pine'} % the class
@DATA
1.5, 3, "2024-01-01", oak
% another
?,1,?,'red, pine' % a remark
{0 2.5, 2 2024-01-02, 3 'red, pine'}
4,2,2024-01-01,?
"""
ORANGE = [
    ["kind", "batch", "weight", "grade"],
    ["oak pine", "c", "continuous", "d"],
    ["class", "meta", "unit=kg", ""],
    ["oak", 7, 1.5, 3],
    ["pine", 8, "?", 1],
]


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table", content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo("table.csv")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [str, zipped, lambda text: zipped(bz2.compress(text.encode()))])
def test_arff_has_its_names_and_types(pack):
    data = trained(pack(ARFF), categorical=["cut"]).data
    assert [(feature.name, feature.categories) for feature in data.features] == [
        ("wood's weight", None),
        ("grade", ("1", "2", "3")),
        ("cut", ("2024-01-01", "2024-01-02")),
    ]
    np.testing.assert_array_equal(data.rows, [[1.5, 2, 0], [np.nan, 0, np.nan], [2.5, 0, 1]])
    assert [data.classes[target] for target in data.targets] == ["oak", "red, pine", "red, pine"]


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("REAL", "relational", "unreadable_file", "line 4 of the ARFF"),
        ("@DATA", "", "unreadable_file", "line 9 of the ARFF"),
        ("{0 2.5", "{9 2.5", "unreadable_file", "a sparse row of 4"),
        ("4,2,", "4,", "wrong_width", "line 13 has 3 values"),
        ("4,2,", "4,'2,", "unreadable_file", "line 13 of the ARFF"),
    ],
)
def test_damaged_arff_is_refused_with_its_line(old, new, code, words):
    assert_refused(lambda: trained(ARFF.replace(old, new)), code, words)


@given(st.integers(0, len(ARFF)), st.text("'\",{}%?\\ \t\n@1a", max_size=4), st.integers(0, 9))
def test_any_damage_to_arff_is_read_or_refused_with_a_reason(at, added, cut):
    try:
        outcome = profile(ARFF[:at] + added + ARFF[at + cut :])["rows"]
    except NearplaneError as error:
        outcome = error.detail
    assert outcome


@pytest.mark.parametrize("form", ["\t", ",", "sheet", "zip"])
def test_oranges_header_gives_types_and_roles(form):
    text = "\n".join(("," if form == "," else "\t").join(map(str, row)) for row in ORANGE)
    table = trained(sheet(*ORANGE) if form == "sheet" else zipped(text) if form == "zip" else text)
    features = [(feature.name, feature.categories) for feature in table.data.features]
    assert (features, table.label) == ([("weight", None), ("grade", ("1", "3"))], "kind")
    np.testing.assert_array_equal(table.data.rows, [[1.5, 1], [np.nan, 0]])


def test_an_empty_last_cell_does_not_keep_oranges_class_in_its_place():
    assert read("k\ta\tb\nd\tc\tc\nclass\t\t\n0\t1\t2\n1\t3\t4\t\n")[1:] == [[1, 2, "0"], [3, 4, "1"]]


def test_bytes_and_uuids_in_parquet_are_text():
    ids = pa.array([(one := uuid.UUID(int=2**128 - 1)).bytes, None], pa.uuid())
    pq.write_table(pa.table({"id": ids, "raw": ["é".encode(), b"\xff"]}), file := io.BytesIO())
    assert read(file.getvalue()) == [[str(one), "é"], [None, "\\xff"]]


def test_samples_with_oranges_letters_stay_samples():
    assert read("x,y\nc,d\nc,m\nd,i\n") == [["x", "y"], ["c", "d"], ["c", "m"], ["d", "i"]]


@pytest.mark.parametrize("orient", ["columns", "index", "table"])
def test_a_data_frames_index_in_json_is_no_feature(orient):
    frame = pd.DataFrame({"400": [0.5, 1.5], "402": [2, 3], "kind": ["a", "b"]}, index=["s1", "s2"])
    assert read(content := frame.to_json(orient=orient))[0] == ["s1", 0.5, 2, "a"]
    assert trained(content).data.rows.tolist() == [[0.5, 2], [1.5, 3]]


def test_other_json_objects():
    assert read('{"x": [1, 2], "y": ["a", "b"]}') == [[1, "a"], [2, "b"]]
    assert read('{\n "x": 1,\n "y": "a"\n}') == [[1, "a"]]
    assert read('{"data": [[1, 2]], "errors": []}') == [[1, 2]]
    for beside in ('"target": [0]', '"feature_names": ["b", "a"]'):
        assert_refused(partial(read, f'{{"data": [[1, 2]], {beside}}}'), "invalid_row", "would be left out")
    assert_refused(lambda: read('{"x": [1, 2], "y": ["a"]}'), "wrong_width", "'y' has 1")
    assert_refused(lambda: read('{"x": {"0": 1, "1": 2}, "y": {"0": 1}}'), "missing_column", "'y' has no '1'")


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_compressed_files_are_bounded_and_checked(compress):
    content = compress(b"a,b\n" + b"1,2\n" * 1000)
    assert_refused(lambda: read(content[:-9]), "unreadable_file", "file is damaged")
    with (
        pytest.raises(NearplaneError, match="unpacked"),
        open_table(io.BytesIO(content), ReadOptions(), Limits(max_file_bytes=2000)),
    ):
        pass


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("margin", [0, 2])
def test_a_cell_merged_over_samples_counts_for_each(transpose, margin):
    rows = [["kind", "x", "y"], ["oak", 1, 5], [None, 2, None], [None, 3, 6], ["ash", 4, 7], [None, 5, None]]
    book = openpyxl.Workbook()

    def place(row, column):
        return tuple(1 + margin + at for at in ((column, row) if transpose else (row, column)))

    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            book.active.cell(*place(row, column), cell)
    for first, last, column in ((1, 3, 0), (4, 5, 0), (1, 2, 2)):
        book.active.merge_cells(None, *place(first, column), *place(last, column))
    book.save(buffer := io.BytesIO())
    expected = [["oak", 1, 5], ["oak", 2, 5], ["oak", 3, 6], ["ash", 4, 7], ["ash", 5, None]]
    assert read(buffer.getvalue(), transpose=transpose) == [rows[0], *expected]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("1 1:10 2:5 3:8\n2 1:8 2:5 3:7\n", "LIBSVM"),
        ("# by scikit-learn\n+1 3:0.5 10:1\n-1 qid:2 2:-1e-3 # a remark\n-1\n", "LIBSVM"),
        (tarred(b"a,b\n1,2\n"), "tar archive"),
        ("<html><body><table><tr><td>1,2</td></tr></table>", "HTML"),
        (b"%PDF-1.7\n", "PDF"),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "bytes",
)
def test_a_format_that_is_not_read_is_named(content, name):
    assert_refused(lambda: read(content), "unreadable_file", name)


def test_times_of_day_are_no_libsvm():
    assert profile("1 9:30 10:45\n2 8:15 11:00\n", header=False)["rows"] == 2


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("id,x\n a,1\n  b ,2\n", [" a", "  b "]),
        ('x,id\n1, a\n2," b"\n3, "c, d"\n4,e\n', [" a", " b", "c, d", "e"]),
        ("x, id\n1, a\n2, b\n", ["a", "b"]),
    ],
)
def test_a_cell_keeps_its_spaces_unless_they_follow_every_delimiter(content, cells):
    with opened(content, {}) as table:
        assert next(table.blocks([table.names.index("id")])).cells[:, 0].tolist() == cells


@pytest.mark.parametrize("content", ["x,y\n1,{}\n2,{}\n", '[{{"x": 1, "y": {}}}, {{"x": 2, "y": {}}}]'])
def test_a_label_may_be_any_integer_of_64_bits(content):
    ends = (-(2**63), 2**63 - 1)
    assert trained(content.format(*ends)).data.classes == ends
