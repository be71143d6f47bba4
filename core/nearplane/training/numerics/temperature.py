"""The temperature that turns scores into probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar

from nearplane.data import Floats, Indices
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.model import softmax
from nearplane.sampling import at_most

_MOST_ROWS = 10_000


def fit_temperature(scores: Floats, targets: Indices, weights: Floats, tolerance: float = 0.01) -> float:
    """The temperature with the least log loss, for (rows, classes) scores, to within a share `tolerance`.

    As in Platt scaling, each label is doubted by one part in the number of rows. Otherwise rows that are
    all classified right would drive the temperature to 0, and every probability to 0 or 1.
    """
    if scores.shape[1] == 1:
        return 1.0
    chosen = at_most(np.flatnonzero(np.isfinite(scores[np.arange(len(targets)), targets])), _MOST_ROWS)
    scores, targets, weights = scores[chosen], targets[chosen], weights[chosen]
    best_two = np.partition(scores, -2, axis=1)[:, -2:]
    margins = best_two[:, 1] - best_two[:, 0]
    margins = margins[np.isfinite(margins) & (margins > 0)]
    if len(margins) == 0:
        return 1.0
    typical = float(np.clip(np.median(margins), 1e-290, 1e290))
    doubt = 1 / (len(targets) + 2)

    def loss(exponent: float) -> float:
        right = probability_of(targets, softmax(scores, typical * np.exp(exponent)))
        logs = np.log(np.maximum([right, 1 - right], SMALLEST_PROBABILITY))
        return -float(weights @ ((1 - doubt) * logs[0] + doubt * logs[1]))

    # The floor on probabilities makes the loss level far from its minimum, so a coarse scan comes first.
    start = min(range(-8, 9, 2), key=loss)
    found = minimize_scalar(loss, bounds=(start - 2, start + 2), method="bounded", options={"xatol": tolerance})
    return typical * float(np.exp(found.x))
