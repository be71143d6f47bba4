from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from core.samples import blobs, fit, labelled
from nearplane.training.coordinates import WIDEST
from nearplane.training.refinement import BLEND, Objective, Weights

UNIT_CLASSES = np.array([0, 0, 1, 2, 2, 2])


def some_problem(seed, dimension):
    random = np.random.default_rng(seed)
    weights = Weights((6, dimension, 4), np.float64)
    weights.vector[:] = 0.3 * random.normal(size=weights.vector.size)
    return weights, 0.5 * random.normal(size=(12, 4)), random.integers(3, size=12)


@given(st.integers(0, 1000), st.integers(0, 3))
def test_the_loss_equals_a_naive_loop(seed, dimension):
    weights, rows, targets = some_problem(seed, dimension)
    losses = []
    for row, target in zip(rows, targets, strict=True):
        mapped = (row * np.exp(weights.stretch)) @ (np.eye(4) + weights.mix)
        squares = []
        for center, span in zip(weights.centers, weights.spans, strict=True):
            steps = np.linalg.solve(span @ span.T + np.eye(dimension), span @ (mapped - center))
            squares.append(np.sum((mapped - center - steps @ span) ** 2) + steps @ steps)
        costs = np.exp(weights.log_gains + weights.sharpness) * squares + weights.offsets
        scores = [BLEND * logsumexp(-costs[own == UNIT_CLASSES] / BLEND) for own in range(3)]
        losses.append(logsumexp(scores) - scores[target])
    assert Objective(UNIT_CLASSES)(weights, rows, targets, weights.like()) == pytest.approx(np.mean(losses))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(0, 3))
def test_the_gradient_equals_central_differences(seed, dimension):
    weights, rows, targets = some_problem(seed, dimension)
    objective, gradient, start = Objective(UNIT_CLASSES), weights.like(), weights.vector.copy()
    objective(weights, rows, targets, gradient)

    def loss(step):
        weights.vector[:] = start + step
        return objective(weights, rows, targets, weights.like())

    differences = [(loss(step) - loss(-step)) / 2e-6 for step in 1e-6 * np.eye(len(start))]
    np.testing.assert_allclose(gradient.vector, differences, rtol=1e-4, atol=1e-7)


def ball_in_a_shell(seed):
    """Two classes with one center, among columns of noise. Only a gain and an offset can part them."""
    random = np.random.default_rng(seed)
    labels = np.arange(900) % 2
    rows = random.normal(size=(900, 8))
    rows[:, :4] *= 1 + 3 * labels[:, None]
    return labelled(rows, labels)


def test_refinement_parts_classes_that_the_start_cannot():
    runs = [
        fit(ball_in_a_shell(0), "flats", 0, ball_in_a_shell(1), units_per_class=1, dimension=0, refine_steps=steps)
        for steps in (0, 40)
    ]
    start, refined = (run.metrics["validation"]["accuracy"] for run in runs)
    assert start < 0.6 < 0.9 < refined
    history = runs[1].history
    assert (history[0]["epoch"], history[-1]["epoch"]) == (0, 40)
    assert history[-1]["loss"] < history[0]["loss"] / 2
    assert runs[1].model.units.offsets.min() == 0


def test_a_high_penalty_holds_the_start():
    data = blobs(300, apart=0.7)
    start, held, free = (
        fit(data, "flats", units_per_class=1, **params).model.classify(data.rows).unit
        for params in ({}, {"refine_steps": 30, "penalty": 1e6}, {"refine_steps": 30, "penalty": 0})
    )
    assert np.mean(held == start) > 0.99 > np.mean(free == start)


@pytest.mark.parametrize("size", [1e-100, 1e90])
def test_refinement_does_not_depend_on_the_unit_of_measurement(size):
    data = blobs(apart=1)
    scaled = replace(data, rows=data.rows * size)
    expected, found = (fit(d, "flats", scaling="none", refine_steps=5).model.classify(d.rows) for d in (data, scaled))
    np.testing.assert_allclose(found.distances, expected.distances, rtol=1e-3)


def test_what_narrowing_leaves_out_changes_no_probability():
    data = blobs(60, 2 * WIDEST, apart=0.2)
    model = fit(data, "flats", refine_steps=10, whitening=0.5, scaling="none").model
    across = np.linalg.svd(data.rows - data.rows.mean(axis=0))[2][-1]
    near, far = model.classify(data.rows), model.classify(data.rows + 20 * across)
    np.testing.assert_allclose(far.probabilities, near.probabilities, atol=1e-6)
    assert (far.distance > near.distance).all()


def test_contributions_still_name_the_feature_after_refinement():
    data = blobs(300, 6, apart=0.7)
    model = fit(data, "flats", refine_steps=30, whitening=0.5, dimension=1).model
    assert model.classify(data.rows[0] + 100 * np.eye(6)).contributions.argmax(axis=1).tolist() == list(range(6))
