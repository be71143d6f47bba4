"""Rows and labels, in the one form that training and classifying take, and ways to take some of them."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.errors import InvalidInput, Notice

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Label = int | bool | str
GroupSource = Literal["given", "column", "names", "copies", "order", "values"]

LARGEST_VALUE = 1e100
"""The largest magnitude of a value. Beyond it, sums of squares would come close to overflow."""

UNLABELLED = "target"
"""The class of rows that came without labels, to be learnt as one class."""

UNSEEN = -1.0
"""Stands in a categorical column for a category that the feature doesn't list."""

MOST_CATEGORIES = 1000
_COMMON = 10
"""Of too many categories, one with fewer rows than this gets no column of its own."""

BLOCK_VALUES = 1 << 18
"""How many values a temporary array holds, about, where rows are worked through in blocks."""


_Item = TypeVar("_Item", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Shared:
    """A value that threads share. It is pickled by its fields, since another thread may be filling its caches."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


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
    numbers the known sub-classes; the same number in two classes is two sub-classes. `weights` (rows,)
    are above 0 with mean 1, and None where all rows count alike. `unused` are the features that were
    emptied on purpose. `groups_from` and `groups_cross` are set where samples that were found joined the groups.
    """

    features: tuple[Feature, ...]
    rows: Floats
    classes: tuple[Label, ...]
    targets: Indices
    groups: Indices | None = None
    subclasses: Indices | None = None
    weights: Floats | None = None
    unused: tuple[int, ...] = ()
    groups_from: tuple[GroupSource, ...] = ()
    groups_cross: bool = False

    @property
    def group_sources(self) -> tuple[GroupSource, ...]:
        return self.groups_from or (() if self.groups is None else ("given",))

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self.targets)) if self.weights is None else self.weights

    @cached_property
    def class_totals(self) -> Floats:
        """(classes,): the sum of each class's weights."""
        return np.bincount(self.targets, self.row_weights, len(self.classes)).astype(np.float64)

    @cached_property
    def indicators(self) -> Floats:
        """(rows, classes): 1 for a row's own class, and 0 for the others."""
        return np.eye(len(self.classes))[self.targets]

    def with_class_totals(self, totals: Floats) -> Self:
        """The same rows, weighted so that the classes stand in these (classes,) proportions."""
        weights = self.row_weights * totals[self.targets] / self.class_totals[self.targets]
        return replace(self, weights=weights / weights.mean())

    def with_class_first(self, target: int) -> Self:
        order = np.r_[target, np.delete(np.arange(len(self.classes)), target)]
        return replace(self, classes=tuple(self.classes[at] for at in order), targets=np.argsort(order)[self.targets])

    def take(self, chosen: Indices) -> Self:
        """The rows at these positions, with the same features and classes. Weighted classes keep their proportions."""
        taken = replace(
            self,
            rows=self.rows[chosen],
            targets=self.targets[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            subclasses=None if self.subclasses is None else self.subclasses[chosen],
            weights=None if self.weights is None else self.weights[chosen],
        )
        return taken if self.weights is None else taken.with_class_totals(self.class_totals)

    def sample(self, most: int) -> Self:
        """All the rows, or always the same random `most` of them."""
        return self if len(self.rows) <= most else self.take(at_most(np.arange(len(self.rows)), most))

    def without(self, left_out: Indices) -> Self:
        return self.take(np.delete(np.arange(len(self.rows)), left_out)) if len(left_out) else self


def row_blocks(count: int, width: int) -> Iterator[slice]:
    """Cut `count` rows, each of which needs `width` temporary values, into blocks of bounded size."""
    step = max(16, BLOCK_VALUES // max(1, width))
    return (slice(start, start + step) for start in range(0, count, step))


def in_blocks(function: Callable[[Floats], Floats], rows: Floats, width: int) -> Floats:
    """Gives `function(rows)`, worked out in blocks. The function needs `width` temporary values for each row."""
    if len(rows) * width <= BLOCK_VALUES:
        return function(rows)
    first, *others = row_blocks(len(rows), width)
    part = function(rows[first])
    results = np.empty((len(rows), *part.shape[1:]))
    results[first] = part
    for block in others:
        results[block] = function(rows[block])
    return results


def varying_features(data: LabelledRows) -> Flags:
    """Which features take more than one value. A gap is no value of a number, but is one of a category."""
    varies: Flags = np.fmax.reduce(data.rows, axis=0) > np.fmin.reduce(data.rows, axis=0)
    for index, feature in enumerate(data.features):
        if feature.categories is not None:
            varies[index] = np.ptp(np.nan_to_num(data.rows[:, index], nan=UNSEEN)) > 0
    return varies


def pool_rare_categories(data: LabelledRows, most: int = MOST_CATEGORIES) -> tuple[LabelledRows, list[Notice]]:
    """Cuts each feature that has over `most` categories down to its common ones. The others become UNSEEN."""
    features, rows, notices = list(data.features), data.rows, list[Notice]()
    for index, feature in enumerate(data.features):
        if len(names := feature.categories or ()) <= most:
            continue
        rows = rows if notices else rows.copy()
        known = np.flatnonzero(rows[:, index] >= 0)
        counts = np.bincount(codes := rows[known, index].astype(np.intp), minlength=len(names))
        kept = np.sort(np.argsort(-counts, kind="stable")[: np.clip(np.sum(counts >= _COMMON), 1, most)])
        rows[known, index] = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), UNSEEN)
        features[index] = Feature(feature.name, tuple(names[code] for code in kept))
        detail = (
            f"{feature.name!r} has {len(names):,} categories, so only the {len(kept):,} commonest were kept; the "
            f"others, in {len(known) - counts[kept].sum():,} rows, count as one, together with any that is new"
        )
        notices.append(Notice("rare_categories", detail, column=feature.name))
    return replace(data, features=tuple(features), rows=rows), notices


