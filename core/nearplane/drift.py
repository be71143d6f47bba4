"""Whether new rows still look like the training rows, of which a model keeps shares, means and deviations.

Every test compares two shares: of the training rows, and of the batch, that lie above a cut. So it holds for any
distribution, and both sides count as the samples that they are.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearplane.data import UNSEEN, Flags, Floats, Indices, row_blocks
from nearplane.encoding import Encoding
from nearplane.format import Stored, require
from nearplane.steps.columns import SoftClip
from nearplane.steps.spectral import Banded, Cut

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 5000, 200, 1_000_000
_CLIPPED = 0.02
_Count = Annotated[float, Field(ge=1, le=1e12)]

LEVEL = 0.01
"""The p-value at or below which a batch has drifted."""

Change = Literal["mean", "spread", "gaps", "category", "unseen", "pattern"]

_FAMILIES = 3
"""Of tests: the features, the pattern and novelty."""
_LARGEST = 1e140


class Shares(Stored):
    """For each of some tests, the share of the training rows whose value in a column lies `above` a cut.

    `kinship` is the correlation, in that column, of two rows of one group. Of the `rows`, each is in a group of
    `group_size` and is one of `copies` equal rows, on average.
    """

    columns: Annotated[Indices, "tests"]
    cuts: Annotated[Floats, "tests"]
    above: Annotated[Floats, "tests"]
    kinship: Annotated[Floats, "tests"]
    rows: _Count
    group_size: _Count
    copies: _Count

    def check(self, name: str, width: int) -> None:
        self.check_shapes()
        shares = np.r_[self.above, self.kinship]
        in_range = ((self.columns >= 0) & (self.columns < width)).all() and ((shares >= 0) & (shares <= 1)).all()
        require(0 < len(self.columns) <= 16 * width and in_range, f"{name} has a value out of range")


class Pattern(Stored):
    """How the encoded columns vary together.

    `axes` are their principal axes, with the `deviations` along them. `directions` tell a class from the rest.
    """

    center: Annotated[Floats, "columns"]
    factor: Annotated[Floats, "columns"]
    axes: Annotated[Floats, "axes", "columns"]
    deviations: Annotated[Floats, "axes"]
    directions: Annotated[Floats, "classes", "columns"]

    def standardize(self, encoded: Floats) -> Floats:
        return SoftClip().apply((encoded - self.center) * self.factor)

    def measure(self, encoded: Floats) -> Floats:
        """(rows, columns) to each row's squared distances from and within the axes, and its place along each line."""
        rows = self.standardize(encoded)
        along = rows @ self.axes.T
        across = np.maximum(np.vecdot(rows, rows) - np.vecdot(along, along), 1e-9)
        along /= self.deviations
        return np.column_stack([across, np.vecdot(along, along), rows @ self.directions.T, along])

    def residuals(self, encoded: Floats) -> Floats:
        """(rows, columns): how far each column is from what the others predict, by a ridge regression on them."""
        rows = self.standardize(encoded)
        return np.asarray(
            rows - (rows @ self.axes.T * (1 - np.square(self.deviations[-1] / self.deviations))) @ self.axes
        )


class DriftBaseline(Stored):
    """`means`, `deviations` and `column_shares` are of the columns that `watch` gives.

    `pattern_shares` are of what `pattern` measures, in rows that it was not fitted to. So are `residual_shares` and
    `residual_moments`, the means and deviations, of its residuals. Where `repeats_are_natural`, as with a
    few categories, equal rows are no sign that a sample was sent twice. `group_size` is of all the training rows, of
    which the shares may have seen a sample.
    """

    means: Annotated[Floats, "watched"]
    deviations: Annotated[Floats, "watched"]
    column_shares: Shares
    pattern: Pattern
    pattern_shares: Shares
    residual_shares: Shares
    residual_moments: Annotated[Floats, 2, "columns"]
    repeats_are_natural: bool
    group_size: _Count

    def check(self, encoding: Encoding) -> None:
        watched, width, pattern = len(find_owners(encoding)), encoding.width, self.pattern
        self.check_shapes(watched=watched, columns=width)
        pattern.check_shapes(columns=width)
        lines = len(pattern.axes) + len(pattern.directions)
        require(len(pattern.axes) > 0 and lines <= 100, "its pattern has no axes, or too many")
        require((pattern.deviations > 0).all(), "its pattern's deviations must be positive")
        for name, columns in {"column_shares": watched, "pattern_shares": 2 + lines, "residual_shares": width}.items():
            getattr(self, name).check(name, columns)

    def find_constants(self, encoding: Encoding) -> dict[int, float]:
        """Give the one value of each feature that is unused as it never varied. An id's values were all missing."""
        has_values = self.means[encoding.width :][: len(encoding.features)] < 1
        unused = np.flatnonzero(~encoding.used & encoding.reached & has_values).tolist()
        kinds = {at: encoding.features[at].categories for at in unused}
        return {at: 0.0 if kind else float(encoding.fill[at]) for at, kind in kinds.items() if len(kind or "1") == 1}


