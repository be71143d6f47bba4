"""The method blend, through every part of the service that a model passes."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nearplane
from in_process import InProcess
from live import XOR, assert_problem
from nearplane.steps.columns import Landmarks, Linear
from nearplane.views import View
from nearplane_service import Client
from nearplane_service.inference.classifier import LONG_BODY
from nearplane_service.schemas.versions import Units

pytestmark = pytest.mark.lengthy

WEIGHTS = {"landmarks": 2.0, "ramps_line": 0.5}
PARAMS = {"effort": "fast", "view_weights": WEIGHTS}
ROWS = [[0.1, 0.2, "red"], [1.5, None, "blue"], [9, -2, "mauve"]]


def make_table():
    """With gaps and a category, which views take in their own way."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(90, 2)).round(3), columns=["a", "b"])
    table["color"] = random.choice(["red", "blue"], 90)
    table["kind"] = np.where(table.a * table.b > 0, "even", np.where(table.a > 0, "right", "left"))
    table.loc[::9, "b"] = np.nan
    return table


TABLE = make_table()
FILE = {"file": TABLE.to_csv(index=False).encode()}


@pytest.fixture(scope="module")
def blend(server):
    server.train("blend", data={"method": "blend", "params": json.dumps(PARAMS)}, files=FILE)
    return "blend"


def distances(server, name, **options):
    return np.array([prediction["distances"] for prediction in server.classify(name, ROWS, **options)["predictions"]])


def export(server, name):
    return server.http.get(f"/api/v1/models/{name}/versions/1/export").content


def header_of(content):
    return json.loads(np.load(io.BytesIO(content))["header"].item())


def test_every_form_of_request_trains_the_same_blend(server, blend):
    dataset = server.post("datasets", files=FILE).json()["id"]
    server.train("blend-forms", {"dataset": dataset, "method": "blend", "params": PARAMS})
    server.train("blend-forms", files=FILE, params={"method": "blend", "params": json.dumps(PARAMS)})
    with Client(server.url) as client:
        params = PARAMS | {"view_weights": {name: np.float32(weight) for name, weight in WEIGHTS.items()}}
        client.train("blend-forms", TABLE, label="kind", method="blend", params=params)
        client.train("blend-forms", io.BytesIO(FILE["file"]), method="blend", params=params)
    versions = server.get("models/blend-forms/versions")["items"]
    assert [(version["method"], version["params"]["view_weights"]) for version in versions] == [("blend", WEIGHTS)] * 4
    for version in versions:
        np.testing.assert_allclose(
            distances(server, "blend-forms", version=version["version"]), distances(server, blend)
        )


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"view_weights": {"forest": 1}}, "landmarks"),
        ({"view_weights": {"line": 0}}, "above 0"),
        ({"view_weights": WEIGHTS, "views": 2}, "at least 3"),
    ],
)
def test_wrong_views_are_refused_at_once(server, params, words):
    refused = server.post("models/blend-wrong/train", XOR | {"method": "blend", "params": params})
    assert_problem(refused, 422, "invalid_parameter", words)


@pytest.mark.parametrize(("params", "method"), [({}, "blend"), ({"views": 1}, "flats")])
def test_a_search_names_its_choice_and_the_complete_params_repeat_it(server, params, method):
    name, dataset = f"blend-again-{method}", server.post("datasets", files=FILE).json()["id"]
    server.train(name, {"dataset": dataset, "params": params, "seed": 3})
    version = server.get(f"models/{name}/versions/1")
    assert version["method"] == method
    chosen = [candidate for candidate in version["search"]["candidates"] if candidate["chosen"]]
    assert len([candidate for candidate in chosen if candidate["params"]]) == 1
    views = {candidate["name"] for candidate in chosen if not candidate["params"]}
    assert views == set(version["params"].get("view_weights", ()))
    assert bool(views) == (method == "blend")

    server.train(name, {"dataset": dataset} | {key: version[key] for key in ("method", "params", "seed")})
    np.testing.assert_allclose(distances(server, name, version=2), distances(server, name, version=1))


