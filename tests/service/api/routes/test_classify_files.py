import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from formats import FORMATS
from live import assert_problem

CSV = {"Accept": "text/csv"}
PATH = "models/fruit/classify"

ROWS = pd.DataFrame(
    {"Size ": [1.25, 9.5, None], "400.0": [2, 7, 3], "COLOUR": ["red", "grün", "blue"], "id": list("abc")}
)
INLINE = [["red", 1.25, 2], ["grün", 9.5, 7], ["blue", None, 3]]


@pytest.fixture(scope="module", autouse=True)
def fruit(server):
    rng = np.random.default_rng(0)
    big = np.arange(40) % 2
    frame = pd.DataFrame(
        {
            "name": [f"s{n}" for n in range(40)],
            "kind": np.where(big, "=melon", "plum"),
            "colour": rng.choice(["red", "grün"], 40),
            "size": rng.normal(1 + 8 * big),
            "400": rng.normal(2 + 5 * big),
        }
    )
    server.train("fruit", files={"file": FORMATS["european"](frame)}, data={"label": "kind", "method": "flats"})


def classify(server, content, **params):
    response = server.post(PATH, files={"file": content}, params=params)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("form", FORMATS)
def test_the_same_rows_give_the_same_answer_in_every_format(server, form):
    answer = classify(server, FORMATS[form](ROWS))
    assert answer["predictions"] == server.classify("fruit", INLINE)["predictions"]
    odd = [(item["code"], item["row"], item["column"]) for item in answer["warnings"] if item["row"]]
    assert odd == [("unseen_category", 3, "colour"), ("missing_value", 3, "size")]


def test_a_file_may_be_the_body_itself(server):
    expected = classify(server, FORMATS["csv"](ROWS), keep="id")["predictions"]
    assert [prediction["keep"] for prediction in expected] == [{"id": "a"}, {"id": "b"}, {"id": "c"}]
    for content, media_type in (
        (FORMATS["parquet"](ROWS), "application/vnd.apache.parquet"),
        (FORMATS["jsonl"](ROWS), "application/x-ndjson"),
        (ROWS.to_csv().encode("cp850"), "text/csv; charset=cp850"),
    ):
        response = server.post(PATH, content=content, headers={"Content-Type": media_type}, params={"keep": "id"})
        assert response.json()["predictions"] == expected


@pytest.mark.parametrize(
    "line",
    ["red;1,250;2", "red,1.25,2", "s1;red;1,250;2", "s1;;red;1,250;2", "size;400;colour\n1,250;2;red"],
)
def test_one_row_reads_as_the_training_file_did(server, line):
    answer = classify(server, line.encode())
    assert (answer["predictions"], answer["warnings"]) == (server.classify("fruit", INLINE[:1])["predictions"], [])


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"size,400\n1,2\n", "missing_column", "needs 'colour'"),
        (b"u,v,w\nred,1,2\n", "missing_column", "has 'u', 'v', 'w'"),
        (b"1,2\n", "wrong_width", "expects 3"),
        (b"colour,size,400\nred,big,2\n", "not_a_number", "row 1 (line 2), column 'size'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(server, content, code, words):
    assert_problem(server.post(PATH, files={"file": content}), 422, code, words)


def test_csv_comes_back_with_kept_columns_and_no_formula(server):
    notes = ["=1+1", "@cmd", "-4.5", 'a;=b,"c"\nd', "-2+3"]
    frame = pd.DataFrame({"+note": notes, "distance": "007", "colour": "red", "size": [9, 1, 1, 1, None], "400": 7})
    response = server.post(
        PATH, files={"file": FORMATS["csv"](frame)}, data={"keep": ["+note", "distance"]}, headers=CSV
    )
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    assert json.loads(response.headers["nearplane-reading"])["delimiter"] == ","
    header, *rows = csv.reader(io.StringIO(response.text, newline=""))

    answer = classify(server, FORMATS["csv"](frame))
    distances = [f"distance_{unit}" for unit in range(len(answer["unit_classes"]))]
    assert header[:6] == ["'+note", "keep_distance", "predicted_class", "verdict", "predicted_unit", "distance"]
    assert header[6:] == [*distances, "probability_=melon", "probability_plum", "novel", "p_value", "warnings"]
    assert [row[0] for row in rows] == ["'=1+1", "'@cmd", "-4.5", notes[3], "'-2+3"]
    assert rows[0][1:3] == ["007", "'=melon"]
    assert [row[-1] for row in rows] == ["", "", "", "", "missing_value: size"]
    for row, found in zip(rows, answer["predictions"], strict=True):
        expected = [found["unit"], found["distance"], *found["distances"], *found["probabilities"]]
        assert list(map(json.loads, row[4:-1])) == [*expected, found["novelty"]["novel"], found["novelty"]["p_value"]]


def test_skip_rows_is_a_field_or_a_query_parameter(server):
    content = b"blue,1,2\n" + FORMATS["csv"](ROWS)
    expected = classify(server, FORMATS["csv"](ROWS))["predictions"]
    for request in ({"files": {"file": content}}, {"content": content, "headers": {"Content-Type": "text/csv"}}):
        assert server.post(PATH, params={"skip_rows": 1}, **request).json()["predictions"] == expected


def test_a_long_file_keeps_its_order_and_a_fault_in_its_last_row_is_no_result(server):
    content = b"n,colour,size,400\n" + b"".join(
        b"%d,red,%d,%d\n" % (n, 1 + n % 2 * 8, 2 + n % 2 * 5) for n in range(80_000)
    )
    params = {"keep": "n", "outputs": "class"}
    table = pd.read_csv(io.BytesIO(server.post(PATH, files={"file": content}, params=params, headers=CSV).content))
    assert table["n"].tolist() == list(range(80_000))
    assert table["predicted_class"].tolist() == ["plum", "'=melon"] * 40_000
    assert classify(server, content, **params)["predictions"][-1] == {"class": "=melon", "keep": {"n": "79999"}}
    broken = server.post(PATH, files={"file": content + b"80000,red,1\n"}, headers=CSV)
    assert_problem(broken, 422, "wrong_width", "line 80002")


def test_a_small_workbook_that_would_fill_the_memory_is_refused(server):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(buffer := io.BytesIO())
    assert_problem(server.post(PATH, files={"file": buffer.getvalue()}), 400, "unreadable_file", "Cell limit")
    assert server.classes("fruit", INLINE[:1]) == ["plum"]


def test_a_far_row_is_novel_and_its_contributions_say_why(server):
    answer = server.classify("fruit", [["red", 1, 2], ["red", 1, 500]], outputs="novelty,contributions")
    ordinary, far = answer["predictions"]
    assert (ordinary["novelty"]["novel"], far["novelty"]["novel"]) == (False, True)
    assert sum(far["contributions"]) == pytest.approx(1)
    assert answer["features"][np.argmax(far["contributions"])] == "400"
    assert server.classify("fruit", [["red", 1, 2]], alpha=1)["predictions"][0]["novelty"]["novel"]