def most_rows(encoding: Encoding) -> int:
    """How many rows stand for the training data, and for a batch."""
    return int(np.clip(_MOST_VALUES // max(encoding.width, len(encoding.features)), _FEWEST_ROWS, _MOST_ROWS))


def watch(encoding: Encoding, rows: Floats) -> Floats:
    """The encoded columns, then a 0/1 column for each feature's gaps, and one for each category's unseen values."""
    categorical = np.delete(rows, encoding.numeric, axis=1)
    return np.concatenate([encoding.apply(rows), np.isnan(rows), categorical == UNSEEN], axis=1)


def find_owners(encoding: Encoding) -> Indices:
    """The feature behind each column that `watch` gives. A difference goes to the first of its two."""
    numeric, every = encoding.numeric, np.arange(len(encoding.features))
    for step in encoding.steps:
        kept = step.kept if isinstance(step, Cut) else step.sources[:, 0] if isinstance(step, Banded) else slice(None)
        numeric = numeric[kept][: step.width(len(numeric))]
    indicators = np.repeat(every, [len(feature.categories or ()) for feature in encoding.features])
    return np.concatenate([numeric, indicators, every, np.delete(every, encoding.numeric)])


def summarize(encoding: Encoding, rows: Floats, watched: Floats) -> tuple[Floats, Floats]:
    """Each watched column's mean and deviation. Those of numbers leave gaps out, and draw the furthest values in."""
    width = encoding.numeric_width
    ordered = np.sort(np.where(np.isnan(rows)[:, find_owners(encoding)[:width]], np.nan, watched[:, :width]), axis=0)
    known = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0), 1)
    clipped = np.where(known < 10, 0, np.ceil(_CLIPPED * known)).astype(np.intp)
    low, high = ordered[clipped, np.arange(width)], ordered[known - 1 - clipped, np.arange(width)]
    # In a column that is nearly constant, the few other values are all there is to see.
    away = np.where(low < high, np.clip(ordered, low, high), ordered) - low
    means = np.nansum(away, axis=0) / known
    deviations = np.sqrt(np.nansum(np.square(away - means), axis=0) / known)
    means += np.nan_to_num(low)
    return np.r_[means, watched[:, width:].mean(axis=0)], np.r_[deviations, watched[:, width:].std(axis=0)]


def mean_size(keys: Indices) -> float:
    """How many rows share a row's key, on average over the rows."""
    return float(np.square(np.unique(keys, return_counts=True)[1]).sum() / len(keys))


@dataclass(frozen=True)
class Moved:
    """`shift` is the size of the `change`, in the training rows' deviations. `category` is the one that changed."""

    feature: str
    shift: float
    p_value: float
    change: Change
    category: str | None


@dataclass(frozen=True)
class Drift:
    """`samples` is the batch's effective sample size, at the least."""

    p_value: float
    pattern_p_value: float
    samples: int
    features: list[Moved]

    @property
    def drifted(self) -> bool:
        return self.p_value <= LEVEL


