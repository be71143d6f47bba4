"""The directions in which rows vary."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import Flags, Floats
from nearplane.units import Hyperplanes

_ROUNDING = 1e-10
"""A spread this far below the largest is taken for rounding error."""

_LARGEST_EXACT = 160


def center(rows: Floats) -> tuple[Floats, Floats]:
    """The mean, and the rows less the mean. A constant column comes out as exactly 0."""
    centered = rows - rows[0]
    mean = centered.mean(axis=0)
    centered -= mean
    return rows[0] + mean, centered


def deviations(centered: Floats) -> Floats:
    """Each column's standard deviation, even where the squares of its values would underflow."""
    size = np.maximum(centered.max(axis=0), -centered.min(axis=0))
    shrunk = centered / np.where(size > 0, size, 1.0)
    return np.asarray(size * np.sqrt(np.einsum("rc,rc->c", shrunk, shrunk) / len(centered)))


def principal_axes(centered: Floats) -> tuple[Floats, Floats]:
    """Variances (rank,), largest first, and their axes (rank, columns). Axes with none are left out.

    The rows are decomposed, not their covariance: a hyperplane needs the smallest axis, which squaring
    would blur, and wide rows then need no columns × columns matrix.
    """
    count, width = centered.shape
    reduced = np.linalg.qr(centered, mode="r") if count > 2 * width else centered
    _, spreads, axes = np.linalg.svd(reduced, full_matrices=False)
    variances = np.square(spreads) / count
    real = (spreads > _ROUNDING * spreads[0]) & (variances > 0)
    return variances[real], axes[real]


def leading_axes(centered: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest variances (count,) and their axes (count, columns), with zeros beyond the rows' rank.

    The largest axes survive squaring, so this decomposes the smaller of the rows' two products with
    themselves. Where both are large, a few rounds of subspace iteration narrow the rows down first.
    """
    size, width = centered.shape
    variances, axes = np.zeros(count), np.zeros((count, width))
    if count == 0:
        return variances, axes
    if min(size, width) > max(_LARGEST_EXACT, 2 * count):
        sketch = np.random.default_rng(0).normal(size=(count + 20, width))
        for _ in range(3):
            sketch = np.linalg.qr(centered @ sketch.T)[0].T @ centered
        centered = sketch
    wide = len(centered) < width
    squares, vectors = np.linalg.eigh(centered @ centered.T if wide else centered.T @ centered)
    rank = min(count, int(np.count_nonzero(squares > max(1e-13 * squares[-1], 1e-300))))
    squares, vectors = squares[::-1][:rank], vectors.T[::-1][:rank]
    variances[:rank] = squares / size
    axes[:rank] = vectors @ centered / np.sqrt(squares)[:, None] if wide else vectors
    return variances, axes


@dataclass(frozen=True, eq=False)
class Span:
    """Coordinates for just the directions in which some rows differ from each other.

    Across any other direction (a constant column, the sum of a feature's 0/1 columns, whatever is left
    when columns outnumber rows) lies a hyperplane that fits every class exactly and tells none apart.
    `basis` is orthonormal, (varying columns, rank), or None where those columns will do as they are.
    """

    varying: Flags
    basis: Floats | None

    @property
    def rank(self) -> int:
        return int(self.varying.sum()) if self.basis is None else int(self.basis.shape[1])

    def project(self, rows: Floats) -> Floats:
        kept = rows if self.varying.all() else rows[:, self.varying]
        return kept if self.basis is None else kept @ self.basis

    def lift(self, planes: Hyperplanes) -> Hyperplanes:
        """The same hyperplanes, for rows that aren't projected."""
        weights = np.zeros((len(planes), len(self.varying)))
        weights[:, self.varying] = planes.weights if self.basis is None else planes.weights @ self.basis.T
        return Hyperplanes(weights, planes.bias.copy())


def find_span(rows: Floats) -> Span:
    _, centered = center(rows)
    scale = deviations(centered)
    varying = scale > 0
    # The rank is judged on standardised columns, so that one in small units isn't taken for rounding.
    _, axes = principal_axes(centered[:, varying] / scale[varying])
    if len(axes) == varying.sum():
        return Span(varying, None)
    return Span(varying, np.linalg.qr((axes * scale[varying]).T)[0])
