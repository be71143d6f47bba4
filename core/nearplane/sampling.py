"""Choosing some of many rows or steps."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Indices

Value = TypeVar("Value", bound=np.generic)


def at_most(values: NDArray[Value], most: int) -> NDArray[Value]:
    """All the rows, or a random `most` of them. Arrays of one length give up the same rows."""
    if len(values) <= most:
        return values
    return values[np.random.default_rng(0).choice(len(values), most, replace=False)]


def rank_within_classes(order: Indices, targets: Indices) -> tuple[Indices, Indices]:
    """The rows of `order`, class by class, and how many of its class come before each."""
    by_class = order[np.argsort(targets[order], kind="stable")]
    return by_class, np.arange(len(order)) - np.searchsorted(targets[by_class], targets[by_class])


def spread_evenly(last: int, most: int) -> list[int]:
    """At most `most` whole numbers from 0 to `last`, with both ends."""
    return sorted({round(value) for value in np.linspace(0, last, min(most, last + 1)).tolist()})
