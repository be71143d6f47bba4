"""Paired tests of two models on the same rows, in which each group of rows counts once."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Flags, Floats, Indices
from nearplane.errors import InvalidInput
from nearplane.metrics import SMALLEST_PROBABILITY, Outcomes, sum_by_group

METRICS = ("accuracy", "balanced_accuracy", "log_loss", "roc_auc")

_SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - _SIGNIFICANCE / 2)

_DOUBT = 0.2
"""A model is not called better while a test points the other way with a p-value under this."""

_ONE_MISTAKE = {"accuracy": 1.0, "balanced_accuracy": 1.0, "log_loss": 3.0}
"""What a row loses by a mistake. So much of a difference is no evidence, since a sample easily misses one mistake."""

_TOLERANCE = {"log_loss": 0.02, "roc_auc": 0.005}
"""These tests are so keen that they tell two seeds of one training apart. Unasked, they let so much pass."""


class _Terms(NamedTuple):
    """A difference in a metric, as the mean of the rows' `changes` under their `weights`. Each is (rows,)."""

    changes: Floats
    weights: Floats


def compare(old: Outcomes, new: Outcomes, groups: Indices | None, metric: str | None = None) -> dict[str, Any]:
    """Give the `tests` of one metric or of all that the rows allow, their `verdict`, and the first one's figures.

    The new model is worse if any test says so. Bonferroni's correction keeps that to 5% for an equally good one.
    """
    level = _SIGNIFICANCE if metric else 2 * _SIGNIFICANCE / len(METRICS)
    gains, sizes = sum_by_group(new.right.astype(np.int8) - old.right, groups)
    # Repeats of a sample are right or wrong together, and so make one mistake.
    repeats = float(np.abs(gains[gains != 0]).min() if gains.any() else sizes.min())
    tests, is_in_doubt = [], False
    for name in [metric] if metric else METRICS:
        if (terms := _find_terms(name, old, new)).weights.any():
            test = _test(name, terms, groups, repeats, tolerance=0 if metric else _TOLERANCE.get(name, 0))
            is_better = (test["difference"] > 0) != (name == "log_loss")
            is_in_doubt |= not is_better and test["p_value"] < _DOUBT
            verdict = "unclear" if test["p_value"] >= level else "better" if is_better else "worse"
            tests.append({"metric": name, **test, "verdict": verdict})
    if not tests:
        raise InvalidInput("not_comparable", f"{metric} needs rows of two classes, and these have one")
    found = {test["verdict"] for test in tests}
    overall = "worse" if "worse" in found else "better" if "better" in found and not is_in_doubt else "unclear"
    return tests[0] | {"verdict": overall, "tests": tests}


def _find_terms(metric: str, old: Outcomes, new: Outcomes) -> _Terms:
    evenly = np.full(len(new.right), 1 / len(new.right))
    if metric == "roc_auc":
        return _ranking_terms(old, new)
    if metric == "log_loss":
        before, after = (np.log(np.maximum(one.likelihoods, SMALLEST_PROBABILITY)) for one in (old, new))
        return _Terms(before - after, evenly)
    supports = np.bincount(new.targets)
    by_class = 1 / supports[new.targets] / np.count_nonzero(supports)
    return _Terms(new.right.astype(np.float64) - old.right, evenly if metric == "accuracy" else by_class)


def _ranking_terms(old: Outcomes, new: Outcomes) -> _Terms:
    """Give DeLong's placements, for each class against the rest. Their weights add up to 2: 1 for each side."""
    rows = np.flatnonzero(old.ranked & new.ranked)
    firsts = rows[np.unique(new.targets[rows], return_index=True)[1]]
    sums, weights = np.zeros((2, len(new.targets)))
    before, after = (model.scores[(old.ranked & new.ranked)[model.ranked]] for model in (old, new))
    for first in firsts if len(firsts) > 1 else ():
        own = new.targets[rows] == new.targets[first]
        weight = np.where(own, 1 / own.sum(), 1 / (~own).sum()) / len(firsts)
        for sign, target, table in ((-1, old.targets[first], before), (1, new.targets[first], after)):
            # The models may number the classes differently. One that lacks the class gives every row the same score.
            scores = table[:, target] if target < table.shape[1] else np.zeros(len(rows))
            sums[rows] += sign * weight * np.where(own, _share_below(scores, ~own), 1 - _share_below(scores, own))
        weights[rows] += weight
    return _Terms(sums / np.where(weights > 0, weights, 1), weights)


def _share_below(scores: Floats, among: Flags) -> Floats:
    """Give for each score the share of the chosen ones that lie below it, where a tie counts half."""
    chosen = np.sort(scores[among])
    return (np.searchsorted(chosen, scores) + np.searchsorted(chosen, scores, "right")) / (2 * len(chosen))


def _test(metric: str, terms: _Terms, groups: Indices | None, repeats: float, tolerance: float) -> dict[str, Any]:
    """Make the score test of the groups' net changes, with a continuity correction. For accuracy it is McNemar's.

    The p-value is that of a difference within the `tolerance`. The interval holds the differences that the same
    test would not reject at 5%.
    """
    gains, sizes = (sum_by_group(values, groups)[0] for values in (terms.changes * terms.weights, terms.weights))
    difference, heaviest = float(gains.sum() / sizes.sum()), terms.weights.max()
    limit = -math.log(SMALLEST_PROBABILITY) if metric == "log_loss" else 1.0
    mistake, observed = repeats * _ONE_MISTAKE.get(metric, 0), np.square(gains - difference * sizes).sum()

    def deviation(supposed: Floats) -> Floats:
        variance = gains @ gains - 2 * supposed * (gains @ sizes) + supposed**2 * (sizes @ sizes)
        if metric == "roc_auc":
            # With few rows of a class, the score test is too shy and Wald's too sure. Their mean is close to Student's.
            variance = (variance + observed) / 2
        # A true difference takes rows on which the two disagree, even if none was seen.
        least = heaviest * np.abs(supposed) * (1 - np.abs(supposed))
        excess = np.maximum(np.abs(difference - supposed) - mistake * heaviest, 0)
        return np.asarray(excess / np.sqrt(np.maximum(variance, least).clip(1e-30)))

    def bound(side: int) -> float:
        away = np.r_[0, np.geomspace(1e-7, 2 * limit, 10_000), max(-side * difference, 0)]
        supposed = np.clip(difference + side * np.sort(away), -limit, limit)
        return float(supposed[np.logical_and.accumulate(deviation(supposed) <= _Z)][-1])

    p_value = math.erfc(deviation(np.clip([difference], -tolerance, tolerance))[0] / math.sqrt(2))
    return {"difference": difference, "interval": [bound(-1), bound(1)], "p_value": p_value}
