from dataclasses import replace

import numpy as np
import pytest

from core.samples import QUICK, blobs, fit, labelled, mixed, xor
from nearplane.params import parse_params
from nearplane.steps.step import apply_steps
from nearplane.training import train
from nearplane.training.limits import P_VALUES, Signals, set_limits, tabulate

ALPHA = 0.01


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize("scaling", ["standard", "quantile", "none"])
def test_a_feature_100_deviations_out_is_novel(method, scaling):
    skewed = blobs(24, 12, apart=1)
    skewed = replace(skewed, rows=np.exp(skewed.rows) * np.geomspace(1e-3, 1e3, 12))
    along_a_line = labelled(np.column_stack([np.arange(20.0), np.arange(20) % 2]), np.arange(20) % 2)
    for data in (xor(), blobs(9), skewed, along_a_line, blobs(150, 30)):
        model = fit(data, method, scaling=scaling).model
        steps = 100 * np.diag(data.rows.std(axis=0))
        assert (model.classify(data.rows[0] + np.vstack([steps, -steps])).p_value <= ALPHA).all()
        assert np.median(model.classify(data.rows).p_value) > 0.2


@pytest.mark.parametrize(("count", "source"), [(60, "folds"), (600, "folds"), (6000, "one_fold")])
def test_ordinary_rows_are_flagged_at_about_the_rate_alpha(count, source):
    runs = [fit(blobs(count, 8, seed), "auto" if count > 2000 else "flats", seed) for seed in range(5)]
    p_values = np.concatenate([run.model.classify(blobs(3000, 8, seed=9).rows).p_value for run in runs])
    assert np.mean(p_values <= ALPHA) <= 1.5 * ALPHA
    assert 0.1 < np.mean(p_values <= 0.2) < 0.24
    report = runs[0].calibration["novelty"]
    assert (report["source"], report["held_out"], report["tail_decides_default_alpha"]) == (source, True, count < 99)


def test_round_classes_are_described_by_their_means_unless_one_has_a_small_second_cluster():
    random, targets = np.random.default_rng(0), np.arange(600) % 2
    rows = random.normal(size=(600, 120)) + targets[:, None]
    assert fit(labelled(rows, targets), "flats").model.novelty.flats.bases.shape == (2, 0, 120)
    rows[:30, :10] += 20
    model = fit(labelled(rows, targets), "flats").model
    assert len(model.novelty.flats) > 2
    assert (model.classify(rows[:30]).p_value > ALPHA).all()


@pytest.mark.parametrize("method", ["auto", "one_class"])
def test_a_row_that_lacks_far_more_than_the_training_rows_did_is_rejected(method):
    data = blobs(300, 12)
    params = parse_params(method, {"target": data.classes[0]} if method == "one_class" else {"effort": "fast"})
    rows = np.tile(np.median(data.rows[data.targets == 0], axis=0), (3, 1))
    rows[np.arange(12) >= np.array([[11], [7], [2]])] = np.nan
    result = train(data, params).model.classify(rows)
    assert result.verdict.tolist() == ["accepted", "rejected", "rejected"]
    assert (result.class_p_values[1:] < 1e-4).all()
    data.rows[:30, 7:] = np.nan
    assert train(data, params).model.classify(rows).verdict.tolist() == ["accepted", "accepted", "rejected"]


def test_a_class_never_seen_is_novel():
    data = blobs(450, 6, apart=3)
    model = fit(data.take(np.flatnonzero(data.targets > 0)), "auto").model
    assert np.mean(model.classify(data.rows[data.targets == 0]).p_value <= ALPHA) > 0.95


