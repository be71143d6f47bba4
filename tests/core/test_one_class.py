from dataclasses import replace

import numpy as np
import pytest

from core.samples import blobs, labelled, mixed, recompute, spectra
from nearplane.errors import InvalidInput
from nearplane.metrics import evaluate
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.training import train
from nearplane.verdicts import Policy


def learn(data, validation=None, **params):
    return train(data, parse_params("one_class", params), 0, validation)


def only(data, target):
    return data.take(np.flatnonzero(data.targets == target))


def test_own_spectra_are_accepted_at_the_rate_alpha_and_others_rejected():
    new = spectra(3000, seed=9)
    models = [learn(spectra(240, seed=seed), target=1).model for seed in range(12)]
    rejected = np.mean([model.classify(new.rows).p_value <= 0.05 for model in models], axis=0)
    assert 0.02 < rejected[new.targets == 1].mean() < 0.07
    assert rejected[new.targets != 1].mean() > 0.95


def test_other_classes_are_only_scored():
    data = mixed()
    among, alone = learn(data, mixed(seed=1), target="y"), learn(only(data, 1))
    assert among.model.describe_units() == alone.model.describe_units()
    assert among.model.classes == ("y",)
    scores, bare = among.metrics["cross_validation"], alone.metrics["cross_validation"]
    others = among.model.classify(data.rows[data.targets != 1]).p_value
    assert scores["specificity"] == np.mean(others <= 0.05)
    assert scores["levels"][1]["specificity"] == np.mean(others <= 0.05) > 0.3
    assert (bare["specificity"], bare["sensitivity"]) == (None, scores["sensitivity"])
    assert [(item["class"], len(item["values"])) for item in scores["distances"]] == [("y", 30), ("x", 30), ("z", 30)]
    assert among.metrics["validation"]["confusion"]["classes"] == ["y", "not y"]
    assert [item["support"] for item in among.metrics["validation"]["per_class"]] == [30, 60]


def test_a_row_is_rejected_beyond_the_reported_limit():
    trained, rows = learn(mixed(), target="x"), mixed(seed=1).rows
    result = Model.from_arrays(trained.model.to_arrays()).classify(rows)
    np.testing.assert_allclose(result.distances, recompute(trained.model, rows), rtol=1e-9)
    np.testing.assert_array_equal(result.class_p_values[:, 0], result.p_value)
    for level in trained.metrics["cross_validation"]["levels"]:
        assert ((np.hypot(*result.plot.T) >= level["limit"]) == (result.p_value <= level["alpha"])).all()


def test_accuracy_counts_rejected_strangers_as_right():
    data = blobs()
    scores = evaluate(learn(data, target=0).model, blobs(seed=1), Policy(0.001))
    assert (scores["accuracy"], scores["novelty"]) == (1, {"known_accepted": 1, "strangers_rejected": 1})


def test_repeat_scans_are_held_out_together():
    groups, fresh = np.arange(240) // 3, only(blobs(900, 10, seed=1), 0).rows
    scans = only(blobs(240, 10), 0).take(groups)
    scans = replace(scans, rows=scans.rows + 0.01 * np.random.default_rng(0).normal(size=(240, 10)))
    grouped, loose = (
        learn(data).model.classify(fresh).p_value <= 0.05 for data in (replace(scans, groups=groups), scans)
    )
    assert max(grouped.mean(), loose.mean()) < 0.08


def test_rows_count_by_their_weights():
    data = replace(blobs(300, apart=8), targets=np.zeros(300, dtype=int))
    new, weights = blobs(900, seed=1, apart=8), np.where(blobs(300).targets == 0, 1, 1e-3)
    plain, weighted = (
        learn(rows, target=0).model.classify(new.rows).p_value <= 0.05
        for rows in (data, replace(data, weights=weights / weights.mean()))
    )
    assert plain.mean() < 0.1
    assert weighted[new.targets == 0].mean() < 0.1 < 0.95 < weighted[new.targets > 0].mean()


def test_a_column_that_is_constant_in_the_class_still_counts():
    rows = np.column_stack([blobs(60).rows, np.zeros(60)])
    model = learn(labelled(rows, ["clean"] * 60)).model
    assert model.classify(rows[:1] + np.array([0, 0, 0, 0, 2])).p_value < 0.01


@pytest.mark.parametrize(
    ("data", "params", "cause"),
    [
        (blobs(), {}, r"target must name the class to learn, one of \[0, 1, 2\]"),
        (blobs(), {"target": 7}, "target is 7"),
        (blobs(12), {"target": "1"}, "at least 5 distinct rows.* there are 4"),
    ],
)
def test_what_cant_be_learnt_is_refused(data, params, cause):
    with pytest.raises(InvalidInput, match=cause):
        learn(data, **params)
