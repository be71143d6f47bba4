"""The numbers behind the report's figures. A plot's coordinates run from 0 to 1, and the template draws them."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nearplane.steps.axis import find_axes

_MOST_BARS = 20
_MOST_POINTS = 600


def points(xs: Sequence[float], ys: Sequence[float], width: int, height: int) -> str:
    """For an SVG polyline, whose y runs downwards."""
    return " ".join(f"{x * width:.1f},{(1 - y) * height:.1f}" for x, y in zip(xs, ys, strict=False))


def commonest_mistakes(confusion: Mapping[str, Any], most: int) -> list[tuple[int, object, object]]:
    """Each one's count, true class and given class."""
    classes = confusion["classes"]
    mistakes = (
        (number, actual, given)
        for row, (actual, counts) in enumerate(zip(classes, confusion["counts"], strict=False))
        for column, (given, number) in enumerate(zip(classes, counts, strict=False))
        if number and row != column
    )
    return heapq.nlargest(most, mistakes, key=lambda mistake: mistake[0])


def leading_features(features: Sequence[Mapping[str, Any]], shares: Sequence[float]) -> list[tuple[str, float]]:
    named = [(feature["name"], share) for feature, share in zip(features, shares, strict=True) if share > 0]
    return heapq.nlargest(_MOST_BARS, named, key=lambda pair: pair[1])


def along_axis(features: Sequence[Mapping[str, Any]], shares: Sequence[float]) -> dict[str, Any] | None:
    """The importance of a spectrum's columns, or None if the features are no spectrum."""
    axes = find_axes([feature["name"] for feature in features])
    if not axes or len((axis := axes[0]).places) <= _MOST_BARS:
        return None
    values, (first, last) = np.asarray(shares)[axis.columns], axis.places[[0, -1]]
    if values.max() <= 0:
        return None
    # A run of columns is drawn as its highest, so that no peak is lost.
    starts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
    return {
        "xs": ((axis.places[starts] - first) / (last - first)).tolist(),
        "ys": (np.maximum.reduceat(values, starts) / values.max()).tolist(),
        "x_ticks": [f"{place:.5g}" for place in np.linspace(first, last, 5)],
        "y_ticks": [f"{100 * share:.2g}%" for share in np.linspace(0, values.max(), 3)],
        "unit": axis.unit,
    }
