"""The two kinds of unit, and the distance of a row to each. Equation numbers are the paper's."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from nearplane.data import Flags, Floats, Indices, in_blocks
from nearplane.format import LARGEST_DISTANCE, Stored, require
from nearplane.steps.step import PASS

_CANCELLED = 1e-5
"""A squared distance this far below the terms that it is the difference of has lost too many digits."""


def net_input(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """Equation 2: y = w·x − θ. (rows, columns), (units, columns) and (units,) give (rows, units)."""
    net = rows @ weights.T
    net -= bias
    return net


def activate(distances: Floats, sigma: float) -> Floats:
    """Equation 4: the Gaussian, which is 1 on the unit and falls to 0 away from it."""
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(-np.square(distances / sigma))


class _Stacked(Stored):
    """Units whose every field is an array, with the units along its first axis."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, chosen: Indices | Flags | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


class Hyperplanes(_Stacked):
    """Equation 1: the points x with w·x − θ = 0."""

    kind = "hyperplane"

    weights: Annotated[Floats, "units", "columns"]
    bias: Annotated[Floats, "units"]

    def __len__(self) -> int:
        return len(self.bias)

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.weights, axis=1))

    @property
    def room(self) -> int:
        return len(self)

    @property
    def cost(self) -> int:
        return self.weights.size + 4 * PASS * len(self)

    def distances(self, rows: Floats) -> Floats:
        """|y| / ‖w‖, as (rows, units)."""
        net = net_input(rows, self.weights, self.bias)
        np.abs(net, out=net)
        net /= self._lengths
        return net

    def residuals(self, rows: Floats, unit: int) -> Floats:
        """The way from the unit to each row, but for its length: along w, even for a row on the unit."""
        return np.broadcast_to(self.weights[unit], rows.shape)

    def check(self, columns: int) -> None:
        self.check_shapes(columns=columns)
        require((np.abs(self.weights).max(axis=1) > 1 / LARGEST_DISTANCE).all(), "a unit's weights are all 0")

    def describe(self, unit: int) -> dict[str, Any]:
        return {"weights": self.weights[unit].tolist(), "bias": float(self.bias[unit])}


