"""From a stored data set to a served version, by the commands and the client that they use."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import onnx
import pandas as pd
import pytest
from typer.testing import CliRunner

import nearplane
from live import QUICK, XOR
from nearplane_service import Client, ClientError
from nearplane_service.cli import app

POINTS = ("--method", "flats", "-p", "units_per_class=1", "-p", "dimension=0")


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        done = CliRunner().invoke(app, [*arguments, "--url", server.url], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return command


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


def table(seed):
    """`x` tells the class, and `noise` nothing."""
    random, kinds = np.random.default_rng(seed), np.arange(60) % 2
    return pd.DataFrame({"x": random.normal(kinds, 0.1), "noise": random.normal(size=60), "kind": kinds})


def test_drift_is_told_and_a_model_leaves_as_onnx(run, client):
    client.train("watched", table(0), label="kind", **QUICK)
    moved = table(1).assign(noise=lambda frame: frame["noise"] + 2)
    table(1).to_csv("same.csv", index=False)
    moved.drop(columns="kind").to_csv("moved.csv", index=False, sep=";")
    assert "No drift found" in run("drift", "watched", "same.csv", "--check").stdout
    told = run("drift", "watched", "moved.csv", "--check", status=1).stdout
    assert "Features that moved: 1." in told
    assert told.splitlines()[-1].split()[:2] == ["noise", "mean"]
    found = client.model("watched").drift(moved)
    assert json.loads(run("drift", "watched", "moved.csv", "--json").stdout)["p_value"] == found["p_value"] < 1e-6
    assert client.model("watched").drift(moved, groups=np.arange(60) // 3)["samples"] == 20
    moved.assign(noise=None).to_csv("gaps.csv", index=False)
    done = run("drift", "watched", "gaps.csv")
    assert ("share of gaps" in done.stdout, len(done.stderr.splitlines())) == (True, 11)
    run("export", "watched", "-o", "watched.onnx")
    assert onnx.load("watched.onnx").graph.input[0].name == "rows"


def test_a_worse_version_is_found_out_and_kept_from_callers(run, client):
    table(0).to_csv("old.csv", index=False, sep=";", decimal=",")
    table(1).to_csv("new.csv", index=False)
    stored = run("datasets", "add", "old.csv", "--decimal", ",").stdout.split()[0]
    assert stored.removeprefix("dataset:") in run("datasets", "list").stdout
    run("train", "gated", stored, "--features", "x", *POINTS)
    worse = ("train", "gated", stored, "--features", "noise", *POINTS)
    assert "drops the features 'x'" in run(*worse, "--compatible", status=1).stderr
    assert "may break its callers" in run(*worse).stderr

    told = run("compare", "gated", "new.csv", "--baseline", "1", status=1).stdout
    assert "version 2 is worse than version 1" in told
    assert "features removed: 'x'" in told
    assert json.loads(run("compare", "gated", "new.csv", "--candidate", "1", "--json").stdout)["verdict"] == "better"
    run("promote", "gated", "1", "--compatible", status=1)
    assert client.aliases("gated") == {}
    assert "may break its callers" in run("promote", "gated", "1").stderr
    assert "version 1 60 100.0% 94.0% to 100.0%" in " ".join(run("evaluate", "gated", "new.csv").stdout.split())

    record = json.loads(run("datasets", "show", stored, "--json").stdout)
    assert client.model("gated").evaluate(record)["rows"] == 60
    assert "no stored data set" in run("classify", "gated", stored, status=1).stderr
    assert "can't read" in run("import", "gated", stored, status=1).stderr
    run("datasets", "delete", stored)
    assert "no data set" in run("evaluate", "gated", stored, status=1).stderr


def test_a_version_travels_as_a_file(run, client, xor, tmp_path):
    assert run("export", xor).stdout == f"Wrote {xor}-1.npz\n"
    assert list(nearplane.load(f"{xor}-1.npz").predict(XOR["rows"])) == XOR["labels"]
    assert run("import", "travelled", f"{xor}-1.npz").stdout.startswith("Imported travelled, version 1. It is now")
    assert client.model("travelled").predict(XOR["rows"]) == XOR["labels"]
    run("report", "travelled")
    page = tmp_path / "travelled-1.html"
    assert "<h1>travelled, version 1</h1>" in page.read_text(encoding="utf-8")
    page.unlink()
    assert "can't write" in run("export", xor, "-o", "absent/model.npz", status=1).stderr
    with pytest.raises(ClientError, match="no version 9"):
        client.model(xor, 9).export("none.npz")
    assert [path.name for path in tmp_path.iterdir()] == [f"{xor}-1.npz"]


def test_a_frame_of_answers_has_the_csvs_columns_and_the_labels_as_they_are(client, tmp_path):
    model = client.train("framed", XOR["rows"], ["NA", "NA", "=1", "=1"], feature_names=["a", "b"], **QUICK)
    rows = pd.DataFrame({"b": [0, 1], "a": [0, 0], "distance": ["far", "near"]}, index=["first", "second"])
    outputs = "row,class,unit,distance,distances,probabilities,novelty,activations,contributions"
    frame = model.classify_to_frame(rows, outputs=outputs, keep="distance")
    assert frame["predicted_class"].to_dict() == {"first": "NA", "second": "=1"}
    assert (frame["keep_distance"].tolist(), frame.attrs["version"]) == (["far", "near"], 1)
    model.classify_to_csv(rows, tmp_path / "answer.csv", outputs=outputs, keep="distance")
    written = pd.read_csv(tmp_path / "answer.csv").drop(columns=["warnings", "predicted_class"]).set_axis(rows.index)
    pd.testing.assert_frame_equal(frame.drop(columns="predicted_class"), written, check_like=True)


@pytest.mark.parametrize(
    "estimator",
    [nearplane.NearestPlaneClassifier("blend", effort="fast"), nearplane.NearestPlaneDetector()],
    ids=["classifier", "detector"],
)
def test_an_estimator_that_was_fitted_here_is_served_there(client, estimator, tmp_path):
    rows = table(0).assign(site=["north", "south", None] * 20)
    labels = rows.pop("kind").astype(bool)
    estimator.fit(rows, labels).save(path := tmp_path / "local.model")
    nearplane.load(path).save(path)
    added = client.import_version("fitted-locally", path)
    assert (added["rows"], added["libraries"]["numpy"]) == (60, np.__version__)
    assert (
        added["metrics"]["cross_validation"]["accuracy"] == estimator.report_["metrics"]["cross_validation"]["accuracy"]
    )
    served, local = client.model("fitted-locally").classify_to_frame(rows), estimator.classify(rows)
    assert np.allclose(served[["distance", "p_value"]].T, [local.distance, local.p_value])


def test_a_job_scores_a_file_or_a_data_set_as_classify_would(run, client, xor, tmp_path):
    pd.DataFrame({"b": [0, 1], "a": [0, 0], "tag": ["p", "q"]}).to_csv("rows.csv", index=False)
    asked = (xor, "rows.csv", "--keep", "tag", "--outputs", "row,class", "--format", "table")
    assert run("score", *asked).stdout_bytes == run("classify", *asked).stdout_bytes
    job = json.loads(run("score", xor, "rows.csv", "--format", "parquet", "--no-wait", "--json").stdout)["id"]
    assert run("result", job, "-o", "answer").stdout.startswith(f"Scored 2 rows with {xor}, version 1")
    assert "2 rows scored with version 1" in run("jobs", "--kind", "score").stdout
    done = client.model(xor).score(client.add_dataset("rows.csv"), tmp_path / "stored.parquet", keep_ids=True)
    assert (done["kind"], done["result"]["format"]) == ("score", "parquet")
    assert pd.read_parquet("answer")["predicted_class"].tolist() == [0, 1]
    pd.testing.assert_frame_equal(pd.read_parquet("answer"), pd.read_parquet("stored.parquet"))

    assert "name the file answer.parquet" in run("result", job, "-o", "answer.csv", status=1).stderr
    client.delete_result(job)
    assert "has expired or was deleted" in run("result", job, status=1).stderr
    assert "succeeded" in run("cancel", job, status=1).stderr
    assert "would be lost" in run("score", xor, "rows.csv", "-o", "rows.csv", status=1).stderr
    assert "can't write" in run("score", xor, "rows.csv", "-o", "absent/answer.csv", status=1).stderr
    with pytest.raises(ClientError, match="a file or a data set"):
        client.model(xor).submit_scoring(XOR["rows"])
    assert client.jobs(kind="score")[0]["id"] == done["id"]


def test_logged_rows_are_labelled_scored_and_tested_for_drift(run, client):
    model, rows = client.train("logging", table(0), label="kind", **QUICK), table(1)
    assert "is off" in run("monitoring", "logging").stdout
    assert "kept for 2 days" in run("monitoring", "logging", "--log", "--retention-days", "2").stdout
    assert "the whole log" in run("monitoring", "logging", "--no-log", "--version", "1", status=2).stderr
    assert "No logged row" in run("feedback", "logging").stdout
    assert not run("drift", "logging", "--since", "24h").stdout.count("No drift found")
    ids = model.classify_to_frame(rows.assign(noise=rows["noise"] + 3))["id"]
    assert "noise" in run("drift", "logging", "--since", "24h", "--check", status=1).stdout
    assert model.log.drift(until=datetime.now(UTC) - timedelta(hours=1))["rows"] == 0

    receipt = model.log.feedback([*ids[:40], None, "typo"], [*1 - rows["kind"][:40], 0, 0])
    assert (receipt["accepted"], receipt["unknown"]) == (40, ["typo"])
    pd.DataFrame({"id": ids, "truth": rows["kind"]})[:30].to_csv("labels.csv", index=False)
    assert run("feedback", "logging", "labels.csv", "--label", "truth").stdout == "Took 30 labels.\n"
    right = model.classify_to_frame(rows.assign(noise=rows["noise"] + 3))["predicted_class"] == rows["kind"]
    live = model.log.scores(since=datetime.now(UTC).date() - timedelta(days=1))
    assert live["accuracy"] == pytest.approx(np.mean([*right[:30], *~right[30:40]]))
    assert f"version 1 40 {live['accuracy']:.1%}" in " ".join(run("feedback", "logging").stdout.split())
    assert "has 40 rows" in run("datasets", "add", "--feedback", "logging", "--since", "1h").stdout
    assert "has a label yet" in run("datasets", "add", "--feedback", "logging", "--until", "1h", status=1).stderr
    assert sum(item["rows"] for item in model.log.traffic("hour")) == 120
    assert "It has no rows." in run("monitoring", "logging", "--erase").stdout
    assert not model.log.settings()["log"]
