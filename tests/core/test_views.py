from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from core.samples import blobs, fit, labelled, mixed, recompute, spectra
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.training import ridge, train
from nearplane.training.ridge import MOST_LANDMARKS, KernelRidge
from nearplane.training.views import KINDS

FOLDS = [np.arange(start, 90, 4) for start in range(4)]
WEIGHTS = np.tile([0.5, 1.5], 45)


def accuracy(trained, part="validation"):
    return trained.metrics[part]["accuracy"]


def thresholds(seed):
    """The class turns on a narrow band of one column and a threshold of another, among 18 that say nothing."""
    rows = np.random.default_rng(seed).normal(size=(600, 20))
    return labelled(rows, (np.abs(rows[:, 0] - 0.3) < 0.5) ^ (rows[:, 1] > 1))


@pytest.mark.parametrize("width", [4, 200])
def test_a_lines_held_out_outputs_are_those_of_a_fit_without_the_fold(width, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([7.0]))
    data = blobs(90, width, apart=0.5)
    outputs = ridge.Ridge(data.rows, data.indicators, WEIGHTS, None).hold_out(FOLDS)
    for held in FOLDS:
        rest = [np.delete(values, held, axis=0) for values in (data.rows, data.indicators, WEIGHTS)]
        np.testing.assert_allclose(outputs[held], Ridge(7.0).fit(*rest).predict(data.rows[held]), atol=1e-6)


def test_the_landmarks_held_out_outputs_are_those_of_a_layer_without_the_fold():
    data = blobs(apart=0.5)
    layer = KernelRidge(data.rows, np.ones(4), data.indicators, WEIGHTS)
    activations, priors = layer.landmarks.apply(layer.scale.apply(data.rows)), layer.linear.bias
    for held in FOLDS:
        rest = np.delete(np.arange(90), held)
        ridged = activations[np.ix_(rest, rest)] + np.diag(0.03 / WEIGHTS[rest])
        expected = priors + activations[np.ix_(held, rest)] @ np.linalg.solve(ridged, data.indicators[rest] - priors)
        np.testing.assert_allclose(layer.hold_out(FOLDS)[held], expected, atol=1e-3)


@pytest.mark.parametrize("name", KINDS)
def test_each_view_is_described_stored_and_read_whole(name):
    model = fit(mixed(), "blend", view_weights={name: 4.0}).model
    rows = mixed(seed=1).rows[:20]
    distances = model.classify(rows).distances
    assert [view.name for view in model.views] == [name]
    np.testing.assert_allclose(distances, recompute(model, rows), rtol=1e-9)
    np.testing.assert_array_equal(Model.from_arrays(model.to_arrays()).classify(rows).distances, distances)


def test_complete_params_repeat_the_whole_blend():
    first = fit(thresholds(0), "blend", effort="normal")
    again = train(thresholds(0), parse_params("blend", first.params))
    assert first.model.views
    assert again.model.describe_units() == first.model.describe_units()


@pytest.mark.parametrize("views", [1, 2, 4])
def test_views_limits_their_number_and_the_nearest_unit_wins(views):
    model = fit(thresholds(0), "blend", views=views).model
    result = model.classify(thresholds(1).rows)
    assert min(views, 2) <= 1 + len(model.views) <= views
    assert (model.unit_classes[result.distances.argmin(axis=1)] == result.probabilities.argmax(axis=1)).all()


@pytest.mark.parametrize("method", ["blend", "auto"])
def test_thresholds_among_idle_columns_are_found(method):
    assert accuracy(fit(thresholds(0), "flats", 0, thresholds(1))) < 0.7
    assert accuracy(fit(thresholds(0), method, 0, thresholds(1), effort="normal")) > 0.88


@pytest.mark.parametrize("method", ["blend", "auto"])
def test_slopes_are_tried_on_spectra_alone(method):
    def tried(data):
        return any("slopes" in candidate["name"] for candidate in fit(data, method).search["candidates"])

    assert tried(spectra())
    assert not tried(blobs(90, 60, apart=0.3))
    assert accuracy(fit(spectra(), method, 0, spectra(seed=1))) == 1


def test_a_blend_learns_from_which_values_are_missing():
    def gappy(seed):
        data = blobs(300, seed=seed, apart=0)
        data.rows[np.arange(300), data.targets] = np.nan
        return data

    assert accuracy(fit(gappy(0), "blend", 0, gappy(1))) > 0.95


def test_landmarks_are_capped_and_gather_near_the_boundary():
    rows = np.random.default_rng(0).uniform(-1, 1, size=(6000, 2))
    trained = fit(labelled(rows, rows[:, 0] > 0), "blend", view_weights={"landmarks": 1e6}, refine_steps=0)
    across = np.abs(trained.model.views[0].steps[-2].points[:, 0])
    assert len(across) == MOST_LANDMARKS
    assert np.median(across[1000:]) < np.median(across[:1000]) / 2
    assert accuracy(trained, "cross_validation") > 0.98


@pytest.mark.parametrize("method", ["blend", "auto"])
@pytest.mark.parametrize("count", [120, 2400])
def test_threads_change_nothing(method, count):
    params = parse_params(method, {"effort": "fast" if count > 1000 else "normal"})
    one, three = (train(blobs(count, apart=0.7), params, threads=threads) for threads in (1, 3))
    assert one.model.describe_units() == three.model.describe_units()
    assert (one.metrics, one.search, one.history) == (three.metrics, three.search, three.history)


@pytest.mark.parametrize("method", ["blend", "auto"])
def test_repeat_scans_flatter_no_score_where_groups_are_given(method):
    random, groups = np.random.default_rng(0), np.arange(240) // 4
    scans = labelled(random.normal(size=(60, 30))[groups] + 0.05 * random.normal(size=(240, 30)), groups % 2)
    assert accuracy(fit(scans, method, effort="normal"), "cross_validation") > 0.9
    assert accuracy(fit(replace(scans, groups=groups), method, effort="normal"), "cross_validation") < 0.65


def test_balanced_weights_find_the_rare_class_in_new_rows():
    def rare(seed):
        labels = np.arange(1000) < 70
        return labelled(np.random.default_rng(seed).normal(size=(1000, 4)) + 0.8 * labels[:, None], labels)

    def recall(**params):
        return fit(rare(0), "blend", 0, rare(1), **params).metrics["validation"]["per_class"][1]["recall"]

    assert recall() < 0.45
    assert recall(class_weight="balanced") > 0.65


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"view_weights": {"trees": 1.0}}, "ramps_line"),
        ({"view_weights": {"line": 1.0}, "views": 1}, "views must be at least 2"),
        ({"view_weights": {"slopes_line": 1.0}}, "needs at least 5 numeric features, and the data has 4"),
    ],
)
def test_views_that_cant_be_had_are_refused(params, cause):
    with pytest.raises(InvalidInput, match=cause):
        fit(blobs(), "blend", **params)
