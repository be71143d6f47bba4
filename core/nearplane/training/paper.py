"""The learning rule of Dorffner's paper, section 3. Equation numbers are the paper's.

Equations 1, 2 and 4, which a trained model needs too, are in nearplane.units.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats, Indices, spread_evenly
from nearplane.errors import InvalidInput, Notice
from nearplane.params import PaperParams
from nearplane.training.axes import Span, find_span
from nearplane.training.problem import MOST_CURVE_POINTS, Problem, Solution
from nearplane.units import Hyperplanes, net_input

USUAL_RATE = 0.1

# Without normalisation, weights grow or shrink geometrically. These keep their squares representable.
_SHORTEST, _LONGEST = 1e-100, 1e100
_LARGEST_LOSS = 1e280


def squared_error(rows: Floats, planes: Hyperplanes) -> float:
    """Equation 3: the sum of the squared distances of a class's rows, each to its nearest unit."""
    return float(np.square(planes.distances(rows).min(axis=1)).sum())


def increments(rows: Floats, weights: Floats, bias: Floats, average: bool) -> tuple[Floats, Floats]:
    """Equations 7 and 8 for η = 1, gathered over one class's rows: Δw = −y·x and Δθ = y, for winners.

    They descend the sum of the squared net inputs, which is equations 5 and 6. As printed, those square
    the sum over the rows, but equation 3 and the text mean the sum of the squares.
    """
    net = net_input(rows, weights, bias)
    wins = np.abs(net).argmin(axis=1)[:, None] == np.arange(len(bias))
    net *= wins
    if average:
        net /= np.maximum(wins.sum(axis=0), 1)
    return -(net.T @ rows), net.sum(axis=0)


def normalize(weights: Floats, bias: Floats, fully: bool) -> None:
    """Divide w and θ by ‖w‖, which moves no hyperplane. If not `fully`, only keep w from vanishing."""
    lengths = np.sqrt(np.vecdot(weights, weights))
    divisors = lengths if fully else np.minimum(lengths / _SHORTEST, 1.0)
    weights /= divisors[:, None]
    bias /= divisors


def find_rates(class_rows: list[Floats], batch: str) -> tuple[float, float]:
    """A learning rate that is nearly always stable, and one that always is.

    An epoch multiplies a unit's (w, θ) by I − η·M, where M is the mean or the sum of [x, −1]·[x, −1]ᵀ over
    the unit's rows. Once η times M's largest eigenvalue passes 2, the unit turns to the worst hyperplane.
    Whichever rows it wins, their sum is at most the whole class's, and their mean at most the longest
    row's. The mean over the whole class is only a guide, but allows a far higher rate.
    """
    extended = [np.column_stack([rows, np.ones(len(rows))]) for rows in class_rows]
    sums = [float(np.linalg.norm(rows, 2)) ** 2 for rows in extended]
    if batch == "sum":
        likely = certain = max(sums)
    else:
        likely = max(total / len(rows) for total, rows in zip(sums, extended, strict=True))
        certain = max(float(np.vecdot(rows, rows).max()) for rows in extended)
    return min(USUAL_RATE, _round_down(1 / likely)), min(USUAL_RATE, _round_down(1 / certain))


def fit_paper(problem: Problem, params: PaperParams) -> tuple[Solution, float]:
    """The hyperplanes, and the learning rate that gave them."""
    span = find_span(problem.rows)
    class_rows = [span.project(problem.rows[members]) for members in problem.members.values()]
    network = _Network(problem, params, span, class_rows)
    likely, certain = find_rates(class_rows, params.batch)
    rates = sorted({likely, certain}, reverse=True)
    for rate in rates if params.learning_rate is None else [params.learning_rate]:
        planes, first, last = network.learn(rate)
        if last <= first * (1 + 1e-9):
            return network.retire_idle_units(planes), rate
    raise _explain_divergence(rate, certain, first, last)


