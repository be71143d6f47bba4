"""The coordinates that units are fitted in, and the way back from them to a model's steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, at_most, row_blocks
from nearplane.params import FitParams, FlatsParams
from nearplane.steps.columns import Linear, Mixing, Scale
from nearplane.steps.step import Step
from nearplane.training.axes import leading_axes
from nearplane.training.scaling import Scaler, check_spread, fit_scaling
from nearplane.units import Flats

WIDEST = 256
"""A linear map of more columns than this is learnt on as many principal axes, and leaves the rest alone."""

_MOST_AXIS_ROWS = 5000
_LEAST_SHRINKAGE = 1e-4
"""Even full whitening keeps this much of the identity, or a direction with no spread would blow up."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A raw row is scaled by `scaling`, and multiplied by any `matrix` (columns, width).

    `rows` (rows, width) are the training rows after them.
    """

    scaling: Scaler
    rows: Floats
    matrix: Floats | None = None

    @property
    def narrowed(self) -> bool:
        return len(self.rows.T) < self.scaling.encoding.width

    def place(self, raw: Floats) -> Floats:
        """Other raw rows, in the coordinates of `rows`."""
        mapping = () if self.matrix is None else (Linear(self.matrix, np.zeros(len(self.matrix.T))),)
        with np.errstate(all="ignore"):
            return self.scaling.apply(raw, *mapping)

    def turn(self, matrix: Floats) -> Self:
        """Gives the coordinates after one more square map. It changes `rows` in place, as they may fill the memory."""
        for block in row_blocks(*self.rows.shape):
            self.rows[block] = self.rows[block] @ matrix
        return replace(self, matrix=matrix if self.matrix is None else self.matrix @ matrix)

    def export(self, flats: Flats) -> tuple[tuple[Step, ...], Flats]:
        """Gives the steps of a model, and flats that were fitted to `rows` as they lie after those.

        What the map leaves out of a row stays in it, at the size of the rest, and adds the same to every distance.
        """
        assert self.matrix is not None
        # A rotation changes no distance. Without it, each column stays as near to its own feature as it can.
        left, lengths, right = np.linalg.svd(self.matrix, full_matrices=False)
        size, back = float(np.median(lengths)), right.T @ left.T
        mixing = Mixing(left, np.ascontiguousarray((left * (lengths / size - 1)).T))
        steps = *self.scaling.first, replace(self.scaling.scale, factor=self.scaling.scale.factor * size), mixing
        return steps, replace(flats, centers=flats.centers @ back, bases=flats.bases @ back)


def fit_coordinates(data: LabelledRows, params: FitParams) -> Coordinates:
    """The scaled rows. Where a linear map is to follow, they are also centered, and narrowed if need be."""
    scaling = fit_scaling(data, params)
    rows = scaling.apply(data.rows)
    check_spread(rows)
    if not (isinstance(params, FlatsParams) and (params.whitening or params.refine_steps)):
        return Coordinates(scaling, rows)
    first = rows[0].copy()
    rows -= first
    mean = rows.mean(axis=0)
    rows -= mean
    shift, factor = scaling.scale.shift, scaling.scale.factor
    scaling = scaling._replace(scale=Scale(shift + (first + mean) / factor, factor))
    if rows.shape[1] <= WIDEST:
        return Coordinates(scaling, rows)
    variances, axes = leading_axes(at_most(rows, _MOST_AXIS_ROWS), min(WIDEST, len(rows)))
    axes = np.linalg.qr(axes[variances > 0].T)[0]
    return Coordinates(scaling, rows @ axes, axes)


def whitening_map(rows: Floats, targets: Indices, weights: Floats, amount: float) -> Floats:
    """((1 − amount)·I + amount·S/s)^(−1/2). S is the covariance within classes, and s the mean of its diagonal."""
    width = rows.shape[1]
    means = np.zeros((targets.max() + 1, width))
    np.add.at(means, targets, rows)
    means /= np.maximum(np.bincount(targets), 1)[:, None]
    scatter = np.zeros((width, width))
    for block in row_blocks(*rows.shape):
        residuals = (rows[block] - means[targets[block]]) * np.sqrt(weights[block, None])
        scatter += residuals.T @ residuals
    if not scatter.trace() > 1e-24 * np.vdot(rows, rows):
        return np.eye(width)
    variances, axes = np.linalg.eigh(scatter / scatter.trace() * np.count_nonzero(np.ptp(rows, axis=0)))
    return np.asarray((axes / np.sqrt(max(1 - amount, _LEAST_SHRINKAGE) + amount * variances)) @ axes.T)