def test_only_a_blends_units_have_views_and_they_can_be_left_out(server, blend, xor):
    units = server.get(f"models/{blend}/versions/1/units")
    assert Units.model_validate(units).model_dump(by_alias=True, exclude_unset=True) == units
    assert {view["name"]: view["weight"] for view in units.pop("views")} == WEIGHTS
    assert server.get(f"models/{blend}/versions/1/units", views=False) == units
    assert "views" not in server.get(f"models/{xor}/versions/1/units")


def test_every_output_and_the_sample_count_the_views(server, blend):
    answer = server.classify(blend, ROWS, outputs="unit,class,distances,contributions")
    for prediction in answer["predictions"]:
        assert prediction["class"] == answer["unit_classes"][np.argmin(prediction["distances"])]
        assert sum(prediction["contributions"]) == pytest.approx(1)

    columns = zip("ab", ([0.1], [0.2]), strict=True)
    inputs = [{"name": name, "datatype": "FP64", "shape": [1], "data": data} for name, data in columns]
    inputs.append({"name": "color", "datatype": "BYTES", "shape": [1], "data": ["red"]})
    inferred = server.http.post(
        f"/v2/models/{blend}/infer", json={"inputs": inputs, "outputs": [{"name": "distances"}]}
    )
    assert inferred.json()["outputs"][0]["data"] == pytest.approx(answer["predictions"][0]["distances"])

    whole = server.post(f"models/{blend}/classify", files=FILE).json()["predictions"]
    sampled = server.get(f"models/{blend}/versions/1/sample")["items"]
    assert [min(item["distances"]) for item in sampled] == pytest.approx([row["distance"] for row in whole], rel=1e-4)


def test_an_export_answers_alike_wherever_it_opens(server, blend, tmp_path):
    content = export(server, blend)
    assert header_of(content)["format"] == 3

    imported = server.post("models/blend-copy/versions", files={"file": content}).json()
    assert (imported["method"], imported["params"]["view_weights"]) == ("blend", WEIGHTS)
    np.testing.assert_array_equal(distances(server, "blend-copy"), distances(server, blend))

    (tmp_path / "blend.npz").write_bytes(content)
    loaded = nearplane.load(tmp_path / "blend.npz")
    assert (loaded.method, loaded.view_weights) == ("blend", WEIGHTS)
    np.testing.assert_allclose(
        loaded.transform(pd.DataFrame(ROWS, columns=TABLE.columns[:3])), distances(server, blend)
    )


def test_an_import_checks_the_views_and_counts_their_size(server, blend, tmp_path):
    arrays = dict(np.load(io.BytesIO(export(server, blend))))
    points = next(name for name in arrays if name.endswith(".points"))

    def send(service, changed):
        np.savez_compressed(file := io.BytesIO(), **arrays | {points: changed})
        return service.post("models/blend-damaged/versions", files={"file": file.getvalue()})

    assert_problem(send(server, arrays[points][:, 1:]), 422, "invalid_model", "view", "landmarks", "shape")
    with InProcess(tmp_path, no_worker=True, max_file_bytes=1_000_000) as small:
        assert_problem(send(small, np.zeros((2000, 100))), 413, "model_too_large", "NEARPLANE_MAX_FILE_BYTES")


def test_landmarks_count_in_the_cache_and_in_placing_work(server, xor):
    plain = server.service.cache.get(xor, None)
    view = View("landmarks", np.arange(0), (Landmarks(np.ones((2000, 2))), Linear(np.ones((2000, 2)), np.ones(2))))
    heavy = replace(plain, model=replace(plain.model, method="blend", views=(view, view)))
    assert heavy.nbytes >= plain.nbytes + 2 * 2 * 2000 * 2 * 8
    assert heavy.cost >= plain.cost + 2 * 2 * 2000 * 2


def test_large_units_are_written_in_a_process(server):
    rows = np.random.default_rng(0).normal(size=(600, 500)).round(2)
    params = {"effort": "fast", "view_weights": {"landmarks": 1}}
    server.train("blend-wide", {"rows": rows.tolist(), "labels": [0, 1] * 300, "method": "blend", "params": params})
    served = server.service.cache.get("blend-wide", None)
    assert served.nbytes > LONG_BODY
    assert server.get("models/blend-wide/versions/1/units") == served.model.describe_units()
