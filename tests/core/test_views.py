from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from core.samples import blobs, fit, labelled, mixed, recompute, spectra
from nearplane.data import Feature
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.steps.columns import Landmarks
from nearplane.steps.step import apply_steps
from nearplane.training import ridge, train
from nearplane.training.landmarks import KernelRidge, fit_landmarks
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
    line = ridge.Ridge(data.rows, data.indicators, WEIGHTS, None)
    for held in FOLDS:
        rest = [np.delete(values, held, axis=0) for values in (data.rows, data.indicators, WEIGHTS)]
        np.testing.assert_allclose(line.hold_out(held), Ridge(7.0).fit(*rest).predict(data.rows[held]), atol=1e-6)


def test_the_kernel_is_fitted_exactly_and_landmarks_on_every_row_come_close():
    data, new = blobs(apart=0.5), blobs(seed=1, apart=0.5).rows
    exact = KernelRidge(data.rows, data.indicators, WEIGHTS)
    kernel = Landmarks(rows := exact.step.apply(data.rows))
    layer = np.linalg.solve(kernel.apply(rows) + np.diag(0.03 / WEIGHTS), data.indicators - exact.priors)
    expected = exact.priors + kernel.apply(exact.step.apply(new)) @ layer
    np.testing.assert_allclose(exact.predict(new), expected, atol=0.01)
    steps = fit_landmarks(rows, data.indicators, WEIGHTS, rows, [90])
    np.testing.assert_allclose(apply_steps((exact.step, *steps), new), expected, atol=0.15)


def repeated(data, times=3, noise=0.0):
    rows = np.repeat(data.rows, times, axis=0)
    return labelled(rows + noise * np.random.default_rng(0).normal(size=rows.shape), np.repeat(data.targets, times))


@pytest.mark.parametrize(
    "data",
    [
        blobs(9),
        blobs(300, 12, apart=0.3),
        spectra(),
        repeated(blobs(30, apart=0.5)),
        replace(repeated(blobs(30, apart=0.5), noise=0.01), groups=np.arange(90) // 3),
    ],
    ids=["few rows", "table", "spectra", "copies", "repeat scans"],
)
def test_no_stored_point_is_a_training_row(data):
    names = ["landmarks", "ramps_weighted_landmarks", "reweighted_landmarks"]
    model = fit(data, "blend", views=4, view_weights=dict.fromkeys(names, 1.0)).model
    encoded, pattern = model.encoding.apply(data.rows), model.baseline.pattern
    stored = [(model.place(data.rows), model.units.centers), (encoded, pattern.center[None])]
    stored += [(apply_steps(view.steps[:-2], encoded), view.steps[-2].points) for view in model.views]
    assert len(stored) == 5
    for rows, points in stored:
        apart = cdist(rows, rows) + np.where(cdist(data.rows, data.rows) < 0.1, np.inf, 0)
        assert cdist(rows, points).min() > 0.02 * np.median(apart[np.isfinite(apart).any(axis=1)].min(axis=1))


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


def test_thresholds_among_idle_columns_are_found():
    assert accuracy(fit(thresholds(0), "flats", 0, thresholds(1))) < 0.7
    assert accuracy(fit(thresholds(0), "blend", 0, thresholds(1), effort="normal")) > 0.88


def test_an_interaction_among_idle_columns_is_found():
    def pair(seed):
        rows = np.random.default_rng(seed).normal(size=(300, 60))
        return labelled(rows, rows[:, 0] * rows[:, 1] > 0)

    assert accuracy(fit(pair(0), "blend", 0, pair(1), effort="normal")) > 0.85


def test_the_riskiest_tenth_of_a_rare_class_gets_its_true_probability():
    def draw(seed):
        random = np.random.default_rng(seed)
        (amounts, *pair), places = random.normal(size=(3, 20_000)), random.integers(10, size=20_000)
        chances = 1 / (1 + np.exp(4.2 - 0.6 * amounts - np.linspace(-0.6, 0.6, 10)[places] - 0.5 * pair[0] * pair[1]))
        features = Feature("amount"), Feature("a"), Feature("b"), Feature("place", tuple("abcdefghij"))
        rows = np.column_stack([np.exp(amounts), *pair, places])
        return labelled(rows, random.random(20_000) < chances, features=features), chances

    new, chances = draw(1)
    trained = fit(draw(0)[0], "blend", landmarks=64)
    found = trained.model.classify(new.rows).probabilities[:, 1]
    assert found.mean() == pytest.approx(chances.mean(), rel=0.1)
    for riskiest in np.argsort([-chances, -found])[:, :2000]:
        assert found[riskiest].mean() == pytest.approx(chances[riskiest].mean(), rel=0.25)
    assert trained.metrics["cross_validation"]["guessing"] == pytest.approx(1 - chances.mean(), abs=0.005)


def test_slopes_are_tried_on_spectra_alone():
    def tried(data):
        return any("slopes" in candidate["name"] for candidate in fit(data, "blend").search["candidates"])

    assert tried(spectra())
    assert not tried(blobs(90, 60, apart=0.3))
    assert accuracy(fit(spectra(), "blend", 0, spectra(seed=1))) == 1


def test_a_blend_learns_from_which_values_are_missing():
    def gappy(seed):
        data = blobs(300, seed=seed, apart=0)
        data.rows[np.arange(300), data.targets] = np.nan
        return data

    assert accuracy(fit(gappy(0), "blend", 0, gappy(1))) > 0.95


def test_a_simple_boundary_takes_few_landmarks_which_gather_near_it():
    rows = np.random.default_rng(0).uniform(-1, 1, size=(3000, 2))
    trained = fit(labelled(rows, rows[:, 0] > 0), "blend", view_weights={"landmarks": 1e6}, refine_steps=0)
    across, along = np.abs(trained.model.views[0].steps[-2].points.T)
    assert len(across) == trained.params["landmarks"] <= 512
    assert np.median(across) < np.median(along) / 2
    assert accuracy(trained, "cross_validation") > 0.98


@pytest.mark.parametrize("count", [120, 2400])
def test_threads_change_nothing(count):
    params = parse_params("auto", {"effort": "fast" if count > 1000 else "normal"})
    one, three = (train(blobs(count, apart=0.7), params, threads=threads) for threads in (1, 3))
    assert one.model.describe_units() == three.model.describe_units()
    assert (one.metrics, one.search, one.history) == (three.metrics, three.search, three.history)


def test_repeat_scans_flatter_no_score():
    random, groups = np.random.default_rng(0), np.arange(240) // 4
    scans = labelled(random.normal(size=(60, 30))[groups] + 0.05 * random.normal(size=(240, 30)), groups % 2)
    assert accuracy(fit(scans, "blend", effort="normal"), "cross_validation") < 0.65
    assert accuracy(fit(replace(scans, groups=groups), "blend", effort="normal"), "cross_validation") < 0.65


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
