import json
from dataclasses import replace
from itertools import compress

import numpy as np
import onnx
import onnxruntime
import pytest

from core.samples import blobs, fit, labelled, mixed, spectra, xor
from nearplane.data import UNSEEN, Feature
from nearplane.errors import InvalidInput
from nearplane.format import list_kinds
from nearplane.onnx import to_onnx
from nearplane.params import parse_params
from nearplane.steps.step import Step
from nearplane.training import train
from nearplane.training.views import KINDS

OUTPUTS = ["class_index", "unit", "distances", "probabilities", "p_value"]


def load(model):
    file, options = to_onnx(model), onnxruntime.SessionOptions()
    onnx.checker.check_model(file, full_check=True)
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def as_inputs(model, rows):
    is_text = model.used & [feature.categories is not None for feature in model.features]
    inputs = {} if is_text.all() else {"rows": rows[:, ~is_text]}
    if is_text.any():
        names = [np.array([*feature.categories, "", "new"]) for feature in compress(model.features, is_text)]
        codes = np.nan_to_num(rows[:, is_text], nan=-2).astype(int).T
        inputs["categories"] = np.column_stack(list(map(np.take, names, codes))).astype(object)
    return inputs


def assert_alike(model, rows, atol=0.0):
    session = load(model)
    for some in (rows, rows[:1], rows[:0]):
        target, unit, distances, probabilities, p_value, label, verdict = session.run(None, as_inputs(model, some))
        expected = model.classify(some)
        assert label.tolist() == [str((*model.classes, "")[index]).lower() for index in expected.target]
        np.testing.assert_array_equal(verdict, expected.verdict_code, strict=True)
        np.testing.assert_array_equal(target, expected.target, strict=True)
        np.testing.assert_array_equal(unit, expected.unit, strict=True)
        np.testing.assert_allclose(distances, expected.distances, rtol=1e-9, atol=atol, strict=True)
        np.testing.assert_allclose(probabilities, expected.probabilities, atol=1e-8, strict=True)
        np.testing.assert_allclose(p_value, expected.p_value, rtol=1e-7, strict=True)


def numbers(seed=0):
    """With gaps, ties and a constant column. Its category has one value, so it is not used."""
    data = mixed(seed)
    data.rows[:, 2] = 0
    return replace(data, features=(*data.features[:2], Feature("color", ("red",)), *data.features[3:]))


def far_and_near():
    rows = np.vstack([mixed(1).rows, mixed(2).rows[:10] * [50, 50, 1, 50, 50, 50], [[np.nan] * 4 + [1, np.nan]]])
    rows[:3, 2] = UNSEEN
    return rows


def scans(seed=0):
    """Spectra above 0, and a column that is no part of them."""
    data = spectra(seed=seed)
    names = [*map(str, range(1000, 1059)), "weight"]
    return replace(data, rows=data.rows + 6, features=tuple(map(Feature, names)))


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("paper", {}),
        ("paper", {"readout": "delta"}),
        ("planes", {"scaling": "none"}),
        ("flats", {"dimension": 0}),
        ("flats", {"scaling": "quantile", "whitening": 0.5, "refine_steps": 10}),
        ("flats", {"readout": "delta", "row_transform": "derivative"}),
        ("flats", {"class_weight": {"x": 5}}),
        ("auto", {}),
        *[("blend", {"view_weights": {name: 4.0}}) for name in KINDS],
    ],
    ids=str,
)
def test_every_method_gives_the_models_own_answers(method, params):
    assert_alike(fit(mixed(), method, **params).model, far_and_near())


def test_one_class_rejects_the_same_rows():
    assert_alike(train(blobs(apart=1), parse_params("one_class", {"target": 1})).model, blobs(seed=1, apart=1).rows)


CHAINS = [
    [{"step": "absorbance", "percent": True}, {"step": "snv"}],
    [{"step": "absorbance"}, {"step": "msc"}, {"step": "savgol", "window": 15, "derivative": 1}],
    [{"step": "cut", "ranges": [[1002, 1008], [1020, 1055]]}, {"step": "savgol", "window": 7}, {"step": "detrend"}],
    [{"step": "cut", "ranges": [[1000, 1025], [1030, 1058]]}, {"step": "baseline", "order": 4}],
    *[[{"step": "normalize", "norm": norm}] for norm in ("l1", "l2", "max")],
]