def compare(
    baseline: DriftBaseline, encoding: Encoding, rows: Floats, novelty: Floats, groups: Indices | None = None
) -> Drift:
    """`novelty` has the rows' own p-values. Without `groups`, the rows are taken to be grouped as in training."""
    owners = find_owners(encoding)
    hashes = np.array([zlib.crc32(row.tobytes()) for row in np.nan_to_num(rows + 0.0, nan=_LARGEST)])
    copies = 1.0 if baseline.repeats_are_natural else mean_size(hashes)
    size = min(baseline.group_size, len(rows)) if groups is None else mean_size(groups)
    listed = np.intersect1d(owners[: encoding.width], np.flatnonzero(encoding.used))

    def test_features(known: Shares, values: Floats) -> Floats:
        p_values = np.ones(len(encoding.features))
        by_feature = _combine(_test(known, values, size, copies), owners[known.columns], len(p_values))
        p_values[listed] = _adjust(by_feature[listed])
        return p_values

    with np.errstate(all="ignore"):
        watched = np.clip(np.nan_to_num(watch(encoding, rows)), -_LARGEST, _LARGEST)
        p_values, encoded = test_features(baseline.column_shares, watched), watched[:, : encoding.width]
        measured, shares = baseline.pattern.measure(encoded), baseline.pattern_shares
        pattern = _adjust(_combine(_test(shares, measured, size, copies), shares.columns, measured.shape[1])).min()
        moved = _describe(baseline, encoding, *summarize(encoding, rows, watched), p_values, listed)
        # Each feature can stay in its range while some part from the others, as when a spectrum slips along its axis.
        if pattern <= LEVEL < p_values.min():
            residuals = baseline.pattern.residuals(encoded)
            if (parted := test_features(baseline.residual_shares, residuals)).min() <= p_values.min():
                moved = _describe_residuals(baseline, encoding, residuals, parted, listed)
    # Twice the median of p-values is one too, however the rows depend on each other. It serves a handful of rows.
    far_out = _FAMILIES * 2 * np.quantile(novelty, 0.5, method="higher")
    samples = round(len(rows) / max(size, copies))
    woken = _test_constants(baseline, encoding, rows, size, copies)
    p_value = min(pattern, p_values.min(), far_out, *(one.p_value for one in woken))
    return Drift(float(p_value), float(pattern), samples, [*woken, *moved])


def _test_constants(
    baseline: DriftBaseline, encoding: Encoding, rows: Floats, group_size: float, copies: float
) -> list[Moved]:
    """Give the constant features that now take other values. Having no deviation, each shifts in its own units."""
    constants = baseline.find_constants(encoding)
    values, count = np.array([*constants.values()]), len(constants)
    offsets = np.clip(np.nan_to_num(rows[:, list(constants)] - values), -_LARGEST, _LARGEST)
    differs = (np.abs(offsets) > 1e-6 * np.abs(values)).astype(np.float64)
    if not differs.any():
        return []
    known = baseline.column_shares
    tests = np.arange(count), np.full(count, 0.5), np.zeros(count), np.ones(count)
    never = Shares(*tests, known.rows, known.group_size, known.copies)
    p_values, moved = _adjust(_test(never, differs, group_size, copies)), []
    for column, at in enumerate(constants):
        feature, p_value = encoding.features[at], float(p_values[column])
        if p_value <= LEVEL and feature.categories is None:
            moved.append(Moved(feature.name, float(offsets[:, column].mean()), p_value, "mean", None))
        elif p_value <= LEVEL:
            moved.append(Moved(feature.name, 2 * math.asin(differs[:, column].mean() ** 0.5), p_value, "unseen", None))
    return moved


