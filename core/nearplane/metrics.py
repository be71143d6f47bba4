"""How well a model does on labelled rows."""

from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, Label, LabelledRows, row_blocks
from nearplane.errors import InvalidInput
from nearplane.model import Model

SMALLEST_PROBABILITY = 1e-15
"""The log loss counts no probability as less than this, which keeps it finite."""


def evaluate(model: Model, data: LabelledRows) -> dict[str, Any]:
    """Score a model, as plain values. Rows of a class that it doesn't know count as wrong."""
    count = len(data.rows)
    if count == 0:
        raise InvalidInput("no_rows", "the data has no rows; scoring needs at least one")
    predicted = np.empty(count, dtype=np.intp)
    likelihoods = np.empty(count)
    for block in row_blocks(count, len(model.units)):
        result = model.classify(data.rows[block], first_row=block.start + 1)
        predicted[block] = result.target
        likelihoods[block] = probability_of(data.targets[block], result.probabilities)
    return summarize(data.classes, data.targets, predicted, likelihoods)


def probability_of(targets: Indices, probabilities: Floats) -> Floats:
    """Each row's probability for its own class, which is 0 for a class beyond the model's."""
    known = targets < probabilities.shape[1]
    return np.where(known, probabilities[np.arange(len(targets)), np.where(known, targets, 0)], 0.0)


def summarize(classes: tuple[Label, ...], targets: Indices, predicted: Indices, likelihoods: Floats) -> dict[str, Any]:
    """The scores, from each row's true class, predicted class, and probability for the true one."""
    size = len(classes)
    counts = np.bincount(targets * size + predicted, minlength=size * size).reshape(size, size)
    right, support, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    recall = right / np.maximum(support, 1)
    precision = right / np.maximum(claimed, 1)
    f1 = 2 * right / np.maximum(support + claimed, 1)
    return {
        "rows": len(targets),
        "accuracy": float(right.sum() / len(targets)),
        "balanced_accuracy": float(recall[support > 0].mean()),
        "log_loss": abs(float(np.log(np.maximum(likelihoods, SMALLEST_PROBABILITY)).mean())),
        "per_class": [
            {
                "class": label,
                "support": int(support[index]),
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
            }
            for index, label in enumerate(classes)
        ],
        "confusion": {"classes": list(classes), "counts": counts.tolist()},
    }
