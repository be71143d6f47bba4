import pytest

from live import QUICK, assert_problem

CSV = b"a;b;note;kind\n0,0;0;;same\n1;1;x;same\n0;1;x;other\n1;0;y;other\n"


def upload(server, content, **data):
    return server.post("datasets", files={"file": ("table.csv", content)}, data=data)


def test_a_data_set_is_described_trained_on_scored_and_deleted(server):
    response = upload(server, CSV)
    assert response.status_code == 201
    dataset = response.json()
    assert (dataset["filename"], dataset["rows"], dataset["reading"]["decimal"]) == ("table.csv", 4, ",")
    assert [(column["name"], column["kind"], column["missing"]) for column in dataset["columns"]] == [
        ("a", "numeric", 0),
        ("b", "numeric", 0),
        ("note", "categorical", 1),
        ("kind", "categorical", 0),
    ]
    assert dataset["preview"][0] == [0, 0, None, "same"]
    assert server.http.get(response.headers["location"]).json() == dataset == server.get("datasets")["items"][0]

    stored = {"dataset": dataset["id"]}
    job = server.submit("stored", stored | QUICK | {"ignore": ["note"], "validation": stored})
    assert server.http.delete(response.headers["location"]).status_code == 204
    assert not (server.home / "storage" / "datasets" / dataset["id"]).exists()
    assert_problem(server.http.get(response.headers["location"]), 404, "unknown_dataset")
    assert (server.wait(job)["label"], server.wait(job)["reading"]) == ("kind", dataset["reading"])
    assert server.get("models/stored/versions/1")["metrics"]["validation"]["accuracy"] == 1

    other = upload(server, b"1:1:y:same\n0:0:x:other\n1:0:x:other\n", delimiter=":", skip_rows="1").json()
    assert server.post("models/stored/evaluate", {"dataset": other["id"]}).json()["accuracy"] == 0.5


def test_a_faulty_file_or_option_is_refused(server):
    assert_problem(upload(server, b"x,y\n1,a\n2,b\nthree,b\n"), 422, "not_a_number", "row 3", "'x'")
    assert_problem(upload(server, CSV, encoding="klingon"), 422, "invalid_request", "encoding")
    assert_problem(upload(server, CSV, delimiter="ab"), 422, "invalid_request", "delimiter")
    assert_problem(upload(server, CSV, skip_rows="-1"), 422, "invalid_request", "skip_rows")
    assert_problem(upload(server, b"x,y\n1,+2AA-\n", encoding="utf-7"), 400, "unreadable_file", "line 2")
    assert_problem(server.post("datasets", {"file": "x"}), 422, "invalid_request", "-F file=@")


@pytest.mark.parametrize(
    ("name", "rows", "columns", "label", "classes", "categorical", "warning"),
    [
        ("vinos.csv", 178, 8, "Clase", 3, 0, None),
        ("EspeciesPescado.csv", 159, 7, "Species", 7, 0, None),
        ("seeds_dataset.txt", 210, 8, None, 3, 0, None),
        ("seeds_dataset_bom.csv", 210, 8, None, 3, 0, None),
        ("SAheart.data", 462, 11, "chd", 2, 1, "row_number_column"),
        ("ecoli.data", 336, 9, None, 8, 0, "id_column"),
        ("breast-cancer-wisconsin.data", 699, 11, None, 2, 0, "missing_values"),
        ("breast-cancer.csv", 286, 10, None, 2, 8, "missing_values"),
        ("winequality-red.csv", 1599, 12, "quality", 6, 0, None),
        ("Raisin_Dataset.xlsx", 900, 8, "Class", 2, 0, None),
    ],
)
def test_files_as_people_published_them(server, data_folder, name, rows, columns, label, classes, categorical, warning):
    content = (data_folder / "wild" / name).read_bytes()
    dataset = upload(server, content).raise_for_status().json()
    assert (dataset["rows"], len(dataset["columns"])) == (rows, columns)

    job = server.train("wild", {"dataset": dataset["id"], "label": label, "method": "flats"})
    assert warning in [None, *(item["code"] for item in job["warnings"])]
    version = server.get("models/wild/versions/latest")
    assert (version["rows"], len(version["classes"])) == (rows, classes)
    assert sum(feature["kind"] == "categorical" for feature in version["features"]) == categorical
    assert (
        server.post("models/wild/evaluate", files={"file": content}).json()["confusion"]
        == version["metrics"]["train"]["confusion"]
    )
    assert len(server.post("models/wild/classify", files={"file": content}).json()["predictions"]) == rows


def test_a_published_file_with_a_title_in_its_middle_is_refused_by_line(server, data_folder):
    content = (data_folder / "wild" / "Algerian_forest_fires_dataset_UPDATE.csv").read_bytes()
    for response in (upload(server, content), server.post("models/fires/train", files={"file": content})):
        assert_problem(response, 422, "wrong_width", "line 124")
