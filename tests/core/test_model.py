import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from core.samples import blobs, fit, labelled, mixed, recompute
from nearplane.data import LARGEST_VALUE, UNSEEN
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.verdicts import Policy

SETTINGS = [
    ("paper", {}),
    ("paper", {"normalize": False, "scaling": "none", "readout": "delta"}),
    ("planes", {"scaling": "quantile"}),
    ("planes", {"row_transform": "derivative"}),
    ("flats", {"whitening": 1, "scaling": "none"}),
    ("flats", {"softness": 0, "dimension": 2, "row_transform": "snv"}),
    ("flats", {"dimension": 0, "scaling": "quantile", "whitening": 0.5, "readout": "delta"}),
    ("flats", {"refine_steps": 10, "whitening": 0.9}),
    ("blend", {"view_weights": {"ramps_weighted_landmarks": 3.0, "line": 5.0}}),
    ("blend", {"view_weights": {"slopes_landmarks": 2.0}, "readout": "delta", "row_transform": "snv"}),
]


@pytest.fixture(scope="module", params=SETTINGS, ids=str)
def model(request):
    return fit(mixed(), request.param[0], **request.param[1]).model


def test_the_description_gives_every_distance(model):
    rows = mixed(seed=1).rows
    rows[:5, 2] = UNSEEN
    rows[5:10, 0] *= 100
    rows[10:15, 5] = 7
    np.testing.assert_allclose(model.classify(rows).distances, recompute(model, rows), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("params", [{"dimension": 0, "units_per_class": 30}, {}, {"whitening": 0.9}])
def test_flats_stay_exact_far_from_the_origin(params):
    data = blobs(apart=1e5)
    data = replace(data, rows=data.rows + 1e9)
    model = fit(data, "flats", scaling="none", **params).model
    expected = recompute(model, data.rows)
    np.testing.assert_allclose(model.classify(data.rows).distances, expected, rtol=1e-9, atol=1e-9)


def test_gain_and_offset_enter_the_distance():
    data = blobs()
    model = fit(data, "flats").model
    steps = np.arange(1.0, len(model.units) + 1)
    model = replace(model, units=replace(model.units, gains=1 / steps, offsets=steps))
    np.testing.assert_allclose(model.classify(data.rows).distances, recompute(model, data.rows), rtol=1e-9)


def test_the_outputs_agree_with_each_other(model):
    result = model.classify(np.asfortranarray(mixed(seed=1).rows))
    assert (result.distance == result.distances[np.arange(90), result.unit]).all()
    assert (result.distance[:, None] <= result.distances).all()
    np.testing.assert_allclose(result.activations, np.exp(-(result.distances**2) / model.sigma**2))
    if model.delta is None:
        assert (result.target == model.unit_classes[result.unit]).all()
        scores = -(np.array([result.distances[:, model.unit_classes == c].min(1) for c in range(3)]).T ** 2)
    else:
        scores = result.activations @ model.delta.weights + model.delta.bias
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / model.temperature)
    np.testing.assert_allclose(result.probabilities, odds / odds.sum(axis=1, keepdims=True))
    assert (result.probabilities.argmax(axis=1) == result.target).all()
    for name in ("distances", "unit", "distance", "target", "probabilities", "activations", "p_value", "contributions"):
        assert getattr(result, name).flags.c_contiguous


