"""A trained model, and what it says of rows."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from nearplane import legacy
from nearplane.data import Feature, Flags, Floats, Indices, Label, in_blocks, row_blocks
from nearplane.drift import DriftBaseline
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.format import LARGEST_DISTANCE, Arrays, Stored, read_arrays, read_part, require, write_arrays
from nearplane.novelty import Novelty, place_in_plot
from nearplane.params import MOST_VIEWS
from nearplane.reasons import Centers, find_reasons
from nearplane.steps.columns import Mixing, Quantiles, Scale, fuse_steps
from nearplane.steps.step import OnNumbers, Step, apply_steps, count_columns, count_cost, count_room
from nearplane.units import Flats, Units, activate, check_unit_classes, score_classes
from nearplane.verdicts import NAMES, REJECTED, Policy
from nearplane.views import View, class_squares

_Value = TypeVar("_Value")

_MOST_ROOM = 100_000
"""Beyond a few times the row's own columns. Steps that hold no array could let a small file fill the memory."""


class DeltaLayer(Stored):
    """A linear output layer over the activations."""

    weights: Annotated[Floats, "units", "classes"]
    bias: Annotated[Floats, "classes"]


class Model(Stored):
    """Units, each of which belongs to a class. A row takes the class of the nearest.

    The encoded row goes through `steps`: quantiles of its numbers, a scale and a mixing, of which it needs the scale.
    `unit_classes` indexes `classes` and never falls, so that a class's units lie side by side.
    `support` counts the training rows that each unit represents. Without `novelty`, as
    within a fold, no row is novel. Each of `views` adds a squared distance to those of a class's units.
    `policy` turns probabilities and p-values into verdicts. `centers` are for the reasons, and `baseline` for the
    drift test.
    """

    method: Literal["paper", "planes", "flats", "blend", "one_class"]
    classes: Annotated[tuple[Label, ...], Field(min_length=1)]
    encoding: Encoding
    steps: tuple[Step, ...]
    units: Units
    unit_classes: Annotated[Indices, "units"]
    support: Annotated[Indices, "units"]
    sigma: Annotated[float, Field(gt=0)]
    temperature: Annotated[float, Field(gt=0)]
    delta: DeltaLayer | None = None
    novelty: Novelty | None = None
    views: tuple[View, ...] = ()
    baseline: DriftBaseline | None = None
    policy: Policy = Policy()
    centers: Centers | None = None

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.encoding.features

    @property
    def used(self) -> Flags:
        """For each feature, whether its value has any effect on the result."""
        return self.encoding.used

    def with_missing(self, numbers: Iterable[float]) -> "Model":
        """Gives the model as one that takes these numbers for missing values, wherever it goes."""
        finite = tuple(sorted({number for number in numbers if np.isfinite(number)}))
        return replace(self, encoding=replace(self.encoding, missing=finite))

    @cached_property
    def nbytes(self) -> int:
        """The size of the model's arrays, with those that classifying derives from them."""
        _ = self.classify(np.empty((0, len(self.features)))).p_value
        return super().nbytes

    @cached_property
    def cost(self) -> int:
        """About how many multiply-adds it takes to classify one row and to test it for novelty."""
        novelty = 0 if self.novelty is None else self.novelty.flats.cost
        delta = 0 if self.delta is None else self.delta.weights.size
        return sum(count_cost(*branch) for branch in self._branches) + self.units.cost + novelty + delta

    @cached_property
    def reason_trials(self) -> int:
        """How many rows could be classified in the time that one row's reasons take."""
        return self._centers.count_trials(self.encoding)

    @cached_property
    def _centers(self) -> Centers:
        return self.centers or Centers.from_fill(self.encoding, len(self.classes))

    @cached_property
    def room(self) -> int:
        """The size of the largest temporary array before the units, for one row."""
        return max(len(self.features), *(count_room(*branch) for branch in self._branches))

    @property
    def _branches(self) -> list[tuple[tuple[Step, ...], int]]:
        """Each list of steps, and the width that it starts from."""
        encoding, width = self.encoding, self.encoding.width
        branches = [(encoding.steps, len(encoding.numeric)), (self.steps, width)]
        branches += [(view.steps, width + len(view.gaps)) for view in self.views]
        return branches if self.novelty is None else [*branches, (self.novelty.steps, width)]

    @property
    def has_class_p_values(self) -> bool:
        return len(self.classes) == 1 or (self.novelty is not None and self.novelty.classes is not None)

    def require_class_p_values(self) -> None:
        if not self.has_class_p_values:
            raise InvalidInput(
                "no_class_p_values",
                "this model was trained by a release that kept no p-values for each class; train it again to have them",
            )

    def classify(
        self, rows: Floats, first_row: int = 1, policy: Policy | None = None, claims: Indices | None = None
    ) -> "Classification":
        """Measures (rows, features) against every unit. `first_row` numbers the rows in an error.

        `policy` stands in for the model's own. `claims` (rows,) index the classes that the rows are said to be of.
        """
        if rows.ndim != 2 or rows.shape[1] != len(self.features):
            detail = f"the rows have shape {rows.shape}; the model expects {len(self.features)} values a row"
            raise InvalidInput("wrong_width", detail)
        rows = self.encoding.blank(rows)
        distances = self._measure(rows)
        if not distances.max(initial=0.0) < LARGEST_DISTANCE:
            row = first_row + int(np.argmin((distances < LARGEST_DISTANCE).all(axis=1)))
            self.encoding.check_rows(rows[row - first_row, None], row)
            raise InvalidInput(
                "value_too_large",
                f"row {row} is so far from the training data that its distances overflow; check that "
                "its values are on the scale that the model was trained on",
            )
        return Classification(self, rows, distances, policy or self.policy, claims)

    def classify_any(self, rows: Floats) -> "Classification":
        """Refuses no row. One whose distances overflow gets the least p-value, and its other outputs mean nothing."""
        with np.errstate(all="ignore"):
            return Classification(self, rows, self._measure(rows), self.policy, None)

    def place(self, rows: Floats) -> Floats:
        """Takes (rows, features) to the (rows, columns) in which the units lie."""
        return apply_steps(self.steps, self.encoding.apply(rows))

    @cached_property
    def _fused(self) -> tuple[Step, ...]:
        return fuse_steps(self.steps)

    def _measure(self, rows: Floats) -> Floats:
        room = max(self.room, self.units.room)
        with np.errstate(all="ignore"):
            return in_blocks(lambda block: self._measure_encoded(self.encoding.apply(block), block), rows, room)

    def _measure_encoded(self, encoded: Floats, rows: Floats) -> Floats:
        columns = apply_steps(self._fused, encoded)
        if not (self.views and isinstance(self.units, Flats)):
            return self.units.distances(columns)
        of_views = [view.weight * class_squares(view.place(encoded, rows)) for view in self.views]
        squares = sum(of_views[1:], of_views[0]).take(self.unit_classes, axis=1)
        squares += self.units.squares(columns).T
        return np.sqrt(squares, out=squares)

    def score(self, distances: Floats) -> Floats:
        """Takes (rows, units) to (rows, classes): the output layer's, or minus each class's least squared distance.

        A class with no unit scores minus infinity.
        """
        if self.delta is None:
            return score_classes(distances, self.unit_classes, len(self.classes))
        scores = activate(distances, self.sigma) @ self.delta.weights + self.delta.bias
        return np.where(np.bincount(self.unit_classes, minlength=len(self.classes)), scores, -np.inf)

    def explain(self, rows: Floats) -> Floats:
        """Gives the (rows, features) reasons for each row's class, in logarithms of odds."""

        def score(encoded: Floats, raw: Floats) -> Floats:
            return self.score(self._measure_encoded(encoded, raw)) / self.temperature

        ranked = np.argsort(-score(self.encoding.apply(rows), rows), axis=1, kind="stable")
        pairs = ranked[:, [0, int(np.ptp(self.unit_classes) > 0)]]
        return find_reasons(score, self.encoding, self._centers, rows, pairs, max(self.room, self.units.room))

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
        views = [view.describe() | {"classes": list(self.classes)} for view in self.views]
        return {
            "preprocessing": self.encoding.describe() | self._describe_steps(),
            "items": items,
            **({"views": views} if self.method == "blend" else {}),
            "sigma": self.sigma,
            "temperature": self.temperature,
            "delta": self.delta and self.delta.list_fields(),
        }

    def _describe_steps(self) -> dict[str, Any]:
        quantiles, scale, mixing = self._name_steps()
        tables = None
        if quantiles is not None:
            distinct = (np.unique(knots, return_index=True) for knots in quantiles.knots)
            pairs = zip(distinct, quantiles.levels, strict=True)
            tables = [{"knots": knots.tolist(), "levels": levels[first].tolist()} for (knots, first), levels in pairs]
        return {
            "quantiles": tables,
            "shift": scale.shift.tolist(),
            "scale": (1 / scale.factor).tolist(),
            "mixing": mixing and mixing.list_fields(),
        }

    def _name_steps(self) -> tuple[Quantiles | None, Scale, Mixing | None]:
        """Gives the steps as `/units` has fields for them."""
        *first, last = self.steps or [None]
        mixing, steps = (last, first) if isinstance(last, Mixing) else (None, self.steps)
        match steps:
            case [OnNumbers(steps=[Quantiles() as quantiles]), Scale() as scale]:
                return quantiles, scale, mixing
            case [Scale() as scale]:
                return None, scale, mixing
        raise ValueError("the steps before its units must be quantiles, a scale and a mixing")

    def to_arrays(self) -> dict[str, NDArray[Any] | str]:
        """Gives the model as `format` describes."""
        return write_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Model":
        """Rebuilds a model of any released format, trusting nothing in `arrays`."""
        try:
            model: Model = read_arrays(cls, arrays)
            model._check()
        except ValueError as error:
            fault = f"it {error}" if str(error).startswith("has ") else error
            raise InvalidInput("invalid_model", f"this is not a valid Nearplane model: {fault}") from None
        return model

    def __getstate__(self) -> dict[str, Any]:
        return self.to_arrays()

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_old = "header" not in state
        model = read_part(Model, legacy.translate_pickle(state), {}) if is_old else read_arrays(Model, state)
        vars(self).update(vars(model))

    def _check(self) -> None:
        """Raises a ValueError unless the parts fit each other."""
        encoding, classes = self.encoding, len(self.classes)
        require(len({type(label) for label in self.classes}) == 1, "its classes are of mixed types")
        require(len(set(self.classes)) == classes, "it lists a class twice")
        encoding.check()
        self.units.check(count_columns(self.steps, encoding.width))
        require((self._name_steps()[1].factor >= 1 / LARGEST_DISTANCE).all(), "its scale's factor must be positive")
        sizes = self.check_shapes(units=len(self.units), classes=classes, columns=encoding.width)
        check_unit_classes(self.unit_classes, classes)
        require((self.support >= 0).all(), "a unit's support is negative")
        for part in filter(None, (self.delta, self.centers)):
            part.check_shapes(**sizes)
        is_blend = self.method == "blend" and isinstance(self.units, Flats)
        require(len(self.views) <= MOST_VIEWS * is_blend, f"it has too many views for its method, {self.method}")
        for view in self.views:
            view.check(encoding, classes)
        if self.novelty is not None:
            self.novelty.check(encoding.width, classes)
        if self.method == "one_class":
            is_whole = isinstance(self.units, Flats) and classes == 1 and self.novelty is not None
            require(is_whole, "the method one_class needs flats, a novelty test and a single class")
        most = _MOST_ROOM + 5 * (len(self.features) + encoding.flags)
        require(self.room <= most, f"its steps make {self.room:,} columns of a row")
        if self.baseline is not None:
            self.baseline.check(encoding)


