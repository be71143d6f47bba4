"""Ridge regression and kernel ridge regression on the classes' indicators, with exact held-out outputs from one fit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.spatial.distance import pdist

from nearplane.data import Floats, Indices, at_most, row_blocks
from nearplane.steps.columns import Landmarks, Linear, Scale
from nearplane.training.axes import leading_axes

_PENALTIES = np.geomspace(1e-3, 1e4, 15)
_MOST_AXES = 1000

Singles = NDArray[np.float32]

MOST_LANDMARKS = 2000

_RIDGE = 0.03
_WIDTH_ROWS = 150
_STEEPNESS_ROWS = 400
_LEAST_STEEPNESS = 1e-3
_NONE = np.empty(0, dtype=np.intp)


class Ridge:
    """A ridge classifier, with the penalty of the least leave-one-out error. One decomposition serves every fold.

    `columns` is (rows, columns), `goals` (rows, classes), and `weights` (rows,) has mean 1.
    """

    def __init__(self, columns: Floats, goals: Floats, weights: Floats, groups: Indices | None) -> None:
        self._goals, self._roots = goals, np.sqrt(weights)[:, None]
        middle, priors = (np.average(values, axis=0, weights=weights) for values in (columns, goals))
        centered = (columns - middle) * self._roots
        variances, axes = leading_axes(centered, min(*centered.shape, _MOST_AXES))
        axes, squares = axes[variances > 0], variances[variances > 0] * len(columns)
        # The first direction is the bias's, which no penalty shrinks.
        self._left = np.column_stack([self._roots / np.sqrt(weights.sum()), centered @ axes.T / np.sqrt(squares)])
        along = self._left.T @ (goals * self._roots)
        kept = np.column_stack([np.ones(len(_PENALTIES)), squares / (squares + _PENALTIES[:, None])])
        self._kept = kept[self._left_out_errors(kept, along, groups).argmin()]
        along *= self._kept[:, None]
        self._residuals = goals * self._roots - self._left @ along
        slopes = axes.T @ (along[1:] / np.sqrt(squares)[:, None])
        self.layer = Linear(slopes, priors - middle @ slopes)

    def _left_out_errors(self, kept: Floats, along: Floats, groups: Indices | None) -> Floats:
        """For each penalty, the leave-one-out error. A group's rows of one class are left out as one mean row."""
        left, goals = self._left, self._goals * self._roots
        if groups is not None:
            sets = np.unique(groups * goals.shape[1] + goals.argmax(axis=1), return_inverse=True)[1]
            roots = self._roots[:, 0]
            means = coo_array((roots / np.sqrt(np.bincount(sets, roots**2))[sets], (sets, np.arange(len(sets)))))
            left, goals = means @ left, means @ goals
        free = np.maximum(1 - kept @ np.square(left).T, 1e-12)
        residuals = (goals - left @ (share[:, None] * along) for share in kept)
        return np.array([np.vecdot(r, r) @ rest**-2 for r, rest in zip(residuals, free, strict=True)])

    def hold_out(self, folds: Sequence[Indices]) -> Floats:
        """(rows, classes): each fold's outputs, exactly as a line fitted to the other rows would give them."""
        outputs = self._goals.copy()
        for held in folds:
            left = self._left[held]
            free = (1 + 1e-12) * np.eye(len(held)) - (left * self._kept) @ left.T
            outputs[held] -= np.linalg.solve(free, self._residuals[held]) / self._roots[held]
        return outputs


