"""The method `auto`: a race among settings of soft flats, fold by fold, in which losers drop out early."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearplane.data import Flags, Floats, Indices, LabelledRows
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.model import softmax
from nearplane.params import AutoParams, Effort, FlatsParams
from nearplane.sampling import rank_within_classes
from nearplane.training.numerics.temperature import fit_temperature
from nearplane.training.progress import Stage
from nearplane.training.search.candidates import SEARCHED, list_candidates
from nearplane.training.search.trials import Fold
from nearplane.training.validation.folds import FOLDS, Scored, split_folds


@dataclass(frozen=True)
class _Plan:
    """The race runs on at most `most_rows`. It ends once `enough_rows` were held out, or after `deals` sets of folds.

    A candidate drops out when it trails by `patience` standard errors. The field also halves with every
    `halving_rows` that were held out.
    """

    most_rows: int
    folds: int
    deals: int
    enough_rows: int
    patience: float
    halving_rows: int


_PLANS: dict[Effort, _Plan] = {
    "fast": _Plan(1500, 3, 1, 300, 1.0, 150),
    "normal": _Plan(5000, 5, 2, 1000, 1.5, 200),
    "thorough": _Plan(30_000, 5, 4, 10_000, 2.5, 1500),
}
_HEAD_START = 20
"""On n rows, the first candidate's loss is divided by 1 + this / n. Few rows are weak evidence for leaving it."""

_FEWEST_TO_JUDGE = 40
"""No candidate drops out before this many rows were held out."""


@dataclass(frozen=True, eq=False)
class Choice:
    """`held_out` are the chosen settings' scores, and `fair` those of a choice made without the rows scored.

    Both are None unless the race had every row. Otherwise it may have left out a whole fold, `spared`.
    """

    params: FlatsParams
    report: dict[str, Any]
    held_out: Scored | None = None
    fair: Scored | None = None
    spared: Indices | None = None


@dataclass(eq=False)
class _Runner:
    """A candidate's scores for each fold that it ran, and what they come to."""

    place: int
    params: FlatsParams
    allowance: float
    scores: list[Floats] = field(default_factory=list)
    temperature: float = 1.0
    losses: Floats = field(default_factory=lambda: np.empty(0))
    summary: dict[str, float] = field(default_factory=dict)

    def judge(self, targets: Indices, weights: Floats) -> None:
        """The Brier score decides. Accuracy jumps with rows near a boundary, and log loss with a few outliers."""
        scores = np.concatenate(self.scores)
        self.temperature = fit_temperature(scores, targets, weights, tolerance=0.1)
        probabilities = softmax(scores, self.temperature)
        own = probability_of(targets, probabilities)
        brier = (np.vecdot(probabilities, probabilities) - 2 * own + 1) * weights
        self.losses = brier / self.allowance
        self.summary = {
            "folds": len(self.scores),
            "brier_score": float(np.average(brier) / weights.mean()),
            "log_loss": abs(float(np.average(np.log(np.maximum(own, SMALLEST_PROBABILITY)), weights=weights))),
            "accuracy": float(np.average(scores.argmax(axis=1) == targets, weights=weights)),
        }


def search_flats(
    data: LabelledRows, params: AutoParams, bundles: Indices, seed: int, most_units: float, stage: Stage
) -> Choice:
    plan, random = _PLANS[params.effort], np.random.default_rng([seed, 1])
    classes = len(np.unique(data.targets))
    finals = list_candidates(params, len(data.rows), classes, most_units)
    spared, whole = None, len(data.rows) <= plan.most_rows
    if not whole:
        sample, spared = _sample(data.targets, bundles, plan.most_rows, random)
        data, bundles = data.take(sample), bundles[sample]
    folds = _deal(data.targets, bundles, plan, random)
    candidates = list_candidates(params, len(data.rows), classes, most_units)
    runners = [
        _Runner(place, candidate, 1 if place else 1 + _HEAD_START / len(data.rows))
        for place, candidate in enumerate(candidates)
        if candidate not in candidates[:place]
    ]
    finalists = _race(data, runners, folds, plan, seed, stage)
    best = _pick(finalists) if finalists else None
    report = {
        "effort": params.effort,
        "rows": len(data.rows),
        "folds": len(folds),
        "criterion": "brier_score",
        "candidates": [
            {"params": runner.params.model_dump(include=SEARCHED), **runner.summary, "chosen": runner is best}
            for runner in runners
            if runner.summary
        ],
    }
    if best is None:
        return Choice(FlatsParams(**params.model_dump(exclude={"effort"}, exclude_none=True)), report)
    if not whole:
        return Choice(finals[best.place], report, spared=spared)
    held_out = Scored(data, np.concatenate(folds), np.concatenate(best.scores))
    return Choice(best.params, report, held_out, _score_fairly(data, finalists, folds))


