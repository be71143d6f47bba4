"""The method `auto`: choosing the settings of soft flats by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearplane.data import Indices, LabelledRows
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.model import softmax
from nearplane.params import AutoParams, Effort, FlatsParams
from nearplane.training.calibration import fit_temperature
from nearplane.training.fit import weigh_rows
from nearplane.training.folds import Scored, cross_validate, split_folds
from nearplane.training.progress import Stage


@dataclass(frozen=True)
class _Plan:
    """Each pass tries the values of one setting after another, and keeps the best so far."""

    most_rows: int
    passes: int
    choices: dict[str, tuple[object, ...]]


_CHOICES: dict[str, tuple[object, ...]] = {
    "scaling": ("standard", "none", "quantile"),
    "whitening": (0.0, 0.5, 0.9, 0.999),
    "dimension": (2, 5, 10, 20),
    "units_per_class": (1, 2, 3, 6, 12),
    "softness": (0.3, 1.0, 3.0),
}
_PLANS: dict[Effort, _Plan] = {
    "fast": _Plan(3000, 1, {"whitening": (0.0, 0.9), "dimension": (5, 15), "units_per_class": (1, 3, 8)}),
    "normal": _Plan(10_000, 1, _CHOICES),
    "thorough": _Plan(30_000, 2, _CHOICES | {"units_per_class": (1, 2, 3, 4, 6, 9, 12, 20)}),
}


def search_flats(
    data: LabelledRows, params: AutoParams, bundles: Indices, seed: int, stage: Stage
) -> tuple[FlatsParams, dict[str, Any]]:
    """The best settings, and a report of all that were tried: none if the rows can't be split."""
    plan = _PLANS[params.effort]
    given = params.model_dump(exclude={"effort"}, exclude_none=True)
    fixed = set(given) | ({"units_per_class"} if params.subclass is not None else set())
    moves = [(name, value) for name in plan.choices if name not in fixed for value in plan.choices[name]]
    moves *= plan.passes

    # A stream of its own, so that the winner's final cross-validation is on other folds than these.
    random = np.random.default_rng([seed, 1])
    if len(data.rows) > plan.most_rows:
        sample = np.sort(random.choice(len(data.rows), plan.most_rows, replace=False))
        data, bundles = data.take(sample), bundles[sample]
    folds = split_folds(data.targets, bundles, random)

    best = FlatsParams(**given)
    tried: dict[FlatsParams, dict[str, float] | None] = {}
    for index, move in enumerate([None, *moves]):
        candidate = best if move is None else best.model_copy(update=dict([move]))
        if candidate not in tried:
            scored = cross_validate(data, candidate, seed, folds, stage.part(index, len(moves) + 1))
            tried[candidate] = None if scored is None else _judge(scored, params.class_weight)
        if _loss(tried[candidate]) < _loss(tried[best]):
            best = candidate
    return best, {
        "effort": params.effort,
        "rows": len(data.rows),
        "folds": len(folds),
        "criterion": "log_loss",
        "candidates": [
            {"params": candidate.model_dump(include=set(_CHOICES)), **scores, "chosen": candidate == best}
            for candidate, scores in tried.items()
            if scores is not None
        ],
    }


def _judge(scored: Scored, class_weight: str | None) -> dict[str, float]:
    """Log loss decides: unlike accuracy, it doesn't jump with a few rows near the boundary."""
    weights = weigh_rows(scored.targets, class_weight)
    temperature = fit_temperature(scored.scores, scored.targets, weights)
    likelihoods = probability_of(scored.targets, softmax(scored.scores, temperature))
    losses = -np.log(np.maximum(likelihoods, SMALLEST_PROBABILITY))
    return {
        "log_loss": float(np.average(losses, weights=weights)),
        "accuracy": float(np.average(scored.scores.argmax(axis=1) == scored.targets, weights=weights)),
    }


def _loss(scores: dict[str, float] | None) -> float:
    return np.inf if scores is None else scores["log_loss"]
