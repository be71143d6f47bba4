"""Judging candidates by their out-of-fold scores, and greedy ensemble selection among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearplane.data import Flags, Floats, Indices
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.model import softmax
from nearplane.params import ViewName
from nearplane.training.calibration import calibrate
from nearplane.training.validation import Scored

_PICKS = 9
_VIEW_PRICE = 1e-4
"""In mean Brier score. A further view must gain so much, as it slows every answer."""

_SHARPENING = np.array([1.0, 4 / 3], np.float32)[:, None, None]
"""A mean of views that disagree is less sure than it may be, so it is also tried a little sharper."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate's scores, their calibrated (classes, rows) `logits`, and each row's weighted Brier score.

    Accuracy would jump with rows near a boundary, and log loss with a few outliers. In a choice, the entry's `lead`
    comes off each row's loss.
    """

    scored: Scored
    temperature: float
    logits: Floats
    losses: Floats
    lead: float

    @property
    def standing(self) -> Floats:
        return self.losses - self.lead

    @classmethod
    def judge(cls, scored: Scored, with_offsets: bool, lead: float = 0.0) -> Self:
        calibration = calibrate(scored.scores, scored.targets, scored.weights, with_offsets)
        logits = np.ascontiguousarray(calibration.apply(scored.scores).T)
        losses = _brier(logits, scored.targets) * scored.weights
        return cls(scored, calibration.temperature, logits, losses, lead)

    def summarize(self) -> dict[str, float]:
        targets, weights = self.scored.targets, self.scored.weights
        own = probability_of(targets, softmax(self.logits.T, 1.0))
        return {
            "brier_score": float(self.losses.sum() / weights.sum()),
            "log_loss": abs(float(np.average(np.log(np.maximum(own, SMALLEST_PROBABILITY)), weights=weights))),
            "accuracy": float(np.average(self.logits.argmax(axis=0) == targets, weights=weights)),
        }


def _brier(logits: Floats, targets: Indices) -> Floats:
    """Takes (..., classes, rows) logarithms of odds to (..., rows) Brier scores."""
    odds = np.exp(np.maximum(logits - logits.max(axis=-2, keepdims=True), -40))
    totals, own = odds.sum(axis=-2), odds[..., targets, np.arange(len(targets))]
    return np.asarray((np.square(odds).sum(axis=-2) / totals - 2 * own) / totals + 1)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Entries that scored the same rows. Up to `most_views` join the flats, unless their weights are `given`.

    The flats start with `first_picks`.
    """

    flats: Mapping[str, Entry]
    views: Mapping[ViewName, Entry]
    most_views: int
    given: Mapping[ViewName, float] | None
    first_picks: float = 1.0

    def choose(self, rows: Flags | slice = slice(None)) -> tuple[str, dict[ViewName, float]]:
        """Gives the flats that do best on these rows, and the factor on each view's squared distances."""
        best = min(self.flats, key=lambda name: self.flats[name].standing[rows].sum())
        if self.given is not None:
            return best, {name: self.given[name] for name in self.views}
        entries = [self.flats[best], *self.views.values()]
        weights = self._select_greedily(entries, rows) / [entry.temperature for entry in entries]
        return best, {name: float(w / weights[0]) for name, w in zip(self.views, weights[1:], strict=True) if w > 0}

    def add_views(self, weights: Mapping[ViewName, float]) -> Floats | float:
        """Gives what the views add to the flats' (rows, classes) scores."""
        return sum((weight * self.views[name].scored.scores for name, weight in weights.items()), 0.0)

    def cross_fit(self, folds: Sequence[Indices], with_offsets: bool) -> Scored:
        """Gives each row's logarithms of odds under what would be chosen without its fold.

        A lone fold leaves no other rows to choose by, so each half of it chooses for the other.
        """
        scored = next(iter(self.flats.values())).scored
        logits = np.empty(scored.scores.shape)
        for held in folds if len(folds) > 1 else (folds[0][::2], folds[0][1::2]):
            inside = np.isin(scored.positions, held)
            flats, views = self.choose(~inside)
            scores = self.flats[flats].scored.scores + self.add_views(views)
            logits[inside] = calibrate(scores, scored.targets, scored.weights, with_offsets).apply(scores[inside])
        return replace(scored, scores=logits)

    def _select_greedily(self, entries: Sequence[Entry], rows: Flags | slice) -> Floats:
        """Gives how often each entry is picked: the flats first, then each time whichever makes the mean best."""
        targets, weights = entries[0].scored.targets[rows], entries[0].scored.weights[rows]
        picks = np.eye(len(entries))[0] * self.first_picks
        logits = [(entry.logits[:, rows] - entry.logits[:, rows].max(axis=0)).clip(-1e6) for entry in entries]
        logits = [each.astype(np.float32, order="C") for each in logits]
        total = self.first_picks * logits[0]
        leads = np.array([0, *(entry.lead for entry in entries[1:])]) * weights.sum()

        def loss(index: int) -> float:
            count = picks.sum() + 1
            least = (_brier((total + logits[index]) * (_SHARPENING / float(count)), targets) @ weights).min()
            is_further = not picks[index] and picks[1:].any()
            return float(least - (picks @ leads + leads[index]) / count + is_further * _VIEW_PRICE * weights.sum())

        for _ in range(_PICKS - 1 if self.views else 0):
            full = np.count_nonzero(picks) > self.most_views
            best = min((index for index, picked in enumerate(picks) if picked or not full), key=loss)
            picks[best] += 1
            total = total + logits[best]
        return np.asarray(picks)
