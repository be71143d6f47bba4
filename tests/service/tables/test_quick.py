"""Files whose numbers go straight into arrays, against the same files read cell by cell."""

import io
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearplane.data import Feature
from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import LONGEST_CELL, Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.cells.columns import type_columns
from nearplane_service.tables.files import open_table
from nearplane_service.tables.formats import delimited, parquet
from nearplane_service.tables.layout import quick_text
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.signature import Signature

NAMES = ["400.5", "kind", "410", "note"]
FEATURES = Feature("400.5"), Feature("kind", ("a", "b c", "é")), Feature("410")
SIGNATURE = Signature("model m", FEATURES, np.ones(3, dtype=bool))

ODD_NUMBERS = [
    *(
        "",
        " ",
        "NA",
        " NA",
        '"NA"',
        '""',
        "nan",
        "-nan",
        "Nan",
        "nan(1)",
        "inf",
        "-Infinity",
        "1e101",
        "1e999",
        "1e100",
    ),
    *("+1", "++1", "+-1", ".5", "5.", ".", "-", "1e", "1E+2", "007", "0x10", "1_0", "1d2", "−1", "١", "true", "-999"),
    *(" 1", "1 ", "\t1", "1 000", '"1,234"', '"1.234,5"', '"2"', '" 2"', '"2" ', '"2"3', "<0.1", "\ufeff1", "1\x00"),
    *("1e-400", "9" * 30, "0." + "3" * 40),
]
ODD_TEXTS = [
    *("", "NA", " a", "a ", '" a"', ' "a"', '"a" ', '"a"b', 'a"b', 'a"b"', '"a', '"a""b"', '""', '""""', "'a'", "é"),
    *('"a,;\t|b"', '"a\nb"', '"a\rb"', '"a"\n"b"', "a\\", "a\x0bb\x85", "x" * (LONGEST_CELL + 1)),
    '"' + 'x,;\t|""' * (LONGEST_CELL // 5) + '"',
]


def read(content, options):
    """All that an answer can show of a file, and how many rows were read the quick way."""
    try:
        with open_table(io.BytesIO(content), options, Limits(), SIGNATURE) as table:
            reader = FeatureReader(table, SIGNATURE)
            batches = list(reader.batches([3]))
    except NearplaneError as error:
        return (error.code, error.detail), 0
    rows = np.concatenate([batch.rows for batch in batches])
    kept = [pair for one in batches for pair in zip(one.block.row_numbers(), one.others().tolist(), strict=True)]
    quick = sum(len(batch.rows) for batch in batches if all(cell is None for cell in batch.block.cells[:, 0]))
    return (np.where(np.isnan(rows), None, rows).tolist(), kept, reader.warnings), quick


def read_to_train(content, options):
    visited = []
    try:
        with open_table(io.BytesIO(content), options, Limits(), SIGNATURE) as table:
            typed = type_columns(table, [0, 2], [], [3, 1], lambda block: visited.extend(block.cells.tolist()))
    except NearplaneError as error:
        return error.code, error.detail
    return np.where(np.isnan(typed.rows), None, typed.rows).tolist(), typed.features, typed.warnings, visited


def write_text(draw, fault):
    delimiter, end = draw.choice(",;\t|"), draw.choice(["\n", "\r\n"])
    mark, quote = draw.choice(".,") if delimiter != "," else ".", draw.choice(["", '"'])

    def number():
        return f"{draw.gauss(0, 1) * 10 ** draw.randint(-8, 8):.{draw.randint(5, 17)}g}".replace(".", mark)

    rows = [[number(), quote + draw.choice(["a", "b c", "new"]) + quote, number(), str(row)] for row in range(40)]
    header = [name.replace(".", mark) for name in NAMES]
    at = draw.choice([39, draw.randrange(10, 40)])
    match fault:
        case ("number", cell):
            rows[at][draw.choice([0, 2])] = cell
        case ("text", cell):
            rows[at][draw.choice([1, 3])] = cell
        case ("row", row):
            rows[at] = header if row == "header" else row
    top = draw.choice([[header], [["A title"], [], header], []])
    text = end.join(map(delimiter.join, top + rows)) + draw.choice(["", end])
    options = ReadOptions(missing=draw.choice([[], ["-999", "LOD"]]), below_limit=draw.choice([None, "half"]))
    return text.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])), options


ODD_ROWS = [[], [" "], [""] * 4, ["NA"] * 4, ["", "a", "", ""], ["1"] * 3, ["1"] * 5, ["1"] * 4 + [""], "header"]
FAULTS = [None] * 10 + [
    (kind, odd) for kind, odds in [("number", ODD_NUMBERS), ("text", ODD_TEXTS), ("row", ODD_ROWS)] for odd in odds
]


def test_text_is_read_alike_either_way(monkeypatch):
    draw = random.Random(0)
    monkeypatch.setattr(quick_text, "_CHUNK_A_COLUMN", 0)
    for fault in FAULTS:
        content, options = write_text(draw, fault)
        monkeypatch.setattr(delimited, "SMALL_TEXT", len(content))
        expected = read(content, options)[0], read_to_train(content, options)
        monkeypatch.setattr(delimited, "SMALL_TEXT", 0)
        monkeypatch.setattr(quick_text, "_CHUNK", draw.choice([1, 300, 10_000]))
        found, quick = read(content, options)
        assert (found, read_to_train(content, options)) == expected, fault
        assert fault or quick == 40


def test_bytes_that_are_no_text_are_refused_far_down_a_file():
    content = b"400.5,kind,410,note\n" + b"1.5,a,2.5,x\n" * 30_000 + b"1.5,a,2.5,\xff\n"
    assert read(content, ReadOptions(encoding="utf-8"))[0][0] == "unreadable_file"


@pytest.mark.parametrize(
    ("column", "is_quick"),
    [
        (pa.array([0.1, None, float("nan"), -999]), True),
        (pa.array([0.1, None, 1e-40, 3e38], pa.float32()), True),
        (pa.array(np.array([0.1, 1, 2, 3], np.float16)), True),
        (pa.array([2**64 - 1, 2**53 + 1, None, 0], pa.uint64()), True),
        (pa.array([1, 2, 3, float("inf")]), False),
        (pa.array([1, 2, 3, 1e101]), False),
        (pa.array([True, False, True, True]), False),
        (pa.array(["1", "2", "3", "4"]), False),
        (pa.array([1, 2, 3, 4], pa.decimal128(20, 0)), False),
    ],
)
def test_parquet_is_read_alike_either_way(monkeypatch, column, is_quick):
    file, options = io.BytesIO(), ReadOptions(missing=["-999"])
    pq.write_table(pa.table([column, ["a", None, "new", "é"], [1, 2, 3, 4], ["x", "", None, "y"]], NAMES), file)
    found, quick = read(file.getvalue(), options)
    monkeypatch.setattr(parquet, "_as_numbers", lambda _: None)
    assert (found, quick) == (read(file.getvalue(), options)[0], 4 * is_quick)
