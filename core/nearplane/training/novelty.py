"""Fitting the flats that describe the training rows, and testing each row against a fit that did not see it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Flags, Floats, Indices, LabelledRows, at_most, in_blocks, rank_within_classes
from nearplane.metrics import score_novelty
from nearplane.novelty import Novelty, look_up, place_in_plot
from nearplane.steps.columns import Mixing
from nearplane.training.axes import center, leading_axes
from nearplane.training.clusters import fit_clusters, k_means, merge_small
from nearplane.training.limits import P_VALUES, SMALLEST_SQUARE, Signals, set_limits, tabulate, weigh_signals
from nearplane.training.problem import draw_rows
from nearplane.training.scaling import Scaler
from nearplane.training.validation import CrossValidation, Scored
from nearplane.units import Flats

_UNITS_PER_CLASS, _FEWEST_UNITS, _MOST_UNITS = 4, 8, 128
_DIMENSION = 6
_ROWS_PER_UNIT = 15
_MOST_ROWS_PER_CLASS = 3000
_LEAST_SLACK = 0.05
"""In standardised units. It makes every direction count, so that no row can run off along a flat unseen."""

_AXES = 40
_NOISES = np.geomspace(1e-6, 10, 22)
_CAUTION = 10
"""The noise variance that maximises the held-out likelihood trusts thin directions too far, without this factor."""

_HARDLY_NEARER = 0.85

_SATURATED = 1000
"""With about so many rows, more of them no longer bring a new row much nearer."""

_MOST_RIVALS = 2000
_RATED_ALPHAS = (0.01, 0.05, 0.1)


class Tested(NamedTuple):
    """What fits that did not see them say of the rows at `positions`.

    `stranger_p_values` are those that they would get if their class were unknown, or NaN where no other is left. They
    go by the first signal alone, since the second has learnt to tell that class from the others.
    """

    positions: Indices
    p_values: Floats
    class_p_values: Floats
    stranger_p_values: Floats
    plot: Floats


@dataclass(frozen=True, eq=False)
class _Spread:
    """Standardised rows, of which those `seen` are fitted, and the leading axes of their spread within classes."""

    rows: Floats
    targets: Indices
    groups: Indices
    seen: Flags
    variances: Floats
    axes: Floats
    losses: Floats
    """For each of _NOISES, −2·log likelihood of the unseen rows, under a Gaussian with these variances plus it."""

    @classmethod
    def of(cls, rows: Floats, targets: Indices, groups: Indices, seen: Flags) -> "_Spread":
        within = np.zeros(rows.shape)
        for target in np.unique(targets[seen]):
            members = targets == target
            within[members] = rows[members] - rows[members & seen].mean(axis=0)
        variances, axes = leading_axes(within[seen], min(_AXES, rows.shape[1], int(seen.sum())))
        away = within[~seen]
        along = np.square(away @ axes.T).sum(axis=0)
        across, widths = max(np.vdot(away, away) - along.sum(), 0), variances + _NOISES[:, None]
        volumes = np.log(widths).sum(axis=1) + (rows.shape[1] - len(variances)) * np.log(_NOISES)
        losses = len(away) * volumes + (along / widths).sum(axis=1) + across / _NOISES
        return cls(rows, targets, groups, seen, variances, axes, losses)

    def describe(self, slack: float, by_means: bool) -> tuple[Mixing, Flats, Indices]:
        """Gives the step that whitens the spread down to `slack`, and the flats or the classes' means after it."""
        axes, seen = self.axes, self.seen
        mixing = Mixing(axes.T.copy(), axes * (np.sqrt(slack / (self.variances + slack)) - 1)[:, None])
        rows, targets, sizes = mixing.apply(self.rows[seen]), self.targets[seen], np.bincount(self.targets)
        if by_means:
            return mixing, *describe_rows(rows, targets, None, sizes.clip(max=1), slack / 100, dimension=0)
        return mixing, *describe_rows(rows, targets, self.groups[seen], sizes, slack / 100)

    def is_round(self, slack: float) -> bool:
        """Tells whether flats bring the unseen rows hardly nearer than the classes' means do, which answer faster."""
        unseen = at_most(self.rows[~self.seen], _MOST_RIVALS)
        fits = self.describe(slack, by_means=False), self.describe(slack, by_means=True)
        to_flats, to_means = (flats.squares(mixing.apply(unseen)).min(axis=0) for mixing, flats, _ in fits)
        # The far rows count too, since they may be a small cluster that only flats describe.
        return len(unseen) > 0 and all(
            np.quantile(to_flats, share) > _HARDLY_NEARER * np.quantile(to_means, share) for share in (0.5, 0.9, 0.99)
        )