@dataclass(frozen=True, eq=False)
class _Network:
    """A layer of units, cut into one cluster a class. `class_rows` are in the coordinates of `span`."""

    problem: Problem
    params: PaperParams
    span: Span
    class_rows: list[Floats]

    @property
    def clusters(self) -> list[tuple[Floats, slice]]:
        size = self.params.units_per_class
        return [(rows, slice(i * size, (i + 1) * size)) for i, rows in enumerate(self.class_rows)]

    @property
    def unit_classes(self) -> Indices:
        return np.repeat(list(self.problem.members), self.params.units_per_class)

    def learn(self, rate: float) -> tuple[Hyperplanes, float, float]:
        """Run every epoch. Gives the units, and the loss before and after: infinite if they overflow."""
        params, problem, clusters = self.params, self.problem, self.clusters
        random = np.random.default_rng(problem.seed)
        weights = random.uniform(-0.5, 0.5, (len(self.unit_classes), self.span.rank))
        bias = random.uniform(-0.5, 0.5, len(weights))
        first = loss = self._loss(weights, bias)
        watched = set(spread_evenly(params.epochs, MOST_CURVE_POINTS if problem.curve else 20))
        if problem.curve:
            problem.curve.points.clear()
        with np.errstate(all="ignore"):
            self._show(0, weights, bias)
            for epoch in range(1, params.epochs + 1):
                for rows, cluster in clusters:
                    step = increments(rows, weights[cluster], bias[cluster], params.batch == "mean")
                    weights[cluster] += rate * step[0]
                    bias[cluster] += rate * step[1]
                normalize(weights, bias, params.normalize)
                if epoch in watched:
                    loss = self._loss(weights, bias)
                    if not (loss < _LARGEST_LOSS and np.abs(weights).max() < _LONGEST):
                        return Hyperplanes(weights, bias), first, math.inf
                    self._show(epoch, weights, bias)
        return Hyperplanes(weights, bias), first, loss

    def retire_idle_units(self, planes: Hyperplanes) -> Solution:
        """Lay each unit that wins no row over one that does, where it can't take rows of other classes."""
        busy = self._find_busy(planes)
        size = self.params.units_per_class
        order = [np.pad(units, (0, size - len(units)), mode="edge") for units in busy]
        warnings = []
        if idle := len(planes) - sum(map(len, busy)):
            detail = (
                f"{idle} of the {len(planes)} units won no training row; each now repeats another unit of "
                "its class and has support 0, so a lower units_per_class would do"
            )
            warnings.append(Notice("idle_units", detail))
        return Solution(self.span.lift(planes.take(np.concatenate(order))), self.unit_classes, warnings)

    def _find_busy(self, planes: Hyperplanes) -> list[Indices]:
        """For each class, the units that are nearest to some row of it."""
        return [
            cluster.start + np.unique(planes.take(cluster).distances(rows).argmin(axis=1))
            for rows, cluster in self.clusters
        ]

    def _loss(self, weights: Floats, bias: Floats) -> float:
        planes = Hyperplanes(weights, bias)
        total = sum(squared_error(rows, planes.take(cluster)) for rows, cluster in self.clusters)
        return total / len(self.problem.rows)

    def _show(self, epoch: int, weights: Floats, bias: Floats) -> None:
        point = units = None
        if self.problem.curve:
            planes = Hyperplanes(weights, bias)
            busy = np.concatenate(self._find_busy(planes))
            units = self.span.lift(planes.take(busy)), self.unit_classes[busy]
            point = self.problem.curve.record(epoch, *units)
        self.problem.stage.advance(epoch / self.params.epochs, point, units)


def _explain_divergence(rate: float, safe: float, first: float, last: float) -> InvalidInput:
    course = "the weights overflowed"
    if math.isfinite(last):
        course = f"the loss rose from {first:.3g} to {last:.3g}"
    remedy = f"a learning_rate of {safe:g} is safe for this data"
    if rate <= safe:
        remedy = (
            "the rate is stable, but the rule pushes a hyperplane away from rows that spread by more than "
            'about 1 in every direction; use more units_per_class, or the method "planes"'
        )
    return InvalidInput("diverged", f"training diverged at learning_rate {rate:g}: {course}; {remedy}")


def _round_down(value: float) -> float:
    """To two digits, so that a rate can be read from a message and typed in."""
    digits, exponent = f"{value:.12e}".split("e")
    return float(f"{digits[:3]}e{exponent}")
