import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from core.samples import blobs, fit, labelled
from nearplane.metrics import MOST_CURVES, MOST_POINTS, evaluate, rank
from nearplane.params import parse_params
from nearplane.training import train


def test_the_scores_equal_scikit_learns():
    model = fit(blobs(apart=0.7), "flats").model
    data = blobs(count=40_000, seed=1, apart=0.7)
    result, scores = model.classify(data.rows), evaluate(model, data)
    pair = data.targets, result.target
    assert scores["rows"] == 40_000
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(data.targets, result.probabilities))
    assert scores["confusion"] == {"classes": [0, 1, 2], "counts": metrics.confusion_matrix(*pair).tolist()}
    expected = metrics.precision_recall_fscore_support(*pair)
    for name, values in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [item[name] for item in scores["per_class"]] == pytest.approx(values)
    assert scores["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(data.targets, result.probabilities, multi_class="ovr")
    )
    assert scores["average_precision"] == pytest.approx(
        metrics.average_precision_score(data.targets, result.probabilities)
    )
    for index, item in enumerate(scores["per_class"]):
        assert item["specificity"] == pytest.approx(metrics.recall_score(data.targets != index, result.target != index))


@pytest.mark.parametrize("seed", range(20))
def test_rankings_with_ties_equal_scikit_learns_and_their_curves_lie_on_its(seed):
    random = np.random.default_rng(seed)
    size = 2 + seed % 11
    targets = np.r_[np.arange(size), random.integers(size, size=random.integers(400))]
    scores = (random.normal(size=(len(targets), size)) + seed % 4 * np.eye(size)[targets]).round(seed % 3)
    per_class, overall = rank(tuple(range(size)), targets, scores)
    assert len(overall["curves"]) == min(size, MOST_CURVES)
    for curve in overall["curves"]:
        pair = targets == curve["class"], scores[:, curve["class"]]
        expected = {
            "roc_auc": metrics.roc_auc_score(*pair),
            "average_precision": metrics.average_precision_score(*pair),
        }
        assert per_class[curve["class"]] == pytest.approx(expected)
        points = list(zip(curve["false_positive_rate"], curve["recall"], strict=True))
        assert (points[0], points[-1]) == ((0, 0), (1, 1))
        assert len(points) <= MOST_POINTS
        assert set(points) <= set(zip(*np.round(metrics.roc_curve(*pair, drop_intermediate=False)[:2], 4), strict=True))


@pytest.mark.parametrize(("method", "params"), [("flats", {}), ("one_class", {"target": 0})])
def test_repeat_scans_do_not_narrow_an_interval(method, params):
    samples = blobs(count=90, apart=0.7)
    scans = replace(samples, groups=np.arange(90)).take(np.repeat(np.arange(90), 8))
    trained = train(scans, parse_params(method, params), validation=scans)
    once = evaluate(trained.model, samples)
    assert trained.metrics["validation"]["accuracy_interval"] == pytest.approx(once["accuracy_interval"])
    held_out = trained.metrics["cross_validation"]
    assert (held_out["rows"], held_out["groups"]) == (720, 90)
    assert np.ptp(held_out["accuracy_interval"]) > 0.12
    assert held_out["roc_auc"] > 0.6


def test_rows_of_an_unknown_class_count_as_wrong():
    data = blobs()
    scores = evaluate(fit(data, "flats").model, labelled(data.rows[:2], [0, 9], classes=(0, 1, 2, 9)))
    assert scores["accuracy"] == scores["balanced_accuracy"] == 0.5
    assert scores["confusion"]["counts"][3] == [0, 1, 0, 0]
    assert [item["roc_auc"] is None for item in scores["per_class"]] == [False, True, True, True]
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
