"""Summing the training rows up, for the drift test."""

from dataclasses import replace

import numpy as np

from nearplane.data import UNSEEN, Floats, Indices, LabelledRows, at_most, rank_within_classes
from nearplane.drift import DriftBaseline, Pattern, Shares, mean_size, most_rows, summarize, watch
from nearplane.encoding import Encoding
from nearplane.groups import link_groups, number_duplicates
from nearplane.model import Model
from nearplane.training.axes import leading_axes
from nearplane.training.validation import deal_folds

_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MEDIAN = np.array([0.5])
_ROUNDING = 1e-6
"""A value that went through 32 bits must stay on its side of a cut."""

_RUN = 6
_MOST_PATTERN_ROWS = 300
_MOST_AXES = 20
_MOST_DIRECTIONS = 8


def add_baseline(model: Model, data: LabelledRows, encoded: Floats | None = None) -> Model:
    """Rows count alike whatever their weights, as those of a batch will. `encoded` stands in for their encoding."""
    encoding = model.encoding
    groups = np.arange(len(data.rows)) if data.groups is None or np.ptp(data.groups) == 0 else data.groups
    chosen = _choose_rows(groups, most_rows(encoding))
    with np.errstate(all="ignore"):
        given = None if encoded is None else encoded[chosen]
        baseline = _fit_baseline(data.take(chosen), groups[chosen], mean_size(groups), encoding, given)
    return replace(model, baseline=baseline)


def _choose_rows(groups: Indices, most: int) -> Indices:
    """At random, but in runs from one group, which show how alike a group's rows are."""
    random = np.random.default_rng(0)
    if len(groups) <= most:
        return np.arange(len(groups))
    by_group, places = rank_within_classes(random.permutation(len(groups)), groups)
    runs = np.cumsum(places % _RUN == 0)
    return by_group[np.argsort(random.random(runs[-1] + 1)[runs], kind="stable")[:most]]


def _fit_baseline(
    data: LabelledRows, groups: Indices, group_size: float, encoding: Encoding, given: Floats | None
) -> DriftBaseline:
    count, duplicates = len(data.rows), number_duplicates(data.rows if given is None else given)
    natural = bool(2 * len(np.unique(duplicates)) < count and mean_size(duplicates) > count / 100)
    copies = np.arange(count) if natural else duplicates
    linked = link_groups(copies, groups)

    watched = watch(encoding, data.rows)
    for place, column in enumerate(np.delete(data.rows, encoding.numeric, axis=1).T):
        watched[:, encoding.width + len(data.features) + place] = _met_once(column, linked)
    encoded = watched[:, : encoding.width]
    if given is not None:
        encoded[:] = given

    fitted = at_most(deal_folds(data.targets, linked, np.random.default_rng(0), 2)[0], _MOST_PATTERN_ROWS)
    held = np.flatnonzero(~np.isin(linked, linked[fitted]))
    held = held if len(held) else fitted
    pattern = fit_pattern(encoded[fitted], data.targets[fitted], len(np.unique(linked[fitted])))
    residuals = pattern.residuals(encoded[held])
    return DriftBaseline(
        *summarize(encoding, data.rows, watched),
        _count_shares(watched, encoding.numeric_width, groups, copies),
        pattern,
        _count_shares(measured := pattern.measure(encoded[held]), measured.shape[1], groups[held], copies[held]),
        _count_shares(residuals, encoding.width, groups[held], copies[held], _MEDIAN),
        np.array([residuals.mean(axis=0), residuals.std(axis=0)]),
        natural,
        group_size,
    )


