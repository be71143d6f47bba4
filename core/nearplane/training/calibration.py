"""Turning held-out scores into probabilities: temperature scaling, with an offset for each class where one is due."""

from typing import NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, at_most

_MOST_VALUES, _FEWEST_ROWS = 200_000, 10_000
_FEWEST_FOR_AN_OFFSET = 5
_AMPLE_ROWS = 5000
_LEAST_SHARPNESS, _MOST_SHARPNESS = 0.01, 20_000.0
"""Bounds on the logarithm of the odds at a typical margin."""

_WIDEST_GAP = 20.0
"""In typical margins. One wild row must not set the temperature for all."""


class Calibration(NamedTuple):
    """The logarithms of the odds are scores / `temperature` + `offsets`, which are (classes,)."""

    temperature: float
    offsets: Floats

    def apply(self, scores: Floats) -> Floats:
        return scores / self.temperature + self.offsets


def calibrate(scores: Floats, targets: Indices, weights: Floats, with_offsets: bool = False) -> Calibration:
    """Gives the calibration of (rows, classes) scores that has the least log loss.

    A temperature alone can't match both how rare a class is and how much its chance varies. So offsets are fitted
    too where they are allowed, and kept if the rows are ample or the Bayesian information criterion falls.
    """
    classes, nothing = scores.shape[1], np.zeros(scores.shape[1])
    scorable = np.flatnonzero(np.isfinite(scores[np.arange(len(targets)), targets]))
    chosen = at_most(scorable, max(_FEWEST_ROWS, _MOST_VALUES // classes))
    # With the classes along the first axis, a sum over them takes a fraction of the time.
    gaps, targets, weights = np.ascontiguousarray(scores[chosen].T), targets[chosen], weights[chosen]
    gaps -= gaps.max(axis=0)
    margins = -np.partition(gaps, -2, axis=0)[-2] if classes > 1 else nothing
    if not len(margins := margins[np.isfinite(margins) & (margins > 0)]):
        return Calibration(1.0, nothing)
    typical = float(np.clip(np.median(margins), 1e-290, 1e290))
    gaps = np.where(np.isfinite(gaps), np.maximum(gaps, -_WIDEST_GAP * typical) / typical, -1e4)
    loss, sharpness, offsets = _minimize_log_loss(gaps, targets, weights, np.empty(0, dtype=np.intp), 1.0)

    # The largest class is the reference, and small classes go with it.
    counts = np.bincount(targets, minlength=classes)
    free = np.flatnonzero((counts >= _FEWEST_FOR_AN_OFFSET) & (np.arange(classes) != counts.argmax()))
    price = len(free) / 2 * np.log(len(targets)) if len(targets) < _AMPLE_ROWS else 0.0
    if with_offsets and len(free) and price < loss:
        found = _minimize_log_loss(gaps, targets, weights, free, sharpness, price)
        if found[0] + price < loss:
            _, sharpness, offsets = found
    return Calibration(typical / sharpness, offsets)


def _minimize_log_loss(
    gaps: Floats, targets: Indices, weights: Floats, free: Indices, sharpness: float, price: float = 0.0
) -> tuple[float, float, Floats]:
    """Gives the loss, the factor on the (classes, rows) gaps and the offsets, by Newton's method.

    As in Platt scaling, each label is doubted by one part in the number of rows, in favour of its nearest rival.
    Otherwise rows that are all classified right would drive every probability to 0 or 1.
    """
    classes, each, doubt = len(gaps), np.arange(len(targets)), 1 / (len(targets) + 2)
    rivals = np.where(np.arange(classes)[:, None] == targets, -np.inf, gaps).argmax(axis=0)
    seen_gap = weights @ ((1 - doubt) * gaps[targets, each] + doubt * np.maximum(gaps[rivals, each], -_WIDEST_GAP))
    seen = (1 - doubt) * np.bincount(targets, weights, classes) + doubt * np.bincount(rivals, weights, classes)
    observed, offsets = np.r_[seen_gap, seen[free]], np.zeros(classes)

    def measure(values: Floats) -> tuple[float, Floats]:
        offsets[free] = values[1:]
        logits = values[0] * gaps + offsets[:, None]
        largest = logits.max(axis=0)
        odds = np.exp(np.maximum(logits - largest, -100))
        totals = odds.sum(axis=0)
        return float(weights @ (np.log(totals) + largest) - observed @ values), odds / totals

    values = np.r_[sharpness, offsets[free]]
    loss, chances = measure(values)
    for done in range(50):
        expected_gaps = np.einsum("cr,cr->r", chances, gaps)
        means, pulls = np.vstack([expected_gaps, chances[free]]), chances * gaps * weights
        gradient = means @ weights - observed
        moments = np.diag(np.r_[np.vdot(pulls, gaps), chances[free] @ weights] + 1e-9)
        moments[0, 1:] = moments[1:, 0] = pulls[free].sum(axis=1)
        step = np.linalg.solve(moments - (means * weights) @ means.T, gradient)
        # This is about twice the gain that is left. The first step isn't taken if that is far from worth the price.
        if gradient @ step < (1e-2 if done or not price else price):
            break
        for share in 0.25 ** np.arange(12):
            trial = values - share * step
            trial[0] = min(max(trial[0], _LEAST_SHARPNESS), _MOST_SHARPNESS)
            if (measured := measure(trial))[0] < loss:
                values, (loss, chances) = trial, measured
                break
        else:
            break
    offsets[free] = values[1:]
    return loss, float(values[0]), offsets