class _on_demand(cached_property[_Value]):
    """Before Python 3.12 a cached property has one lock for all instances, so one call would wait for another's."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()


class Classification:
    """A model's answer for some rows. What isn't needed to name the class is worked out on demand.

    `distances` is (rows, units). For each row, `unit` is the winner, `distance` its distance, and `target` the index
    of the class. Under `one_class` a rejected row has no class: its `target` is −1, and its probability NaN.
    What is worked out on demand reads the rows again, so leave those as they are.
    """

    def __init__(self, model: Model, rows: Floats, distances: Floats, policy: Policy, claims: Indices | None) -> None:
        self.model, self.policy, self.claims = model, policy, claims
        self._rows = rows
        self.distances = distances
        self.unit: Indices = distances.argmin(axis=1)
        self.target: Indices = model.unit_classes[self.unit] if model.delta is None else self.scores.argmax(axis=1)
        if model.method == "one_class":
            self.verdict_code = policy.decide(self.p_value, np.ones(len(rows)))
            self.target[self.verdict_code == REJECTED] = -1
            self.probabilities = np.where(self.target < 0, np.nan, 1.0)[:, None]

    @_on_demand
    def verdict_code(self) -> Indices:
        """(rows,): 1 for accepted, 0 for unclear and −1 for rejected."""
        probability = self.probabilities.max(axis=1)
        if self.claims is None:
            return self.policy.decide(self.p_value, probability)
        return self.policy.decide_claims(self.p_value, probability, self.claim_p_value, self.claims == self.target)

    @property
    def verdict(self) -> NDArray[np.object_]:
        """(rows,): "accepted", "unclear" or "rejected"."""
        return NAMES[self.verdict_code]

    @_on_demand
    def novel(self) -> Flags:
        return self.p_value <= self.policy.alpha

    @property
    def claim_p_value(self) -> Floats:
        """(rows,): the claimed class's entry in `class_p_values`, or with no claims the winner's."""
        return self.class_p_values[np.arange(len(self.unit)), self.target if self.claims is None else self.claims]

    @_on_demand
    def distance(self) -> Floats:
        return self.distances[np.arange(len(self.unit)), self.unit]

    @_on_demand
    def activations(self) -> Floats:
        """(rows, units)."""
        return activate(self.distances, self.model.sigma)

    @_on_demand
    def scores(self) -> Floats:
        """(rows, classes)."""
        return self.model.score(self.distances)

    @_on_demand
    def probabilities(self) -> Floats:
        """(rows, classes)."""
        return softmax(self.scores, self.model.temperature)

    @_on_demand
    def p_value(self) -> Floats:
        """(rows,), above 0 and at most 1: the chance that an ordinary row lies at least as far out."""
        novelty = self.model.novelty
        return np.ones(len(self._rows)) if novelty is None else novelty.p_value(self._novelty_squares)

    @_on_demand
    def class_p_values(self) -> Floats:
        """(rows, classes): for each class, the chance that one of its own rows lies at least as far from it."""
        self.model.require_class_p_values()
        return (
            self.p_value[:, None]
            if self.model.novelty is None
            else self.model.novelty.class_p_values(self._novelty_squares)
        )

    @_on_demand
    def plot(self) -> Floats:
        """(rows, 2): the distance along the flats and across them. `Novelty.limit` bounds their hypotenuse."""
        return place_in_plot(self._novelty_squares, self._read_again(Novelty.directions))

    @property
    def novelty_square(self) -> Floats:
        """(rows,): the least weighted sum of the signals, which gives the p-value."""
        return np.asarray(self._novelty_squares.min(axis=1))

    @_on_demand
    def _novelty_squares(self) -> Floats:
        novelty = self.model.novelty
        assert novelty is not None
        with np.errstate(all="ignore"):
            squares = novelty.combine(self._read_again(Novelty.measure), -self.scores)
        squares[self.model.encoding.share_missing(self._rows) > novelty.most_missing] += novelty.squares[-1]
        return squares

    def _read_again(self, measure: Callable[[Novelty, Floats], Floats]) -> Floats:
        model, novelty = self.model, self.model.novelty
        assert novelty is not None
        room = max(model.room, novelty.flats.room)
        with np.errstate(all="ignore"):
            return in_blocks(lambda rows: measure(novelty, model.encoding.apply(rows)), self._rows, room)

    @_on_demand
    def reasons(self) -> Floats:
        """(rows, features): positive where a feature speaks for the winner against the runner-up."""
        with np.errstate(all="ignore"):
            return in_blocks(self.model.explain, self._rows, max(self.model.room, self.model.units.room))

    @_on_demand
    def contributions(self) -> Floats:
        """(rows, features): each feature's share of the winner's squared residual. With none, they share alike.

        In a blend this is the residual of the flats, whose columns are the features' own.
        """
        model = self.model
        shares = np.empty(self._rows.shape)
        for block in row_blocks(len(shares), model.room):
            residuals, winners = model.place(self._rows[block]), self.unit[block]
            for unit in np.unique(winners):
                residuals[winners == unit] = model.units.residuals(residuals[winners == unit], unit)
            largest = np.abs(residuals).max(axis=1, keepdims=True)
            residuals /= np.where(largest > 0, largest, 1.0)
            shares[block] = model.encoding.gather(np.square(residuals))
        shares[~shares.any(axis=1)] = model.used
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


def softmax(scores: Floats, temperature: float) -> Floats:
    """Turn (rows, classes) scores into probabilities. A higher temperature makes them more even."""
    with np.errstate(over="ignore", under="ignore"):
        # Along short rows, argmax and einsum take a fraction of the time of max and sum.
        odds: Floats = scores - scores[np.arange(len(scores)), scores.argmax(axis=1)][:, None]
        odds /= temperature
        np.exp(odds, out=odds)
        odds /= np.einsum("rc->r", odds)[:, None]
    return odds