@pytest.mark.parametrize("chain", CHAINS, ids=lambda chain: " ".join(step["step"] for step in chain))
def test_a_chain_is_part_of_the_graph(chain):
    assert_alike(fit(scans(), "flats", preprocess=chain).model, scans(1).rows)


def test_these_tests_cover_every_step():
    in_views = {"landmarks", "linear", "on_numbers", "quantiles", "ramps", "scale", "tame"}
    shipped = {step.kind for step in list_kinds(Step) if step.kind and step.__module__.startswith("nearplane.")}
    # The tests of transfer export a banded step.
    others = {"derivative", "mixing", "banded"}
    assert {step["step"] for chain in CHAINS for step in chain} | in_views | others == shipped


def test_a_level_row_and_many_wide_flats():
    model = fit(spectra(width=700), "flats", row_transform="snv").model
    assert_alike(model, np.vstack([np.full(700, 0.1), spectra(width=700, seed=1).rows]))


@pytest.mark.parametrize("size", [1e-60, 1, 1e60])
def test_a_row_on_a_center_is_at_no_distance_at_any_scale(size):
    data = labelled(xor().rows * size + size / 3, xor().targets)
    assert_alike(fit(data, "flats", units_per_class=2, dimension=0, scaling="none").model, data.rows)


def test_a_class_with_no_unit_has_no_chance_and_a_model_without_novelty_finds_nothing_novel():
    model = fit(blobs(), "flats", units_per_class=1).model
    assert_alike(replace(model, classes=tuple("abcdef"), unit_classes=np.array([1, 2, 4]), novelty=None), blobs().rows)


@pytest.mark.parametrize("value", [0, -1, np.inf])
def test_a_row_that_the_model_refuses_is_marked_and_spoils_no_other(value):
    model = fit(scans(), "flats", preprocess=[{"step": "absorbance"}], scaling="quantile").model
    rows = scans(1).rows[:2]
    rows[0, 5] = value
    target, unit, distances, probabilities, p_value = load(model).run(OUTPUTS, {"rows": rows})
    assert (target[0], unit[0], p_value[0]) == (-1, -1, 0)
    assert np.isnan([*distances[0], *probabilities[0]]).all()
    np.testing.assert_allclose(distances[1:], model.classify(rows[1:]).distances)


def test_the_file_names_its_features_and_classes():
    model = fit(mixed(), "flats", units_per_class=1).model
    about = {name: json.loads(text) for name, text in load(model).get_modelmeta().custom_metadata_map.items()}
    assert about.pop("categories") == {"color": ["red", "green", "blue"]}
    assert about.pop("policy") == {"alpha": 0.01, "min_probability": 0.5}
    assert about == {"features": [*"abcd", "level"], "classes": [*"xyz"], "unit_classes": [*"xyz"]}


def test_a_category_that_is_not_used_stays_among_the_rows():
    assert_alike(fit(numbers(), "flats").model, numbers(1).rows)


def test_a_model_of_categories_alone_takes_them_as_programs_spell_them():
    codes, features = np.arange(60)[:, None] % [2, 3], (Feature("on", ("false", "true")), Feature("size", (*"123",)))
    model = fit(labelled(codes, codes[:, 0] == 1, features=features), "blend", view_weights={"landmarks": 1.0}).model
    assert_alike(model, np.array([[0, UNSEEN], [np.nan, 2]]), atol=1e-7)
    texts = np.array([["True", "2.0"], ["true", "2"], ["", ""]], dtype=object)
    label, distances = load(model).run(["class", "distances"], {"categories": texts})
    assert label.tolist() == ["true", "true", ""]
    np.testing.assert_array_equal(distances[0], distances[1])


def test_a_step_with_no_form_in_onnx_is_refused_by_name():
    class Wavelets(Step):
        kind = "wavelets"

    model = fit(blobs(), "flats").model
    with pytest.raises(InvalidInput, match='step "wavelets"'):
        to_onnx(replace(model, encoding=replace(model.encoding, steps=(Wavelets(),))))
