"""Fitting the flats that describe the training rows, and turning their distances into p-values."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.novelty import Novelty, nearest_squares
from nearplane.preprocessing import Encoding, Preprocessing
from nearplane.training.numerics.clusters import divide_classes, fit_clusters
from nearplane.training.scaling import standardize
from nearplane.units import Flats

_UNITS_PER_CLASS = 8
_MOST_UNITS = 256
_DIMENSION = 6
_ROWS_PER_UNIT = 15
_MOST_ROWS_PER_CLASS = 3000
_ONE_FOLD_FROM = 3000
_MOST_HELD_ROWS = 30_000
_LEAST_SLACK = 0.05
"""In standardised units. It makes every direction count, so that no row can run off along a flat unseen."""

_RANKS = 200
_SMALLEST_P_VALUE = 1e-12
_SMALLEST_SQUARE = 1e-9


def fit_novelty(
    data: LabelledRows, encoding: Encoding, folds: list[Indices], seed: int
) -> tuple[Novelty, dict[str, Any]]:
    """The novelty test, and a report of where its p-values come from."""
    preprocessing = standardize(encoding, data.rows)
    random = np.random.default_rng([seed, 2])
    everything = np.arange(len(data.rows))

    def describe(chosen: Indices) -> Flats:
        return _describe_rows(preprocessing, data, chosen, random)

    if not folds:
        # The mean is the one shape that a row's own part in the fit can be taken out of exactly.
        rows = preprocessing.apply_in_blocks(data.rows)
        flats = Flats(rows.mean(axis=0)[None], np.zeros((1, 0, encoding.width)), np.ones(1), np.zeros(1))
        squares = flats.nearest_square(rows) * (len(rows) / (len(rows) - 1)) ** 2
        source = "training_rows"
    elif len(data.rows) >= _ONE_FOLD_FROM:
        # A class too small to spare rows stays in the fit whole.
        held = folds[0][np.bincount(data.targets)[data.targets[folds[0]]] >= 3]
        flats = describe(np.delete(everything, held))
        squares = nearest_squares(preprocessing, flats, data.rows[random.permutation(held)[:_MOST_HELD_ROWS]])
        source = "one_fold"
    else:
        flats = describe(everything)
        squares = np.concatenate(
            [nearest_squares(preprocessing, describe(np.delete(everything, held)), data.rows[held]) for held in folds]
        )
        source = "folds"
    return Novelty(preprocessing, flats, *tabulate(squares)), {
        "source": source,
        "held_out": bool(folds),
        "rows": len(squares),
        "smallest_p_value_by_rank": 1 / (len(squares) + 1),
        "tail": "pareto",
        "tail_decides_default_alpha": len(squares) + 1 < 100,
    }


def tabulate(squares: Floats) -> tuple[Floats, Floats]:
    """Rising squared distances and their p-values: by rank as far as the rows reach, then by a Pareto tail.

    A new row lies beyond the i-th largest of n with the chance i / (n + 1). The tail's index is Hill's
    estimate, kept to where a squared distance has a mean. A handful of rows get the heaviest such tail.
    """
    count = len(squares)
    falling = np.sort(np.maximum(squares, _SMALLEST_SQUARE))[::-1]
    ranks = np.unique(np.geomspace(1, count, _RANKS).round().astype(np.intp))
    knots = np.unique(falling[ranks - 1])
    p_values = np.searchsorted(-falling, -knots, side="right") / (count + 1)
    top = min(count // 4, 50)
    index = np.clip(np.log(falling[:top] / falling[top]).mean(), 0.05, 1.0) if top >= 3 else 1.0
    tail = np.geomspace(p_values[-1], _SMALLEST_P_VALUE, 100)[1:]
    return np.r_[0.0, knots, knots[-1] * (p_values[-1] / tail) ** index], np.r_[1.0, p_values, tail]


def _describe_rows(
    preprocessing: Preprocessing, data: LabelledRows, chosen: Indices, random: np.random.Generator
) -> Flats:
    chosen = random.permutation(chosen)
    present = np.unique(data.targets[chosen])
    chosen = np.concatenate([chosen[data.targets[chosen] == target][:_MOST_ROWS_PER_CLASS] for target in present])
    rows, targets = preprocessing.apply_in_blocks(data.rows[chosen]), data.targets[chosen]
    most = min(_UNITS_PER_CLASS, max(1, _MOST_UNITS // len(present)))
    clusters = fit_clusters(rows, targets, divide_classes(rows, targets, most, _ROWS_PER_UNIT, 1, random), _DIMENSION)
    slack = max(clusters.spread, _LEAST_SLACK)
    # A tight cluster is stricter than a loose one, but only by half, as its few rows may be tight by chance.
    explained = (np.square(clusters.variances) / (clusters.variances + slack)).sum(axis=1)
    typical = np.maximum(clusters.scatters - explained, _SMALLEST_SQUARE)
    pooled = np.average(typical, weights=clusters.sizes)
    gains = np.sqrt(pooled * (clusters.sizes + 10) / (typical * clusters.sizes + 10 * pooled))
    return replace(clusters.flats(_DIMENSION, slack), gains=gains)
