"""The coordinates that units are fitted in, and the way back from them to a model's steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import null_space
from scipy.sparse import block_diag, csr_array, eye_array

from nearplane.data import Floats, Indices, LabelledRows, at_most, row_blocks
from nearplane.params import FitParams, FlatsParams
from nearplane.steps.columns import Mixing, Scale
from nearplane.steps.spectral import Savgol
from nearplane.steps.step import Step
from nearplane.training.axes import leading_axes
from nearplane.training.scaling import Scaler, check_spread, fit_scaling, standard
from nearplane.units import Flats

WIDEST = 256
"""A linear map of more columns than this is learnt on as many principal axes, and leaves the rest alone."""

_MOST_AXIS_ROWS = 5000
_LEAST_SHRINKAGE = 1e-4
"""Even full whitening keeps this much of the identity, or a direction with no spread would blow up."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A raw row is scaled by `scaling`, filtered by `slopes`, projected on `axes`, and multiplied by `matrix`.

    `slopes` is (columns, columns) and `axes` (width, columns); all three may be None. `rows` (rows, width) are the
    training rows after them, and `length` is the rows' root mean square length before.
    """

    scaling: Scaler
    rows: Floats
    length: float = 1.0
    slopes: csr_array | None = None
    axes: Floats | None = None
    matrix: Floats | None = None

    def place(self, raw: Floats) -> Floats:
        """Other raw rows, in the coordinates of `rows`."""
        placed = np.empty((len(raw), self.rows.shape[1]))
        for block in row_blocks(len(raw), self.scaling.room):
            columns = self.scaling.apply(raw[block])
            columns = columns if self.slopes is None else columns @ self.slopes
            columns = columns if self.axes is None else columns @ self.axes.T
            placed[block] = columns if self.matrix is None else columns @ self.matrix
        return placed

    def turn(self, matrix: Floats) -> Self:
        """The coordinates after one more map. A square one changes `rows` in place, as they may fill the memory."""
        rows = self.rows if len(matrix) == len(matrix.T) else np.empty((len(self.rows), len(matrix.T)))
        for block in row_blocks(*self.rows.shape):
            rows[block] = self.rows[block] @ matrix
        return replace(self, rows=rows, matrix=matrix if self.matrix is None else self.matrix @ matrix)

    def export(self, flats: Flats) -> tuple[tuple[Step, ...], Flats]:
        """Gives the steps of a model, and flats that were fitted to `rows` as they lie after those.

        What the map leaves out of a row stays in it, at the size of the rest, and adds the same to every distance.
        """
        matrix = np.eye(self.rows.shape[1]) if self.matrix is None else self.matrix
        whole = matrix if self.axes is None else self.axes.T @ matrix
        whole = whole if self.slopes is None else self.slopes @ whole
        # A rotation changes no distance. Without it, each column stays as near to its own feature as it can.
        left, lengths, right = np.linalg.svd(whole, full_matrices=False)
        size, back = float(np.median(lengths)), right.T @ left.T
        if self.slopes is not None or np.linalg.matrix_rank(matrix) < max(matrix.shape):
            size = _length(self.rows) / self.length or 1.0
        mixing = Mixing(left, np.ascontiguousarray((left * (lengths / size - 1)).T))
        steps = *self.scaling.stretch(size).steps, mixing
        # A line may have more classes than columns, and then its points lie off the rows' span.
        lost = flats.centers @ null_space(right)
        offsets = flats.offsets + flats.gains * np.vecdot(lost, lost)
        return steps, Flats(flats.centers @ back, flats.bases @ back, flats.gains, offsets)


def is_mixed(params: FitParams) -> bool:
    """Whether the fit ends in a linear map of the columns."""
    return isinstance(params, FlatsParams) and any(
        (params.whitening, params.refine_steps, params.line, params.slope_window)
    )


def fit_coordinates(data: LabelledRows, params: FitParams) -> Coordinates:
    """The scaled rows. Where a linear map is to follow, they are also centered, and narrowed if need be."""
    scaling = fit_scaling(data, params)
    rows = scaling.apply(data.rows)
    check_spread(rows)
    if not is_mixed(params):
        return Coordinates(scaling, rows)
    first = rows[0].copy()
    rows -= first
    mean = rows.mean(axis=0)
    rows -= mean
    shift, factor = scaling.scale.shift, scaling.scale.factor
    scaling = replace(scaling, scale=Scale(shift + (first + mean) / factor, factor))
    length, slopes = _length(rows), None
    if isinstance(params, FlatsParams) and params.slope_window:
        slopes = _fit_slopes(scaling, at_most(rows, _MOST_AXIS_ROWS), params.slope_window)
        for block in row_blocks(*rows.shape):
            rows[block] = rows[block] @ slopes
        check_spread(rows)
    if rows.shape[1] <= WIDEST:
        return Coordinates(scaling, rows, length, slopes)
    variances, axes = leading_axes(at_most(rows, _MOST_AXIS_ROWS), min(WIDEST, len(rows)))
    axes = np.linalg.qr(axes[variances > 0].T)[0].T
    return Coordinates(scaling, rows @ axes.T, length, slopes, axes)


def _length(rows: Floats) -> float:
    return float(np.sqrt(np.vdot(rows, rows) / len(rows)))


def _fit_slopes(scaling: Scaler, rows: Floats, window: int) -> csr_array:
    """From centered rows to the standardised slopes of their numbers, as those were before scaling."""
    width, others = scaling.encoding.numeric_width, scaling.encoding.flags
    outputs = np.arange(width)
    starts = np.clip(outputs - window // 2, 0, width - window)
    inputs = starts + np.arange(window)[:, None]
    taps = Savgol(window, 2, 1).taps[:, outputs - starts] / scaling.scale.factor[inputs]
    slopes = csr_array((taps.ravel(), (inputs.ravel(), np.tile(outputs, window))))
    (scale,) = standard(rows[:, :width] @ slopes, noise=1e-12)
    return block_diag([slopes * scale.factor, eye_array(others)], format="csr")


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
