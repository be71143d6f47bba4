"""Keeping a version's rows, and growing it by new ones."""

import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pandas as pd
import pytest

import instruments
from in_process import InProcess
from live import PATIENCE, assert_problem
from nearplane_service.jobs.janitor import sweep
from nearplane_service.jobs.kind import RunningJob
from nearplane_service.jobs.kinds.train.fit import fit_version
from nearplane_service.jobs.kinds.train.spec import TrainSpec
from nearplane_service.jobs.supervisor import Supervisor

pytestmark = pytest.mark.lengthy

FLATS = {"method": "flats", "params": '{"units_per_class": 1}'}


def month(first, kinds=("ash", "oak")):
    random, jars = np.random.default_rng(first), np.arange(first, first + 24) // 2
    a, b = random.normal(2 * (jars % len(kinds)), 1, (2, 24)).round(3)
    columns = {"sample": [f"s{jar}" for jar in jars], "a": a, "colour": random.choice(["red", "tan", None], 24), "b": b}
    return pd.DataFrame(columns | {"w": 2 + 2 * (jars % 3), "note": "x", "kind": np.array(kinds)[jars % len(kinds)]})


def send(server, name, data, **fields):
    if isinstance(data, dict):
        return server.post(f"models/{name}/train", data | fields, params={"wait": PATIENCE})
    file = data.to_csv(index=False).encode() if isinstance(data, pd.DataFrame) else data
    return server.post(
        f"models/{name}/train", files={"file": ("new.csv", file)}, data=fields, params={"wait": PATIENCE}
    )


def train(server, name, data, **fields):
    response = send(server, name, data, **fields)
    assert response.json().get("status") == "succeeded", response.text
    return server.get(f"models/{name}/versions/{response.json()['version']}")


def codes(version):
    return {warning["code"] for warning in version["warnings"]} - {"missing_values"}


CHOICES = {"group": "sample", "weight": "w", "ignore": "note", "seed": 3, **FLATS}


@pytest.fixture(scope="module")
def first(server):
    german = b"May\n" + month(0).to_csv(index=False, sep=";", decimal=",").encode()
    return train(server, "grown", german, keep_data=True, skip_rows=1, **CHOICES)


def test_extending_twice_gives_the_model_of_all_the_rows_sent_at_once(server, first):
    june, july = month(24), month(48, ("elm", "ash"))
    shuffled = june[["kind", "b", "w", "colour", "a", "sample"]].rename(columns={"a": " A", "kind": "Kind"})
    second = train(server, "grown", b"June\n" + shuffled.to_csv(index=False).encode(), extend=1)
    rows = july.replace({np.nan: None}).to_dict("records")
    third = train(server, "grown", {"rows": rows}, extend=second["version"])
    whole = train(server, "whole", pd.concat([month(0), june, july]), **CHOICES)
    for field in ("data_hash", "features", "classes", "params", "columns", "label", "warnings"):
        assert third[field] == whole[field]
    assert third["metrics"] == whole["metrics"]
    made = third["provenance"]
    assert (made["extends"], made["rows"], made["group"], made["ignored"]) == (
        second["version"],
        72,
        "sample",
        ["note"],
    )
    assert (made["choices"]["reading"], third["reading"], whole["dataset"]) == (
        {"skip_rows": 1},
        second["reading"],
        None,
    )

    kept = server.get(f"datasets/{third['dataset']}")
    assert (kept["rows"], [column["name"] for column in kept["columns"]]) == (72, list(june))
    assert train(server, "grown", {"dataset": kept["id"]}, like=third["version"])["data_hash"] == whole["data_hash"]


@pytest.mark.parametrize("workers", [1, 2])
def test_two_calls_to_extend_the_latest_build_on_each_other(tmp_path, workers):
    with InProcess(tmp_path, no_worker=True) as server, ThreadPoolExecutor(workers) as pool:
        supervisor = Supervisor(server.service, server.service.settings, threading.Event())
        both_have_trained, record = threading.Barrier(workers), supervisor.record

        def submit(first, **fields):
            return server.submit("m", files={"file": month(first).to_csv(index=False).encode()}, data=fields)

        def record_together(claim, outcome):
            if outcome[0].report["provenance"]["extends"] == 1:
                both_have_trained.wait(PATIENCE)
            record(claim, outcome)

        supervisor.attempt(submit(0, keep_data=True, **CHOICES))
        supervisor.record, jobs = record_together, [submit(first, extend="latest") for first in (24, 48)]
        list(pool.map(supervisor.attempt, jobs))
        versions = server.get("models/m/versions")["items"]
        assert [(one["rows"], one["provenance"]["extends"]) for one in versions] == [(24, None), (48, 1), (72, 2)]
        assert versions[2]["provenance"]["choices"] == versions[0]["provenance"]["choices"]


def test_an_attempt_that_wakes_after_its_job_was_redone_leaves_the_kept_rows(tmp_path):
    with InProcess(tmp_path, no_worker=True) as server:
        service = server.service
        supervisor = Supervisor(service, service.settings, threading.Event())

        def submit(first, **fields):
            return server.submit("m", files={"file": month(first).to_csv(index=False).encode()}, data=fields)

        supervisor.attempt(submit(0, keep_data=True, **CHOICES))
        other, job = (submit(first, extend="latest") for first in (24, 48))
        frozen = msgspec.json.decode(service.jobs.claim(job).spec, type=TrainSpec)
        uploads = {key: service.storage.read(key) for key in service.storage.list("uploads")}
        for one in (other, job):
            supervisor.attempt(one)
        # It had fetched them before it froze.
        for key, content in uploads.items():
            service.storage.write(key, content)
        fit_version(frozen, RunningJob(job, service.settings, lambda _: None))
        sweep(service, 0)
        supervisor.attempt(submit(72, extend="latest"))
        assert [one["rows"] for one in server.get("models/m/versions")["items"]] == [24, 48, 72, 96]


