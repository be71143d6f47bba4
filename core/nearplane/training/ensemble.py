"""Judging candidates by their held-out scores, and greedy ensemble selection of the views that add most to flats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearplane.data import Flags, Floats, Indices
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.model import softmax
from nearplane.params import ViewName
from nearplane.training.candidates import head_start
from nearplane.training.validation import Scored, fit_temperature

_PICKS = 9
_TEMPERATURES = (1.0, 0.75)
"""A mean of views that disagree is less sure than it may be, so it is also tried a little cooler."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate's scores over so many `folds`, at its own best temperature, and each row's loss.

    In a choice, its `lead` comes off each loss.
    """

    scored: Scored
    folds: int
    temperature: float
    losses: Floats
    lead: float

    @property
    def standing(self) -> Floats:
        return self.losses - self.lead

    @classmethod
    def judge(cls, scored: Scored, folds: int, name: str = "") -> Self:
        temperature = fit_temperature(scored.scores, scored.targets, scored.weights, tolerance=0.1)
        losses = _brier(scored.scores, temperature, scored.targets) * scored.weights
        return cls(scored, folds, temperature, losses, head_start(name) / len(scored.data.rows))

    def summarize(self) -> dict[str, float]:
        scores, targets, weights = self.scored.scores, self.scored.targets, self.scored.weights
        own = probability_of(targets, softmax(scores, self.temperature))
        return {
            "folds": self.folds,
            "brier_score": float(self.losses.sum() / weights.sum()),
            "log_loss": abs(float(np.average(np.log(np.maximum(own, SMALLEST_PROBABILITY)), weights=weights))),
            "accuracy": float(np.average(scores.argmax(axis=1) == targets, weights=weights)),
        }


def _brier(scores: Floats, temperature: float, targets: Indices) -> Floats:
    """The Brier score decides. Accuracy jumps with rows near a boundary, and log loss with a few outliers."""
    probabilities = softmax(scores, temperature)
    return np.asarray(np.vecdot(probabilities, probabilities) - 2 * probability_of(targets, probabilities) + 1)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Entries that scored the same rows. Up to `most_views` join the flats, unless their weights are `given`."""

    flats: Mapping[str, Entry]
    views: Mapping[ViewName, Entry]
    most_views: int
    given: Mapping[ViewName, float] | None

    def choose(self, rows: Flags | slice = slice(None)) -> tuple[str, dict[ViewName, float]]:
        """The flats that do best on these rows, and the factor on each view's squared distances."""
        best = min(self.flats, key=lambda name: self.flats[name].standing[rows].sum())
        if self.given is not None:
            return best, {name: self.given[name] for name in self.views}
        entries = [self.flats[best], *self.views.values()]
        weights = self._select_greedily(entries, rows) / [entry.temperature for entry in entries]
        return best, {name: float(w / weights[0]) for name, w in zip(self.views, weights[1:], strict=True) if w > 0}

    def score(self, flats: str, views: Mapping[ViewName, float]) -> Scored:
        scored = self.flats[flats].scored
        added = sum(weight * self.views[name].scored.scores for name, weight in views.items())
        return Scored(scored.data, scored.positions, scored.scores + added)

    def cross_fit(self, folds: Sequence[Indices]) -> Scored:
        """Each row once, by what would be chosen without its fold, as logarithms of odds.

        A lone fold leaves no other rows to choose by, so each half of it chooses for the other.
        """
        any_scored = next(iter(self.flats.values())).scored
        positions = any_scored.positions
        scores, done = np.empty(any_scored.scores.shape), 0
        first = np.sort(np.unique(positions, return_index=True)[1])
        for held in folds if len(folds) > 1 else (folds[0][::2], folds[0][1::2]):
            if done < len(first):
                inside = np.isin(positions, held)
                pooled = self.score(*self.choose(~inside))
                scores[inside] = pooled.scores[inside] / Entry.judge(pooled, 1).temperature
            done += len(held)
        return Scored(any_scored.data, positions[first], scores[first])

    def _select_greedily(self, entries: Sequence[Entry], rows: Flags | slice) -> Floats:
        """Gives how often each entry is picked: the flats first, then each time whichever makes the mean best."""
        picks = np.eye(len(entries))[0]
        targets, weights = entries[0].scored.targets[rows], entries[0].scored.weights[rows]
        logits = [entry.scored.scores[rows] / entry.temperature for entry in entries]
        total, leads = logits[0], np.array([0, *(entry.lead for entry in entries[1:])]) * weights.sum()

        def loss(index: int) -> float:
            trial, count = total + logits[index], picks.sum() + 1
            least = min(weights @ _brier(trial, count * cool, targets) for cool in _TEMPERATURES)
            return float(least - (picks @ leads + leads[index]) / count)

        for _ in range(_PICKS - 1 if self.views else 0):
            full = np.count_nonzero(picks) > self.most_views
            best = min((index for index, picked in enumerate(picks) if picked or not full), key=loss)
            picks[best] += 1
            total = total + logits[best]
        return np.asarray(picks)
