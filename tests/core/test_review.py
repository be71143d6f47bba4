"""Suspect rows and importance, on tables whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from nearplane.data import Feature, LabelledRows
from nearplane.params import AutoParams, BlendParams, FlatsParams, OneClassParams
from nearplane.training import train
from nearplane.training.review import doubt_labels


def table(rows, targets, groups=None):
    features = tuple(Feature(f"x{index}") for index in range(rows.shape[1]))
    return LabelledRows(features, rows, tuple(range(targets.max() + 1)), targets, groups=groups)


def clouds(seed, count=300, apart=7.0):
    random = np.random.default_rng(seed)
    targets = np.arange(count) % 3
    return table(random.normal(size=(count, 5)) + apart * np.eye(3, 5)[targets], targets)


def review(data, params=None):
    return train(data, params or FlatsParams(), reviewed=True).review


@pytest.mark.parametrize("seed", range(3))
def test_flipped_labels_and_an_outlier_come_first(seed):
    data = clouds(seed)
    flipped, targets, rows = np.arange(10, 300, 29), data.targets.copy(), data.rows.copy()
    targets[flipped] = (targets[flipped] + 1) % 3
    rows[5, 4] = 14
    found = review(replace(data, rows=rows, targets=targets))
    assert set(found.positions[found.mislabelled]) <= set(flipped)
    assert found.mislabelled.sum() >= 9
    assert found.positions[found.outlying].tolist() == [5]
    assert set(found.positions[:11]) == {5, *flipped}
    assert (found.held_out == data.targets[found.positions])[found.mislabelled].all()
    assert sorted(found.positions) == list(range(300))


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_are_each_taken_for_one_other_class_are_found(seed):
    random, truths = np.random.default_rng(seed), np.arange(1500) % 10
    scores, wrong = random.normal(size=(1500, 10)) + 4 * np.eye(10)[truths], random.random(1500) < 0.04
    # A fit to such labels learns them a little.
    scores += np.eye(10)[(truths + 1) % 10]
    named = doubt_labels(scores, (truths + wrong) % 10)[1] > 0.5
    assert named[wrong].mean() > 0.85
    assert wrong[named].mean() > 0.7


@pytest.mark.parametrize("apart", [0.0, 1.5])
def test_overlap_is_no_reason_to_doubt_a_label(apart):
    reviews = [review(clouds(seed, apart=apart)) for seed in range(6)]
    assert np.mean([found.mislabelled.sum() + found.outlying.sum() for found in reviews]) <= 3


def test_a_sample_whose_scans_are_all_wrong_is_found():
    samples, random = clouds(1, 45), np.random.default_rng(1)
    groups, labels = np.repeat(np.arange(45), 4), samples.targets.copy()
    labels[7] = 2
    found = review(table(samples.rows[groups] + random.normal(0, 0.01, (180, 5)), labels[groups], groups))
    assert set(found.positions[found.mislabelled]) == {28, 29, 30, 31}


@pytest.mark.parametrize("params", [AutoParams(effort="fast"), BlendParams(effort="fast")], ids=["auto", "blend"])
def test_twins_share_their_importance_and_noise_has_none(params):
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 6))
    rows[:, 1] = rows[:, 0] + random.normal(0, 0.05, 400)
    importance = review(table(rows, (rows[:, 0] > 0).astype(np.intp)), params).importance
    assert importance.sum() == pytest.approx(1)
    assert importance[0] == pytest.approx(importance[1])
    assert importance[:2].sum() > 0.9


def test_a_spectrum_counts_where_its_classes_differ():
    random, axis, targets = np.random.default_rng(0), np.arange(120), np.arange(150) % 2
    peaks = np.exp(-np.square((axis - np.array([[25], [60], [95]])) / 6))
    heights = random.normal(size=(150, 3)) + 5 * np.outer(targets, [0, 0, 1])
    rows = heights @ peaks + random.normal(size=(150, 1)) + random.normal(0, 0.02, (150, 120))
    assert review(table(rows, targets)).importance[83:108].sum() > 0.8


def test_one_class_reviews_its_own_rows_alone():
    data = clouds(2)
    data.rows[9, 3] = 12
    found = review(data, OneClassParams(target=0))
    assert sorted(found.positions) == list(range(0, 300, 3))
    assert found.positions[found.outlying].tolist() == [9]
    assert not found.mislabelled.any()
    assert found.importance[:3].sum() > 0.9


def test_reviewing_changes_neither_the_model_nor_the_order_of_progress():
    data, steps = clouds(3, 90, 2.0), []
    plain, reviewed = train(data, FlatsParams()), train(data, FlatsParams(), report=steps.append, reviewed=True)
    np.testing.assert_equal(reviewed.model.to_arrays(), plain.model.to_arrays())
    fractions = [step.fraction for step in steps]
    assert (plain.review, fractions, fractions[-1]) == (None, sorted(fractions), 1.0)
