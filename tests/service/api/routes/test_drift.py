import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from live import assert_problem
from nearplane.archive import read_archive, write_archive

QUICK = {"method": "flats", "params": {"units_per_class": 1, "dimension": 1, "refine_steps": 0}}


def table(rows, seed, **shifts):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(4), columns=["a", "b", "c"])
    frame["kind"] = np.where(frame["a"] > 0, "up", "down")
    return frame.assign(**{name: frame[name] + shift for name, shift in shifts.items()})


def as_file(frame):
    return {"file": frame.to_csv(index=False).encode()}


@pytest.fixture(scope="module")
def path(server):
    server.train("drifting", {"rows": table(300, 0).to_dict("records"), "label": "kind"} | QUICK)
    return "models/drifting/drift"


def test_a_shifted_column_is_found_and_a_clean_batch_passes(server, path):
    clean, moved = (server.post(path, files=as_file(table(200, 1, b=by))).json() for by in (0, 1))
    assert (clean["drifted"], clean["rows"], clean["version"], clean["warnings"]) == (False, 200, 1, [])
    assert (moved["drifted"], moved["features"][0]["feature"]) == (True, "b")
    assert moved["features"][0]["shift"] == pytest.approx(1, abs=0.25)
    assert moved["p_value"] <= moved["features"][0]["p_value"] < 1e-6


def test_every_form_of_the_data_gives_one_answer(server, path):
    frame = table(40, 2, c=0.8).round(4)
    dataset = server.post("datasets", files=as_file(frame)).json()["id"]
    raw = {"content": frame.to_csv(index=False, sep=";"), "headers": {"Content-Type": "text/csv"}}
    answers = [
        server.post(path, {"rows": frame[["a", "b", "c"]].to_numpy().tolist()}),
        server.post(path, {"rows": frame[["a", "b", "c"]].to_numpy().tolist(), "labels": frame["kind"].tolist()}),
        server.post(path, {"rows": frame[["c", "a", "b"]].to_numpy().tolist(), "feature_names": ["c", "a", "b"]}),
        server.post(path, {"rows": frame.to_dict("records"), "label": "kind"}),
        server.post(path, {"dataset": dataset}),
        server.post(path, files=as_file(frame.drop(columns="kind"))),
        server.http.post(f"/api/v1/{path}", params={"delimiter": ";"}, **raw),
    ]
    first, *others = (answer.json() | {"reading": None} for answer in answers)
    assert first["features"][0]["feature"] == "c"
    assert others == [first] * len(others)


def test_a_long_file_is_sampled_from_end_to_end_and_all_its_rows_are_counted(server, path):
    frame = pd.concat([table(12_000, 3), table(4000, 4, b=100)])
    answer = server.post(f"{path}?alpha=0.005", files=as_file(frame)).json()
    assert (answer["rows"], answer["samples"], answer["drifted"]) == (16_000, 5000, True)
    assert answer["novel_share"] == pytest.approx(0.25, abs=0.01)
    first = answer["features"][0]
    assert (first["feature"], first["change"], first["shift"]) == ("b", "spread", pytest.approx(43, rel=0.15))


def test_the_rows_of_a_group_count_once(server, path):
    frame = table(8, 5).assign(sample=list("stuvwxyz")).loc[np.repeat(np.arange(8), 30)]
    frame["a"] += np.linspace(0, 0.01, 240)
    assert server.post(path, files=as_file(frame)).json()["drifted"]
    answer = server.post(path, files=as_file(frame), data={"group": "sample"}).json()
    assert (answer["drifted"], answer["samples"]) == (False, 8)
    assert [warning["code"] for warning in answer["warnings"]] == ["few_samples"]
    inline = {"rows": frame[["a", "b", "c"]].to_numpy().tolist(), "groups": frame["sample"].tolist()}
    assert server.post(path, inline).json()["samples"] == 8
    frame.iloc[3, -1] = None
    assert_problem(server.post(f"{path}?group=sample", files=as_file(frame)), 422, "missing_group", "line 5")


def test_spectra_that_slip_by_an_eighth_of_a_column_have_drifted_where_they_are_steep(server, data_folder):
    scans = pd.read_csv(data_folder / "mayonnaise_scans.csv.gz")
    held, columns = pd.factorize(scans["sample"])[0] % 4 == 0, scans.columns[1:-1]
    asked = {"group": "sample", "method": "flats", "params": {"row_transform": "snv"}}
    server.train("mayonnaise", {"rows": scans[~held].to_dict("records"), "label": "label"} | asked)
    clean, axis = scans[held], columns.astype(float)
    slipped = pd.DataFrame([np.interp(axis + 0.5, axis, row) for row in clean[columns].to_numpy()], columns=columns)
    path = "models/mayonnaise/drift"
    assert not server.post(path, files=as_file(clean)).json()["drifted"]
    assert server.post(path, files=as_file(clean.drop_duplicates("sample"))).json()["samples"] == 14
    found = server.post(path, files=as_file(slipped)).json()
    assert (found["drifted"], found["samples"], found["novel_share"] < 0.1) == (True, 14, True)
    slopes = pd.Series(np.abs(np.gradient(clean[columns].mean())), index=axis).rank(pct=True)
    assert all(feature["moved"] for feature in found["features"][:10])
    assert np.median([slopes[feature["place"]] for feature in found["features"][:10]]) > 0.7


def test_the_baseline_travels_in_an_export_and_its_absence_is_told(server, path):
    export, file = server.http.get("/api/v1/models/drifting/versions/1/export").content, as_file(table(50, 6, a=1))
    server.post("models/drift-copy/versions", files={"file": export})
    copied = server.post("models/drift-copy/drift", files=file).json()
    assert copied | {"model": "drifting"} == server.post(path, files=file).json()
    model, report = read_archive(io.BytesIO(export))
    write_archive(older := io.BytesIO(), replace(model, baseline=None), report)
    server.post("models/drift-copy/versions", files={"file": older.getvalue()})
    assert_problem(server.post("models/drift-copy/drift", files=file), 404, "not_recorded", "version 2", "not recorded")
    assert server.post("models/drift-copy/drift?version=1", files=file).json() == copied


def test_bad_requests_name_their_cause(server, path):
    assert_problem(server.post(path, {"rows": [[0, 1]]}), 422, "wrong_width", "expects 3")
    assert_problem(server.post(path, files={"file": b"a,b\n0,1\n"}), 422, "missing_column", "'c'")
    assert_problem(server.post(path, {"rows": []}), 422, "no_rows")
    assert_problem(server.post(f"{path}?versoin=1", {"rows": [[0, 1, 2]]}), 422, "unknown_field", "versoin")
    assert_problem(server.post(f"{path}?group=lot", files=as_file(table(5, 0))), 422, "unknown_column", "'lot'")
