import pytest

from live import QUICK, assert_problem

TABLE = "id;x;y;site;kind\n" + "".join(
    f"s{row};{row},25;{row % 5},5;{'north' if row % 3 else 'south'};{'ab'[row % 2]}\n" for row in range(12)
)


@pytest.fixture(scope="module")
def preview(server):
    server.train("previewed", files={"file": ("table.csv", TABLE)}, data={"method": QUICK["method"]})
    return lambda text, **data: server.post("models/previewed/preview", files={"file": ("new.csv", text)}, data=data)


def test_the_previewed_rows_classify_as_the_file_does(server, preview):
    text = "site;y;x\n" + 'east;;1,250\n"north";2,5;11,03\n' * 15
    found = preview(text).json()
    assert (found["rows"], len(found["preview"]), found["reading"]["decimal"]) == (30, 20, ",")
    assert found["preview"][:2] == [{"x": 1.25, "y": None, "site": "east"}, {"x": 11.03, "y": 2.5, "site": "north"}]
    of_file = server.post("models/previewed/classify", files={"file": ("new.csv", text)}).json()["predictions"]
    of_rows = server.classify("previewed", found["preview"])["predictions"]
    assert [one["distance"] for one in of_rows] == pytest.approx([one["distance"] for one in of_file[:20]])


def test_a_fault_past_the_previewed_rows_is_refused(preview):
    assert_problem(preview("x;y;site\n" + "1;2;north\n" * 25 + "one;2;north\n"), 422, "not_a_number", "row 26")


def test_unused_features_are_other_columns_and_a_lenient_row_may_lack_them(server):
    def send(text, **data):
        return server.post("models/previewed-clock/preview", files={"file": ("new.csv", text)}, data=data)

    rows = "".join(f"{1_700_000_000 + 61 * row},3,{row % 7}.5,{row % 5}.5,{'ab'[row % 2]}\n" for row in range(24))
    table = f"timestamp,fixed,x,y,kind\n{rows}"
    server.train("previewed-clock", files={"file": ("table.csv", table)}, data={"method": QUICK["method"]})
    assert send(table).json()["other_columns"] == ["timestamp", "kind", "fixed"]
    assert_problem(send("1.5,2.5", header="false"), 422, "wrong_width")
    assert send("1.5,2.5", header="false", lenient="true").json()["preview"] == [{"x": 1.5, "y": 2.5}]
    assert_problem(send("3,1.5,2.5", header="false", lenient="true"), 422, "wrong_width")
