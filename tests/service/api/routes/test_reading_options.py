import io

import openpyxl
import pytest

PATH = "models/assay/classify"
CSV = {"Accept": "text/csv", "Content-Type": "text/csv"}


@pytest.fixture(scope="module", autouse=True)
def assay(server):
    rows = [f"{n % 5 + 1},{n / 10 + 9 * (n % 2)},{'high' if n % 2 else 'low'}" for n in range(20)]
    text = "\n".join(["lead,zinc,grade", "ppm,ppm,", *rows, "-999,0.5,low", "<0.5,n.d.,low"])
    options = {"missing": ["-999", "n.d."], "below_limit": "half", "header_rows": 2, "method": "flats"}
    server.train("assay", files={"file": text}, data=options)


def test_what_meant_a_gap_in_training_means_one_later(server):
    reading = server.get("models/assay/versions/1")["reading"]
    assert (reading["missing"], reading["below_limit"], reading["header_rows"]) == (["-999", "n.d."], "half", 2)
    expected = server.classify("assay", [[None, 1], [0.25, None]])["predictions"]
    for units in ("", "ppm,ppm\n"):
        answer = server.post(PATH, files={"file": f"lead,zinc\n{units}-999.0,1\n< 0.5,n.d.\n"}).json()
        assert answer["predictions"] == expected
        assert [warning["code"] for warning in answer["warnings"]] == ["missing_value"] * 2
    assert server.classify("assay", [[-999, 1], [0.25, -999]])["predictions"] == expected


def test_a_request_adds_its_own_gaps_and_keeps_cells_as_written(server):
    params = {"missing": ["x", "y"], "below_limit": "zero", "keep": "lead"}
    answer = server.post(PATH, content="lead,zinc\nx,1\n<0.5,y\n", headers={"Content-Type": "text/csv"}, params=params)
    predictions = answer.json()["predictions"]
    assert [prediction.pop("keep")["lead"] for prediction in predictions] == ["x", "<0.5"]
    assert predictions == server.classify("assay", [[None, 1], [0, None]])["predictions"]


def test_row_is_the_number_that_the_users_editor_shows(server):
    text = "Title\n\nrow,lead,zinc\na,1,1\n\n,,\nb,2,10\n"
    answer = server.post(PATH, content=text, headers=CSV, params={"outputs": "class,row", "keep": "row"})
    assert answer.text.splitlines() == ["row,keep_row,predicted_class,warnings", "4,a,low,", "7,b,high,"]
    assert server.classify("assay", [[1, 1], [2, 2]], outputs="row")["predictions"] == [{"row": 1}, {"row": 2}]

    book = openpyxl.Workbook()
    book.create_sheet("Notes")
    for place, value in {"B3": "lead", "C3": "zinc", "B4": 1, "C4": 1, "B6": 2, "C6": 10}.items():
        book.active[place] = value
    book.save(buffer := io.BytesIO())
    files = {"file": buffer.getvalue()}
    assert server.post(PATH, files=files, params={"outputs": "row"}).json()["predictions"] == [{"row": 4}, {"row": 6}]
    assert server.post("datasets", files=files).json()["sheets"] == ["Sheet", "Notes"]
