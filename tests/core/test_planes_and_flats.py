from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from core.samples import blobs, codes, fit, labelled, read_csv
from nearplane.training.clusters import fit_clusters

LINES = [("planes", {}), ("flats", {"softness": 0, "dimension": 1})]


def crosses(seed=0):
    """Each class is two lines that cross. Gives the data, and each row's line."""
    random = np.random.default_rng(seed)
    line = np.arange(200) % 4
    along = random.uniform(0.5, 3, 200) * random.choice([-1, 1], 200)
    rows = along[:, None] * np.column_stack([np.cos(line * np.pi / 4), np.sin(line * np.pi / 4)])
    return labelled(rows + 0.01 * random.normal(size=(200, 2)), line % 2), line


@pytest.mark.parametrize(("method", "params"), LINES)
def test_crossing_lines_are_found(method, params):
    trained = fit(crosses()[0], method, 0, crosses(1)[0], units_per_class=2, restarts=10, **params)
    assert trained.metrics["validation"]["accuracy"] == 1
    assert trained.model.support.tolist() == [50] * 4


@pytest.mark.parametrize(("method", "params"), LINES)
@pytest.mark.parametrize("seed", range(4))
def test_the_objective_never_rises(method, params, seed):
    history = fit(blobs(300, seed=seed), method, seed, units_per_class=3, **params).history
    losses = [point["loss"] for point in history]
    assert len(losses) > 2
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize(("method", "params"), LINES)
def test_known_subclasses_get_one_unit_each_by_pca(method, params):
    data, line = crosses()
    data = replace(data, subclasses=line // 2)
    model = fit(data, method, subclass="line", scaling="none", units_per_class=7, **params).model
    assert model.unit_classes.tolist() == [0, 0, 1, 1]
    for unit, own in enumerate((0, 2, 1, 3)):
        expected = np.abs(PCA().fit(data.rows[line == own]).transform(data.rows)[:, -1])
        np.testing.assert_allclose(model.classify(data.rows).distances[:, unit], expected, atol=1e-6)


@given(st.integers(0, 1000), st.integers(0, 4), st.floats(0.01, 100))
def test_a_soft_distance_is_the_least_cost_of_reaching_the_row(seed, dimension, slack):
    random = np.random.default_rng(seed)
    cluster, row = random.normal(size=(20, 4)) * [4, 3, 2, 1], random.normal(size=4)
    variances, axes = np.linalg.eigh(np.cov(cluster.T, bias=True))
    spanning = (axes * np.sqrt(variances / slack))[:, 4 - dimension :]
    residual = row - cluster.mean(axis=0)
    steps = np.linalg.solve(spanning.T @ spanning + np.eye(dimension), spanning.T @ residual)
    cost = np.sum((residual - spanning @ steps) ** 2) + steps @ steps
    one = np.zeros(20, dtype=int)
    assert fit_clusters(cluster, one, one, 4).flats(dimension, slack).distances(row[None])[0, 0] ** 2 == pytest.approx(
        cost
    )


@pytest.mark.parametrize("amount", [0.5, 0.9])
def test_whitening_gives_the_shrunk_mahalanobis_distance(amount):
    data = blobs()
    data = replace(data, rows=data.rows @ np.random.default_rng(1).normal(size=(4, 4)))
    model = fit(data, "flats", whitening=amount, scaling="none", units_per_class=1, dimension=0).model
    means = np.array([data.rows[data.targets == c].mean(axis=0) for c in range(3)])
    within = np.cov((data.rows - means[data.targets]).T)
    inverse = np.linalg.inv((1 - amount) * np.eye(4) + amount * within / within.diagonal().mean())
    residuals = data.rows[:, None] - means
    expected = np.sqrt(np.einsum("rui,ij,ruj->ru", residuals, inverse, residuals))
    np.testing.assert_allclose(model.classify(data.rows).distances, expected)


def test_a_plain_flat_never_fills_the_space():
    trained = fit(blobs(width=3), "flats", softness=0, dimension=5, units_per_class=1)
    assert "dimension_capped" in codes(trained)
    assert np.shape(trained.model.describe_units()["items"][0]["basis"]) == (3, 2)


@pytest.mark.parametrize("scaling", ["standard", "none"])
@pytest.mark.parametrize("softness", [0, 1])
def test_flats_generalise_on_sonar(data_folder, scaling, softness):
    training, test = (read_csv(data_folder / "sonar" / name) for name in ("train.csv", "test.csv"))
    params = {"units_per_class": 3, "dimension": 5, "restarts": 3, "scaling": scaling, "softness": softness}
    runs = [fit(training, "flats", seed, test, **params) for seed in range(5)]
    assert np.mean([run.metrics["validation"]["accuracy"] for run in runs]) >= 0.87