def test_a_row_does_not_depend_on_the_others(model):
    rows = mixed(seed=1).rows[:10]
    before = rows.copy()
    alone = np.concatenate([model.classify(row[None]).distances for row in rows])
    together = model.classify(np.tile(rows, (4000, 1))).distances
    np.testing.assert_allclose(together, np.tile(alone, (4000, 1)), rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(rows, before)


def test_an_unused_feature_has_no_effect(model):
    assert model.used.tolist() == [True] * 5 + [bool(model.encoding.steps)]
    rows = mixed(seed=1).rows
    changed = np.where(model.used, rows, LARGEST_VALUE)
    np.testing.assert_array_equal(model.classify(changed).distances, model.classify(rows).distances)


@given(arrays(float, (3, 6), elements=st.floats(-LARGEST_VALUE, LARGEST_VALUE) | st.just(np.nan)))
def test_any_allowed_value_gives_finite_outputs(model, rows):
    result = model.classify(rows)
    assert np.isfinite(result.distances).all()
    assert np.isfinite(result.activations).all()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(result.contributions.sum(axis=1), 1)
    assert (result.contributions >= 0).all()
    assert not result.contributions[:, ~model.used].any()
    assert ((result.p_value > 0) & (result.p_value <= 1)).all()


def test_contributions_are_shares_of_the_squared_residual():
    data = labelled([[0, 0, 0], [2, 0, 0], [9, 9, 9], [9, 9, 7]], [0, 0, 1, 1])
    model = fit(data, "flats", scaling="none", softness=0, dimension=1, units_per_class=1).model
    result = model.classify(np.array([[-5.0, 1, 2], [12, 5, 30], [1, 0, 0]]))
    np.testing.assert_allclose(result.contributions, [[0, 0.2, 0.8], [0.36, 0.64, 0], [1 / 3] * 3], atol=1e-12)


def test_contributions_go_to_the_input_feature():
    data = mixed()
    model = fit(data, "flats", dimension=0, whitening=0.3).model
    rows = np.tile(np.nanmedian(data.rows, axis=0), (4, 1))
    rows[np.arange(4), [0, 1, 3, 4]] += 100
    assert model.classify(rows).contributions.argmax(axis=1).tolist() == [0, 1, 3, 4]
    model = fit(data, "flats", dimension=0, units_per_class=1, scaling="none").model
    row = np.array([[*model.units.centers[0, :2], UNSEEN, *model.units.centers[0, 2:4], 0.1]])
    np.testing.assert_allclose(model.classify(row).contributions, [[0, 0, 1, 0, 0, 0]], atol=1e-12)


def test_a_spike_in_a_derivative_is_credited_to_its_own_feature():
    data = blobs(width=8, apart=1)
    model = fit(data, "flats", dimension=0, row_transform="derivative", scaling="none").model
    shares = model.classify(data.rows[:1] + 1e6 * (np.arange(8) == 3)).contributions
    np.testing.assert_allclose(shares, [[0, 0, 0.25, 0.5, 0.25, 0, 0, 0]], atol=1e-4)


@pytest.mark.parametrize("method", ["paper", "flats"])
def test_a_distance_that_would_overflow_names_its_row(method):
    data = blobs()
    model = fit(labelled(data.rows * 1e-250, data.targets), method).model
    with pytest.raises(InvalidInput, match="row 2 ") as raised:
        model.classify(np.array([[0.0] * 4, [LARGEST_VALUE] * 4]))
    assert raised.value.code == "value_too_large"


def test_a_wrong_width_is_refused(model):
    with pytest.raises(InvalidInput, match="expects 6 values"):
        model.classify(np.zeros((2, 1)))


def test_a_pickle_holds_nothing_that_classifying_fills_in(model):
    """Another thread may classify while a model is pickled, and must not change what the pickler walks through."""
    fresh = Model.from_arrays(model.to_arrays())
    before = pickle.dumps(fresh)
    result = fresh.classify(mixed().rows)
    assert min(result.p_value.size, result.contributions.size, fresh.nbytes) > 0
    assert pickle.dumps(fresh) == before


def test_the_cost_counts_the_steps_units_views_and_novelty():
    model = fit(blobs(), "blend", view_weights={"landmarks": 1.0}, preprocess=[{"step": "snv"}]).model
    fewer = {"views": (), "novelty": None, "encoding": replace(model.encoding, steps=())}
    assert all(replace(model, **{name: value}).cost < model.cost for name, value in fewer.items())
    assert replace(model, **fewer).cost > model.units.bases.size


def test_nbytes_counts_the_arrays():
    model = fit(blobs(width=200), "flats").model
    bases = model.units.bases.nbytes + model.novelty.flats.bases.nbytes
    mixing = model.novelty.steps[-1].nbytes
    assert 2 * bases + mixing < model.nbytes < 4 * bases + 3 * mixing


def test_serving_imports_neither_scikit_learn_nor_scipy():
    program = (
        "import sys, nearplane.archive, nearplane.metrics, nearplane.params;"
        "print(sorted({'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_verdict_does_not_wait_for_that_of_another_call():
    data, has_begun, may_end = blobs(30), Event(), Event()

    class Slow(Policy):
        def decide(self, *evidence):
            has_begun.set()
            may_end.wait()
            return super().decide(*evidence)

    model = fit(data, "flats").model
    with ThreadPoolExecutor(2) as threads:
        try:
            threads.submit(lambda: model.classify(data.rows, policy=Slow()).verdict)
            has_begun.wait()
            assert len(threads.submit(lambda: model.classify(data.rows).verdict).result(60)) == 30
        finally:
            may_end.set()