def fit_novelty(
    validation: CrossValidation, scaling: Scaler, scored: Scored, weights: Floats, seed: int
) -> tuple[Novelty, Tested, dict[str, Any]]:
    """Gives the novelty test, what it says of held-out rows, and a report of where its p-values come from.

    Minus the scores, which come from the folds of `validation`, are the second signal, or 0 where there is none.
    `weights` are for all the rows.
    """
    data, groups, run = validation.data, validation.groups, validation.executor.run
    positions, own, classes = scored.positions, -scored.scores, len(data.classes)
    order, ranks = rank_within_classes(np.random.default_rng([seed, 2]).permutation(draw_rows(weights)), data.targets)
    fitted = order[ranks < _MOST_ROWS_PER_CLASS]
    folds = [fold for fold in validation.folds if np.isin(positions, fold).any()]
    spread = partial(_Spread.of, scaling.apply(data.rows[fitted]), data.targets[fitted], groups[fitted])
    spreads = run(partial(spread, ~np.isin(fitted, fold)) for fold in [*folds, folds[0][:0]])
    slack = _CAUTION * _NOISES[np.sum([each.losses for each in spreads], axis=0).argmin()]
    # A feature's 0/1 columns add up to 1 exactly. That must not make a row novel for a missing category alone.
    slack = max(slack, _LEAST_SLACK * bool(scaling.encoding.flags))
    by_means = spreads[0].is_round(slack)
    *fits, novelty = (
        Novelty((*scaling.steps, mixing), flats, unit_classes, np.ones((2, classes)), P_VALUES, P_VALUES)
        for mixing, flats, unit_classes in run(partial(each.describe, slack, by_means) for each in spreads)
    )

    parts = [np.isin(positions, fold) for fold in folds]
    measured = np.empty((len(positions), classes + 2))
    for fit, part in zip(fits, parts, strict=True):
        measured[part] = _measure(fit, scaling, data.rows[positions[part]])
    held = Signals(measured[:, :-2], own, data.targets[positions], groups[positions], weights[positions])
    counted, seen = held.weights > 0, 1 - 1 / len(validation.folds) / (1 + len(data.rows) / _SATURATED)
    novelty = set_limits(weigh_signals(novelty, held.take(counted)), held.take(counted), seen)

    squares = novelty.combine(held.described, own)
    nearest, p_values = squares.min(axis=1), novelty.p_value(squares)
    # A limit set by the very rows that it judges would pass 1 − alpha of them, whatever those were.
    for part in parts if len(parts) > 1 else (held.groups % 2 == 0, held.groups % 2 == 1):
        if (others := counted & ~part).any():
            table = tabulate(nearest[others], held.groups[others], held.weights[others])
            p_values[part] = look_up(nearest[part], table, P_VALUES)
    class_p_values = novelty.class_p_values(squares)
    strangers = _test_as_strangers(held.described * novelty.gains[0], held)
    tested = Tested(positions, p_values, class_p_values, strangers, place_in_plot(squares, measured[:, -2:]))
    known = np.arange(len(both := np.r_[p_values, strangers[~np.isnan(strangers)]])) < len(p_values)
    rates = [{"alpha": alpha, **score_novelty(known, both > alpha)} for alpha in _RATED_ALPHAS]
    return novelty, tested, _report("folds" if len(folds) > 1 else "one_fold", held.groups) | {"rates": rates}


