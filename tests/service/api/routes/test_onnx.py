import json

import numpy as np
import onnxruntime
import pytest

from core.samples import spectra
from live import assert_problem


@pytest.mark.parametrize("method", ["auto", "blend"])
def test_onnxruntime_answers_as_the_service_does(server, method):
    data, rows, name = spectra(), spectra(seed=1).rows, f"edge-{method}"
    rows[0, 3], rows[1, 20] = np.nan, 50
    params = {"effort": "fast", "preprocess": [{"step": "snv"}, {"step": "savgol", "derivative": 1}]}
    labels = np.array(["rye", "spelt", "épeautre"])[data.targets].tolist()
    server.train(name, {"rows": data.rows.tolist(), "labels": labels, "method": method, "params": params})
    export = server.http.get(f"/api/v1/models/{name}/versions/latest/export?format=onnx")
    assert export.headers["content-disposition"] == f'attachment; filename="{name}-1.onnx"'
    session = onnxruntime.InferenceSession(export.content)
    about = session.get_modelmeta().custom_metadata_map
    target, unit, distances, probabilities, p_value, label, verdict = session.run(None, {"rows": rows})
    answer = server.post(f"models/{name}/classify", {"rows": np.where(np.isnan(rows), None, rows).tolist()}).json()
    served = {field: [one[field] for one in answer["predictions"]] for field in answer["predictions"][0]}
    assert (about["model"], about["version"]) == (name, "1")
    assert [json.loads(about["classes"])[at] for at in target] == label.tolist() == served["class"]
    assert [("unclear", "accepted", "rejected")[code] for code in verdict] == served["verdict"]
    assert json.loads(about["policy"]) == answer["policy"]
    assert unit.tolist() == served["unit"]
    np.testing.assert_allclose(distances, served["distances"], rtol=1e-6)
    np.testing.assert_allclose(probabilities, served["probabilities"], atol=1e-6)
    np.testing.assert_allclose(p_value, [novelty["p_value"] for novelty in served["novelty"]], rtol=1e-6)


def test_an_unknown_format_is_refused(server, xor):
    path = f"/api/v1/models/{xor}/versions/1/export"
    assert_problem(server.http.get(f"{path}?format=pmml"), 422, "invalid_request", "format", "onnx")
    assert server.http.get(f"{path}?format=npz").content[:2] == server.http.get(path).content[:2] == b"PK"