def _met_once(categories: Floats, linked: Indices) -> Floats:
    """1 for a row whose category is unseen, or would be without its group. A new row's is about as often."""
    codes = np.nan_to_num(categories, nan=-1).astype(np.intp) + 1
    holders = np.bincount(np.unique(codes * len(linked) * 2 + linked) // (len(linked) * 2))
    return np.asarray((holders[codes] == 1) & (codes > 0) | (categories == UNSEEN), dtype=np.float64)


def fit_pattern(encoded: Floats, targets: Indices, samples: int) -> Pattern:
    deviations, nothing = encoded.std(axis=0), np.empty((0, encoded.shape[1]))
    varies = deviations > _ROUNDING * np.abs(encoded).max(axis=0) + 1e-100
    plain = Pattern(encoded.mean(axis=0), varies / np.where(varies, deviations, 1), nothing, np.empty(0), nothing)
    rows = plain.standardize(encoded)
    variances, axes = leading_axes(rows, min(_MOST_AXES, (samples + 1) // 2, rows.shape[1]))
    variances = variances + 1e-6
    classes = np.argsort(-np.bincount(targets), kind="stable")[: min(_MOST_DIRECTIONS, len(np.unique(targets)) - 1)]
    # The direction of a class with fewer rows would give them away.
    members = targets == classes[np.bincount(targets)[classes] >= 3, None]
    pulls = (members - members.mean(axis=1, keepdims=True)) @ rows / len(rows)
    # A ridge, under which whatever the axes leave has the variance of the last.
    directions = pulls / variances[-1] + (pulls @ axes.T * (1 / variances - 1 / variances[-1])) @ axes
    return replace(plain, axes=axes, deviations=np.sqrt(variances), directions=directions)


def _count_shares(values: Floats, numeric: int, groups: Indices, copies: Indices, levels: Floats = _LEVELS) -> Shares:
    """The first `numeric` columns are cut at their quantiles and beyond their ends. The others are 0 or 1."""
    count, cuts = len(values), _place_cuts(values[:, :numeric], levels)
    below = np.array([(values[:, :numeric] <= cut).sum(axis=0) for cut in cuts])
    distinct = np.diff(below, axis=0, prepend=-1) > 0
    flags, group_size = values[:, numeric:], mean_size(groups)
    columns = np.r_[np.nonzero(distinct)[1], np.arange(numeric, values.shape[1])]
    kinship = np.ones(values.shape[1])
    if group_size > 1:
        kinship = _correlate_within(np.hstack([sum(values[:, :numeric] > cut for cut in cuts), flags]), groups)
    return Shares(
        columns,
        np.r_[cuts[distinct], np.full(flags.shape[1], 0.5)],
        np.r_[1 - below[distinct] / count, flags.mean(axis=0)],
        kinship[columns],
        count,
        group_size,
        mean_size(copies),
    )


def _place_cuts(values: Floats, levels: Floats) -> Floats:
    """(levels + 2, columns), rounded: among spectra, the largest values of all columns can be one row."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    margin = _ROUNDING * np.abs(middle) + 1e-100
    spread = np.where(high - low > margin, high - low, np.abs(values - middle).mean(axis=0))
    step = np.exp2(np.ceil(np.log2(np.maximum(spread / 8, margin))))
    cuts = np.quantile(values, [0, *levels, 1], axis=0, method="lower")
    cuts = (cuts + np.c_[[-1, *np.ones(len(levels) + 1)]] * (_ROUNDING * np.abs(cuts) + margin)) / step
    return np.asarray(np.vstack([np.floor(cuts[:1]), np.ceil(cuts[1:])]) * step)


def _correlate_within(values: Floats, groups: Indices) -> Floats:
    """Each column's intraclass correlation, by analysis of variance. 1 where nothing shows it."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    if len(sizes) < 2:
        return np.ones(values.shape[1])
    centered = values[order] - values.mean(axis=0)
    among = (1 / sizes) @ np.square(np.add.reduceat(centered, starts))
    within = np.maximum(np.square(centered).sum(axis=0) - among, 0) / (len(values) - len(sizes))
    size = (len(values) - mean_size(groups)) / (len(sizes) - 1)
    # With few groups, the variance among them is taken at one standard error above its estimate.
    between = np.maximum(among / (len(sizes) - 1) * (1 + np.sqrt(2 / (len(sizes) - 1))) - within, 0) / size
    return np.asarray((between + 1e-12) / (between + within + 1e-12))