@pytest.mark.parametrize(("apart", "within"), [(0, 0.02), (1, 0.1)])
def test_the_held_out_rates_foretell_those_of_new_rows_and_of_a_class_left_out(apart, within):
    data, new = blobs(600, 6, apart=apart), blobs(1500, 6, seed=1, apart=apart)
    run = fit(data, "flats")
    rate = run.calibration["novelty"]["rates"][1]
    lacking = [fit(data.take(np.flatnonzero(data.targets != target)), "flats").model for target in range(3)]
    strangers = [model.classify(new.rows[new.targets == target]).p_value for target, model in enumerate(lacking)]
    accepted = np.mean(run.model.classify(new.rows).p_value > rate["alpha"])
    assert rate["known_accepted"] == pytest.approx(accepted, abs=0.03)
    rejected = np.mean(np.concatenate(strangers) <= rate["alpha"])
    assert rate["strangers_rejected"] == pytest.approx(rejected, abs=within)


def test_fresh_samples_are_not_novel_once_repeat_scans_are_grouped():
    fresh, groups = blobs(600, 10, seed=9), np.arange(360) // 3

    def flagged(seed, grouped):
        scans = blobs(120, 10, seed).take(groups)
        rows = scans.rows + 0.01 * np.random.default_rng(seed).normal(size=(360, 10))
        model = fit(replace(scans, rows=rows, groups=groups if grouped else None), "flats").model
        return np.mean(model.classify(fresh.rows).p_value <= 0.05)

    assert np.mean([flagged(seed, True) for seed in range(5)]) < 0.075
    assert np.mean([flagged(seed, False) for seed in range(5)]) < 0.075


def look_up(found, squares, groups=None, weights=None):
    each = np.arange(len(squares))
    table = tabulate(squares, each if groups is None else groups, np.ones(len(each)) if weights is None else weights)
    return np.interp(found, table, P_VALUES)


def test_p_values_go_by_rank_and_a_tie_gets_the_greatest():
    np.testing.assert_allclose(look_up([10, 50, 90], np.arange(1.0, 100)), [0.9, 0.5, 0.1], rtol=0.01)
    assert look_up(2, np.repeat([1.0, 2, 3], 33)) > 0.6


@pytest.mark.parametrize("draw", [lambda r, n: r.chisquare(5, n), lambda r, n: r.lognormal(0, 0.8, n)])
@pytest.mark.parametrize("scans", [1, 3])
def test_alpha_holds_beyond_three_dozen_samples(draw, scans):
    random, groups = np.random.default_rng(0), np.arange(36 * scans) // scans
    new = draw(random, 2000)
    assert 0.003 < np.mean([look_up(new, draw(random, 36)[groups], groups) <= 0.01 for _ in range(200)]) < 0.015


def test_one_wild_row_among_three_dozen_blinds_no_limit():
    squares = np.r_[np.random.default_rng(0).chisquare(10, 35), 1000]
    assert look_up(100, squares) < 0.01


def test_limits_can_be_set_anew_from_a_dozen_moved_rows():
    model, moved = fit(blobs(300, 8), "flats").model, blobs(612, 8, seed=1)
    result = model.classify(rows := moved.rows + 3 * np.random.default_rng(0).normal(size=moved.rows.shape))
    signals = model.novelty.measure(rows), -result.scores
    held = Signals(*signals, moved.targets, np.arange(612), np.ones(612)).take(np.arange(12))
    novelty = set_limits(model.novelty, held)
    assert np.mean(novelty.p_value(novelty.combine(*signals)) <= 0.05) < 0.15 < np.mean(result.p_value <= 0.05)


def test_a_class_that_only_the_thin_directions_tell_apart_is_novel():
    random, labels = np.random.default_rng(0), np.arange(300) % 3
    rows = 30 * random.normal(size=(300, 10)) @ np.linalg.qr(random.normal(size=(40, 10)))[0].T
    rows += 0.1 * random.normal(size=rows.shape) + 2 * np.eye(40)[labels]
    model = fit(labelled(rows[labels > 0], labels[labels > 0]), "auto").model
    assert np.mean(model.classify(rows[labels == 0]).p_value <= 0.05) > 0.9


