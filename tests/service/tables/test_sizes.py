"""Small files and bodies that would unpack to gigabytes."""

import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.limits import LONGEST_CELL, MEGABYTE, Limits
from nearplane_service.platform.validation import count_at_depth, parse_json
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.files import open_table
from nearplane_service.tables.profile import profile_table


def repeated(length, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), ["x" * length])


def parquet(column, **options):
    file = io.BytesIO()
    options = {"store_schema": False, "write_statistics": False, "dictionary_pagesize_limit": 2**30} | options
    pq.write_table(pa.table({"text": column, "n": np.arange(len(column))}), file, compression="zstd", **options)
    return file


def profile(file, limits=None):
    with open_table(file, ReadOptions(), limits or Limits()) as table:
        return profile_table(table, [])


DIFFERENCES = {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}


@pytest.mark.parametrize(
    ("column", "options", "words"),
    [
        (repeated(MEGABYTE, 1500), {}, "row 1, column 'text': the cell has 1,048,576 bytes"),
        (repeated(100_000, 15_000), {}, "unpacked"),
        (pa.array(["", None, "x" * (LONGEST_CELL + 1)]), DIFFERENCES, "row 3"),
        (pa.array([""] * 70 + ["1" * (LONGEST_CELL + 1)], pa.json_()), {"row_group_size": 30}, "row 71"),
    ],
)
def test_repeated_or_long_text_in_parquet_is_refused_before_it_is_unpacked(column, options, words):
    file, arrow_memory = parquet(column, **options), pa.default_memory_pool()
    before = arrow_memory.total_bytes_allocated()
    with pytest.raises(TooLarge, match=words):
        profile(file)
    assert arrow_memory.total_bytes_allocated() - before < 32 * MEGABYTE


def test_long_cells_within_the_limit_come_in_short_blocks_and_previews():
    file = parquet(repeated(LONGEST_CELL, 200))
    with open_table(file, ReadOptions(), Limits()) as table:
        assert [len(block.cells) for block in table.blocks([0])] == [128, 72]
    assert profile(file)["preview"][0] == ["x" * 199 + "…", 0]


def test_gaps_and_unread_columns_count_for_nothing():
    assert profile(parquet(pa.array(["x" * 9000] + [None] * 999)), Limits(max_file_bytes=40_000))["rows"] == 1000
    with open_table(parquet(repeated(MEGABYTE, 3)), ReadOptions(), Limits()) as table:
        assert next(table.blocks([1])).cells.tolist() == [[0], [1], [2]]


def test_the_items_of_arrays_count_towards_the_size_of_a_file():
    with pytest.raises(TooLarge, match="unpacked"):
        profile(parquet(pa.array([[0] * 10_000])), Limits(max_file_bytes=40_000))


def test_json_has_room_for_the_shortest_rows_and_no_more():
    limits = Limits(max_json_bytes=6000)
    assert len(parse_json(b"[" + b"[1,0]," * 998 + b"[1,0]]", limits)) == 999
    assert parse_json(b'"' + b"[]" * 2000 + b'"', limits) == "[]" * 2000
    with pytest.raises(TooLarge, match="1,502 arrays and objects"):
        parse_json(b"[" + b"[],{}," * 750 + b"[]]", limits)


def workbook_of_shared_text(length, times):
    plain, file = io.BytesIO(), io.BytesIO()
    book = openpyxl.Workbook()
    for row in [["text", "n"], *(["long", row] for row in range(times))]:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        for name in set(source.namelist()) - {"xl/sharedStrings.xml"}:
            target.writestr(name, source.read(name).replace(b'"inlineStr"><is><t>long</t></is>', b'"s"><v>1</v>'))
        target.writestr("xl/sharedStrings.xml", f"<sst><si><t>a</t></si><si><t>{'x' * length}</t></si></sst>")
    return file


def test_a_text_counts_as_often_as_a_workbook_repeats_it():
    limits = Limits(max_file_bytes=MEGABYTE)
    assert profile(workbook_of_shared_text(10_000, 100), limits)["preview"][0] == ["x" * 199 + "…", 0]
    with pytest.raises(TooLarge, match="unpacked, the file has 1,100,000 bytes"):
        profile(workbook_of_shared_text(10_000, 110), limits)


def test_rows_are_counted_without_parsing():
    assert count_at_depth(b'{"rows": [[], {"a": [1], "[": "\\"{"}, [[2]]]}', 3) == 3


def test_every_pass_over_the_start_of_a_parquet_file_ends_at_the_same_row():
    columns = {f"x{at}": np.random.default_rng(at).random(20_000) for at in range(20)} | {"text": ["a", "b"] * 10_000}
    pq.write_table(pa.table(columns), file := io.BytesIO())
    with open_table(file, ReadOptions(), Limits(), byte_limit=file.tell() // 4) as table:
        heights = {sum(len(block.cells) for block in table.blocks(chosen)) for chosen in (range(21), [20])}
        assert heights == {profile_table(table, [])["rows"]}
        assert table.cut
