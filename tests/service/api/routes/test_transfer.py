"""The transfer route, its job, its client and its command."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from live import PATIENCE, assert_problem
from nearplane_service import Client
from nearplane_service.cli import app
from two_instruments import AWAY, HOME, KINDS, away, names, samples, scan

(TARGETS, HEIGHTS), (TRUTH, NEW) = samples(60, 0), samples(45, 1)


def table(rows, axis):
    return pd.DataFrame(rows, columns=names(axis)).assign(sample=[f"s{at}" for at in range(len(rows))])


REFERENCE, SCANS = table(scan(HEIGHTS[:12]), HOME), table(away(HEIGHTS[:12]), AWAY)


def as_file(frame):
    return frame if isinstance(frame, bytes) else frame.to_csv(index=False).encode()


def transfer(server, name, reference=REFERENCE, scans=SCANS, **fields):
    files = {"reference_file": as_file(reference), "file": as_file(scans)}
    return server.post(f"models/{name}/transfer", files=files, data=fields, params={"wait": PATIENCE})


def accuracy(server, name, **params):
    return np.mean(np.array(server.classes(name, away(NEW).tolist(), **params)) == KINDS[TRUTH])


@pytest.fixture(scope="module")
def oils(server):
    rows = {"rows": scan(HEIGHTS).tolist(), "labels": KINDS[TARGETS].tolist(), "feature_names": names(HOME)}
    more = {"weights": [1, 2] * 30, "params": {"effort": "fast"}, "keep_data": True, "policy": {"alpha": 0.02}}
    server.train("first-instrument", rows | more)
    return "first-instrument"


def test_a_version_takes_the_new_instruments_spectra_and_claims_no_score(server, oils):
    job = transfer(server, oils, scans=SCANS[::-1], into="second-instrument", description="bench 2").json()
    assert (job["kind"], job["status"], job["model"], job["serving"]) == (
        "transfer",
        "succeeded",
        "second-instrument",
        True,
    ), job
    version = server.get("models/second-instrument/versions/1")
    moved = version["transfer"]
    assert (moved["source"], moved["pairs"], moved["match"], moved["hardened"]) == (
        {"model": oils, "version": 1},
        12,
        "sample",
        True,
    )
    assert moved["agreement"]["before"] < 0.2 < 0.8 < moved["agreement"]["after"]
    assert (version["metrics"], version["dataset"], version["policy"]["alpha"]) == ({}, None, 0.02)
    assert version["description"] == "bench 2"
    assert accuracy(server, "second-instrument") > 0.95
    assert server.get(f"models/{oils}")["version_count"] == 1

    plot = server.get(f"jobs/{job['id']}/result")
    first = plot["items"][0]
    assert (plot["x"], plot["new_x"], len(plot["items"])) == (HOME.tolist(), sorted(AWAY), 12)
    assert np.abs(np.subtract(first["after"], first["reference"])).max() < 0.05
    assert (
        "Transfer to a second instrument" in server.http.get("/api/v1/models/second-instrument/versions/1/report").text
    )
    chain = server.get("models/second-instrument/versions/1/units")["preprocessing"]["chain"]
    assert [step["step"] for step in chain] == ["cut", "banded", "banded", "mixing", "scale"]


def test_an_import_is_transferred_from_folders_of_spectra_by_the_command(server, oils, tmp_path):
    for folder, frame in (("old", REFERENCE), ("new", SCANS)):
        (tmp_path / folder).mkdir()
        for sample, spectrum in frame.set_index("sample").iterrows():
            spectrum.to_csv(tmp_path / folder / f"{sample}.{'txt' if folder == 'old' else 'csv'}", header=False)
    with Client(server.url) as client:
        client.model(oils).export(tmp_path / "oils.npz")
        client.import_version("brought", tmp_path / "oils.npz")
        arguments = ["transfer", "brought", str(tmp_path / "old"), str(tmp_path / "new"), "--url", server.url]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert "12, matched by file" in done.output, done.output
        assert client.model("brought", 2).describe()["held"]
        assert accuracy(server, "brought", version=2) > 0.95
        client.model("brought", 2).export(tmp_path / "second.npz")
        client.import_version("renamed", tmp_path / "oils.npz")
        assert all(client.import_version(name, tmp_path / "second.npz")["held"] for name in ("brought", "renamed"))
        back = client.model("brought", 2).transfer(tmp_path / "new", tmp_path / "old", into="back")
        assert back.predict(scan(NEW[:3])) == KINDS.tolist()
        back.export(tmp_path / "back.npz")
        assert client.import_version("back", tmp_path / "back.npz")["transfer"]["source"] == {
            "model": "brought",
            "version": 2,
        }


def test_a_transfer_that_does_not_work_is_held(server, oils):
    job = transfer(server, oils, scans=table(away(0 * HEIGHTS[:12]), AWAY), into="blind").json()
    assert ([warning["code"] for warning in job["warnings"]], job["serving"]) == (
        ["version_held", "poor_transfer"],
        False,
    )
    export = server.http.get("/api/v1/models/blind/versions/1/export").content
    assert server.post("models/still-blind/versions", files={"file": export}).json()["held"]


def test_pairs_that_are_mixed_up_fail_the_job(server, oils):
    error = transfer(server, oils, scans=SCANS.replace({"s1": "s2", "s2": "s1"}), into="mixed").json()["error"]
    assert error["code"] == "mixed_up_pairs"
    assert "s1 looks like the reference of s2" in error["detail"]


@pytest.mark.parametrize(
    ("sent", "code", "words"),
    [
        ({"reference": REFERENCE[:3], "scans": SCANS[:3]}, "too_few_pairs", ["s0", "s2"]),
        ({"scans": SCANS.replace({"s4": "t4"})}, "unpaired_rows", ["s4", "t4"]),
        ({"scans": SCANS.replace({"s4": "s5"}), "match": "sample"}, "unpaired_rows", ["s5"]),
        ({"scans": SCANS[:11].drop(columns="sample")}, "unpaired_rows", ["12 rows", "11"]),
        ({"scans": SCANS.iloc[:, 40:]}, "outside_axis", ["1416 to 1496", "1083 to 1410"]),
        ({"reference": SCANS, "scans": REFERENCE}, "missing_column", ["reference_file"]),
        ({"match": "cup"}, "unknown_column", ["cup"]),
    ],
)
def test_pairs_that_cannot_be_used_are_refused_at_once(server, oils, sent, code, words):
    assert_problem(transfer(server, oils, **sent), 422, code, *words)
