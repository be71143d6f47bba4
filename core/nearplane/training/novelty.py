"""Fitting the flats that describe the training rows, and turning their distances into p-values."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, in_blocks, rank_within_classes
from nearplane.encoding import Encoding
from nearplane.metrics import score_novelty
from nearplane.model import Model
from nearplane.novelty import ClassTables, Novelty
from nearplane.training.axes import center
from nearplane.training.clusters import divide_classes, fit_clusters
from nearplane.training.scaling import Scaler, standardize
from nearplane.training.validation import split_folds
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
_CLASS_P_VALUES = np.r_[np.geomspace(1, 1e-4, 97), np.geomspace(1e-4, _SMALLEST_P_VALUE, 25)[1:]]
_FEWEST_FOR_A_TABLE = 20
_RATED_ALPHAS = (0.01, 0.05, 0.1)


def fit_novelty(data: LabelledRows, encoding: Encoding, groups: Indices, seed: int) -> tuple[Novelty, dict[str, Any]]:
    """The novelty test, and a report of where its p-values come from."""
    scaling, classes = standardize(encoding, data.rows), len(data.classes)
    random, everything = np.random.default_rng([seed, 2]), np.arange(len(data.rows))
    folds = split_folds(data.targets, groups, np.random.default_rng(seed))

    def describe(chosen: Indices) -> tuple[Flats, Indices]:
        order, ranks = rank_within_classes(random.permutation(chosen), data.targets)
        chosen = order[ranks < _MOST_ROWS_PER_CLASS]
        return describe_rows(scaling.apply(data.rows[chosen]), data.targets[chosen], random)

    def measure(described: tuple[Flats, Indices], held: Indices) -> Floats:
        return measure_classes(scaling, *described, classes, data.rows[held])

    if not folds:
        # The distance to the mean of all rows is the one that a row's own part in the fit can be taken out of exactly.
        rows, held, source = scaling.apply(data.rows), everything, "training_rows"
        means = fit_clusters(rows, data.targets, np.zeros_like(held), 0)
        described = means.flats(0, 0.0), means.unit_classes
        away = center(rows)[1] * len(rows) / (len(rows) - 1)
        squares = np.broadcast_to(np.vecdot(away, away)[:, None], (len(rows), classes))
    elif len(data.rows) >= _ONE_FOLD_FROM:
        # A class too small to spare rows stays in the fit whole.
        held, source = folds[0][np.bincount(data.targets)[data.targets[folds[0]]] >= 3], "one_fold"
        described = describe(np.delete(everything, held))
        order, ranks = rank_within_classes(random.permutation(held), data.targets)
        held = order[np.argsort(ranks, kind="stable")[:_MOST_HELD_ROWS]]
        squares = measure(described, held)
    else:
        described, held, source = describe(everything), np.concatenate(folds), "folds"
        squares = np.concatenate([measure(describe(np.delete(everything, fold)), fold) for fold in folds])
    (flats, unit_classes), targets = described, data.targets[held]
    squares = np.maximum(squares, _SMALLEST_SQUARE)
    gains = _even_out(squares, targets) if folds else np.ones(classes)
    squares *= gains
    novelty = Novelty(
        scaling.steps,
        replace(flats, gains=flats.gains * gains[unit_classes]),
        *tabulate(squares.min(axis=1)),
        ClassTables(unit_classes, _tabulate_classes(squares, targets), _CLASS_P_VALUES),
    )
    rates = _rate_held_out(squares, targets, groups[held]) if folds else []
    return novelty, report_novelty(source, len(held)) | {"rates": rates}


def measure_classes(scaling: Scaler, flats: Flats, unit_classes: Indices, classes: int, rows: Floats) -> Floats:
    """Gives each raw row's squared distance to each class's nearest flat, as (rows, classes)."""
    return in_blocks(lambda block: flats.class_squares(scaling.apply(block), unit_classes, classes), rows, flats.room)


def _rate_held_out(squares: Floats, targets: Indices, groups: Indices) -> list[dict[str, float | None]]:
    """Each half of the rows is judged by the other's table. Then each class is a stranger to the rest."""
    odd = np.unique(groups, return_inverse=True)[1] % 2 == 1
    if not odd.any():
        return []
    nearest, second = np.partition(squares, 1, axis=1)[:, :2].T
    winners = squares.argmin(axis=1)
    parts = [np.interp(nearest[half], *tabulate(nearest[~half])) for half in (odd, ~odd)]
    for target in np.unique(targets):
        without = np.where(winners == target, second, nearest)
        if len(others := without[(targets != target) & np.isfinite(without)]):
            parts.append(np.interp(without[targets == target], *tabulate(others)))
    p_values = np.concatenate(parts)
    known = np.arange(len(p_values)) < len(targets)
    return [{"alpha": alpha, **score_novelty(known, p_values > alpha)} for alpha in _RATED_ALPHAS]


