from dataclasses import replace

import numpy as np
import pytest

from core.samples import blobs, codes, fit, labelled
from nearplane import NearestPlaneClassifier
from nearplane.errors import InvalidInput
from nearplane.params import parse_params
from nearplane.training import train


def overlapping(count=500, seed=0):
    labels = np.where(np.arange(count) % 8, "good", "bad")
    return labelled(np.random.default_rng(seed).normal(size=(count, 12)) + 0.45 * (labels == "bad")[:, None], labels)


def weighted(data, weights):
    return replace(data, weights=weights / weights.mean())


def caught(trained):
    new = overlapping(4000, seed=1)
    return np.mean(trained.model.classify(new.rows[new.targets == 0]).target == 0)


@pytest.mark.parametrize(("method", "params"), [("flats", {}), ("auto", {}), ("auto", {"line": False}), ("blend", {})])
def test_costs_catch_more_of_a_rare_class_and_the_score_says_how_many(method, params):
    plain, balanced, costly = (
        fit(overlapping(1000), method, class_weight=weight, **params) for weight in (None, "balanced", {"bad": 30})
    )
    # Unrefined flats favour no class by its size, so they have less to gain.
    assert caught(plain) + (0 if method == "flats" else 0.15) <= caught(balanced) < caught(costly) - 0.05
    for trained in (balanced, costly):
        assert trained.metrics["cross_validation"]["per_class"][0]["recall"] == pytest.approx(caught(trained), abs=0.15)


def test_a_cost_is_the_weight_of_its_rows():
    data = overlapping(160)
    by_class = fit(data, "auto", class_weight={"bad": 5})
    by_row = fit(weighted(data, np.where(data.targets == 0, 5.0, 1.0)), "auto")
    np.testing.assert_allclose(
        *(each.model.classify(data.rows).probabilities for each in (by_class, by_row)), atol=1e-4
    )


def test_the_complete_params_repeat_a_search_with_costs():
    data = overlapping(160)
    first = fit(data, "auto", class_weight={"bad": 5})
    again = train(data, parse_params(first.model.method, first.params))
    np.testing.assert_array_equal(*(each.model.classify(data.rows).distances for each in (first, again)))


@pytest.mark.parametrize(
    ("method", "params"),
    [("flats", {}), ("flats", {"softness": 0, "dimension": 0}), ("flats", {"refine_steps": 5}), ("blend", {})],
)
def test_rows_of_hardly_any_weight_hardly_count(method, params):
    data, new = blobs(240, apart=2), blobs(300, seed=1, apart=2)
    wrong = np.arange(240) >= 90
    data = replace(data, targets=(data.targets + wrong) % 3)
    model = fit(weighted(data, np.where(wrong, 1e-3, 1.0)), method, **params).model
    assert np.mean(model.classify(new.rows).target == new.targets) > 0.9


def test_a_whole_weight_repeats_a_row_for_the_papers_rule():
    data, counts = blobs(30), np.arange(30) // 3 % 3 + 1
    settings = {"scaling": "none", "batch": "sum", "learning_rate": 1e-5, "units_per_class": 1}
    one = fit(weighted(data, counts), "paper", **settings)
    other = fit(data.take(np.repeat(np.arange(30), counts)), "paper", **settings)
    np.testing.assert_allclose(one.model.units.weights, other.model.units.weights)
    assert "weights_within_classes" in codes(one)


def test_hyperplanes_take_costs_through_the_output_layer():
    assert fit(blobs(), "planes", class_weight={"2": 5}).params["readout"] == "delta"
    with pytest.raises(InvalidInput, match='only with readout "delta"'):
        parse_params("planes", {"class_weight": {"2": 5}, "readout": "winner"})


@pytest.mark.parametrize(
    ("costs", "message"),
    [({"Bad": 5}, "names 'Bad', and the classes are"), ({"bad": 0}, "map from labels to a number")],
)
def test_bad_costs_are_refused(costs, message):
    with pytest.raises(InvalidInput, match=message):
        fit(overlapping(40), "flats", class_weight=costs)


def test_the_estimator_leaves_out_rows_of_no_weight():
    data, kept = blobs(apart=1), np.arange(90) % 5 > 0
    one = NearestPlaneClassifier("flats").fit(data.rows, data.targets, sample_weight=2.5 * kept)
    other = NearestPlaneClassifier("flats").fit(data.rows[kept], data.targets[kept])
    np.testing.assert_array_equal(one.transform(data.rows), other.transform(data.rows))
