"""The loss that refinement lowers, and its gradient.

A unit is a center μ and a span W. With z the mapped row and r = z − μ, its cost is
gain·min over a of (‖r − Wᵀa‖² + ‖a‖²) + offset. A class's cost is a soft minimum over its units, and the
loss is the cross-entropy of a softmax over minus those.
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nearplane.data import Indices

Reals = NDArray[Any]
"""float32 in training, where it halves the time, or float64."""

BLEND = 0.5
"""The width of the soft minimum. Units that nearly win learn too, yet the winner alone decides much the same."""

_LEAST_EXPONENT = -25.0
"""Smaller exponentials would add nothing but subnormal numbers, on which the processor crawls."""


class Weights:
    """All that refinement moves, as views of one vector. A row x is mapped to z = y + y·mix, y = x·exp(stretch).

    `centers` is (units, columns), `spans` (units, dimension, columns), and `stretch` (columns,). A unit's gain
    is exp(sharpness + its log_gain). `mix` is (columns, columns).
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        """`shape` is that of `spans`."""
        units, dimension, width = shape
        shapes = [(units, width), (units, dimension, width), (units,), (units,), (1,), (width,), (width, width)]
        self.sizes = [math.prod(shape) for shape in shapes]
        self.vector: Reals = np.zeros(sum(self.sizes), dtype)
        parts = np.split(self.vector, np.cumsum(self.sizes)[:-1])
        self.parts = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.centers, self.spans, self.log_gains, self.offsets, self.sharpness, self.stretch, self.mix = self.parts

    def like(self) -> Self:
        """Zeros of the same shapes."""
        return type(self)(self.spans.shape, self.vector.dtype)


def bases_of(spans: Reals) -> tuple[Reals, Reals]:
    """B = L⁻¹·W, with L·Lᵀ = I + W·Wᵀ, and L⁻¹. The least cost of reaching r is then ‖r‖² − ‖B·r‖²."""
    exact = spans.astype(np.float64, copy=False)
    lower = np.linalg.cholesky(exact @ exact.mT + np.eye(spans.shape[1]))
    inverse = np.linalg.inv(lower).astype(spans.dtype, copy=False)
    return inverse @ spans, inverse


class Objective:
    """For units of these classes, which are numbered from 0 without gaps, and in order."""

    def __init__(self, unit_classes: Indices) -> None:
        self._unit_classes = unit_classes
        counts = np.bincount(unit_classes)
        places = np.arange(counts.max())[:, None]
        self._present = (places < counts)[:, :, None]
        # (most units, classes): a reduction over a table is several times faster than reduceat.
        self._table = counts.cumsum() - counts + np.minimum(places, counts - 1)

    def __call__(self, weights: Weights, rows: Reals, targets: Indices, gradient: Weights) -> float:
        """The mean loss of (rows, columns). Its gradient is written to `gradient`."""
        units, dimension, width = weights.spans.shape
        count, centers = len(rows), weights.centers
        stretched = rows * np.exp(weights.stretch)
        mapped = stretched + stretched @ weights.mix
        extended = np.ones((count, width + 1), rows.dtype)
        extended[:, :width] = mapped

        # One product gives each unit's B·r, and then its ‖μ‖² − 2·μ·z.
        bases, inverse = bases_of(weights.spans)
        affine = np.empty((dimension + 1, units, width + 1), rows.dtype)
        affine[:-1, :, :-1], affine[:-1, :, -1] = bases.swapaxes(0, 1), -np.matvec(bases, centers).T
        affine[-1, :, :-1], affine[-1, :, -1] = -2 * centers, np.vecdot(centers, centers)
        products = (affine.reshape(-1, width + 1) @ extended.T).reshape(dimension + 1, units, count)
        along = products[:-1]
        squares = products[-1] + np.vecdot(mapped, mapped)
        squares -= np.einsum("qur,qur->ur", along, along)
        gains = np.exp(weights.log_gains + weights.sharpness)[:, None]
        loss, slopes = self._cross_entropy(gains * squares + weights.offsets[:, None], targets)

        gradient.offsets[:] = slopes.sum(axis=1)
        slopes *= gains
        gradient.log_gains[:] = np.vecdot(slopes, squares)
        gradient.sharpness[:] = gradient.log_gains.sum()

        # With e = r − Wᵀa, a square's gradient is −2·e for μ, −2·a·eᵀ for W, and 2·e for z.
        along *= slopes
        products[-1] = slopes
        pulls = products.reshape(-1, count)
        sums = (pulls @ extended).reshape(affine.shape)
        moments = (sums[:, :, :-1] - sums[:, :, -1:] * centers).swapaxes(0, 1)
        errors = moments - (moments @ bases.mT) @ bases
        gradient.centers[:] = -2 * errors[:, -1]
        gradient.spans[:] = -2 * (inverse.mT @ errors[:, :-1])

        affine[-1] *= -0.5
        back = 2 * (mapped * slopes.sum(axis=0)[:, None] - (pulls.T @ affine.reshape(-1, width + 1))[:, :-1])
        gradient.mix[:] = stretched.T @ back
        back += back @ weights.mix.T
        gradient.stretch[:] = np.einsum("rc,rc->c", back, stretched)
        return loss

    def _cross_entropy(self, costs: Reals, targets: Indices) -> tuple[float, Reals]:
        """The mean loss of (units, rows) costs, and its slope with each."""
        least = costs[self._table].min(axis=0)
        shares = _exp((least[self._unit_classes] - costs) / BLEND)
        totals = (shares[self._table] * self._present).sum(axis=0)
        scores = BLEND * np.log(totals) - least
        scores -= scores.max(axis=0)
        chances = _exp(scores)
        norms = chances.sum(axis=0)
        own = targets, np.arange(len(targets))
        loss = float((np.log(norms) - scores[own]).sum()) / len(targets)
        chances /= norms
        chances[own] -= 1
        chances /= totals * -len(targets)
        shares *= chances[self._unit_classes]
        return loss, shares


def _exp(exponents: Reals) -> Reals:
    clipped: Reals = np.maximum(exponents, _LEAST_EXPONENT)
    return np.exp(clipped, out=clipped)
