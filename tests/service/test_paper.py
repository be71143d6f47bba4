"""The paper's experiments, and the promises about distances, through a running server."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from in_process import InProcess
from live import XOR


def submit_sonar(server, folder, name, method, params, seed=0):
    files = {
        "file": (folder / "sonar/train.csv").read_bytes(),
        "validation_file": (folder / "sonar/test.csv").read_bytes(),
    }
    return server.submit(name, files=files, data={"method": method, "params": json.dumps(params), "seed": seed})


def test_xor_is_learnt_with_one_unit_a_class(server):
    params = {"units_per_class": 1, "batch": "sum", "learning_rate": 0.01, "epochs": 500, "scaling": "none"}
    server.train("paper-xor", XOR | {"method": "paper", "params": params})
    assert server.classes("paper-xor", XOR["rows"]) == XOR["labels"]


def test_sonar_is_fitted_well_and_generalised_poorly_by_the_papers_rule(server, data_folder):
    params = {"units_per_class": 5, "learning_rate": 0.1, "epochs": 3000, "scaling": "none"}
    jobs = [submit_sonar(server, data_folder, "paper-sonar", "paper", params, seed) for seed in range(4)]
    assert {server.wait(job)["status"] for job in jobs} == {"succeeded"}
    metrics = [version["metrics"] for version in server.get("models/paper-sonar/versions")["items"]]
    assert np.mean([scores["train"]["accuracy"] for scores in metrics]) >= 0.88
    assert 0.52 <= np.mean([scores["validation"]["accuracy"] for scores in metrics]) <= 0.70


def test_sonar_is_generalised_well_by_flats(server, data_folder):
    server.wait(submit_sonar(server, data_folder, "flat-sonar", "flats", {"units_per_class": 3, "dimension": 5}))
    test = pd.read_csv(data_folder / "sonar/test.csv")
    right = np.mean(server.classes("flat-sonar", test.drop(columns="label").to_dict("records")) == test["label"])
    assert right >= 0.87
    scores = server.post("models/flat-sonar/evaluate", files={"file": test.to_csv(index=False).encode()}).json()
    assert scores["accuracy"] == pytest.approx(right)


def test_a_run_that_diverges_fails_and_stores_nothing(server, data_folder):
    data = {"method": "paper", "params": json.dumps({"learning_rate": 0.1})}
    file = (data_folder / "suite/tecator.csv").read_bytes()
    job = server.wait(server.submit("diverged", files={"file": file}, data=data))
    assert (job["status"], job["error"]["code"]) == ("failed", "diverged")
    assert "learning_rate" in job["error"]["detail"]
    assert server.http.get("/api/v1/models/diverged").status_code == 404


def recompute(units, rows):
    steps = units["preprocessing"]
    z = (rows - steps["shift"]) / steps["scale"]
    if steps["mixing"]:
        z = z + z @ np.array(steps["mixing"]["down"]) @ np.array(steps["mixing"]["up"])
    columns = []
    for unit in units["items"]:
        if unit["kind"] == "hyperplane":
            columns.append(np.abs(z @ unit["weights"] - unit["bias"]) / np.linalg.norm(unit["weights"]))
        else:
            r = z - unit["center"]
            squared = (r**2).sum(axis=1) - ((r @ np.array(unit["basis"])) ** 2).sum(axis=1)
            columns.append(np.sqrt(unit["gain"] * np.maximum(squared, 0) + unit["offset"]))
    return np.column_stack(columns)


def test_distances_follow_from_the_units_and_outlast_a_restart(tmp_path):
    wine = load_wine()
    data = {"rows": wine.data[::2].tolist(), "labels": wine.target[::2].tolist(), "seed": 3}
    rows = wine.data[1::2]
    methods = {"paper": {"normalize": False, "epochs": 50}, "planes": {}, "flats": {"whitening": 0.5}}
    with InProcess(tmp_path) as server:
        answers = {}
        for method, params in methods.items():
            server.train(method, data | {"method": method, "params": params})
            answers[method] = server.classify(method, rows.tolist())
            np.testing.assert_allclose(
                [prediction["distances"] for prediction in answers[method]["predictions"]],
                recompute(server.get(f"models/{method}/versions/1/units"), rows),
                rtol=1e-9,
                atol=1e-6 if method == "flats" else 0,
            )
    with InProcess(tmp_path) as server:
        for method, params in methods.items():
            assert server.classify(method, rows.tolist()) == answers[method]
            server.train(method, data | {"method": method, "params": params})
            assert server.get(f"models/{method}/versions/2/units") == server.get(f"models/{method}/versions/1/units")