def report_novelty(source: str, rows: int) -> dict[str, Any]:
    return {
        "source": source,
        "held_out": source != "training_rows",
        "rows": rows,
        "smallest_p_value_by_rank": 1 / (rows + 1),
        "tail": "pareto",
        "tail_decides_default_alpha": rows + 1 < 100,
    }


def _even_out(squares: Floats, targets: Indices) -> Floats:
    """(classes,) factors on the (rows, classes) squares, under which the rows of each class are novel equally often.

    First the classes' middles are brought together, and then their tails, as far as their rows can show those.
    """
    members = {target: np.flatnonzero(targets == target) for target in np.unique(targets)}
    gains = np.ones(squares.shape[1])
    for levels, doubt in [([0.5], 3), *[([0.9, 0.95, 0.97], 50)] * 4]:
        nearest = np.log((squares * gains).min(axis=1))
        pooled = np.quantile(nearest, levels).mean()
        for target, rows in members.items():
            excess = np.clip(np.quantile(nearest[rows], levels).mean() - pooled, -2, 2)
            share = len(rows) / (len(rows) + doubt)
            gains[target] *= np.exp(-excess * (share if len(levels) == 1 else share**2 / 2))
    return gains


def _tabulate_classes(squares: Floats, targets: Indices) -> Floats:
    """(classes, points): the squares at _CLASS_P_VALUES. A class with few rows takes the table of all classes' rows."""
    own = squares[np.arange(len(targets)), targets]
    targets, own = targets[np.isfinite(own)], own[np.isfinite(own)]

    def table(values: Floats) -> Floats:
        knots, p_values = tabulate(values)
        return np.asarray(np.interp(-_CLASS_P_VALUES, -p_values, knots))

    tables = np.tile(table(own), (squares.shape[1], 1))
    for target in np.flatnonzero(np.bincount(targets) >= _FEWEST_FOR_A_TABLE):
        tables[target] = table(own[targets == target])
    return tables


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


def describe_rows(
    rows: Floats, targets: Indices, random: np.random.Generator, least_slack: float = _LEAST_SLACK
) -> tuple[Flats, Indices]:
    """Soft flats through each class's clusters, and the class of each."""
    most = min(_UNITS_PER_CLASS, max(1, _MOST_UNITS // len(np.unique(targets))))
    clusters = fit_clusters(rows, targets, divide_classes(rows, targets, most, _ROWS_PER_UNIT, 1, random), _DIMENSION)
    slack = max(clusters.spread, least_slack)
    # A tight cluster is stricter than a loose one, but only by half, as its few rows may be tight by chance.
    explained = (np.square(clusters.variances) / (clusters.variances + slack)).sum(axis=1)
    typical = np.maximum(clusters.scatters - explained, _SMALLEST_SQUARE)
    pooled = np.average(typical, weights=clusters.sizes)
    gains = np.sqrt(pooled * (clusters.sizes + 10) / (typical * clusters.sizes + 10 * pooled))
    return replace(clusters.flats(_DIMENSION, slack), gains=gains), clusters.unit_classes


def measure_target(model: Model, rows: Floats) -> Floats:
    """Gives each raw row's squared distance to a one-class model. Unlike `classify`, it refuses no row."""
    flats = model.units
    assert isinstance(flats, Flats)
    with np.errstate(all="ignore"):
        return in_blocks(lambda block: flats.nearest_square(model.place(block)), rows, max(model.room, flats.room))
