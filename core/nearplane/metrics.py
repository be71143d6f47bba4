"""How well a model does on labelled rows."""

from typing import Any

import numpy as np

from nearplane.data import Flags, Floats, Indices, Label, LabelledRows, row_blocks
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.ranking import Ranking, rank
from nearplane.uncertainty import accuracy_interval

DEFAULT_ALPHA = 0.01

SMALLEST_PROBABILITY = 1e-15
"""The log loss counts no probability as less than this, which keeps it finite."""

_MOST_RANKED = 1 << 23
"""Where rows and classes make more probabilities than this, the ROC figures come from a sample of the rows."""


def evaluate(model: Model, data: LabelledRows, alpha: float | None = None) -> dict[str, Any]:
    """Score a model, as plain values. Rows of a class that it doesn't know count as wrong, but under one_class.

    With `alpha`, the scores also say how many of those strangers are novel, and how many of the other rows aren't.
    """
    return judge(model, data, alpha)[0]


def judge(model: Model, data: LabelledRows, alpha: float | None = None) -> tuple[dict[str, Any], Flags]:
    """The scores of `evaluate`, and which rows they count as right."""
    count = len(data.rows)
    if count == 0:
        raise InvalidInput("no_rows", "the data has no rows; scoring needs at least one")
    predicted = np.empty(count, dtype=np.intp)
    likelihoods, p_values = np.empty(count), np.empty(count)
    ranked = np.random.default_rng(0).random(count) < _MOST_RANKED / (count * len(model.classes))
    probabilities = []
    alpha = DEFAULT_ALPHA if alpha is None and model.method == "one_class" else alpha
    for block in row_blocks(count, len(model.units)):
        result = model.classify(data.rows[block], first_row=block.start + 1)
        predicted[block] = result.target
        likelihoods[block] = probability_of(data.targets[block], result.probabilities)
        probabilities.append(result.probabilities[ranked[block]])
        if alpha is not None:
            p_values[block] = result.p_value
    known = data.targets < len(model.classes)
    if alpha is not None and model.method == "one_class":
        return score_acceptance(model.classes[0], known, p_values, alpha, data.groups), known == (p_values > alpha)
    ranking = rank(data.classes, data.targets[ranked], np.concatenate(probabilities))
    scores = summarize(data.classes, data.targets, predicted, likelihoods, ranking, data.groups)
    if alpha is not None:
        scores |= {"alpha": alpha, "novelty": score_novelty(known, p_values > alpha)}
    return scores, predicted == data.targets


def score_acceptance(
    target: Label, is_own: Flags, p_values: Floats, alpha: float | Floats, groups: Indices | None = None
) -> dict[str, Any]:
    """Accepting and rejecting, scored as a choice between the target and all else, made at odds of 1 − alpha."""
    accepted = p_values > alpha
    likelihoods = np.where(accepted == is_own, 1 - alpha, alpha)
    classes, targets = (target, f"not {target}"), (~is_own).astype(np.intp)
    ranking = rank(classes, targets, np.column_stack([p_values, -p_values]))
    scores = summarize(classes, targets, (~accepted).astype(np.intp), likelihoods, ranking, groups)
    novelty = score_novelty(is_own, accepted)
    shares = {"sensitivity": novelty["known_accepted"], "specificity": novelty["strangers_rejected"]}
    return scores | {"alpha": alpha, "novelty": novelty} | shares


def score_novelty(known: Flags, accepted: Flags) -> dict[str, float | None]:
    shares = {"known_accepted": accepted[known], "strangers_rejected": ~accepted[~known]}
    return {name: float(flags.mean()) if len(flags) else None for name, flags in shares.items()}


def probability_of(targets: Indices, probabilities: Floats) -> Floats:
    """Each row's probability for its own class, which is 0 for a class beyond the model's."""
    known = targets < probabilities.shape[1]
    return np.where(known, probabilities[np.arange(len(targets)), np.where(known, targets, 0)], 0.0)


def summarize(
    classes: tuple[Label, ...],
    targets: Indices,
    predicted: Indices,
    likelihoods: Floats,
    ranking: Ranking | None = None,
    groups: Indices | None = None,
) -> dict[str, Any]:
    """The scores, from each row's true class, predicted class, and probability for the true one."""
    size = len(classes)
    counts = np.bincount(targets * size + predicted, minlength=size * size).reshape(size, size)
    right, support, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    recall = right / np.maximum(support, 1)
    precision = right / np.maximum(claimed, 1)
    f1 = 2 * right / np.maximum(support + claimed, 1)
    others = len(targets) - support
    return {
        "rows": len(targets),
        "groups": None if groups is None else len(np.unique(groups)),
        "accuracy": float(right.sum() / len(targets)),
        "accuracy_interval": accuracy_interval(predicted == targets, groups),
        "balanced_accuracy": float(recall[support > 0].mean()),
        "log_loss": abs(float(np.log(np.maximum(likelihoods, SMALLEST_PROBABILITY)).mean())),
        "per_class": [
            {
                "class": label,
                "support": int(support[index]),
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
                "specificity": float(1 - (claimed[index] - right[index]) / others[index]) if others[index] else None,
                **(ranking.per_class[index] if ranking else {}),
            }
            for index, label in enumerate(classes)
        ],
        "confusion": {"classes": list(classes), "counts": counts.tolist()},
        **(ranking.overall if ranking else {}),
    }