def search_share(effort: Effort, rows: int) -> float:
    """About what share of a training's time the search takes, from the rows that it and the later fits go through."""
    plan = _PLANS[effort]
    if rows <= plan.most_rows:
        return 0.85
    searched = plan.most_rows * {"fast": 3, "normal": 10, "thorough": 50}[effort]
    return min(0.8, searched / (searched + 2 * min(rows, 100_000) + rows / 5))


def _sample(
    targets: Indices, bundles: Indices, most: int, random: np.random.Generator
) -> tuple[Indices, Indices | None]:
    """Rows to search on, with enough of each small class, and a fold that they have no part in."""
    folds = split_folds(targets, bundles, random, 5)
    spared = folds[0] if folds else None
    order = random.permutation(np.delete(np.arange(len(targets)), [] if spared is None else spared))
    order, ranks = rank_within_classes(order, targets)
    quotas = np.maximum(np.bincount(targets[order]) * (most / len(order)), 10)
    return np.sort(order[ranks < quotas[targets[order]]]), spared


def _deal(targets: Indices, bundles: Indices, plan: _Plan, random: np.random.Generator) -> list[Indices]:
    folds: list[Indices] = []
    for _ in range(plan.deals):
        folds += split_folds(targets, bundles, random, plan.folds) or split_folds(targets, bundles, random, FOLDS)
    return folds[: 1 + int(np.searchsorted(np.cumsum([len(held) for held in folds]), plan.enough_rows))]


def _race(
    data: LabelledRows, runners: list[_Runner], folds: list[Indices], plan: _Plan, seed: int, stage: Stage
) -> list[_Runner]:
    """Those that ran every fold."""
    weights = data.row_weights
    before = np.cumsum([0, *(len(held) for held in folds)])
    halved = np.maximum(2, np.ceil(len(runners) * 0.5 ** (before / plan.halving_rows)).astype(int))
    places = np.where(before < _FEWEST_TO_JUDGE, len(runners), halved).tolist()
    fits = 0
    for index, held in enumerate(folds):
        fold, scored = Fold(data, held, seed), np.concatenate(folds[: index + 1])
        planned = fits + sum(min(len(runners), most) for most in places[index : len(folds)])
        for runner in runners:
            scores = fold.score(runner.params, stage.part(fits, planned))
            fits += 1
            if scores is not None:
                runner.scores.append(scores)
                runner.judge(data.targets[scored], weights[scored])
        runners = [runner for runner in runners if len(runner.scores) > index]
        if runners and len(scored) >= _FEWEST_TO_JUDGE and index + 1 < len(folds):
            runners = _thin(runners, places[index + 1], plan.patience)
    return runners if folds else []


def _thin(runners: list[_Runner], places: int, patience: float) -> list[_Runner]:
    leader, *rest = sorted(runners, key=lambda runner: runner.losses.mean())
    gaps = [runner.losses - leader.losses for runner in rest]
    close = [r for r, gap in zip(rest, gaps, strict=True) if gap.mean() <= patience * gap.std() / math.sqrt(len(gap))]
    return [leader, *close][:places]


def _pick(runners: list[_Runner], rows: Flags | slice = slice(None)) -> _Runner:
    return min(runners, key=lambda runner: runner.losses[rows].sum())


def _score_fairly(data: LabelledRows, finalists: list[_Runner], folds: list[Indices]) -> Scored:
    """Each row once, by the finalist that did best on the rows outside its fold, and at that one's temperature."""
    if len(folds) == 1:
        return Scored(data, folds[0], _score_halves(len(folds[0]), finalists))
    scored, seen = np.concatenate(folds), 0
    parts = []
    for index, held in enumerate(folds):
        if (seen := seen + len(held)) > len(data.rows):
            break
        runner = _pick(finalists, ~np.isin(scored, held))
        parts.append(runner.scores[index] / runner.temperature)
    scores = np.concatenate(parts)
    return Scored(data, scored[: len(scores)], scores)


def _score_halves(count: int, finalists: list[_Runner]) -> Floats:
    """A lone fold leaves no other rows to choose by, so each half of it chooses for the other."""
    odd = np.arange(count) % 2 == 1
    for_even, for_odd = (
        runner.scores[0] / runner.temperature for runner in (_pick(finalists, odd), _pick(finalists, ~odd))
    )
    return np.where(odd[:, None], for_odd, for_even)
