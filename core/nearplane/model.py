"""A trained model, and what it says of rows."""

from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearplane.data import CLASSIFYING_VALUES, Feature, Flags, Floats, Indices, Label, Shared, row_blocks
from nearplane.drift.baseline import DriftBaseline
from nearplane.errors import InvalidInput
from nearplane.novelty import Novelty
from nearplane.preprocessing import Preprocessing
from nearplane.units import Flats, Units, activate
from nearplane.views import View

LARGEST_DISTANCE = 1e150
"""Probabilities need the square of a distance, which overflows soon after this."""

_MANY_ROWS = 200


@dataclass(frozen=True, eq=False)
class DeltaLayer:
    """A linear output layer over the activations. `weights` is (units, classes), `bias` (classes,)."""

    weights: Floats
    bias: Floats


@dataclass(frozen=True, eq=False)
class Model(Shared):
    """Units, each of which belongs to a class. A row takes the class of the nearest.

    `unit_classes` (units,) indexes `classes` and never falls, so that a class's units lie side by side.
    `support` (units,) counts the training rows that each unit represents. Without `novelty`, as
    within a fold, no row is novel. Each of `views` adds a squared distance to those of a class's units.
    `baseline` is for the drift test, and has no part in classifying.
    """

    method: str
    classes: tuple[Label, ...]
    preprocessing: Preprocessing
    units: Units
    unit_classes: Indices
    support: Indices
    sigma: float
    temperature: float
    delta: DeltaLayer | None = None
    novelty: Novelty | None = None
    views: tuple[View, ...] = ()
    baseline: DriftBaseline | None = None

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.preprocessing.encoding.features

    @property
    def used(self) -> Flags:
        """For each feature, whether its value has any effect on the result."""
        return self.preprocessing.encoding.used

    @cached_property
    def nbytes(self) -> int:
        """The size of the model's arrays, with those that classifying derives from them."""
        _ = self.classify(np.empty((0, len(self.features)))).p_value
        _ = isinstance(self.units, Flats) and self.units.can_screen
        return _count_bytes(self)

    @property
    def baseline_bytes(self) -> int:
        return _count_bytes(self.baseline)

    @cached_property
    def class_starts(self) -> tuple[Indices, Indices]:
        """The classes that have units, and the first unit of each."""
        return np.unique(self.unit_classes, return_index=True)

    def require_class_p_values(self) -> None:
        if len(self.classes) > 1 and (self.novelty is None or self.novelty.classes is None):
            raise InvalidInput(
                "no_class_p_values",
                "this model was trained by a release that kept no p-values for each class; train it again to have them",
            )

    def classify(self, rows: Floats, first_row: int = 1) -> "Classification":
        """Measure (rows, features) against every unit. `first_row` numbers the rows in an error."""
        self._check_width(rows)
        with np.errstate(all="ignore"):
            distances = self._measure(rows)
        if not distances.max(initial=0.0) < LARGEST_DISTANCE:
            row = first_row + int(np.argmin((distances < LARGEST_DISTANCE).all(axis=1)))
            self.preprocessing.encoding.check_rows(rows[row - first_row, None], row)
            raise InvalidInput(
                "value_too_large",
                f"row {row} is so far from the training data that its distances overflow; check that "
                "its values are on the scale that the model was trained on",
            )
        return Classification(self, rows, distances)

    def find_winners(self, rows: Floats, first_row: int = 1) -> "Classification":
        """As `classify`, and quicker if no distance is asked for. Only close calls are measured in full."""
        self._check_width(rows)
        units = self.units
        if len(rows) < _MANY_ROWS or self.views or self.delta or not (isinstance(units, Flats) and units.can_screen):
            return self.classify(rows, first_row)
        with np.errstate(all="ignore"):
            blocks = row_blocks(len(rows), max(self.values_per_row, units.values_per_row // 2), CLASSIFYING_VALUES)
            parts = [units.screen(self.preprocessing.apply(rows[block])) for block in blocks]
            winners, doubtful = map(np.concatenate, zip(*parts, strict=True))
            if doubtful.any():
                distances = self._measure(rows[doubtful])
                if not distances.max() < LARGEST_DISTANCE:
                    return self.classify(rows, first_row)
                winners[doubtful] = distances.argmin(axis=1)
        return _Winners(self, rows, winners)

    def _check_width(self, rows: Floats) -> None:
        if rows.ndim != 2 or rows.shape[1] != len(self.features):
            raise InvalidInput(
                "wrong_width",
                f"the rows have shape {rows.shape}; the model expects {len(self.features)} values a row",
            )

    @cached_property
    def values_per_row(self) -> int:
        """The size of the largest temporary array before the units, for one row."""
        encoding = self.preprocessing.encoding
        return max([self.preprocessing.values_per_row, *(max(view.widths(encoding)) for view in self.views)])

    def _measure(self, rows: Floats) -> Floats:
        if len(rows) * self.values_per_row <= CLASSIFYING_VALUES:
            return self._measure_block(rows)
        distances = np.empty((len(rows), len(self.units)))
        for block in row_blocks(len(rows), self.values_per_row, CLASSIFYING_VALUES):
            distances[block] = self._measure_block(rows[block])
        return distances

    def _measure_block(self, rows: Floats) -> Floats:
        distances = self.units.distances(self.preprocessing.apply(rows))
        if not self.views:
            return distances
        squares = np.add.reduce([view.squares(self.preprocessing.encoding, rows) for view in self.views])
        return np.asarray(np.sqrt(np.square(distances) + squares.take(self.unit_classes, axis=1)))

    def describe_units(self) -> dict[str, Any]:
        """Everything needed to recompute the model's outputs from a raw row, as plain values."""
        items = [
            {
                "unit": unit,
                "class": self.classes[target],
                "support": int(self.support[unit]),
                "kind": self.units.kind,
                **self.units.describe(unit),
            }
            for unit, target in enumerate(self.unit_classes)
        ]
        delta = None
        if self.delta is not None:
            delta = {"weights": self.delta.weights.tolist(), "bias": self.delta.bias.tolist()}
        views = [view.describe() | {"classes": list(self.classes)} for view in self.views]
        return {
            "preprocessing": self.preprocessing.describe(),
            "items": items,
            **({"views": views} if self.method == "blend" else {}),
            "sigma": self.sigma,
            "temperature": self.temperature,
            "delta": delta,
        }


class Classification:
    """A model's answer for some rows. What isn't needed to name the class is worked out on demand.

    `distances` is (rows, units). For each row, `unit` is the winner, `distance` its distance, and
    `target` the index of the class. `p_value` and `contributions` read the rows again, so leave those as they are.
    """

    def __init__(self, model: Model, rows: Floats, distances: Floats) -> None:
        self.model = model
        self._rows = rows
        self.distances = distances
        self.unit: Indices = distances.argmin(axis=1)
        self.target: Indices = model.unit_classes[self.unit] if model.delta is None else self.scores.argmax(axis=1)

    @cached_property
    def distance(self) -> Floats:
        return self.distances[np.arange(len(self.unit)), self.unit]

    @cached_property
    def activations(self) -> Floats:
        """(rows, units)."""
        return activate(self.distances, self.model.sigma)

    @cached_property
    def scores(self) -> Floats:
        """(rows, classes): the output layer's, or minus each class's smallest squared distance.

        A class with no unit scores minus infinity.
        """
        model = self.model
        present, starts = model.class_starts
        if model.delta is None:
            scores = nearest_scores(self.distances, starts)
        else:
            scores = (self.activations @ model.delta.weights + model.delta.bias).take(present, axis=1)
        return pad_scores(scores, present, len(model.classes))

    @cached_property
    def probabilities(self) -> Floats:
        """(rows, classes)."""
        return softmax(self.scores, self.model.temperature)

    @cached_property
    def p_value(self) -> Floats:
        """(rows,), above 0 and at most 1: the chance that an ordinary row lies at least as far out."""
        novelty = self.model.novelty
        return np.ones(len(self._rows)) if novelty is None else novelty.p_value(self._rows)

    @cached_property
    def class_p_values(self) -> Floats:
        """(rows, classes): for each class, the chance that one of its own rows lies at least as far from it."""
        self.model.require_class_p_values()
        novelty = self.model.novelty
        return (
            self.p_value[:, None] if novelty is None or novelty.classes is None else novelty.class_p_values(self._rows)
        )

    @cached_property
    def contributions(self) -> Floats:
        """(rows, features): each feature's share of the winner's squared residual. With none, they share alike.

        In a blend this is the residual of the flats, whose columns are the features' own.
        """
        model = self.model
        shares = np.empty(self._rows.shape)
        for block in row_blocks(len(shares), model.preprocessing.values_per_row):
            residuals, winners = model.preprocessing.apply(self._rows[block]), self.unit[block]
            for unit in np.unique(winners):
                residuals[winners == unit] = model.units.residuals(residuals[winners == unit], unit)
            largest = np.abs(residuals).max(axis=1, keepdims=True)
            residuals /= np.where(largest > 0, largest, 1.0)
            shares[block] = model.preprocessing.encoding.gather(np.square(residuals))
        shares[~shares.any(axis=1)] = model.used
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


class _Winners(Classification):
    def __init__(self, model: Model, rows: Floats, unit: Indices) -> None:
        self.model, self._rows, self.unit, self.target = model, rows, unit, model.unit_classes[unit]

    @cached_property
    def distances(self) -> Floats:  # type: ignore[override]
        return self.model.classify(self._rows).distances


def nearest_scores(distances: Floats, starts: Indices) -> Floats:
    """Minus the smallest squared distance of each class that has units, from (rows, units) and its first unit."""
    alone = len(starts) == distances.shape[1]
    scores = np.square(distances if alone else np.minimum.reduceat(distances, starts, axis=1))
    return np.negative(scores, out=scores)


def pad_scores(scores: Floats, present: Indices, classes: int) -> Floats:
    """From the `present` classes to all."""
    if len(present) == classes:
        return scores
    padded = np.full((len(scores), classes), -np.inf)
    padded[:, present] = scores
    return padded


def softmax(scores: Floats, temperature: float) -> Floats:
    """Turn (rows, classes) scores into probabilities. A higher temperature makes them more even."""
    with np.errstate(over="ignore", under="ignore"):
        # Along short rows, argmax and einsum take a fraction of the time of max and sum.
        odds: Floats = scores - scores[np.arange(len(scores)), scores.argmax(axis=1)][:, None]
        odds /= temperature
        np.exp(odds, out=odds)
        odds /= np.einsum("rc->r", odds)[:, None]
    return odds


def _count_bytes(part: object) -> int:
    if isinstance(part, np.ndarray):
        return part.nbytes
    if isinstance(part, tuple):
        return sum(map(_count_bytes, part))
    return _count_bytes(tuple(vars(part).values())) if is_dataclass(part) else 0
