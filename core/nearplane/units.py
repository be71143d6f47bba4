"""The two kinds of unit, and the distance of a row to each. Equation numbers are the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearplane.data import CLASSIFYING_VALUES, Flags, Floats, Indices, Shared, row_blocks

_CANCELLED = 1e-5
"""A squared distance this far below the terms that it is the difference of has lost too many digits."""

_WORTH_SCREENING = 8000
"""Multiplications a row."""
_ROUGHEST = 0.01
_SINGLE_RANGE = 1e25
"""Squares within this of 1 neither overflow nor vanish in single precision."""


def net_input(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """Equation 2: y = w·x − θ. (rows, columns), (units, columns) and (units,) give (rows, units)."""
    net = rows @ weights.T
    net -= bias
    return net


def activate(distances: Floats, sigma: float) -> Floats:
    """Equation 4: the Gaussian, which is 1 on the unit and falls to 0 away from it."""
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(-np.square(distances / sigma))


@dataclass(frozen=True, eq=False)
class Hyperplanes(Shared):
    """Equation 1: the points x with w·x − θ = 0. `weights` is (units, columns), `bias` (units,)."""

    kind: ClassVar[str] = "hyperplane"

    weights: Floats
    bias: Floats

    def __len__(self) -> int:
        return len(self.bias)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([p.weights for p in parts]), np.concatenate([p.bias for p in parts]))

    def take(self, chosen: Indices | Flags) -> Self:
        return type(self)(self.weights[chosen], self.bias[chosen])

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.weights, axis=1))

    def distances(self, rows: Floats) -> Floats:
        """|y| / ‖w‖, as (rows, units)."""
        net = net_input(rows, self.weights, self.bias)
        np.abs(net, out=net)
        net /= self._lengths
        return net

    def residuals(self, rows: Floats, unit: int) -> Floats:
        """The way from the unit to each row, but for its length: along w, even for a row on the unit."""
        return np.broadcast_to(self.weights[unit], rows.shape)

    def describe(self, unit: int) -> dict[str, Any]:
        return {"weights": self.weights[unit].tolist(), "bias": float(self.bias[unit])}


@dataclass(frozen=True, eq=False)
class Flats(Shared):
    """Flats of any dimension. With r = x − center, distance² = gain·(‖r‖² − ‖basis·r‖²) + offset.

    `centers` is (units, columns), and `gains` and `offsets` are (units,). `bases` is (units, dimension,
    columns), padded with zeros for a flat of lower dimension. A plain flat's basis is orthonormal; a soft
    flat's vectors are shorter, so that a part of the way along the flat counts too.
    """

    kind: ClassVar[str] = "flat"

    centers: Floats
    bases: Floats
    gains: Floats
    offsets: Floats

    def __len__(self) -> int:
        return len(self.centers)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([p.centers for p in parts]),
            np.concatenate([p.bases for p in parts]),
            np.concatenate([p.gains for p in parts]),
            np.concatenate([p.offsets for p in parts]),
        )

    def take(self, chosen: Indices | Flags) -> Self:
        return type(self)(self.centers[chosen], self.bases[chosen], self.gains[chosen], self.offsets[chosen])

    @cached_property
    def _all_at_once(self) -> tuple[Floats, Floats]:
        """An origin (columns, 1) among the centers, and one matrix that serves all units.

        With x and the centers c taken from that origin, it takes (x, 1, ‖x‖²) to ‖x − c‖² for each unit, and then to
        basis·(x − c), axis by axis, so that the sum over a unit's axes adds long runs of values.
        """
        origin = self.centers[0] + (self.centers - self.centers[0]).mean(axis=0)
        centers = self.centers - origin
        linear = np.concatenate([-2 * centers, self.bases.swapaxes(0, 1).reshape(-1, len(origin))])
        along = np.vecdot(self.bases, centers[:, None, :])
        constant = np.concatenate([np.vecdot(centers, centers), -along.T.ravel()])
        return origin[:, None], np.column_stack([linear, constant, np.arange(len(linear)) < len(self)])

    @cached_property
    def values_per_row(self) -> int:
        """The size of the largest temporary array, for one row."""
        return int(max(self._all_at_once[1].shape))

    def distances(self, rows: Floats) -> Floats:
        """(rows, columns) to (rows, units)."""
        if len(rows) * self.values_per_row <= CLASSIFYING_VALUES:
            return np.ascontiguousarray(self._measure(rows).T)
        distances = np.empty((len(rows), len(self)))
        for block in row_blocks(len(rows), self.values_per_row, CLASSIFYING_VALUES):
            distances[block] = self._measure(rows[block]).T
        return distances

    def squares(self, rows: Floats) -> Floats:
        """(rows, units): gain·(‖r‖² − ‖basis·r‖²), with no care for the digits of a row on a flat."""
        return np.multiply(self._expand(rows)[0].T, self.gains, order="C")

    def nearest_square(self, rows: Floats) -> Floats:
        nearest: Floats = np.minimum.reduce(self._expand(rows)[0] * self.gains[:, None])
        return nearest

    @cached_property
    def _rough(self) -> tuple[NDArray[np.float32], float, float] | None:
        """The matrix in single precision, its error, and the largest ‖c‖². None where that would save no time.

        A squared distance is out by less than error·(‖x‖² + ‖c‖²): a sum of n products is out by n·2⁻²⁴ of their
        sizes at most, and a square doubles that.
        """
        matrix, (units, dimension, columns) = self._all_at_once[1], self.bases.shape
        reach = 2 + 3 * np.square(self.bases).sum(axis=(1, 2))
        error = (columns + dimension + 8) * 2.0**-23 * float((self.gains * reach).max())
        farthest = float(matrix[:units, -2].max())
        if matrix.size < _WORTH_SCREENING or error > _ROUGHEST * self.gains.min() or not farthest < _SINGLE_RANGE:
            return None
        return matrix.astype(np.float32), error, farthest

    @property
    def can_screen(self) -> bool:
        return self._rough is not None

    def screen(self, rows: Floats) -> tuple[Indices, Flags]:
        """The nearest unit in half the time, and the rows for which rounding leaves that in doubt."""
        assert self._rough is not None
        matrix, error, farthest = self._rough
        squared, lengths = self._expand(rows, matrix)
        squared = squared * self.gains[:, None]
        squared += self.offsets[:, None]
        sizes = lengths + (farthest + 1 / _SINGLE_RANGE)
        close = squared <= squared.min(axis=0) * (1 + 1e-12) + 2 * error * sizes
        return close.argmax(axis=0), (close.sum(axis=0) != 1) | ~(sizes < _SINGLE_RANGE)

    def residuals(self, rows: Floats, unit: int) -> Floats:
        """The way to each row from the point of the flat that it is measured from."""
        away = rows - self.centers[unit]
        return np.asarray(away - (away @ self.bases[unit].T) @ self.bases[unit])

    def _expand(self, rows: Floats, rough: NDArray[np.float32] | None = None) -> tuple[Floats, Floats]:
        """‖r‖² − ‖basis·r‖² as (units, rows), and the rows' squared distances from the origin as (rows,).

        The rows run along the last axis, where numpy is quickest, as they are more than the units.
        """
        origin, exact = self._all_at_once
        matrix: NDArray[Any] = exact if rough is None else rough
        units, dimension, columns = self.bases.shape
        extended = np.empty((columns + 2, len(rows)), matrix.dtype)
        centered = np.subtract(rows.T, origin, out=extended[:columns])
        extended[columns] = 1
        lengths = np.einsum("cr,cr->r", centered, centered, out=extended[-1])
        mapped = matrix @ extended
        along = mapped[units:].reshape(dimension, units, len(rows))
        squared = mapped[:units]
        squared -= np.einsum("qur,qur->ur", along, along)
        return squared, lengths

    def _measure(self, rows: Floats) -> Floats:
        """(units, rows)."""
        squared, lengths = self._expand(rows)
        cancelled = squared <= _CANCELLED * (lengths + self._all_at_once[1][: len(self), -2:-1])
        if cancelled.any():
            self._measure_again(rows, cancelled, squared)
        squared *= self.gains[:, None]
        squared += self.offsets[:, None]
        return np.sqrt(squared, out=squared)

    def _measure_again(self, rows: Floats, cancelled: Flags, squared: Floats) -> None:
        """Work the marked entries out from the unit's own center, where far less cancels."""
        for unit in np.flatnonzero(cancelled.any(axis=1)):
            marked = cancelled[unit]
            residuals = rows[marked] - self.centers[unit]
            along = residuals @ self.bases[unit].T
            squared[unit, marked] = np.maximum(np.vecdot(residuals, residuals) - np.vecdot(along, along), 0)

    def describe(self, unit: int) -> dict[str, Any]:
        basis = self.bases[unit]
        return {
            "center": self.centers[unit].tolist(),
            "basis": basis[basis.any(axis=1)].T.tolist(),
            "gain": float(self.gains[unit]),
            "offset": float(self.offsets[unit]),
        }


Units = Hyperplanes | Flats