def _measure(novelty: Novelty, scaling: Scaler, rows: Floats) -> Floats:
    """Gives raw rows' first signal and their directions, side by side."""

    def measure(block: Floats) -> Floats:
        return np.column_stack([novelty.measure(encoded := scaling.encoding.apply(block)), novelty.directions(encoded)])

    with np.errstate(all="ignore"):
        return np.fmin(in_blocks(measure, rows, max(scaling.room, novelty.flats.room)), np.inf)


def _test_as_strangers(squares: Floats, held: Signals) -> Floats:
    p_values, targets = np.full(len(squares), np.nan), held.targets
    some = at_most(np.flatnonzero(held.weights), _MOST_RIVALS)
    for target in np.unique(targets):
        if len(others := some[targets[some] != target]):
            rivals, strangers = (
                np.delete(squares[rows], target, 1).min(axis=1) for rows in (others, targets == target)
            )
            table = tabulate(rivals, held.groups[others], held.weights[others])
            p_values[targets == target] = look_up(strangers, table, P_VALUES)
    return p_values


def fit_plain_novelty(data: LabelledRows, scaling: Scaler) -> tuple[Novelty, dict[str, Any]]:
    """Gives a test and its report for rows too few to split. It measures from the classes' means.

    The limits are by the distance to the mean of all rows, which a row's own part can be taken out of exactly.
    """
    rows, targets, classes, each = scaling.apply(data.rows), data.targets, len(data.classes), np.arange(len(data.rows))
    means, away = fit_clusters(rows, targets, 0 * each, 0), center(rows)[1] * len(rows) / (len(rows) - 1)
    squares, gains = np.tile(np.vecdot(away, away)[:, None], classes), np.outer([1.0, 0.0], np.ones(classes))
    novelty = Novelty(scaling.steps, means.flats(0, 0.0), means.unit_classes, gains, P_VALUES, P_VALUES)
    held = Signals(squares, squares, targets, each, np.ones(len(rows)))
    return set_limits(novelty, held), _report("training_rows", each) | {"rates": []}


def _report(source: str, groups: Indices) -> dict[str, Any]:
    samples = len(np.unique(groups))
    return {
        "source": source,
        "held_out": source != "training_rows",
        "rows": len(groups),
        "smallest_p_value_by_rank": 1 / (samples + 1),
        "tail": "pareto",
        "tail_decides_default_alpha": samples + 1 < 100,
    }


def describe_rows(
    rows: Floats,
    targets: Indices,
    groups: Indices | None,
    sizes: Indices,
    least_slack: float = _LEAST_SLACK,
    dimension: int = _DIMENSION,
) -> tuple[Flats, Indices]:
    """Gives soft flats through each class's clusters, and the class of each.

    The number of clusters goes by the classes' whole `sizes`, or a fold would have fewer than the final fit.
    """
    classes, random = int(np.count_nonzero(sizes)), np.random.default_rng(0)
    most = max(1, min(max(_UNITS_PER_CLASS * classes, _FEWEST_UNITS), _MOST_UNITS) // classes)
    labels = np.empty(len(rows), dtype=np.intp)
    for target in np.unique(targets):
        members = np.flatnonzero(targets == target)
        found = k_means(rows, members, min(most, max(1, int(sizes[target]) // _ROWS_PER_UNIT)), 1, random)
        labels[members] = merge_small(rows, groups, members, found)
    clusters = fit_clusters(rows, targets, labels, dimension)
    slack = max(clusters.spread, least_slack)
    # A tight cluster is stricter than a loose one, but only by half, as its few rows may be tight by chance.
    explained = (np.square(clusters.variances) / (clusters.variances + slack)).sum(axis=1)
    typical = np.maximum(clusters.scatters - explained, SMALLEST_SQUARE)
    pooled = np.average(typical, weights=clusters.sizes)
    gains = np.sqrt(pooled * (clusters.sizes + 10) / (typical * clusters.sizes + 10 * pooled))
    return replace(clusters.flats(dimension, slack), gains=gains), clusters.unit_classes
