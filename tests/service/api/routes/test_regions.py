"""The grid of a model with two features."""

import numpy as np
import pytest

from live import assert_problem

LABELS = np.arange(90) % 3
ROWS = np.random.default_rng(0).normal(size=(90, 2)) @ [[3, 1], [0, 1]] + np.array([[0, 0], [4, 0], [1, 4]])[LABELS]


def draw(server, name, method, **params):
    server.train(name, {"rows": ROWS.tolist(), "labels": LABELS.tolist(), "method": method, "params": params})
    return server.get(f"models/{name}/versions/1/regions")


def distances(server, name, rows):
    return np.array([one["distances"] for one in server.classify(name, rows)["predictions"]])


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
def test_the_grid_has_the_classes_of_classify_and_each_line_lies_on_its_unit(server, scaling):
    regions = draw(server, name := f"regions-{scaling}", "planes", scaling=scaling, units_per_class=1)
    grid = [[x, y] for y in regions["y"][::9] for x in regions["x"][::9]]
    assert np.array(regions["classes"])[::9, ::9].ravel().tolist() == server.classes(name, grid)
    assert [unit["class"] for unit in regions["units"]] == [0, 1, 2]
    for unit in regions["units"]:
        assert distances(server, name, unit["line"][::10])[:, unit["unit"]].max() < 0.02


def test_a_flat_has_a_centre_unless_different_rows_become_one_point(server):
    units = draw(server, "regions-flats", "flats", units_per_class=1, dimension=1)["units"]
    means = [ROWS[label == LABELS].mean(axis=0) for label in range(3)]
    np.testing.assert_allclose([unit["center"] for unit in units], means, atol=0.1)
    assert all(len(unit["line"]) > 10 for unit in units)
    assert draw(server, "regions-folded", "flats", row_transform="derivative", dimension=0)["units"] == []


def test_an_epoch_has_its_own_regions(server):
    last = draw(server, "regions-paper", "paper", units_per_class=1, epochs=20, readout="delta")
    path = "models/regions-paper/versions/1/regions"
    assert server.get(path, epoch=0)["classes"] != last["classes"]
    assert_problem(server.http.get(f"/api/v1/{path}?epoch=21"), 404, "not_recorded", "epoch 21")
