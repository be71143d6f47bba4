"""How far an accuracy, or a difference of two, may be off by chance. Rows of one group may err together."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from nearplane.data import Flags, Floats, Indices

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)

_UNSEEN_GROUPS = 0.1
"""The design effect counts this much of a further group that fails as a whole, which a small sample easily misses."""


def accuracy_interval(right: Flags, groups: Indices | None) -> list[float]:
    """Wilson's interval, for as many independent rows as these are worth."""
    share, count = float(right.mean()), float(len(right))
    if groups is not None:
        hits, sizes = _sum_by_group(right, groups)
        size = float(sizes @ sizes) / count
        spread = np.square(hits - share * sizes).sum() + _UNSEEN_GROUPS * size**2
        effect = spread / (count * share * (1 - share) + _UNSEEN_GROUPS * size)
        # The spread of a few groups is itself unsure: this is about Student's widening, and none for lone rows.
        count /= min(1 + max(effect - 1, 0) * (1 + 4 * size / count), size)
    middle = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = (float((middle + side * reach) / (1 + _Z**2 / count)) for side in (-1, 1))
    return [low if share > 0 else 0.0, high if share < 1 else 1.0]


def compare_paired(baseline: Flags, candidate: Flags, groups: Indices | None) -> dict[str, Any]:
    """Test two models' accuracies, from which of the same rows each has right.

    This is McNemar's test with its continuity correction, on each group's net gain. The interval holds the
    differences that the same test would not reject, so the two agree.
    """
    gains, sizes = _sum_by_group(candidate.astype(np.int8) - baseline, groups)
    count, difference = len(baseline), float(gains.sum() / len(baseline))
    step = np.abs(gains[gains != 0]).min() if gains.any() else 1.0

    def deviation(supposed: Floats) -> Floats:
        variance = gains @ gains - 2 * supposed * (gains @ sizes) + supposed**2 * (sizes @ sizes)
        # A true difference takes rows on which the two disagree, even if none was seen.
        least = count * np.abs(supposed) * (1 - np.abs(supposed))
        excess = np.maximum(np.abs(difference - supposed) * count - step, 0)
        return np.asarray(excess / np.sqrt(np.maximum(variance, least).clip(1e-12)))

    def bound(side: int) -> float:
        away = np.r_[0, np.geomspace(1e-7, 2, 10_000), max(-side * difference, 0)]
        supposed = np.clip(difference + side * np.sort(away), -1, 1)
        return float(supposed[np.logical_and.accumulate(deviation(supposed) <= _Z)][-1])

    p_value = math.erfc(deviation(np.zeros(1))[0] / math.sqrt(2))
    verdict = "unclear" if p_value >= LEVEL else "better" if difference > 0 else "worse"
    return {"difference": difference, "interval": [bound(-1), bound(1)], "p_value": p_value, "verdict": verdict}


def _sum_by_group(values: np.ndarray[Any, Any], groups: Indices | None) -> tuple[Floats, Floats]:
    """Each group's sum, and its size."""
    numbers = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return np.bincount(numbers, values).astype(np.float64), np.bincount(numbers).astype(np.float64)
