"""Testing a batch of rows against a baseline.

Every test compares two shares: of the training rows, and of the batch, that lie above a cut. So it holds for any
distribution, and both sides count as the samples that they are.
"""

import math
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearplane.data import Flags, Floats, Indices, row_blocks
from nearplane.drift.baseline import DriftBaseline, Shares, find_owners, mean_size, summarize, watch
from nearplane.preprocessing import Encoding

LEVEL = 0.01
"""The p-value at or below which a batch has drifted."""

Change = Literal["mean", "spread", "gaps", "category", "unseen", "pattern"]

_FAMILIES = 3
"""Of tests: the features, the pattern and novelty."""
_LARGEST = 1e140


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
    """`samples` is how many independent rows the batch is worth, at the least."""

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
    return Drift(float(min(pattern, p_values.min(), far_out)), float(pattern), samples, moved)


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
