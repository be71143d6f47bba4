import json

import pytest
from sklearn import metrics

from core.samples import blobs, fit, labelled
from nearplane.metrics import evaluate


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


def test_rows_of_an_unknown_class_count_as_wrong():
    data = blobs()
    scores = evaluate(fit(data, "flats").model, labelled(data.rows[:2], [0, 9], classes=(0, 1, 2, 9)))
    assert scores["accuracy"] == scores["balanced_accuracy"] == 0.5
    assert scores["confusion"]["counts"][3] == [0, 1, 0, 0]
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