def _describe(
    baseline: DriftBaseline, encoding: Encoding, means: Floats, deviations: Floats, p_values: Floats, listed: Indices
) -> list[Moved]:
    """Each feature's largest change, the largest first. Short of drift, a number's is that of its mean."""
    numbers, owners = slice(encoding.numeric_width), find_owners(encoding)
    shares = slice(encoding.numeric_width, None)
    old, sizes = baseline.deviations[numbers], np.abs(baseline.means[numbers])
    scale = np.where(old > 1e-9 * sizes, old, np.where(sizes > 0, sizes, 1.0))
    # Cohen's h, which measures the change of a share as a deviation does that of a mean.
    angles = 2 * np.arcsin(np.sqrt(means[shares])) - 2 * np.arcsin(np.sqrt(baseline.means[shares]))
    gaps = encoding.width + owners[numbers]
    scale[(means[gaps] == 1) | (baseline.means[gaps] == 1)] = np.inf
    shifts = np.r_[(means - baseline.means)[numbers] / scale, angles, (deviations[numbers] - old) / scale]
    shifts, owners = np.clip(np.nan_to_num(shifts), -_LARGEST, _LARGEST), np.r_[owners, owners[numbers]]
    changes: list[tuple[Change, str | None]] = [("mean", None)] * len(old)
    changes += [("category", name) for feature in encoding.features for name in feature.categories or ()]
    changes += [("gaps", None)] * len(encoding.features)
    changes += [("unseen", None)] * (len(means) - len(changes))
    changes += [("spread", None)] * len(old)
    eligible = np.isin(owners, listed) & ((np.arange(len(owners)) < encoding.width) | (p_values[owners] <= LEVEL))
    return [
        Moved(encoding.features[owners[at]].name, float(shifts[at]), float(p_values[owners[at]]), *changes[at])
        for at in _rank(shifts, owners, eligible)
    ]


def _describe_residuals(
    baseline: DriftBaseline, encoding: Encoding, residuals: Floats, p_values: Floats, listed: Indices
) -> list[Moved]:
    """By the change of their mean, or of their spread if that grew by more."""
    (means, deviations), owners = baseline.residual_moments, np.tile(find_owners(encoding)[: encoding.width], 2)
    changes = np.array([residuals.mean(axis=0) - means, np.maximum(residuals.std(axis=0) - deviations, 0)])
    shifts = np.clip(np.nan_to_num(changes / np.where(deviations > 1e-9, deviations, 1)), -_LARGEST, _LARGEST).ravel()
    return [
        Moved(encoding.features[owners[at]].name, float(shifts[at]), float(p_values[owners[at]]), "pattern", None)
        for at in _rank(shifts, owners, np.isin(owners, listed))
    ]


def _rank(shifts: Floats, owners: Indices, eligible: Flags) -> Indices:
    """The place of each owner's largest shift, the largest first. Of two categories that trade, the one that grew."""
    order = np.flatnonzero(eligible)[np.lexsort((shifts[eligible] < 0, -np.abs(shifts[eligible]).round(12)))]
    return order[np.sort(np.unique(owners[order], return_index=True)[1])]


def _test(known: Shares, values: Floats, group_size: float, copies: float) -> Floats:
    """Each share's two-sided p-value: the likelihood ratio with Yates's correction, which is close to Fisher's test."""
    blocks = row_blocks(len(values), len(known.cuts))
    above = sum((values[block][:, known.columns] > known.cuts).sum(axis=0) for block in blocks) / len(values)
    old = known.rows / np.maximum(1 + (known.group_size - 1) * known.kinship, known.copies)
    new = len(values) / np.maximum(1 + (group_size - 1) * known.kinship, copies)
    pooled = (old * known.above + new * above) / (old + new)
    excess = np.sign(above - pooled) * np.maximum(new * np.abs(above - pooled) - 0.5, 0)
    expected = np.array([new * pooled, new * (1 - pooled), old * pooled, old * (1 - pooled)])
    found = expected + np.outer([1, -1, -1, 1], excess)
    half_ratio = (found * np.log(np.maximum(found, 1e-12) / np.maximum(expected, 1e-12))).sum(axis=0)
    return np.array([math.erfc(value) for value in np.sqrt(np.maximum(half_ratio, 0)).tolist()])


def _combine(p_values: Floats, owners: Indices, count: int) -> Floats:
    """For each of so many owners, Bonferroni's p-value of its tests."""
    least = np.ones(count)
    np.minimum.at(least, owners, p_values * np.bincount(owners)[owners])
    return least


def _adjust(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's, for one of the families. The least of them is Simes's p-value of the whole."""
    order = np.argsort(-p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return np.minimum(_FAMILIES * adjusted, 1)
