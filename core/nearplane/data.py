"""Rows and labels, in the one form that training and classifying take."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Label = int | bool | str

LARGEST_VALUE = 1e100
"""The largest magnitude of a value. Beyond it, sums of squares would come close to overflow."""

UNSEEN = -1.0
"""Stands in a categorical column for a category that the feature doesn't list."""


@dataclass(frozen=True)
class Feature:
    """An input column. A categorical one lists its categories; a numeric one has None."""

    name: str
    categories: tuple[str, ...] | None = None

    @property
    def kind(self) -> Literal["numeric", "categorical"]:
        return "numeric" if self.categories is None else "categorical"


@dataclass(frozen=True)
class LabelledRows:
    """Rows with their classes.

    `rows` is (rows, features). NaN is a missing value, and a categorical value is its index in the
    feature's categories, or UNSEEN. `targets` (rows,) indexes `classes`. Rows that are scored against a
    model have its features, and its classes followed by any that it doesn't know.

    `groups` (rows,) numbers the sets of rows that must stay together in a split. `subclasses` (rows,)
    numbers the known sub-classes; the same number in two classes is two sub-classes.
    """

    features: tuple[Feature, ...]
    rows: Floats
    classes: tuple[Label, ...]
    targets: Indices
    groups: Indices | None = None
    subclasses: Indices | None = None
