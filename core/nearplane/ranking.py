"""How well scores set each class apart from the rest, at any threshold: ROC and precision-recall figures."""

from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, Label

MOST_CURVES = 8
MOST_POINTS = 40


class Ranking(NamedTuple):
    """`per_class` has each class's figures, and `overall` their means and the curves."""

    per_class: list[dict[str, float | None]]
    overall: dict[str, Any]


def rank(classes: tuple[Label, ...], targets: Indices, scores: Floats) -> Ranking:
    """`scores` is (rows, known classes). A class has figures if it is known, and has some rows but not all.

    Of many classes, those that are set apart worst get the curves.
    """
    figures: list[dict[str, float | None]] = [dict.fromkeys(("roc_auc", "average_precision")) for _ in classes]
    curves: dict[int, dict[str, Any]] = {}
    for index, column in enumerate(scores.T):
        if 0 < np.count_nonzero(own := targets == index) < len(targets):
            alarms, recall, precision = _sweep(column[own], column[~own])
            figures[index] = {
                "roc_auc": float(np.trapezoid(recall, alarms)),
                "average_precision": float(np.diff(recall) @ precision[1:]),
            }
            curves[index] = {"class": classes[index]} | _thin(alarms, recall, precision)
    shown = sorted(sorted(curves, key=lambda index: figures[index]["roc_auc"] or 0)[:MOST_CURVES])
    means = {
        name: float(np.mean([figures[index][name] or 0 for index in curves])) if curves else None for name in figures[0]
    }
    return Ranking(figures, means | {"curves": [curves[index] for index in shown]})


def _sweep(own: Floats, others: Floats) -> tuple[Floats, Floats, Floats]:
    """The false positive rate, recall and precision, just above and at each score of the class's own, falling."""
    thresholds, counts = (values[::-1] for values in np.unique(own, return_counts=True))
    others = np.sort(others)
    below = np.column_stack([np.searchsorted(others, thresholds, "right"), np.searchsorted(others, thresholds)])
    wrong = np.r_[0, len(others) - below.ravel(), len(others)]
    found = np.repeat(np.r_[0, np.cumsum(counts)], 2)
    return wrong / len(others), found / len(own), np.where(found + wrong, found / np.maximum(found + wrong, 1), 1.0)


def _thin(alarms: Floats, recall: Floats, precision: Floats) -> dict[str, list[float]]:
    """Points about evenly spaced along both curves. Of a straight run at the start only the ends are needed."""
    points = np.column_stack([alarms, recall, precision])
    along = np.r_[0, np.cumsum(np.abs(np.diff(points, axis=0)).sum(axis=1))]
    corner = np.count_nonzero(alarms == 0) - 1
    marks = np.searchsorted(along, np.linspace(along[corner], along[-1], MOST_POINTS - 2))
    kept = points[np.unique(np.r_[0, corner, np.argmax(recall), marks[1:]])].round(4)
    return dict(zip(("false_positive_rate", "recall", "precision"), kept.T.tolist(), strict=True))
