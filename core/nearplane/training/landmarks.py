"""Kernel ridge regression with the Laplacian kernel: exact for the search, and on made-up landmarks for a model."""

from collections.abc import Iterator, Sequence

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

    `weights` (rows,) has mean 1. Its `step` multiplies the columns by `factors`, and then puts distances in units of
    twice the rows' median distance.
    """

    def __init__(self, columns: Floats, goals: Floats, weights: Floats, factors: Floats | None = None) -> None:
        self._columns, self._goals, self._weights = columns, goals, weights
        self.factors = factors = np.ones(columns.shape[1]) if factors is None else factors
        middle, self.priors = columns.mean(axis=0), weights @ goals / weights.sum()
        some = (at_most(columns, _WIDTH_ROWS) - middle) * factors
        squares = np.vecdot(some, some)[:, None] + np.vecdot(some, some) - 2 * some @ some.T
        apart = squares[squares > 1e-12 * squares.max()]
        self.step = Scale(middle, factors * (0.5 / np.sqrt(np.median(apart)) if len(apart) else 1.0))
        self._points = self.step.apply(columns)
        distances, self._sloped = _measure(self._points, self._points), at_most(np.arange(len(columns)), _GRADIENT_ROWS)
        self._distances, kernel = distances[self._sloped], _activate(distances)
        # With much less of a ridge, single precision could no longer factorise it.
        np.fill_diagonal(kernel, 1 + _RIDGE / np.clip(weights, 1e-6, 10))
        root = cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        self.coefficients: Singles = cho_solve(root, (goals - self.priors).astype(np.float32), check_finite=False)

    def predict(self, columns: Floats) -> Floats:
        def apply(block: Floats) -> Floats:
            return np.asarray(
                _activate(_measure(self.step.apply(block), self._points)) @ self.coefficients + self.priors
            )

        return in_blocks(apply, columns, len(self.coefficients))

    def rounds(self, features: Indices) -> Iterator["KernelRidge"]:
        """Gives this fit, one with weighted features, and one whose columns are weighted by their gradients again."""
        yield self
        yield (weighted := self._refit(self._screen(features)))
        sizes = np.sqrt(weighted.steepness())
        yield self._refit(weighted.factors * np.maximum(sizes, _LEAST_STRETCH * sizes.max()) / (sizes.max() or 1.0))

    def steepness(self) -> Floats:
        """Gives for each column, after `step`, the sum of the squared gradients of some rows' own classes' outputs."""
        points, rows = self._points, self._sloped
        pulls = self.coefficients.T[self._goals[rows].argmax(axis=1)] / self._distances
        pulls *= np.exp(-self._distances)
        gradients = pulls @ points.astype(np.float32) - pulls.sum(axis=1)[:, None] * points[rows]
        return np.asarray(np.square(gradients).sum(axis=0))

    def _refit(self, factors: Floats) -> "KernelRidge":
        return KernelRidge(self._columns, self._goals, self._weights, factors) if factors.any() else self

    def _screen(self, features: Indices) -> Floats:
        """Gives a factor for each column, by its feature's correlation with the class and by the gradients.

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
        steepness = share(self.steepness())
        correlated = excess(explained, 2 * (np.count_nonzero(totals) - 1) / rows)
        steep = excess(steepness, 0.9 * float(np.median(steepness)))
        return np.asarray(np.sqrt(correlated + min(1, rows / width) * (steep + 1e-3)))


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
) -> tuple[Landmarks, Linear]:
    """Gives by the Nyström method a regression on the first so many `points` for each of `counts`, side by side.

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
    halves = np.hstack([half * (np.arange(len(points)) < count)[:, None] for count in counts])
    layers = solve_triangular(root, halves, trans="T", lower=True, check_finite=False)
    return Landmarks(points), Linear(np.ascontiguousarray(layers), np.tile(priors, len(counts)))
