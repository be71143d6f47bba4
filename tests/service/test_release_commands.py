"""From a stored data set to a served version, by the commands and the client that they use."""

import json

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
