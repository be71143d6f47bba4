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
    [0.1, "red", 0.2, 1],
    [None, "blue", 1.5, 1],
    [-999, "blue", 1.5, 1],
    [2.0, "-999", -999.0, 1],
    [0.5, None, -1.0, None],
    [0.5, "mauve", -1.0, 7],
    [None, "mauve", None, 1],
    [1e6, "red", -1e-300, 1],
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
    outputs = [{"name": output} for output in ("distances", "p_value")]
    return server.http.post(f"/v2/models/{name}/infer", json={"inputs": inputs, "outputs": outputs})


def run_onnx(file, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    about, frame = session.get_modelmeta().custom_metadata_map, as_frame(rows)
    numbers = frame[json.loads(about["features"])].to_numpy(float)
    texts = frame[list(json.loads(about["categories"]))].fillna("").to_numpy(object)
    return session.run(["class", "distances", "p_value"], {"rows": numbers, "categories": texts})


@pytest.mark.parametrize(("method", "params"), METHODS.items(), ids=METHODS)
def test_every_way_out_gives_the_same_answer(server, tmp_path, method, params):
    (table, labels), name = make_table(), f"same-{method}"
    labels = np.full(90, "x") if method == "one_class" else labels
    options = {"method": method, "params": json.dumps(params), "missing": "-999"}
    server.train(name, data=options, files={"file": table.assign(kind=labels).to_csv(index=False).encode()})
    served = server.classify(name, AWKWARD, outputs="class,distances,novelty")["predictions"]
    classes, distances = ([row[output] for row in served] for output in ("class", "distances"))
    p_values = [row["novelty"]["p_value"] for row in served]

    def assert_same(found_distances, found_p_values):
        np.testing.assert_allclose(np.reshape(found_distances, np.shape(distances)), distances, rtol=1e-8)
        np.testing.assert_allclose(found_p_values, p_values, rtol=1e-6)

    assert distances[1] == pytest.approx(distances[2])
    assert_same(*(output["data"] for output in infer(server, name, AWKWARD).json()["outputs"]))

    path = f"/api/v1/models/{name}/versions/1/export"
    (tmp_path / "model.npz").write_bytes(server.http.get(path).content)
    loaded = pickle.loads(pickle.dumps(nearplane.load(tmp_path / "model.npz")))
    result = loaded.classify(as_frame(AWKWARD))
    assert_same(result.distances, result.p_value)

    loaded.save(file := io.BytesIO())
    server.post(f"models/{name}-copy/versions", files={"file": file.getvalue()}).raise_for_status()
    assert server.classify(f"{name}-copy", AWKWARD, outputs="class,distances,novelty")["predictions"] == served

    def blank(frame):
        return frame.mask(frame.isin([-999, "-999"]))

    estimator = nearplane.NearestPlaneClassifier(method, **params)
    estimator = nearplane.NearestPlaneDetector() if method == "one_class" else estimator
    result = estimator.fit(blank(table), labels).classify(blank(as_frame(AWKWARD)))
    assert_same(result.distances, result.p_value)

    graph = server.http.get(path, params={"format": "onnx"}).content
    found, *numbers = run_onnx(graph, [*AWKWARD, EMPTY])
    assert_same(*(values[:-1] for values in numbers))
    assert found.tolist() == [*(label or "" for label in classes), ""]

    assert_problem(server.post(f"models/{name}/classify", {"rows": [EMPTY]}), 422, "empty_row")
    assert "every feature missing" in infer(server, name, [EMPTY]).text
    with pytest.raises(ValueError, match="row 1 has every feature missing"):
        loaded.predict(as_frame([EMPTY]))
