"""The same awkward rows through the service, /v2, an export, the estimator and ONNX, for every method."""

import io
import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import nearplane
from live import assert_problem

pytestmark = pytest.mark.lengthy

METHODS = {
    "paper": {"epochs": 30},
    "planes": {"readout": "delta"},
    "flats": {"scaling": "quantile", "whitening": 0.5},
    "auto": {"effort": "fast"},
    "blend": {"effort": "fast", "view_weights": {"landmarks": 2.0}},
    "one_class": {},
}
NAMES = ["a", "color", "b", "level"]
AWKWARD = [
    [2.0, "red", 0.0, 1],
    [1.0, "red", 0.0, 1],
    [-1.0, "red", -1.0, 1],
    [0.1, "red", 0.2, 1],
    [None, "blue", 1.5, 1],
    [-999, "blue", 1.5, 1],
    [2.0, "-999", -999.0, 1],
    [0.5, None, -1.0, None],
    [0.5, "mauve", -1.0, 7],
    [None, "mauve", None, 1],
    [1e6, "red", -1e-300, 1],
    [0.1, " Red", 0.2, 1],
    [0.1, "ＲＥＤ", 0.2, 1],
]
EMPTY = [-999, None, None, None]


def make_table():
    """With a category amid numbers, -999 for missing values, and a column that never varies."""
    random, kinds = np.random.default_rng(0), np.arange(90) % 3
    a, b = (random.normal(size=(2, 90)) + 2 * np.eye(2, 3)[:, kinds]).round(3)
    table = pd.DataFrame({"a": a, "color": random.choice(["red", "blue"], 90), "b": b, "level": 1})
    table.loc[::9, "a"] = -999
    return table, np.array(["x", "y", "z"])[kinds]


def as_frame(rows):
    return pd.DataFrame(rows, columns=NAMES)


def infer(server, name, rows):
    inputs = [
        {"name": feature, "shape": [len(rows)], "datatype": "BYTES" if feature == "color" else "FP64", "data": column}
        for feature, column in zip(NAMES, zip(*rows, strict=True), strict=True)
    ]
    outputs = [{"name": output} for output in ("distances", "p_value", "verdict", "class")]
    return server.http.post(f"/v2/models/{name}/infer", json={"inputs": inputs, "outputs": outputs})


def run_onnx(file, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    about, frame = session.get_modelmeta().custom_metadata_map, as_frame(rows)
    numbers = frame[json.loads(about["features"])].to_numpy(float)
    texts = frame[list(json.loads(about["categories"]))].fillna("").to_numpy(object)
    return session.run(["class", "distances", "p_value", "verdict"], {"rows": numbers, "categories": texts})


@pytest.mark.parametrize(("method", "params"), METHODS.items(), ids=METHODS)
def test_every_way_out_gives_the_same_answer(server, tmp_path, method, params):
    (table, labels), name = make_table(), f"same-{method}"
    labels = np.full(90, "x") if method == "one_class" else labels
    options = {"method": method, "params": json.dumps(params), "missing": "-999", "policy": '{"alpha": 0.08}'}
    server.train(name, data=options, files={"file": table.assign(kind=labels).to_csv(index=False).encode()})
    first = [max(row["probabilities"] or [1]) for row in server.classify(name, AWKWARD[:2])["predictions"]]
    policy = {} if method == "one_class" else {"min_probability": sum(first) / 2}
    server.http.patch(f"/api/v1/models/{name}/versions/1", json={"policy": policy}).raise_for_status()
    served = server.classify(name, AWKWARD)["predictions"]
    assert served[-1]["distances"] == pytest.approx(served[3]["distances"]) == served[-2]["distances"]
    classes, distances, verdicts = ([row[output] for row in served] for output in ("class", "distances", "verdict"))
    assert set(verdicts) == {"accepted", "rejected", *["unclear"] * (method != "one_class")}
    assert [label is None for label in classes] == [method == "one_class" and one == "rejected" for one in verdicts]
    p_values = [row["novelty"]["p_value"] for row in served]

    def assert_same(found_distances, found_p_values, found_verdicts):
        assert list(found_verdicts) == verdicts
        np.testing.assert_allclose(np.reshape(found_distances, np.shape(distances)), distances, rtol=1e-8)
        np.testing.assert_allclose(found_p_values, p_values, rtol=1e-6)

    assert distances[4] == pytest.approx(distances[5])
    *tensors, texts = (output["data"] for output in infer(server, name, AWKWARD).json()["outputs"])
    assert_same(*tensors)
    assert texts == [label or "" for label in classes]

    upload = {"file": as_frame(AWKWARD).to_csv(index=False).encode()}
    text = server.post(f"models/{name}/classify", files=upload, headers={"Accept": "text/csv"}).content
    job = server.post(f"models/{name}/score", files=upload, params={"format": "parquet", "wait": 60}).json()
    result = server.http.get(f"/api/v1/jobs/{job['id']}/result").content
    for frame in (
        pd.read_csv(io.BytesIO(text), keep_default_na=False, na_values=""),
        pd.read_parquet(io.BytesIO(result)),
    ):
        assert list(frame.columns[:2]) == ["predicted_class", "verdict"]
        assert_same(frame.filter(like="distance_"), frame["p_value"], frame["verdict"])
        assert frame["predicted_class"].fillna("").tolist() == texts
        assert frame["probability_x"].isna().tolist() == [row["probabilities"] is None for row in served]
        assert frame["probability_x"].isna().tolist() == [label is None for label in classes]

    path = f"/api/v1/models/{name}/versions/1/export"
    (tmp_path / "model.npz").write_bytes(server.http.get(path).content)
    loaded = pickle.loads(pickle.dumps(nearplane.load(tmp_path / "model.npz")))
    result = loaded.classify(as_frame(AWKWARD).rename(columns=str.upper))
    assert_same(result.distances, result.p_value, result.verdict)

    loaded.save(file := io.BytesIO())
    server.post(f"models/{name}-copy/versions", files={"file": file.getvalue()}).raise_for_status()
    assert server.classify(f"{name}-copy", AWKWARD)["predictions"] == served

    def blank(frame):
        return frame.mask(frame.isin([-999, "-999"]))

    estimator = nearplane.NearestPlaneClassifier(method, **params)
    estimator = nearplane.NearestPlaneDetector() if method == "one_class" else estimator
    result = (
        estimator.fit(blank(table), labels)
        .set_params(alpha=0.08, **policy)
        .classify(blank(as_frame(AWKWARD)).rename(columns=str.title))
    )
    assert_same(result.distances, result.p_value, result.verdict)

    graph = server.http.get(path, params={"format": "onnx"}).content
    found, *numbers, codes = run_onnx(graph, [*AWKWARD, EMPTY])
    *named, last = ({1: "accepted", 0: "unclear", -1: "rejected"}[code] for code in codes)
    assert_same(*(values[:-1] for values in numbers), named)
    assert last == "rejected"
    assert found.tolist() == [*(label or "" for label in classes), ""]

    assert_problem(server.post(f"models/{name}/classify", {"rows": [EMPTY]}), 422, "empty_row")
    assert "every feature missing" in infer(server, name, [EMPTY]).text
    with pytest.raises(ValueError, match="row 1 has every feature missing"):
        loaded.predict(as_frame([EMPTY]))
