import io
import json
import pickle
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from core.samples import blobs, fit, labelled, mixed
from nearplane.errors import InvalidInput
from nearplane.format import FORMAT
from nearplane.model import Model


@pytest.fixture(scope="module", params=["paper", "flats"])
def model(request):
    more = {"whitening": 0.5} if request.param == "flats" else {}
    return fit(mixed(), request.param, scaling="quantile", readout="delta", **more).model


def test_a_model_survives_an_npz_file_without_pickle(model):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    with np.load(file, allow_pickle=False) as state:
        loaded = Model.from_arrays(state)
    rows = mixed(seed=1).rows
    assert loaded.describe_units() == model.describe_units()
    np.testing.assert_array_equal(loaded.classify(rows).probabilities, model.classify(rows).probabilities)
    np.testing.assert_array_equal(loaded.classify(rows).p_value, model.classify(rows).p_value)


@pytest.mark.parametrize("classes", [(False, True), (0, 2**70), ("0", "é")])
def test_labels_keep_their_type(classes):
    data = labelled(blobs().rows, np.array(classes * 45, dtype=object))
    assert repr(Model.from_arrays(fit(data, "flats").model.to_arrays()).classes) == repr(classes)


def test_format_1_opens():
    """Files of this form are in users' hands: never change this test to suit the code."""
    header = (
        '{"format": 1, "method": "flats", "classes": ["p", "q"], "row_transform": "none", "kind": "flat",'
        '"features": [{"name": "a", "categories": null}, {"name": "b", "categories": ["u"]}],'
        '"sigma": 1.0, "temperature": 2.0}'
    )
    shared = {"used": [True, True], "fill": [7.0, -1.0], "shift": [1.0, 0.0], "scale": [2.0, 1.0]}
    shared |= {"unit_classes": [0, 1], "support": [1, 1]}
    flats = {"centers": [[0.0, 0.0], [0.0, 5.0]], "bases": [[[1.0, 0.0]], [[0.0, 0.0]]]}
    flats |= {"gains": [4.0, 1.0], "offsets": [5.0, 0.0]}
    planes = {"weights": [[3.0, 4.0], [0.0, 1.0]], "bias": [3.0, 0.0]}
    for kind, units, expected in (("flat", flats, [3, 5]), ("hyperplane", planes, [2, 1])):
        state = {name: np.array(values) for name, values in (shared | units).items()}
        model = Model.from_arrays(state | {"header": header.replace('"flat"', f'"{kind}"')})
        assert model.classify(np.array([[np.nan, 0.0]])).distances.tolist() == [expected]


def refusal(state):
    with pytest.raises(InvalidInput) as raised:
        Model.from_arrays(state)
    assert raised.value.code == "invalid_model"
    return raised.value.detail


def assert_damage_is_refused(state):
    for name, array in state.items():
        refusal({key: value for key, value in state.items() if key != name})
        if name != "header" and array.size:
            for damaged in (array[None], array.astype(str), array * np.nan, array.tolist()):
                refusal(state | {name: damaged})
            refusal(state | {name: array[1:]})


def test_every_damaged_array_is_refused(model):
    assert_damage_is_refused(model.to_arrays())


@pytest.mark.parametrize("name", ["paper-delta.npz", "blend-ramps.npz", "detector.npz"])
def test_every_damaged_array_of_formats_1_and_2_is_refused(name):
    with ZipFile(Path(__file__).parents[1] / "released" / "0.2.0" / "estimators.zip") as archive:
        state = dict(np.load(io.BytesIO(archive.read(name))))
    del state["report"]
    assert Model.from_arrays(state).baseline is not None
    assert_damage_is_refused(state)
    header = json.loads(state["header"].item())
    for field in ("features", "classes", "kind", "method", "row_transform", "chain", "views"):
        for value in (7, "x", [7, 7], [{}]):
            refusal(state | {"header": json.dumps(header | {field: value})})


def test_a_pickle_names_no_class_but_the_model(model):
    assert re.findall(rb"nearplane\.\w+", pickle.dumps(model)) == [b"nearplane.model"]


def test_values_out_of_range_are_refused(model):
    state = model.to_arrays()
    names = "unit_classes", "support", "steps.1.factor", "steps.0.steps.0.knots", "novelty.squares", "novelty.p_values"
    for name in names:
        assert name.split(".")[-1] in refusal(state | {name: -state[name]})
    assert "unit_classes" in refusal(state | {"unit_classes": state["unit_classes"] + 1})
    name = "weights" if "units.weights" in state else "gains"
    assert name in refusal(state | {f"units.{name}": 0 * state[f"units.{name}"]})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": FORMAT + 1, "kind": "sphere"}, "upgrade Nearplane"),
        ({"units": {"kind": "sphere"}}, "header.units.kind"),
        ({"temperature": 0}, "header.temperature"),
        ({"sigma": float("nan")}, "header"),
        ({"classes": ["x", "x", "z"]}, "twice"),
        ({"classes": ["x", 1, "z"]}, "mixed types"),
        ({"encoding": {"features": [{"name": 3}]}}, "header.encoding.features"),
    ],
)
def test_a_bad_header_is_refused(model, change, words):
    state = model.to_arrays()
    assert words in refusal(state | {"header": json.dumps(json.loads(state["header"]) | change)})
    assert "header" in refusal(state | {"header": "{"})
