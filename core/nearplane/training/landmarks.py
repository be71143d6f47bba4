"""Kernel ridge regression with the Laplacian kernel: exact for the search, and on made-up landmarks for a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from nearplane.data import Floats, Indices, at_most, in_blocks, row_blocks
from nearplane.groups import digest_rows
from nearplane.steps.columns import FLOOR, Landmarks, Linear, Scale

Singles = NDArray[np.float32]

_RIDGE = 0.03
_LANDMARK_RIDGE = 0.006
"""Mixtures of rows are smoother than the rows, and need less."""

_WIDTH_ROWS = 120
_GRADIENT_ROWS = 400
_LEAST_STRETCH = 1e-3
_FEWEST_FOR_PAIRS, _WIDEST_FOR_PAIRS, _CLASSES_FOR_PAIRS = 150, 1000, 3

_NEIGHBOURHOOD, _TOO_NEAR = 16, 0.3
"""A row within this share of the distance to the anchor's 16th neighbour is taken for a repeat of the anchor."""


def _measure(rows: Floats, points: Floats) -> Singles:
    """Gives the (rows, points) distances by one product in single precision, which takes a third of the time.

    Each square is raised by more than its rounding error, which keeps a kernel of near copies positive definite.
    """

    def extend(values: Floats, factor: float, place: int) -> Singles:
        extended = np.ones((len(values), values.shape[1] + 2), dtype=np.float32)
        near = np.clip(values, -1e12, 1e12, out=extended[:, 2:], casting="same_kind")
        extended[:, place] = (1 + 4e-6) * np.vecdot(near, near) + FLOOR / 2
        near *= factor
        return extended

    squares: Singles = extend(rows, -2, 0) @ extend(points, 1, 1).T
    np.sqrt(np.abs(squares, out=squares), out=squares)
    return squares


def _activate(distances: Singles) -> Singles:
    """Gives the kernel, in place."""
    return np.exp(np.negative(distances, out=distances), out=distances)


class KernelRidge:
    """The exact regression of (rows, classes) `goals` on (rows, columns), in which every row is a landmark.

    `weights` (rows,) has mean 1. Distances are taken after `metric`, which is a factor for each column or a
    (columns, columns) matrix, and in units of twice the rows' median distance.
    """

    def __init__(self, columns: Floats, goals: Floats, weights: Floats, metric: Floats | None = None) -> None:
        self._columns, self._goals, self._weights = columns, goals, weights
        self._metric = metric = np.ones(columns.shape[1]) if metric is None else metric
        self._middle, self.priors = columns.mean(axis=0), weights @ goals / weights.sum()
        some = self._project(1.0).apply(at_most(columns, _WIDTH_ROWS))
        squares = np.vecdot(some, some)[:, None] + np.vecdot(some, some) - 2 * some @ some.T
        apart = squares[squares > 1e-12 * squares.max()]
        self.step = self._project(0.5 / np.sqrt(np.median(apart)) if len(apart) else 1.0)
        self._points = self.step.apply(columns)
        kernel = _activate(_measure(self._points, self._points))
        # With much less of a ridge, single precision could no longer factorise it.
        np.fill_diagonal(kernel, 1 + _RIDGE / np.clip(weights, 1e-6, 10))
        root = cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        self.coefficients: Singles = cho_solve(root, (goals - self.priors).astype(np.float32), check_finite=False)

    def _project(self, size: float) -> Scale | Linear:
        metric = self._metric * size
        return Scale(self._middle, metric) if metric.ndim == 1 else Linear(metric, -self._middle @ metric)

    def predict(self, columns: Floats) -> Floats:
        def apply(block: Floats) -> Floats:
            return np.asarray(
                _activate(_measure(self.step.apply(block), self._points)) @ self.coefficients + self.priors
            )

        return in_blocks(apply, columns, len(self.coefficients))

    @cached_property
    def _gradients(self) -> Floats:
        """(rows, columns) for some rows: how the output of the row's own class changes, after the metric."""
        points, rows = self._points, at_most(np.arange(len(self._points)), _GRADIENT_ROWS)
        distances = _measure(points[rows], points)
        pulls = self.coefficients.T[self._goals[rows].argmax(axis=1)] / distances
        pulls *= _activate(distances)
        return np.asarray(pulls @ points.astype(np.float32) - pulls.sum(axis=1)[:, None] * points[rows])

    def _refit(self, metric: Floats) -> Self:
        return type(self)(self._columns, self._goals, self._weights, metric) if metric.any() else self

    def screen(self, features: Indices) -> Self:
        """Fits again with a weight for each feature, by its correlation with the class and by the gradients.

        The first finds a few features among hundreds, alone or in pairs. The second finds any that matter together,
        but needs more rows than columns. `features` (columns,) says which columns belong together.
        """

        def share(amounts: Floats) -> Floats:
            return np.asarray((np.bincount(features, amounts) / np.maximum(np.bincount(features), 1))[features])

        def excess(amounts: Floats, by_chance: float) -> Floats:
            return np.asarray(np.maximum(amounts - by_chance, 0) / max(amounts.max() - by_chance, 1e-300))

        goals, weights, (rows, width) = self._goals, self._weights, self._columns.shape
        centered, totals = self._columns - weights @ self._columns / weights.sum(), weights @ goals
        between = (1 / np.maximum(totals, 1e-300)) @ np.square((goals.T * weights) @ centered)
        explained = share(between) / (share(weights @ np.square(centered)) + 1e-300)
        if rows >= _FEWEST_FOR_PAIRS and width <= _WIDEST_FOR_PAIRS:
            largest = np.argsort(-totals, kind="stable")[: min(_CLASSES_FOR_PAIRS, np.count_nonzero(totals) - 1)]
            residuals, paired = (goals - self.priors)[:, largest].T * weights, np.zeros(features.max() + 1)
            np.maximum.at(paired, features, _explain_in_pairs(centered, residuals))
            explained += paired[features]
        steepness = share(np.square(self._gradients).sum(axis=0))
        correlated = excess(explained, 2 * (np.count_nonzero(totals) - 1) / rows)
        steep = excess(steepness, 0.9 * float(np.median(steepness)))
        return self._refit(np.sqrt(correlated + min(1, rows / width) * (steep + 1e-3)))

    def reweight(self, features: Indices) -> Self:
        """Fits again with each column scaled by its root mean square gradient."""
        sizes = np.linalg.norm(self._gradients, axis=0)
        return self._refit(self._metric * np.maximum(sizes, _LEAST_STRETCH * sizes.max()) / (sizes.max() or 1.0))

    def rotate(self, features: Indices) -> Self:
        """Fits again in the metric of the average gradient outer product, as a recursive feature machine does."""
        gradients = self._gradients if self._metric.ndim == 1 else self._gradients @ self._metric.T
        squares, axes = np.linalg.eigh(gradients.T @ gradients)
        return self._refit(axes * np.sqrt(np.maximum(squares, _LEAST_STRETCH**2 * squares[-1]) / (squares[-1] or 1.0)))


