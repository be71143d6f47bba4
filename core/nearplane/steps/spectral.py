"""The steps along a spectrum, named as chemometrics names them."""

import math
from dataclasses import field
from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from nearplane.data import Floats, Indices
from nearplane.format import require
from nearplane.graph import Value, join, solve_systems
from nearplane.steps.axis import Axis
from nearplane.steps.step import PASS, Step, require_columns

Norm = Literal["l2", "l1", "max"]

Order = Annotated[int, Field(ge=0, le=10)]

_ABOVE = 0.01
_ROUNDS = 10

Window = Annotated[int, Field(ge=3, le=1001)]


class Spectral(Step):
    """Works on each piece between two `bounds` alone, and leaves any further columns as they are.

    With no bounds, the whole row is one piece.
    """

    fewest: ClassVar[int] = 1

    bounds: tuple[int, ...] = field(default=(), kw_only=True)

    def along(self, piece: Floats, /) -> Floats:
        """(rows, columns) to a new array of the same shape."""
        raise NotImplementedError

    def export_along(self, piece: Value, width: int) -> Value:
        return super().export(piece, width)

    def apply(self, columns: Floats) -> Floats:
        if self.bounds in ((), (0, columns.shape[1])):
            return self.along(columns)
        pieces = [self.along(columns[:, start:stop]) for start, stop in pairwise(self.bounds)]
        return np.concatenate([*pieces, columns[:, self.bounds[-1] :]], axis=1)

    def export(self, columns: Value, width: int) -> Value:
        bounds = self.bounds or (0, width)
        pieces = [self.export_along(columns.part(start, stop), stop - start) for start, stop in pairwise(bounds)]
        return join(pieces if bounds[-1] == width else [*pieces, columns.part(bounds[-1], width)])

    def width(self, columns: int) -> int:
        return self.require_pieces(columns, self.fewest)

    def require_pieces(self, columns: int, fewest: int) -> int:
        require_columns(columns, fewest)
        bounds = self.bounds or (0, columns)
        if bounds[0] != 0 or not 0 < bounds[-1] <= columns:
            raise ValueError(f"has bounds beyond the {columns} columns")
        if (shortest := min(np.diff(bounds))) < fewest:
            raise ValueError(f"needs at least {fewest} columns in a row, and a piece of the spectrum has {shortest}")
        return columns


