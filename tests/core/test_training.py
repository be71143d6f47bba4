import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.samples import QUICK, blobs, codes, fit, labelled, mixed
from nearplane.data import check_trainable
from nearplane.groups import link_groups, number_duplicates
from nearplane.metrics import evaluate
from nearplane.model import Model, softmax
from nearplane.params import parse_params
from nearplane.training import train
from nearplane.training.calibration import calibrate
from nearplane.training.fit import fit_model
from nearplane.training.progress import Executor, Stage
from nearplane.training.validation import CrossValidation, split_folds

every_method = pytest.mark.parametrize("method", QUICK)


@every_method
def test_the_reported_params_and_seed_repeat_the_units(method):
    first = fit(mixed(), method, seed=2**32 - 1)
    params = parse_params(first.model.method, json.loads(json.dumps(first.params)))
    assert set(first.params) == set(type(params).model_fields)
    items = first.model.describe_units()["items"]
    assert train(mixed(), params, 2**32 - 1).model.describe_units()["items"] == items


@every_method
def test_validation_is_scored_and_steers_nothing(method):
    watched = fit(mixed(), method, validation=mixed(seed=1))
    alone = fit(mixed(), method)
    assert watched.model.describe_units() == alone.model.describe_units()
    # A blend's history is that of its flats.
    flats = replace(watched.model, views=())
    assert watched.history[-1]["validation_accuracy"] == evaluate(flats, mixed(seed=1))["accuracy"]
    assert watched.history[-1]["train_accuracy"] == evaluate(flats, mixed())["accuracy"]
    assert watched.metrics["validation"] == evaluate(watched.model, mixed(seed=1), watched.model.policy)
    assert watched.metrics["train"] == evaluate(watched.model, mixed())
    assert {point["validation_accuracy"] for point in alone.history} == {None}
    assert set(alone.metrics) == {"train", "cross_validation"}
    assert codes(watched) == codes(alone)


def test_training_rows_in_the_validation_data_are_named_but_not_those_that_recur_by_chance():
    data = mixed()
    leaking = replace(data, rows=np.vstack([data.rows[:10], mixed(seed=1).rows[10:]]))
    leaking.rows[:, -1] = 7
    assert "10 of its 90 rows" in fit(data, "flats", validation=leaking).warnings[-1].detail
    assert "training_rows" in codes(train(blobs(), parse_params("one_class", {"target": 0}), 0, blobs()))
    coarse, other = (replace(part, rows=part.rows.round()) for part in (blobs(width=2), blobs(width=2, seed=1)))
    assert "training_rows" not in codes(fit(coarse, "flats", validation=other))


@every_method
def test_progress_rises_to_1_and_carries_the_history(method):
    reports = []
    trained = fit(mixed(), method, report=reports.append)
    fractions = [progress.fraction for progress in reports]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert [progress.point for progress in reports if progress.point] == trained.history


