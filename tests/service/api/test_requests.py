"""One reader serves every route, so an option means the same wherever it stands."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from live import QUICK, XOR, assert_problem
from nearplane_service.api.requests import CLAIMS

# Beside the corners, since compare leaves out training rows.
TABLE = b"a,b,y\n0.01,0,0\n1.01,1,0\n0.01,1,1\n1.01,0,1\n"
ROWS = {"rows": [{"a": a + 0.01, "b": b, "y": y} for (a, b), y in zip(XOR["rows"], XOR["labels"], strict=True)]}


def in_every_place(server, path, options, with_json=True):
    """The answers with the options in the query, in a form, and in a JSON body."""
    answers = [
        server.post(path, params=options, files={"file": TABLE}),
        server.post(path, data=options, files={"file": TABLE}),
        server.post(path, params=options, content=TABLE, headers={"Content-Type": "text/csv"}),
    ]
    if with_json:
        answers += [server.post(path, ROWS, params=options), server.post(path, ROWS | options)]
    assert all(answer.is_success for answer in answers), [answer.text for answer in answers]
    return [answer.json() for answer in answers]


def test_classify_takes_its_options_anywhere(server, xor):
    options = {"alpha": 1, "outputs": "claim,novelty", "claimed": 1, "version": 1, "keep": ["y"], "resample": True}
    for answer in in_every_place(server, f"models/{xor}/classify", options):
        first = answer["predictions"][0]
        assert (list(first), first["novelty"]["novel"], first["claim"]["class"]) == (
            ["claim", "novelty", "verdict", "keep"],
            True,
            1,
        )


@pytest.mark.parametrize(
    ("route", "options", "read", "expected"),
    [
        ("evaluate", {"version": 1}, lambda answer: (answer["alpha"], answer["groups"]), (1, 2)),
        ("compare", {"baseline": 1, "candidate": 1}, lambda answer: answer["candidate"]["alpha"], 1),
        ("drift", {"version": 1}, lambda answer: answer["novel_share"], 1),
    ],
)
def test_the_routes_that_try_a_version_take_their_options_anywhere(server, xor, route, options, read, expected):
    options = options | {"alpha": 1, "label": "y", "group": "y"}
    assert list(map(read, in_every_place(server, f"models/{xor}/{route}", options))) == [expected] * 5


def test_training_takes_its_options_anywhere(server):
    options = {"method": "planes", "label": "y", "seed": 3, "wait": 180, "features": ["b", "a"]}
    maps = {"params": QUICK["params"], "tags": {"site": "north"}}
    as_text = options | {name: json.dumps(value) for name, value in maps.items()}
    path = "models/anywhere/train"
    jobs = in_every_place(server, path, as_text, with_json=False)
    jobs += [server.post(path, ROWS, params=as_text).json(), server.post(path, ROWS | options | maps).json()]
    for job in jobs:
        version = server.get(f"models/anywhere/versions/{job['version']}")
        assert (version["seed"], version["tags"], version["params"]["units_per_class"]) == (3, maps["tags"], 1)


def test_every_route_with_a_form_offers_the_same_options_in_its_query(server):
    routes = 0
    for methods in server.http.get("/openapi.json").json()["paths"].values():
        for operation in methods.values():
            if form := operation.get("requestBody", {}).get("content", {}).get("multipart/form-data"):
                fields = form["schema"]["properties"].items()
                # The document leaves maps out of the query, for the sake of generated clients.
                unlisted = {
                    name for name, field in fields if name.endswith("file") or "As JSON" in field["description"]
                }
                queried = {one["name"] for one in operation["parameters"] if one["in"] == "query"}
                assert {name for name, _ in fields} - unlisted == queried - {*CLAIMS}
                routes += 1
    assert routes >= 14


def test_a_data_set_and_a_route_without_data_take_a_query_or_a_form(server, xor):
    dataset = server.post("datasets", files={"file": TABLE}).json()["id"]
    as_form = {"dataset": (None, dataset), "label": (None, "y")}
    assert server.post(f"models/{xor}/evaluate", files=as_form).json()["accuracy"] == 1
    assert server.post(f"models/{xor}/evaluate", params={"dataset": dataset}).json()["accuracy"] == 1
    assert server.post(f"datasets/{dataset}/review", params={"label": "a"}).json()["features"] == ["b", "y"]
    assert server.post(f"datasets/{dataset}/review", files={"label": (None, "b")}).json()["features"] == ["a", "y"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"params": {"alpha": 0.1}, "json": ROWS | {"alpha": 0.2}}, "invalid_request", "one value in the query"),
        ({"params": {"alpha": 0.1}, "data": {"alpha": 0.2}, "files": {"file": TABLE}}, "invalid_request", "2 times"),
        ({"json": ROWS | {"alpha": "0.1"}}, "invalid_request", "alpha"),
        ({"params": {"alpha": "nan"}, "json": ROWS}, "invalid_request", "alpha: Input should be"),
        ({"params": {"alpha": "much"}, "json": ROWS}, "invalid_request", "alpha"),
        ({"params": {"version": ""}, "json": ROWS}, "invalid_request", "version"),
        ({"params": {"versoin": 1}, "json": ROWS}, "unknown_field", "versoin"),
        ({"data": {"versoin": 1}, "files": {"file": TABLE}}, "unknown_field", "versoin"),
        ({"json": ROWS | {"versoin": 1}}, "unknown_field", "versoin"),
        ({"params": {"decimal": ","}, "json": ROWS}, "unknown_field", "the data is not one"),
        ({"files": {"table": TABLE}}, "unknown_field", "table"),
        ({"json": {"alpha": 0.1}}, "invalid_request", "rows or file is required"),
    ],
)
def test_options_that_clash_or_mean_nothing_are_refused(server, xor, arguments, code, words):
    assert_problem(server.post(f"models/{xor}/classify", **arguments), 422, code, words)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("text/csv", "text/csv"),
        ("TEXT/CSV; charset=utf-8", "text/csv"),
        ("text/*", "text/csv"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("text/csv, */*;q=0.8", "text/csv"),
        ("text/csv;q=0.1, */*", "application/json"),
        ("text/csv;q=0.1, application/*", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("text/csv, application/json", "application/json"),
        ("*/*", "application/json"),
        ("nonsense;;q=", "application/json"),
    ],
)
def test_the_accept_header_chooses_by_quality(server, xor, accept, expected):
    answer = server.post(f"models/{xor}/classify", ROWS, headers={"Accept": accept})
    assert answer.headers["content-type"].partition(";")[0] == expected


def test_files_and_rows_may_meet_a_new_version_together(server, tmp_path):
    rows = [[at % 7, at % 5 + at % 2 * 3] for at in range(60)]
    blend = {"method": "blend", "params": {"effort": "fast", "view_weights": {"landmarks": 1}}}
    server.train("met", {"rows": rows, "labels": [0, 1] * 30, "feature_names": ["a", "b"]} | blend)
    export = server.http.get("/api/v1/models/met/versions/1/export").content
    pq.write_table(pa.table({"a": [1.0], "b": [2.0]}), path := tmp_path / "rows.parquet")
    calls = [{"files": {"file": path.read_bytes()}}] * 3 + [{"json": {"rows": rows}}] * 6
    with ThreadPoolExecutor(len(calls)) as pool:
        for _ in range(3):
            server.post("models/met/versions", files={"file": export}).raise_for_status()
            answers = pool.map(lambda call: server.post("models/met/classify", **call), calls)
            assert [answer.status_code for answer in answers] == [200] * len(calls)
