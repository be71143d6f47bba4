"""From held-out scores and distances to the chance that a row has a wrong label, or lies where no row should."""

import numpy as np
from scipy.optimize import minimize

from nearplane.data import Floats, Indices
from nearplane.metrics import probability_of
from nearplane.model import softmax
from nearplane.sampling import at_most

_MOST_VALUES = 200_000
_MOST_SLIPS = 0.1
"""With room for more, slips would explain the misses of a hard table as well as its overlap does."""


def doubt_labels(scores: Floats, targets: Indices) -> tuple[Floats, Floats]:
    """Probabilities (rows, classes) from held-out scores, and the chance (rows,) that each label is wrong.

    A label is taken to follow the probabilities, but for a share that is drawn from all labels at random. That share, a
    temperature and a bias for each class are the likeliest. Where classes overlap, the temperature explains the
    misses, and no label is doubted.
    """
    shares = np.bincount(targets, minlength=scores.shape[1]) / len(targets)
    gaps = scores - scores.max(axis=1, keepdims=True)
    margins = -np.partition(gaps, -2, axis=1)[:, -2]
    margins = margins[np.isfinite(margins) & (margins > 0)]
    gaps = np.maximum(gaps / (np.median(margins) if len(margins) else 1.0), -1e3)
    some = at_most(np.arange(len(targets)), max(2000, _MOST_VALUES // len(shares)))
    sample, labels, each = gaps[some], targets[some], np.arange(len(some))

    def surprise(values: Floats) -> tuple[float, Floats]:
        sharpness, slips, biases = np.exp(values[0]), np.exp(values[1]), values[2:]
        probabilities = softmax(sharpness * sample + biases, 1.0)
        own = probabilities[each, labels]
        likelihoods = (1 - slips) * own + slips * shares[labels]
        probabilities[each, labels] -= 1
        pulls = probabilities * ((1 - slips) * own / likelihoods)[:, None]
        slopes = sharpness * np.vdot(pulls, sample), slips * np.sum((own - shares[labels]) / likelihoods)
        return biases @ biases - np.log(likelihoods).sum(), np.r_[slopes, pulls.sum(axis=0) + 2 * biases]

    # Even a small table is likely to have a slip or two.
    least = np.clip(2 / len(targets), 0.005, 0.05)
    bounds = [(-8, 6), np.log([least, _MOST_SLIPS]), *[(None, None)] * len(shares)]
    starts = (np.r_[sharpness, np.log(least), 0 * shares] for sharpness in (1.0, 5.0))
    values = min((minimize(surprise, start, jac=True, bounds=bounds) for start in starts), key=lambda fit: fit.fun).x
    probabilities, slips = softmax(np.exp(values[0]) * gaps + values[2:], 1.0), np.exp(values[1])
    own, drawn = probability_of(targets, probabilities), slips * shares[targets]
    return probabilities, drawn * (1 - own) / ((1 - slips) * own + drawn)


def doubt_samples(scores: Floats, targets: Indices, groups: Indices) -> Floats:
    """The same chance, where a group's rows with one label were labelled at one stroke, as a sample's scans are."""
    _, first, sample, sizes = np.unique(
        groups * scores.shape[1] + targets, return_index=True, return_inverse=True, return_counts=True
    )
    sums = np.zeros((len(first), scores.shape[1]))
    np.add.at(sums, sample, scores)
    return doubt_labels(sums / sizes[:, None], targets[first])[1][sample]


def rate_distances(squares: Floats) -> Floats:
    """The chance that an ordinary row lies as far out as each of these held-out (rows,) squared distances.

    It goes by rank, but in the last 5%, where the outliers are, by a Pareto tail that is fitted below them.
    """
    squares = np.clip(np.nan_to_num(squares, nan=np.inf), 1e-9, 1e300)
    by_rank = 1 - np.searchsorted(np.sort(squares), squares) / len(squares)
    low, high = np.quantile(squares, [0.75, 0.95], method="lower")
    index = np.clip(np.log(high / low) / np.log(5), 0.2, 1.0)
    tail = np.minimum(0.05, by_rank[squares >= high].max()) * np.minimum(high / squares, 1) ** (1 / index)
    return np.where(squares > high, np.maximum(tail, 1e-12), by_rank)