def test_groups_and_duplicates_chain_into_one_fold():
    rows = np.arange(60.0)[:, None].repeat(2, axis=1)
    rows[[1, 2]] = [[0.0, np.nan], [-0.0, -np.nan]]
    linked = link_groups(number_duplicates(rows), np.arange(60) // 2 * 1000)
    assert len(set(linked[:4])) == 1
    assert len(set(linked)) == 29
    folds = split_folds(np.arange(60) // 30, linked, np.random.default_rng(0))
    assert sorted(np.concatenate(folds)) == list(range(60))
    assert sum(len(set(linked[fold])) for fold in folds) == 29


@given(st.integers(0, 2**32 - 1))
def test_rows_share_a_number_only_when_they_are_alike(seed):
    rows = np.random.default_rng(seed).choice([0, 1, 2, -1, -2, 0.5], size=(300, 4))
    numbers = number_duplicates(rows)
    np.testing.assert_array_equal(numbers[:, None] == numbers, (rows[:, None] == rows).all(axis=2))


@pytest.mark.parametrize("method", ["flats", "auto"])
def test_repeat_scans_do_not_flatter_once_grouped(method):
    random = np.random.default_rng(0)
    samples = np.arange(360) // 3
    copies = labelled(random.normal(size=(120, 30))[samples], random.integers(2, size=120)[samples])
    scans = replace(copies, rows=copies.rows + 0.01 * random.normal(size=copies.rows.shape))

    def accuracy(data):
        return fit(data, method, dimension=15).metrics["cross_validation"]["accuracy"]

    assert accuracy(scans) < 0.65
    assert accuracy(replace(scans, groups=samples)) < 0.65
    assert accuracy(copies) < 0.65


@pytest.mark.parametrize("temperature", [1e-6, 3.0])
def test_a_known_temperature_is_recovered(temperature):
    random = np.random.default_rng(0)
    scores = 2 * temperature * random.normal(size=(5000, 3))
    targets = random.multinomial(1, softmax(scores, temperature)).argmax(axis=1)
    assert calibrate(scores, targets, np.ones(5000)).temperature == pytest.approx(temperature, rel=0.1)


def test_an_overfitted_model_is_not_confident():
    noise = labelled(np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2)
    fresh = replace(noise, rows=np.random.default_rng(1).normal(size=(60, 40)))
    metrics = fit(noise, "planes", validation=fresh).metrics
    assert metrics["train"]["accuracy"] == 1
    assert metrics["validation"]["log_loss"] < 0.8


def test_the_delta_rule_comes_to_rest_at_the_output_layer():
    data = blobs(apart=1)
    model = fit(data, "flats", units_per_class=1, readout="delta").model
    inputs = np.column_stack([model.classify(data.rows).activations, np.ones(90)])
    layer = np.zeros((4, 3))
    for _ in range(5000):
        layer += 0.5 * inputs.T @ (np.eye(3)[data.targets] - inputs @ layer) / 90
    np.testing.assert_allclose(np.vstack([model.delta.weights, model.delta.bias]), layer, atol=1e-3)


@pytest.mark.parametrize(("method", "params"), [("flats", {"readout": "delta"}), ("auto", {})])
def test_balanced_weights_help_the_rare_class(method, params):
    labels = np.arange(600) < 40
    data = labelled(np.random.default_rng(0).normal(size=(600, 2)) + 1.2 * labels[:, None], labels)

    def recall(class_weight):
        trained = fit(data, method, class_weight=class_weight, **params)
        return trained.metrics["cross_validation"]["per_class"][1]["recall"]

    assert recall("balanced") > recall(None) + 0.2


def test_a_part_of_weighted_rows_keeps_the_proportions_of_the_classes():
    data = replace(blobs(), weights=np.tile([0.5, 0.5, 0.5, 1.5, 1.5, 1.5], 15)).with_class_totals(np.array([1, 1, 4]))
    part = data.take(np.r_[0:30, 30:90:3])
    np.testing.assert_allclose(part.class_totals, np.array([1, 1, 4]) * 50 / 6)
    assert part.weights[3] == pytest.approx(3 * part.weights[0])


def test_a_model_of_one_class_can_be_fitted_scored_and_stored():
    data = labelled(blobs().rows, ["good"] * 90)
    check_trainable(data, needs_rivals=False)
    folds = split_folds(data.targets, np.arange(90), np.random.default_rng(0))
    params, stage = parse_params("flats", {}), Stage(None, "", 0, 1)
    validation = CrossValidation(
        data, np.arange(len(data.rows)), folds, lambda rest, part: fit_model(rest, params, 0, part).model, Executor()
    )
    scored = validation.score(3, stage)
    assert calibrate(scored.scores, scored.targets, scored.weights).temperature == 1
    model = Model.from_arrays(fit_model(data, params, 0, stage).model.to_arrays())
    assert model.sigma < 10
    assert model.classify(data.rows).probabilities.tolist() == [[1]] * 90