def test_the_plot_tells_along_from_across_and_its_limit_is_the_test():
    random = np.random.default_rng(0)
    rows = random.normal(size=(28, 1)) * np.ones(12) + 0.1 * random.normal(size=(28, 12))
    model = fit(labelled(rows + 50 * (labels := np.arange(28) % 2)[:, None], labels), "flats").model
    new = np.vstack(
        [np.full(12, -300), np.tile([3, -3], 6), random.normal(size=(50, 12)) * np.linspace(0, 1, 50)[:, None]]
    )
    result = model.classify(new)
    (along, across), radii = result.plot.T, np.hypot(*result.plot.T)
    assert along[0] > across[0]
    assert across[1] > along[1]
    for alpha in (0.01, 0.05, 0.3):
        np.testing.assert_array_equal(radii >= model.novelty.limit(alpha), result.p_value <= alpha)


def test_a_missing_category_alone_makes_no_row_novel():
    data = mixed()
    rows = np.where([feature.categories is not None for feature in data.features], np.nan, mixed(seed=1).rows)
    assert np.mean(fit(data, "auto").model.classify(rows).p_value <= ALPHA) < 0.2


def test_a_distance_that_overflows_has_the_least_p_value():
    data = blobs()
    model = fit(replace(data, rows=data.rows * 1e-250), "flats", scaling="quantile").model
    assert model.classify(np.full((1, 4), 1e100)).p_value == pytest.approx([1e-12], rel=1e-6, abs=0)


def test_too_few_rows_are_reported_as_not_held_out():
    calibration = fit(xor(), "flats").calibration
    assert calibration["temperature"]["held_out"] is calibration["novelty"]["held_out"] is False
    assert fit(mixed(), "flats").calibration["temperature"] == {"held_out": True, "rows": 90}


def uneven(count, seed):
    """Classes apart, of which one is tight, one wide, and one has a long tail."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    spreads = np.choose(labels, [0.1, 2, 0.3 * np.exp(0.7 * random.normal(size=count))])
    return labelled(30 * np.eye(6)[labels] + spreads[:, None] * random.normal(size=(count, 6)), labels)


def test_alpha_holds_for_each_class():
    new = uneven(6000, 9)
    results = [fit(uneven(900, seed), "flats").model.classify(new.rows) for seed in range(8)]
    novel = np.mean([result.p_value <= 0.05 for result in results], axis=0)
    refused = np.mean([result.class_p_values <= 0.05 for result in results], axis=0)
    for target in range(3):
        own = new.targets == target
        assert 0.025 < novel[own].mean() < 0.07
        assert 0.025 < refused[own, target].mean() < 0.07
        assert refused[~own, target].mean() > 0.99


def test_tiny_and_empty_classes_have_p_values_and_blind_no_other():
    data = blobs(300, apart=8)
    data = labelled([*data.rows, np.full(4, 40), np.full(4, -40), np.full(4, -41)], [*data.targets, 3, 4, 4], range(6))
    p_values = fit(data, "flats").model.classify(np.full((2, 4), [[40.5], [25]])).class_p_values
    assert (p_values > 0.01).tolist() == [[False, False, False, True, False, False], [False] * 6]


@pytest.mark.parametrize("method", ["flats", "one_class"])
def test_no_flat_of_the_test_is_centred_on_a_row_or_its_repeats(method):
    groups, samples = np.arange(180) // 3, blobs(60)
    data = replace(samples, rows=np.exp(samples.rows - samples.rows.mean(axis=0)), targets=np.arange(60) % 2).take(
        groups
    )
    params = parse_params(method, {"target": 0} if method == "one_class" else {})
    model = train(replace(data, groups=groups), params).model
    rows = apply_steps(model.novelty.steps, model.encoding.apply(data.rows))
    assert np.linalg.norm(rows[:, None] - model.novelty.flats.centers, axis=2).min() > 1e-6