def check_trainable(data: LabelledRows, needs_rivals: bool = True) -> None:
    """Refuse data from which a method can't learn. Quick enough to run before a job is accepted."""
    count = len(data.rows)
    if count == 0:
        raise InvalidInput("no_rows", "the data has no rows; training needs rows of at least 2 classes")
    if not data.features:
        raise InvalidInput("no_features", "the data has no feature; it needs a column beside the label")
    if data.rows.shape != (len(data.targets), len(data.features)):
        raise InvalidInput(
            "wrong_shape",
            f"the rows have shape {data.rows.shape}, but there are {len(data.targets)} labels "
            f"and {len(data.features)} features",
        )
    if needs_rivals and data.targets.min() == data.targets.max():
        raise InvalidInput(
            "one_class",
            f"every row ({count} in all) has the class {data.classes[data.targets[0]]!r}; training needs "
            "at least 2 classes, so check the label column",
        )
    if max(np.fmax.reduce(data.rows, axis=None), -np.fmin.reduce(data.rows, axis=None)) > LARGEST_VALUE:
        row, column = np.argwhere(np.abs(data.rows) > LARGEST_VALUE)[0]
        raise InvalidInput(
            "value_too_large",
            f"row {row + 1} has {data.rows[row, column]:g} for {data.features[column].name!r}; values may "
            f"be at most {LARGEST_VALUE:g} in size, so rescale the column",
        )
    if not varying_features(data).any():
        raise InvalidInput(
            "no_variation",
            f"no feature (of {len(data.features)}) varies over the {count} rows, so nothing tells the "
            "classes apart; add a feature that does",
        )


def describe_data(data: LabelledRows) -> dict[str, Any]:
    """Gives what a report says of the data. Its hash is the same in whatever form the rows were sent."""
    digest = hashlib.sha256(msgspec.json.encode([data.features, data.classes]))
    digest.update(np.ascontiguousarray(data.rows, dtype="<f8").data)
    for numbers in (data.targets, data.groups, data.subclasses):
        digest.update(b"-" if numbers is None else numbers.astype("<i8").tobytes())
    if data.weights is not None:
        digest.update(data.weights.astype("<f8").tobytes())
    return {"data_hash": digest.hexdigest(), "rows": len(data.rows)}


def at_most(values: NDArray[_Item], most: int) -> NDArray[_Item]:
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
