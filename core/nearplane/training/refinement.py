"""Moving soft flats, and one linear map of the rows, so that the nearest unit is more often of the right class.

A unit is a center μ and a span W. With z the mapped row and r = z − μ, its cost is
gain·min over a of (‖r − Wᵀa‖² + ‖a‖²) + offset. A class's cost is a soft minimum over its units, and the
loss is the cross-entropy of a softmax over minus those.
"""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nearplane.data import Floats, Indices, spread_evenly
from nearplane.errors import InvalidInput
from nearplane.params import FlatsParams
from nearplane.training.calibration import calibrate
from nearplane.training.clusters import Clusters
from nearplane.training.problem import Problem
from nearplane.units import Flats, score_classes

_BATCH = 256
_SMALLEST_BATCH = 64
_FEWEST_BATCHES, _MOST_BATCHES = 4, 256
"""In a step. Between the two, a step is one pass over the rows."""

_RATE = 0.05
_WARM_UP = 10
_NOISE_ROWS = 4096
_TRIAL_ROWS = 500
_MOST_POINTS = 12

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


def refine(problem: Problem, clusters: Clusters, shares: Floats, params: FlatsParams) -> tuple[Floats, Flats]:
    """A (columns, columns) map, and flats for the rows after it.

    The rows must be centered. `shares` (units,) is each cluster's share of their weight.
    """
    random = np.random.default_rng([problem.seed, 3])
    count, width = problem.rows.shape
    # In units of the spread within clusters, one learning rate and one penalty suit any data.
    length = math.sqrt(max(clusters.spread, 1e-4 * np.vdot(problem.rows, problem.rows) / problem.rows.size))
    _, unit_classes = np.unique(clusters.unit_classes, return_inverse=True)
    targets = np.searchsorted(list(problem.members), problem.targets)
    size = min(_BATCH, max(count // _FEWEST_BATCHES, _SMALLEST_BATCH))
    batches = min(max(math.ceil(count / _BATCH), _FEWEST_BATCHES), _MOST_BATCHES)
    noise = params.noise * random.standard_normal((min(_NOISE_ROWS, 16 * count) + _TRIAL_ROWS, width), np.float32)

    def noisy(chosen: Indices, amount: float = 1.0) -> Reals:
        start = random.integers(len(noise) - _TRIAL_ROWS)
        rows: Reals = (problem.rows[chosen] / length).astype(np.float32)
        rows += amount * noise[start : start + len(chosen)]
        return rows

    weights = _start(clusters, length, params.softness)
    trial = next(_deal(problem, _TRIAL_ROWS, random))
    weights.sharpness[:] = -math.log(params.margin * _temperature(weights, unit_classes, noisy(trial), targets[trial]))
    # A unit's offset starts as minus the log of its prior.
    weights.offsets[:] = -np.log(shares)
    # What narrowed rows have lost must add the same to every distance, so their units share one gain.
    descent = _Descent(weights, params.penalty / count, params.refine_steps * batches, one_gain=problem.narrowed)
    objective, dealt = Objective(unit_classes), _deal(problem, size, random)
    shown = spread_evenly(params.refine_steps, _MOST_POINTS)
    for step in range(params.refine_steps + 1):
        for _ in range(batches if step else 0):
            chosen = next(dealt)
            objective(weights, noisy(chosen, 2 * descent.remaining), targets[chosen], descent.gradient)
            descent.advance()
        if not np.isfinite(weights.vector).all():
            raise InvalidInput("diverged", f"refinement overflowed in step {step}; raise penalty or lower refine_steps")
        point = None
        if problem.curve and step in shown:
            matrix, flats = _finish(weights)
            point = problem.curve.record(step, flats, clusters.unit_classes, matrix / length)
        problem.stage.advance(0.1 + 0.9 * step / params.refine_steps, point)
    matrix, flats = _finish(weights)
    return matrix / length, flats


def _start(clusters: Clusters, length: float, softness: float) -> Weights:
    weights = Weights(clusters.axes.shape, np.float32)
    weights.centers[:] = clusters.centers / length
    lengths = np.minimum(np.sqrt(clusters.variances) / length / math.sqrt(softness), 1e3)
    weights.spans[:] = clusters.axes * lengths[:, :, None]
    return weights


def _finish(weights: Weights) -> tuple[Floats, Flats]:
    """The map and the flats. Offsets are shifted to start at 0, which changes no winner and no probability."""
    exact = Weights(weights.spans.shape, np.float64)
    exact.vector[:] = weights.vector
    matrix = np.exp(exact.stretch)[:, None] * (np.eye(len(exact.mix)) + exact.mix)
    gains = np.exp(exact.log_gains + exact.sharpness)
    return matrix, Flats(exact.centers, bases_of(exact.spans)[0], gains, exact.offsets - exact.offsets.min())


def _temperature(weights: Weights, unit_classes: Indices, rows: Reals, targets: Indices) -> float:
    """That of the least log loss, but warm enough for rows that are already right to teach something."""
    scores = score_classes(_finish(weights)[1].distances(rows.astype(np.float64)), unit_classes)
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    fitted = calibrate(scores, targets, np.ones(len(rows))).temperature
    return max(fitted, float(np.median(best - second)) / 4, 1e-3)


def _deal(problem: Problem, size: int, random: np.random.Generator) -> Iterator[Indices]:
    """Batches without end. Every row comes once before any comes again, unless the rows are weighted."""
    count, chances = len(problem.rows), problem.row_weights / problem.row_weights.sum()
    passes = math.ceil(8 * size / count)
    while True:
        if np.ptp(chances) > 0:
            order = random.choice(count, passes * count, p=chances)
        else:
            order = np.concatenate([random.permutation(count) for _ in range(passes)])
        yield from order[: len(order) // size * size].reshape(-1, size)


class _Descent:
    """Adam on the loss plus a penalty on moving from the start, at a rate that falls to 0.

    A step is scaled by the gradient's size over a whole part of the weights, not weight by weight. A unit that few
    rows come near then moves little.
    """

    def __init__(self, weights: Weights, penalty: float, updates: int, one_gain: bool) -> None:
        self._vector, self._start = weights.vector, weights.vector.copy()
        self._updates, self._done = updates, 0
        self.gradient = weights.like()
        width = len(weights.stretch)
        # For the centers, spans, gains, offsets, sharpness, stretch and mix.
        rates = [1, 1, 0 if one_gain else 0.3, 1, 0.06, 0.6, 0.6 / math.sqrt(width)]
        stiffness = [1, 5, 1, 0.1, 1, 2, 0.8 * width]
        self._rates = [_RATE * rate for rate in rates]
        self._stiffness = (penalty * np.repeat(stiffness, weights.sizes)).astype(np.float32)
        self._moving = list(zip(weights.parts, self.gradient.parts, (velocity := weights.like()).parts, strict=True))
        self._velocity = velocity.vector
        self._powers = [0.0] * len(rates)

    @property
    def remaining(self) -> float:
        """The share of the updates that are still to come."""
        return 1 - self._done / self._updates

    def advance(self) -> None:
        gradient = self.gradient.vector
        gradient += self._stiffness * (self._vector - self._start)
        self._velocity += 0.1 * (gradient - self._velocity)
        done = self._done + 1
        pace = min(1, done / _WARM_UP) * self.remaining * math.sqrt(1 - 0.99**done) / (1 - 0.9**done)
        self._done = done
        for index, (part, slope, velocity) in enumerate(self._moving):
            if part.size:
                self._powers[index] += 0.01 * (float(np.vdot(slope, slope)) / part.size - self._powers[index])
                part -= pace * self._rates[index] / (math.sqrt(self._powers[index]) + 1e-8) * velocity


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
