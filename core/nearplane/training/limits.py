"""From the signals of held-out rows to the novelty test's gains and its tables of p-values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearplane.data import Flags, Floats, Indices
from nearplane.novelty import ClassTables, Novelty

SMALLEST_SQUARE = 1e-9
P_VALUES = np.r_[np.geomspace(1, 1e-4, 97), np.geomspace(1e-4, 1e-12, 25)[1:]]

_FEWEST_FOR_A_TABLE, _FEWEST_FOR_A_QUANTILE = 20, 200
_TAIL_FROM, _MOST_IN_TAIL = 2, 50
"""The tail starts at the second furthest sample, since the very furthest is too often an outlier."""

_MILD = 0.5
"""A variance of the logarithms of the classes' 95% points: about a factor of 2 between them."""

_USUAL_INDEX = 0.5
"""The tail's index is drawn towards this, as by one further sample."""


class Signals(NamedTuple):
    """The two (rows, classes) signals of rows that no fit saw, and each row's class, group and weight."""

    described: Floats
    own: Floats
    targets: Indices
    groups: Indices
    weights: Floats

    def take(self, chosen: Indices | Flags) -> "Signals":
        described, own, targets, groups, weights = self
        return Signals(described[chosen], own[chosen], targets[chosen], groups[chosen], weights[chosen])


def weigh_signals(novelty: Novelty, held: Signals) -> Novelty:
    """Gives the gains under which both signals count alike, and a typical row has a sum of 1."""
    described, own = (float(np.median(signal.min(axis=1))) for signal in (held.described, held.own))
    # Units that fit their rows exactly leave only rounding error.
    is_real = own > 1e-6 * np.median(held.own[np.isfinite(held.own)])
    gains = np.array([[1 / max(described, SMALLEST_SQUARE)], [1 / own if is_real else 0]])
    nearest = replace(novelty, gains=gains).combine(held.described, held.own).min(axis=1).clip(1e-3, 1e3)
    factors = _even_out(np.log(nearest), held.targets, held.own.shape[1])
    return replace(novelty, gains=gains * factors / np.median(nearest * factors[held.targets]))


def _even_out(logarithms: Floats, targets: Indices, classes: int) -> Floats:
    """Gives (classes,) factors under which the rows of each class are novel about equally often.

    Each class's 95% point is estimated, for a small class as if it were normal. Empirical Bayes shrinks it towards the
    common one, so that small classes aren't told apart by chance. Classes that differ only mildly are left nearly
    as they are, since whatever a loose class is allowed, the strangers beside it are too.
    """
    counts = np.bincount(targets, minlength=classes)
    means = np.bincount(targets, logarithms, classes) / np.maximum(counts, 1)
    scatters = np.bincount(targets, np.square(logarithms - means[targets]), classes)
    pooled = scatters.sum() / max(len(targets) - np.count_nonzero(counts), 1) + 1e-9
    highs = means + 1.645 * np.sqrt((scatters + 20 * pooled) / (counts + 19))
    for target in np.flatnonzero(counts >= _FEWEST_FOR_A_QUANTILE):
        highs[target] = np.quantile(logarithms[targets == target], 0.95)
    excess, noise = (highs - np.average(highs, weights=counts)) * (counts > 0), pooled / np.maximum(counts, 1)
    between = max(np.mean((np.square(excess) - noise)[counts > 0]), 0)
    trusted = between / (between + 4 * noise) * -np.expm1(-between / _MILD)
    return np.asarray(np.exp(-excess * trusted))


def set_limits(novelty: Novelty, held: Signals, seen: float = 1.0) -> Novelty:
    """Gives the test with tables from these rows. A class with few of them takes the table of all classes' rows."""
    squares = novelty.combine(held.described, held.own)
    own = squares[np.arange(len(squares)), held.targets]
    overall = tabulate(squares.min(axis=1), held.groups, held.weights, seen)
    if squares.shape[1] == 1:
        return replace(novelty, squares=overall, p_values=P_VALUES)

    def tabulate_own(rows: Flags) -> Floats:
        return tabulate(own[rows], held.groups[rows], held.weights[rows], seen) if rows.any() else overall

    tables = np.tile(tabulate_own(known := np.isfinite(own)), (squares.shape[1], 1))
    for target in np.flatnonzero(np.bincount(held.targets[known]) >= _FEWEST_FOR_A_TABLE):
        tables[target] = tabulate_own(known & (held.targets == target))
    return replace(novelty, squares=overall, p_values=P_VALUES, classes=ClassTables(tables, P_VALUES))


def tabulate(squares: Floats, groups: Indices, weights: Floats, seen: float = 1.0) -> Floats:
    """Gives the squares at which a new row has P_VALUES: by rank as far as the rows reach, then by a Pareto tail.

    A new sample lies beyond the i-th furthest of n with the chance i / (n + 1), where n is the effective number of
    groups. The tail's index is Hill's estimate from the furthest third, kept to where a squared distance has a mean.

    A fit that saw only the share `seen` of the rows leaves that much more room for a row far from them all, so the
    limits are drawn in until the tail's p-values have fallen by this factor.
    """
    order = np.argsort(-squares)
    falling, shares = np.log(np.clip(squares[order], SMALLEST_SQUARE, 1e100)), weights[order] / weights.sum()
    samples = 1 / np.square(np.bincount(groups[order], shares)).sum()
    by_rank = (samples * (shares.cumsum() - shares / 2) + 0.5) / (samples + 1)
    start, edge = np.minimum(np.array([_TAIL_FROM, _MOST_IN_TAIL]) / (samples + 1), 1 / 3)
    excess = np.maximum(falling - np.interp(edge, by_rank, falling), 0)
    index = (samples * shares @ excess + _USUAL_INDEX) / (samples * shares @ (excess > 0) + 1)
    beyond = np.clip(index, 0.05, 1.0) * np.log(seen * np.maximum(start / P_VALUES, 1))
    limits = np.interp(np.maximum(P_VALUES, start), by_rank, falling) + beyond
    # Rows that tie must get the greatest of their p-values.
    return np.append(0.0, np.exp(limits[1:] + 1e-6 * np.arange(1, len(limits))))
