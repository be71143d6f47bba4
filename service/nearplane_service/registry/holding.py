"""Whether a new version scores so badly, beside the served one, that it must not be served unasked."""

import math
from collections.abc import Mapping
from typing import Any

from nearplane.metrics import wilson_interval

Scores = Mapping[str, Any]

_HELD_OUT = {"validation": "on the validation data", "cross_validation": "in cross-validation"}


def find_decline(served: Mapping[str, Scores], new: Mapping[str, Scores]) -> str | None:
    """Return in words how the new version's metrics fall short of the served one's, if they do."""
    before, after = ([name for name in _HELD_OUT if name in metrics] for metrics in (served, new))
    # Like is compared with like, where both have it.
    pairs = [(name, name) for name in after if name in before] or list(zip(before, after, strict=False))
    for old_name, name in pairs:
        old, scores = served[old_name], new[name]
        if _question(old) != _question(scores):
            continue
        accuracy = f"its accuracy {_HELD_OUT[name]} is {scores['accuracy']:.1%}"
        beside = f"where the served version has {old['accuracy']:.1%}"
        if _beats_guessing(old) and not any(_beats_guessing(new[one]) for one in after):
            return f"{accuracy}, which is no better than guessing, {beside}"
        if _interval(scores)[1] < _interval(old)[0]:
            return f"{accuracy}, {beside}, and their 95% intervals don't meet"
        if _ranks_by_chance(old, scores):
            area = f"its ROC area {_HELD_OUT[name]} is {scores['roc_auc']:.2f}"
            return f"{area}, which is no better than guessing, where the served version has {old['roc_auc']:.2f}"
    return None


def _question(scores: Scores) -> object:
    """Return what else a one-class model's accuracy depends on: its alpha, and whether it met any stranger."""
    return scores.get("sensitivity") is not None and (scores.get("alpha"), scores.get("specificity") is None)


def _supports(scores: Scores) -> list[int]:
    return [one["support"] for one in scores["per_class"] if one["support"] > 0] or [1]


def _interval(scores: Scores) -> list[float]:
    """Return the accuracy's interval, which 0.1.0 did not record. An import may state any accuracy."""
    return scores.get("accuracy_interval") or wilson_interval(
        min(max(scores["accuracy"], 0), 1), sum(_supports(scores))
    )


def _beats_guessing(scores: Scores) -> bool:
    return _interval(scores)[0] > max(_supports(scores)) / sum(_supports(scores))


def _ranks_by_chance(old: Scores, new: Scores) -> bool:
    """Tell whether only the old scores rank better than chance. With a rare class, no accuracy may beat guessing."""
    if old.get("roc_auc") is None or new.get("roc_auc") is None:
        return False
    return bool(new["roc_auc"] - _reach(new) <= 0.5 < old["roc_auc"] - _reach(old)) and (
        new["roc_auc"] + _reach(new) < old["roc_auc"]
    )


def _reach(scores: Scores) -> float:
    """Return two standard errors of the ROC area under chance, for the rarest class."""
    rows, rarest = sum(_supports(scores)), min(_supports(scores))
    repeats = rows / max(scores.get("groups") or rows, 1)
    return 2 * math.sqrt(repeats * rows / (12 * rarest * max(rows - rarest, 1)))