def test_what_can_not_be_extended_is_refused_at_once(server, first):
    def extend(frame, **fields):
        return send(server, "grown", frame, **({"extend": 1, "skip_rows": 0} | fields))

    assert_problem(extend(month(24).drop(columns="a")), 422, "missing_column", "version 1", "a")
    assert_problem(extend(month(24).assign(b=[1, "high"] * 12)), 422, "not_a_number", "row 2 (line 3)")
    assert_problem(extend(month(24).assign(w=[1, None] * 12)), 422, "missing_weight", "row 26", "24 rows of version 1")
    assert_problem(extend(month(24), like=1), 422, "invalid_request", "either like or extend")
    bare = train(server, "unkept", month(0), **CHOICES)
    assert_problem(send(server, "unkept", month(24), extend="latest"), 422, "no_kept_data", "keep_data")
    gone = train(server, "unkept", month(0), like=bare["version"], keep_data=True)
    server.http.delete(f"/api/v1/datasets/{gone['dataset']}")
    assert_problem(send(server, "unkept", month(24), extend="latest"), 422, "no_kept_data", "gone")


@pytest.mark.parametrize("named", [True, False])
def test_logged_rows_that_have_labels_extend_a_version_though_they_have_no_group_or_weight(server, named):
    name, chosen = f"logged-{named}".lower(), CHOICES if named else {"ignore": ["note", "w"], **FLATS}
    before = train(server, name, month(0), keep_data=True, **chosen)
    server.http.put(f"/api/v1/models/{name}/monitoring", json={"log": True}).raise_for_status()
    new = month(24, ("elm", "oak")).replace({np.nan: None})
    answer = server.post(f"models/{name}/classify", {"rows": new.to_dict("records")}).json()
    items = [{"id": one["id"], "label": label} for one, label in zip(answer["predictions"], new["kind"], strict=True)]
    server.post(f"models/{name}/feedback", {"items": items}).raise_for_status()
    logged = server.post("datasets", {"feedback": name}).json()
    grown = train(server, name, {"dataset": logged["id"]}, extend=1)
    assert (grown["rows"], grown["classes"], grown["features"]) == (48, ["ash", "elm", "oak"], before["features"])
    assert (grown["provenance"]["group"], grown["provenance"]["groups"]) == ("sample", 12 + 24)
    assert codes(grown) == ({"no_groups", "no_weights"} if named else {"group_found"})


def test_arrays_with_labels_and_groups_beside_them_grow_and_a_retry_finds_its_job(server):
    rows, labels, groups = month(0)[["a", "b"]].values.tolist(), [0, 0, 1, 1] * 6, (np.arange(24) // 2).tolist()
    part = {"rows": rows[:16], "labels": labels[:16], "groups": groups[:16], "method": "planes"}
    train(server, "arrays", part, keep_data=True)
    body = {"rows": rows[16:], "labels": labels[16:], "groups": groups[16:], "extend": "latest"}
    ask = {"params": {"wait": PATIENCE}, "headers": {"Idempotency-Key": "grow"}}
    assert len({server.post("models/arrays/train", body, **ask).json()["id"] for _ in range(2)}) == 1
    grown = server.get("models/arrays/versions/2")
    whole = train(server, "whole", {"rows": rows, "labels": labels, "groups": groups, "method": "planes"})
    assert [grown[field] for field in ("data_hash", "label", "columns")] == [whole["data_hash"], None, whole["columns"]]
    assert train(server, "arrays", b"1.5,2.5,2\n1.5,2.7,2\n", extend=2)["classes"] == [0, 1, 2]


def test_one_class_grows_by_spectra_that_have_no_label(server):
    def scans(folder, first):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for number in range(first, first + 8):
                values = np.random.default_rng(number).normal(size=12)
                lines = (f"{1000 + 2 * at},{value:.4f}\n" for at, value in enumerate(values))
                archive.writestr(f"{folder}{number}.txt", "".join(lines))
        return packed.getvalue()

    before = train(server, "oil", scans("olive/", 0), method="one_class", keep_data=True)
    grown = train(server, "oil", scans("", 8), extend=1)
    assert (grown["rows"], grown["classes"], grown["features"]) == (16, ["olive"], before["features"])
    assert codes(grown) == {"no_label_column"}
    with_strangers = train(server, "oil", scans("corn/", 16), extend=2)
    assert with_strangers["classes"] == ["olive"]
    assert with_strangers["metrics"]["cross_validation"]["specificity"] is not None


def test_new_rows_take_the_spelling_of_the_version_and_a_held_one_is_named(server):
    before = train(server, "respelt", month(0), keep_data=True, serve=False, **CHOICES)
    grown = train(server, "respelt", month(24).replace({"red": "Red", "tan": "TAN"}), extend="latest")
    assert grown["features"] == before["features"]
    assert "extends_held" in codes(grown)


def test_a_table_that_extends_spectra_leaves_their_units(server):
    files = [("file", item) for item in instruments.scans(4).items()]
    server.train("with-units", files=files, data={"keep_data": True, "method": "flats"})
    before = server.get("models/with-units/versions/1")
    row = {feature["name"]: 0.5 for feature in before["features"]} | {"folder": before["classes"][0]}
    grown = train(server, "with-units", pd.DataFrame([row]), extend=1)
    assert (grown["reading"]["format"], grown["reading"]["y_unit"]) == ("csv", "absorbance")
