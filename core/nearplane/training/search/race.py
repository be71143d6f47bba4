"""A race among settings of flats, fold by fold, in which losers drop out early."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.params import FlatsParams
from nearplane.training.crew import Crew
from nearplane.training.progress import Stage
from nearplane.training.search.pool import Entry
from nearplane.training.search.trials import Fold
from nearplane.training.validation.folds import FOLDS, Scored, split_folds

_FEWEST_TO_JUDGE = 40
"""No candidate drops out before this many rows were held out."""


@dataclass(frozen=True, kw_only=True)
class Plan:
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

    def deal(self, targets: Indices, bundles: Indices, random: np.random.Generator) -> list[Indices]:
        folds: list[Indices] = []
        for _ in range(self.deals):
            folds += split_folds(targets, bundles, random, self.folds) or split_folds(targets, bundles, random, FOLDS)
        return folds[: 1 + int(np.searchsorted(np.cumsum([len(held) for held in folds]), self.enough_rows))]


def race(
    data: LabelledRows,
    candidates: Mapping[str, FlatsParams],
    folds: list[Indices],
    plan: Plan,
    seed: int,
    crew: Crew,
    stage: Stage,
) -> dict[str, Entry]:
    """Each candidate's scores, over as many folds as it ran. After the first, folds go in pairs, for two threads."""
    entries: dict[str, Entry] = {}
    scores: dict[str, list[Floats]] = {name: [] for name in candidates}
    running, done = list(candidates), 0
    while running and done < len(folds):
        ahead = folds[done : done + 2] if done else folds[:1]
        trials = [(name, fold) for fold in (Fold.without(data, held, seed) for held in ahead) for name in running]
        part = stage.between(math.sqrt(done / len(folds)), math.sqrt((done + len(ahead)) / len(folds)))
        results = crew.run(
            partial(fold.score, candidates[name], part.part(index, len(trials)))
            for index, (name, fold) in enumerate(trials)
        )
        done += len(ahead)
        for (name, _), result in zip(trials, results, strict=True):
            scores[name] += [] if result is None else [result]
        running = [name for name in running if len(scores[name]) == done]
        positions = np.concatenate(folds[:done])
        entries |= {
            name: Entry.judge(Scored(data, positions, np.concatenate(scores[name])), done, name) for name in running
        }
        if running and len(positions) >= _FEWEST_TO_JUDGE:
            places = max(2, math.ceil(len(candidates) * 0.5 ** (len(positions) / plan.halving_rows)))
            running = _thin({name: entries[name].standing for name in running}, plan.patience)[:places]
    return entries


def _thin(losses: Mapping[str, Floats], patience: float) -> list[str]:
    """The leader and those close behind, in order."""
    ranked = sorted(losses, key=lambda name: losses[name].mean())
    gaps = {name: losses[name] - losses[ranked[0]] for name in ranked}
    return [name for name, gap in gaps.items() if gap.mean() <= patience * gap.std() / math.sqrt(len(gap))]