class Flats(_Stacked):
    """Flats of any dimension. With r = x − center, distance² = gain·(‖r‖² − ‖basis·r‖²) + offset.

    `bases` is padded with zeros for a flat of lower dimension. A plain flat's basis is orthonormal; a soft flat's
    vectors are shorter, so that a part of the way along the flat counts too.
    """

    kind = "flat"

    centers: Annotated[Floats, "units", "columns"]
    bases: Annotated[Floats, "units", "dimension", "columns"]
    gains: Annotated[Floats, "units"]
    offsets: Annotated[Floats, "units"]

    def __len__(self) -> int:
        return len(self.centers)

    @cached_property
    def _all_at_once(self) -> tuple[Floats, Floats]:
        """An origin (columns, 1) among the centers, and one matrix that serves all units.

        With x and the centers c taken from that origin, it takes (x, 1, ‖x‖²) to gain·‖x − c‖² + offset for each unit,
        and then to √gain·basis·(x − c), axis by axis, so that the sum over a unit's axes adds long runs of values.
        """
        origin = self.centers[0] + (self.centers - self.centers[0]).mean(axis=0)
        centers, gains = self.centers - origin, self.gains[:, None]
        bases = self.bases * np.sqrt(gains[:, None])
        linear = np.concatenate([-2 * gains * centers, bases.swapaxes(0, 1).reshape(-1, len(origin))])
        along = np.vecdot(bases, centers[:, None, :])
        constant = np.concatenate([self.gains * np.vecdot(centers, centers) + self.offsets, -along.T.ravel()])
        return origin[:, None], np.column_stack([linear, constant, np.r_[self.gains, np.zeros(along.size)]])

    @cached_property
    def _rounding(self) -> Floats:
        """It takes (1, ‖x‖²) to the square under which each unit's has lost too many digits."""
        return _CANCELLED * self._all_at_once[1][: len(self), -2:]

    @cached_property
    def room(self) -> int:
        """The size of the largest temporary array, for one row."""
        return int(max(self._all_at_once[1].shape))

    @property
    def cost(self) -> int:
        """About how many multiply-adds one row takes."""
        units, dimension, columns = self.bases.shape
        return int(units * ((dimension + 1) * (columns + PASS) + 8 * PASS))

    def distances(self, rows: Floats) -> Floats:
        """Takes (rows, columns) to (rows, units)."""
        return in_blocks(lambda block: np.sqrt(self.squares(block).T, order="C"), rows, self.room)

    def squares(self, rows: Floats) -> Floats:
        """Gives (units, rows) squared distances. Those that cancel are worked out again from the unit's own center."""
        squares, sizes = self._expand(rows)
        if (cancelled := squares <= self._rounding @ sizes).any():
            for unit in np.flatnonzero(cancelled.any(axis=1)):
                away = rows[cancelled[unit]] - self.centers[unit]
                along = away @ self.bases[unit].T
                across = np.maximum(np.vecdot(away, away) - np.vecdot(along, along), 0)
                squares[unit, cancelled[unit]] = self.gains[unit] * across + self.offsets[unit]
        return squares

    def residuals(self, rows: Floats, unit: int) -> Floats:
        """The way to each row from the point of the flat that it is measured from."""
        away = rows - self.centers[unit]
        return np.asarray(away - (away @ self.bases[unit].T) @ self.bases[unit])

    def _expand(self, rows: Floats) -> tuple[Floats, Floats]:
        """Gives the squared distances as (units, rows), and (1, ‖x‖²) as (2, rows).

        The rows run along the last axis, where numpy is quickest, as they are more than the units.
        """
        origin, matrix = self._all_at_once
        units, dimension, columns = self.bases.shape
        extended = np.empty((columns + 2, len(rows)))
        centered = np.subtract(rows.T, origin, out=extended[:columns])
        extended[columns] = 1
        np.einsum("cr,cr->r", centered, centered, out=extended[-1])
        mapped = matrix @ extended
        along = mapped[units:].reshape(dimension, units, len(rows))
        squared = mapped[:units]
        squared -= np.einsum("qur,qur->ur", along, along)
        return squared, extended[columns:]

    def check(self, columns: int) -> None:
        self.check_shapes(columns=columns)
        require(
            (self.gains > 0).all() and (self.offsets >= 0).all(), "gains must be positive, and offsets not negative"
        )

    def describe(self, unit: int) -> dict[str, Any]:
        basis = self.bases[unit]
        return {
            "center": self.centers[unit].tolist(),
            "basis": basis[basis.any(axis=1)].T.tolist(),
            "gain": float(self.gains[unit]),
            "offset": float(self.offsets[unit]),
        }


Units = Hyperplanes | Flats


def least_by_class(values: Floats, unit_classes: Indices, classes: int = 0) -> Floats:
    """Takes (rows, units) to (rows, classes), which may be the same array. A class with no unit gets infinity."""
    counts = np.bincount(unit_classes, minlength=classes)
    if len(counts) == len(unit_classes) == np.count_nonzero(counts):
        return values
    least, starts = np.full((len(values), len(counts)), np.inf), counts.cumsum() - counts
    least[:, counts > 0] = np.minimum.reduceat(values, starts[counts > 0], axis=1)
    return least


def score_classes(distances: Floats, unit_classes: Indices, classes: int = 0) -> Floats:
    """Gives minus each class's least squared distance."""
    return -np.square(least_by_class(distances, unit_classes, classes))


def check_unit_classes(unit_classes: Indices, classes: int) -> None:
    require(len(unit_classes) > 0, "it has no units")
    in_order = unit_classes[0] >= 0 and unit_classes[-1] < classes and (unit_classes[1:] >= unit_classes[:-1]).all()
    require(in_order, f"unit_classes must be in order, and from 0 to {classes - 1}")