def polynomials(columns: int, order: int) -> Floats:
    """(columns, order + 1): an orthonormal basis of the polynomials over evenly spaced columns."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, columns), order))[0]


class Absorbance(Spectral):
    """From transmittance or reflectance to absorbance."""

    kind = "absorbance"
    refuses = "a value of 0 or less"

    percent: bool

    def along(self, piece: Floats) -> Floats:
        return np.asarray(2 * self.percent - np.log10(np.where(piece > 0, piece, np.nan)))

    def export_along(self, piece: Value, width: int) -> Value:
        return (piece > 0.0).choose(piece, math.nan).then("Log") / -math.log(10) + 2.0 * self.percent


class Snv(Spectral):
    """The standard normal variate: each row gets mean 0 and deviation 1. A level row becomes 0."""

    kind = "snv"
    fewest = 3

    def along(self, columns: Floats) -> Floats:
        # Taking the first value off first leaves a level row exactly 0, with no rounding to magnify.
        centered = columns - columns[:, :1]
        centered -= centered.mean(axis=1, keepdims=True)
        deviation = np.sqrt(np.vecdot(centered, centered) / columns.shape[1])[:, None]
        return np.asarray(centered / np.where(deviation > 0, deviation, 1.0))

    def export_along(self, piece: Value, width: int) -> Value:
        centered = _center(piece)
        return _divide(centered, (centered.reduce("SumSquare") / float(width)).then("Sqrt"))


class Msc(Spectral):
    """Multiplicative scatter correction fits a row as a + b·reference, and gives (row − a) / b.

    A level row becomes the reference's mean.
    """

    kind = "msc"
    fewest = 3

    reference: Annotated[Floats, "columns"]

    def along(self, piece: Floats) -> Floats:
        level = self.reference.mean()
        shape, centered = self.reference - level, piece - piece[:, :1]
        centered -= centered.mean(axis=1, keepdims=True)
        gains = (centered @ shape / (shape @ shape))[:, None]
        return np.asarray(centered / np.where(gains == 0, 1.0, gains) + level)

    def export_along(self, piece: Value, width: int) -> Value:
        level, centered = float(self.reference.mean()), _center(piece)
        shape = self.reference - level
        return _divide(centered, centered @ (shape / (shape @ shape))[:, None]) + level

    def width(self, columns: int) -> int:
        for length in np.diff(self.bounds or (0, columns)):
            self.check_shapes(columns=int(length))
        if not self.reference.std() > 0:
            raise ValueError("needs a mean spectrum that isn't level")
        return super().width(columns)


class Normalize(Spectral):
    """A row of zeros stays as it is."""

    kind = "normalize"
    fewest = 2

    norm: Norm

    def along(self, piece: Floats) -> Floats:
        sizes = np.linalg.norm(piece, {"l2": 2, "l1": 1, "max": np.inf}[self.norm], axis=1, keepdims=True)
        return np.asarray(piece / np.where(sizes > 0, sizes, 1.0))

    def export_along(self, piece: Value, width: int) -> Value:
        if self.norm == "l2":
            return _divide(piece, piece.reduce("SumSquare").then("Sqrt"))
        return _divide(piece, piece.then("Abs").reduce("Sum" if self.norm == "l1" else "Max"))


class Detrend(Spectral):
    kind = "detrend"

    order: Order

    def along(self, piece: Floats) -> Floats:
        basis = polynomials(piece.shape[1], self.order)
        return np.asarray(piece - piece @ basis @ basis.T)

    def export_along(self, piece: Value, width: int) -> Value:
        basis = polynomials(width, self.order)
        return piece - piece @ basis @ basis.T

    def width(self, columns: int) -> int:
        return self.require_pieces(columns, self.order + 2)


class Baseline(Detrend):
    """Asymmetric least squares: fits a polynomial again and again, with little weight on values above the last."""

    kind = "baseline"

    def along(self, piece: Floats) -> Floats:
        basis, size = polynomials(piece.shape[1], self.order), self.order + 1
        products, weights = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1), np.ones(piece.shape)
        for _ in range(_ROUNDS):
            moments, pulls = (weights @ products).reshape(-1, size, size), (weights * piece) @ basis
            peaks: Floats = piece - np.linalg.solve(moments, pulls[:, :, None])[:, :, 0] @ basis.T
            weights = np.where(peaks > 0, _ABOVE, 1.0)
        return peaks

    def export_along(self, piece: Value, width: int) -> Value:
        basis, size = polynomials(width, self.order), self.order + 1
        products = (basis[:, :, None] * basis[:, None, :]).reshape(width, -1)
        # With equal weights, the first round's moments are the identity.
        peaks = super().export_along(piece, width)
        for _ in range(_ROUNDS - 1):
            weights = (peaks > 0.0).choose(_ABOVE, 1.0)
            moments, pulls = (weights @ products).reshape_rows(size, size), (weights * piece) @ basis
            peaks = piece - solve_systems(moments, pulls, size) @ basis.T
        return peaks

    def cost(self, columns: int) -> int:
        return _ROUNDS * columns * (10 * PASS + (self.order + 1) ** 2)


class Savgol(Spectral):
    """Fits a polynomial of `order` to the `window` around each column, and takes its `derivative` there, per column.

    Near an end, the polynomial is that of the first or last whole window.
    """

    kind = "savgol"

    window: Window
    order: Order
    derivative: Order

    @cached_property
    def taps(self) -> Floats:
        """(window, window): column j turns a window's values into the result at its j-th place."""
        half = self.window // 2
        places = np.arange(-half, half + 1)[:, None] / half
        powers = np.arange(self.order + 1)
        factors = np.array([math.perm(power, self.derivative) for power in range(self.order + 1)])
        derived = factors * places ** np.maximum(powers - self.derivative, 0) / half**self.derivative
        return np.ascontiguousarray((derived @ np.linalg.pinv(places**powers)).T)

    def along(self, columns: Floats) -> Floats:
        half, taps = self.window // 2, self.taps
        middle = np.einsum("rcw,w->rc", sliding_window_view(columns, self.window, axis=1), taps[:, half])
        first, last = columns[:, : self.window] @ taps[:, :half], columns[:, -self.window :] @ taps[:, half + 1 :]
        return np.concatenate([first, middle, last], axis=1)

    def export_along(self, piece: Value, width: int) -> Value:
        """Runtimes convolve only 32-bit floats, so one banded matrix filters each run of `window` columns."""
        window, half, taps = self.window, self.window // 2, self.taps
        inner = width - window + 1
        runs = np.minimum(np.arange(0, inner, window)[:, None] + np.arange(2 * window - 1), width - 1)
        band = np.column_stack([np.pad(taps[:, half], (at, window - 1 - at)) for at in range(window)])
        middle = (piece.take(runs) @ band).reshape_rows(len(runs) * window).part(0, inner)
        return join([piece.part(0, window) @ taps[:, :half], middle, piece.part(-window, width) @ taps[:, half + 1 :]])

    def cost(self, columns: int) -> int:
        return PASS * self.window * columns

    def width(self, columns: int) -> int:
        if self.window % 2 == 0 or not self.derivative <= self.order < self.window:
            raise ValueError("needs an odd window, an order below the window, and a derivative of at most the order")
        return self.require_pieces(columns, self.window)