def _explain_in_pairs(centered: Floats, residuals: Floats) -> Floats:
    """Gives the most that each column's product with any other explains of (classes, rows) residuals, as an R²."""
    rows, width = centered.shape
    columns, largest = centered.astype(np.float32), np.zeros(width)
    for residual in residuals.astype(np.float32)[:, :, None]:
        squares = np.square(columns) * residual
        scores = np.square((columns * residual).T @ columns) / (squares.T @ squares + 1e-20)
        largest = np.maximum(largest, scores.max(axis=0))
    # These are squared z-scores, of which the largest among n is about 2·log(n) by chance.
    return np.asarray(np.maximum(largest - 4 * np.log(width + 1), 0) / rows)


def mix_rows(rows: Floats, anchors: Indices, groups: Indices | None, random: np.random.Generator) -> Floats:
    """Gives a made-up point near each anchor: halfway between it and a random mixture of two neighbours.

    A mixture of a row's copies or repeat scans would still be that row. So the three differ, as do their groups, and
    the neighbours are not much nearer than the anchor's others, as far as the rows allow.
    """
    identities = [digest_rows(rows), *([] if groups is None else [groups])]
    mixed, reach = np.tile(anchors, (3, 1)), min(_NEIGHBOURHOOD, len(rows) // 3)
    for block in row_blocks(len(anchors), len(rows)):
        distances = _measure(rows[anchors[block]], rows)
        to_itself, beyond = distances[np.arange(len(distances)), anchors[block]], 2 * distances.max()
        nearest = np.maximum(_TOO_NEAR * np.partition(distances, reach, axis=1)[:, reach], 2 * to_itself)
        distances += 2 * beyond * (distances < nearest[:, None])
        for place in (1, 2):
            for identity in identities:
                np.add(distances, beyond, out=distances, where=identity[mixed[place - 1, block], None] == identity)
            mixed[place, block] = distances.argmin(axis=1)
    share = random.uniform(1 / 6, 1 / 3, (len(anchors), 1))
    return np.asarray(rows[anchors] / 2 + share * rows[mixed[1]] + (1 / 2 - share) * rows[mixed[2]])


def fit_landmarks(
    rows: Floats, goals: Floats, weights: Floats, points: Floats, counts: Sequence[int]
) -> list[tuple[Landmarks, Linear]]:
    """Gives the regression on the first so many `points`, for each of `counts`. This is the Nyström method.

    The leading block of a Cholesky factor is the factor of the leading block, so one factorisation serves them all.
    """
    priors = weights @ goals / weights.sum()
    moment = _LANDMARK_RIDGE * Landmarks(points).apply(points) + 1e-9 * len(rows) * np.eye(len(points))
    pull = np.zeros((len(points), goals.shape[1]))
    # Each block adds a whole matrix, so they are larger than usual.
    for block in row_blocks(len(rows), len(points) // 8):
        roots = np.sqrt(weights[block, None])
        activations = _activate(_measure(rows[block], points)) * roots
        moment += activations.T @ activations
        pull += activations.T @ ((goals[block] - priors) * roots)
    root = cho_factor(moment.T, lower=True, overwrite_a=True, check_finite=False)[0]
    half = solve_triangular(root, pull, lower=True, check_finite=False)
    layers = (solve_triangular(root[:n, :n], half[:n], trans="T", lower=True, check_finite=False) for n in counts)
    return [(Landmarks(points[: len(layer)].copy()), Linear(np.ascontiguousarray(layer), priors)) for layer in layers]
