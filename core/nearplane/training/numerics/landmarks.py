"""The paper's output layer over units of dimension 0, which are training rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from nearplane.data import Floats, Indices, row_blocks
from nearplane.sampling import at_most
from nearplane.steps.landmarks import Landmarks
from nearplane.steps.linear import Linear
from nearplane.steps.scale import Scale

Singles = NDArray[np.float32]

MOST_LANDMARKS = 2000

_RIDGE = 0.03
_WIDTH_ROWS = 150
_STEEPNESS_ROWS = 400
_LEAST_STEEPNESS = 1e-3
_NONE = np.empty(0, dtype=np.intp)


class Layer:
    """Every row is a landmark, and ridge regression takes their activations to the goals.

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

    def fit(count: int) -> Layer:
        return Layer(columns[:count], factor, goals[:count], weights[:count])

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