class Cut(Step):
    """Of so many `columns`, keeps the `runs` in order, each from its start up to but without its stop."""

    kind = "cut"

    columns: int
    runs: tuple[tuple[int, int], ...]

    @classmethod
    def keeping(cls, columns: int, kept: Indices) -> Self:
        runs = np.split(kept, np.flatnonzero(np.diff(kept) != 1) + 1)
        return cls(columns, tuple((int(run[0]), int(run[-1]) + 1) for run in runs))

    @cached_property
    def kept(self) -> Indices:
        return np.concatenate([np.arange(*run) for run in self.runs])

    def apply(self, columns: Floats) -> Floats:
        return columns.take(self.kept, axis=1)

    def export(self, columns: Value, width: int) -> Value:
        return columns.take(self.kept)

    def width(self, columns: int) -> int:
        width = sum(stop - start for start, stop in self.runs)
        if not (0 < width <= columns == self.columns and all(0 <= a < b <= columns for a, b in self.runs)):
            raise ValueError(f"has runs that don't fit the {columns} columns")
        return width

    def credit(self, amounts: Floats) -> Floats:
        credited = np.zeros((len(amounts), self.columns))
        credited[:, self.kept] = amounts
        return credited


class Banded(Step):
    """Of so many `columns`, each new one is a weighted sum of a few, plus its offset.

    It carries spectra from one instrument to another. A column's first source is the nearest one.
    """

    kind = "banded"

    columns: int
    sources: Annotated[Indices, "width", "terms"]
    weights: Annotated[Floats, "width", "terms"]
    offsets: Annotated[Floats, "width"]

    @classmethod
    def interpolating(cls, axis: Axis, places: Floats) -> Self:
        """Gives the step from rows that have only the axis' columns to their values at the places."""
        sources, weights = axis.interpolate(places)
        order = np.arange(len(places))[:, None], np.argsort(-weights, axis=1)
        return cls(len(axis.places), sources[order], weights[order], np.zeros(len(places)))

    def apply(self, columns: Floats) -> Floats:
        return np.asarray(np.vecdot(columns.take(self.sources, axis=1), self.weights) + self.offsets)

    def export(self, columns: Value, width: int) -> Value:
        return (columns.take(self.sources) * self.weights).reduce("Sum").reshape_rows(len(self.offsets)) + self.offsets

    def width(self, columns: int) -> int:
        fits = self.columns == columns and self.sources.size and np.isin(self.sources, range(columns)).all()
        require(bool(fits), f"has sources that don't fit the {columns} columns")
        return super().width(columns)

    def cost(self, columns: int) -> int:
        return 2 * PASS * self.sources.size

    def room(self, columns: int) -> int:
        return max(columns, self.sources.size)

    def credit(self, amounts: Floats) -> Floats:
        credited = np.zeros((len(amounts), self.columns))
        np.add.at(credited.T, self.sources[:, 0], amounts.T)
        return credited


class Derivative(Step):
    """The differences of neighbouring columns."""

    kind = "derivative"

    def apply(self, columns: Floats) -> Floats:
        return columns[:, 1:] - columns[:, :-1]

    def export(self, columns: Value, width: int) -> Value:
        return columns.part(1, width) - columns.part(0, width - 1)

    def width(self, columns: int) -> int:
        require_columns(columns, 2)
        return columns - 1

    def credit(self, amounts: Floats) -> Floats:
        """A difference counts half for each of its two columns."""
        padded = np.pad(amounts / 2, ((0, 0), (1, 1)))
        return padded[:, 1:] + padded[:, :-1]


def _center(piece: Value) -> Value:
    moved = piece - piece.part(0, 1)
    return moved - moved.reduce("Mean")


def _divide(piece: Value, sizes: Value) -> Value:
    return piece / sizes.then("Equal", 0.0).choose(1.0, sizes)