class KernelRidge:
    """Kernel ridge regression, in which every row is a landmark: the paper's output layer over units of dimension 0.

    `columns` is (rows, columns) and is multiplied by `factor`. `goals` is (rows, classes), and `weights` (rows,) has
    mean 1. With A the inverse of the ridged activations and w the layer, leaving the rows g out costs no new fit:
    their residuals are (A_gg)⁻¹·w_g.
    """

    def __init__(self, columns: Floats, factor: Floats, goals: Floats, weights: Floats) -> None:
        apart = pdist(at_most(columns, _WIDTH_ROWS) * factor)
        sigma = 2 * float(np.median(apart[apart > 0])) if apart.any() else 1.0
        self.scale = Scale(columns.mean(axis=0), factor / sigma)
        self.landmarks = Landmarks(np.ascontiguousarray(self.scale.apply(columns)))
        self._goals, self._priors = goals, np.average(goals, axis=0, weights=weights)
        ridged = self.landmarks.squares(self.landmarks.points).astype(np.float32)
        np.exp(np.negative(np.sqrt(ridged, out=ridged), out=ridged), out=ridged)
        # With much less of a ridge, single precision could no longer invert it.
        ridged[np.diag_indices(len(ridged))] += _RIDGE / np.clip(weights, 1e-6, 10)
        self._root = _invert_root(ridged)
        self._weights = self._root @ (self._root.T @ (goals - self._priors).astype(np.float32))

    @property
    def linear(self) -> Linear:
        return Linear(self._weights.astype(np.float64), self._priors)

    def hold_out(self, folds: Sequence[Indices]) -> Floats:
        """(rows, classes): each fold's outputs, as a layer without those rows would give them. Others get the goal."""
        outputs = self._goals.copy()
        for held in folds:
            outputs[held] -= self._residuals(held)
        return outputs

    def steepness(self, without: Indices = _NONE) -> Floats:
        """(columns,), at most 1: how steeply a row's own output follows each column. Rows `without` have no say."""
        weights = self._weights - self._root @ (self._root[without].T @ self._residuals(without))
        weights[without] = 0
        points = self.landmarks.points
        rows = at_most(np.delete(np.arange(len(points)), without), _STEEPNESS_ROWS)
        distances = np.sqrt(self.landmarks.squares(points[rows]).astype(np.float32))
        pulls = (np.exp(-distances) / distances * weights.T[self._goals[rows].argmax(axis=1)]).astype(np.float64)
        slopes = pulls @ points - pulls.sum(axis=1)[:, None] * points[rows]
        sizes = np.linalg.norm(slopes, axis=0)
        return np.asarray(np.maximum(sizes / sizes.max(), _LEAST_STEEPNESS)) if sizes.any() else np.ones(len(sizes))

    def _residuals(self, held: Indices) -> Singles:
        root = self._root[held]
        return np.linalg.solve(root @ root.T, self._weights[held]).astype(np.float32)


def fit_landmarks(columns: Floats, goals: Floats, weights: Floats, weighings: int) -> tuple[Scale, Landmarks, Linear]:
    """The steps from columns to outputs, after weighing the columns so many times. The rows must be in no order.

    Of more than MOST_LANDMARKS rows, half the landmarks are the first rows, and half are drawn from those that a layer
    on the first gets most wrong. The layer over both is then fitted to all rows.
    """
    whole = len(columns) <= MOST_LANDMARKS
    factor = np.ones(columns.shape[1])

    def fit(count: int) -> KernelRidge:
        return KernelRidge(columns[:count], factor, goals[:count], weights[:count])

    for _ in range(weighings):
        factor = factor * fit(MOST_LANDMARKS).steepness()
    half = MOST_LANDMARKS // 2
    first = fit(MOST_LANDMARKS if whole else half)
    if whole:
        return first.scale, first.landmarks, first.linear
    rows, linear = first.scale.apply(columns), first.linear
    outputs = np.concatenate([linear.apply(first.landmarks.apply(rows[b])) for b in row_blocks(len(rows), half)])
    errors = (np.square(outputs - goals).sum(axis=1) * weights)[half:] + 1e-9
    hard = half + np.random.default_rng(0).choice(len(errors), half, replace=False, p=errors / errors.sum())
    landmarks = Landmarks(rows[np.r_[:half, hard]])
    moment = _RIDGE * landmarks.apply(landmarks.points) + 1e-5 * np.eye(MOST_LANDMARKS)
    pull = np.zeros((MOST_LANDMARKS, goals.shape[1]))
    for block in np.array_split(np.arange(len(rows)), len(rows) // half):
        roots = np.sqrt(weights[block, None])
        activations = landmarks.apply(rows[block])
        activations *= roots
        moment += activations.T @ activations
        pull += activations.T @ ((goals[block] - linear.bias) * roots)
    return first.scale, landmarks, Linear(np.asarray(np.linalg.solve(moment, pull), dtype=np.float64), linear.bias)


def _invert_root(matrix: Singles) -> Singles:
    """The upper triangular R with R·Rᵀ the inverse of a positive definite matrix, which it overwrites.

    LAPACK does this no faster, and through scipy it would keep every other thread waiting.
    """
    if len(matrix) <= 32:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix)).T
        return matrix
    half = len(matrix) // 2
    first = _invert_root(matrix[:half, :half])
    across = first.T @ matrix[:half, half:]
    matrix[half:, half:] -= across.T @ across
    matrix[:half, half:] = -(first @ across) @ _invert_root(matrix[half:, half:])
    matrix[half:, :half] = 0
    return matrix
