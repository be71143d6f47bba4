"""Ways to prepare (rows, numeric columns) for a line or for landmarks. Each gives its steps, and sees no labels."""

import numpy as np

from nearplane.checks import NARROWEST_SLOPE
from nearplane.data import Floats
from nearplane.steps.quantiles import Quantiles
from nearplane.steps.ramps import Ramps
from nearplane.steps.savgol import Savgol
from nearplane.steps.scale import Scale
from nearplane.steps.snv import Snv
from nearplane.steps.step import Step, apply_steps
from nearplane.steps.tame import Tame
from nearplane.training.numerics.axes import center, deviations

_KNOTS = 33
_MOST_RAMPS, _RAMPS_IN_ALL = 8, 240
_SHORTEST_CURVE = 50


def standard(numbers: Floats, noise: float = 0.0) -> tuple[Scale]:
    """A column that spreads by less than the share `noise` of the widest is taken for constant, and has no effect."""
    mean, centered = center(numbers)
    spread = deviations(centered)
    return (Scale(mean, 1 / np.where(spread > max(noise * spread.max(), 1e-140), spread, np.inf)),)


def tamed(numbers: Floats) -> tuple[Step, ...]:
    steps = *standard(numbers), Tame()
    return *steps, *standard(apply_steps(steps, numbers))


def ramps(numbers: Floats) -> tuple[Quantiles, Ramps, Scale]:
    """As many ramps as the rows can fill. A whole column then spreads about as far as a standardised one."""
    rows, width = numbers.shape
    count = max(1, min(_MOST_RAMPS, _RAMPS_IN_ALL // width, int(np.cbrt(rows))))
    return ranks(numbers), Ramps(count), Scale(np.zeros(width * count), np.full(width * count, 2 / np.sqrt(count)))


def slopes(numbers: Floats) -> tuple[Step, ...]:
    steps = Snv(), Savgol(slope_window(numbers.shape[1]), 2, 1)
    return *steps, *standard(apply_steps(steps, numbers), noise=1e-12)


def slope_window(width: int) -> int:
    return max(NARROWEST_SLOPE, min(21, width // 16) | 1)


def ranks(numbers: Floats) -> Quantiles:
    """From each column's values to their ranks, from 0 to 1."""
    steps = np.linspace(0, 1, _KNOTS)
    knots = np.maximum.accumulate(np.quantile(numbers, steps, axis=0).T, axis=1)
    tied = knots[:, :, None] == knots[:, None, :]
    levels = np.einsum("cij,j->ci", tied, steps) / tied.sum(axis=2)
    return Quantiles(np.ascontiguousarray(knots), np.ascontiguousarray(levels))


def is_curve(numbers: Floats) -> bool:
    """Whether the columns are many, and each agrees with its neighbour, as along a spectrum."""
    if numbers.shape[1] < _SHORTEST_CURVE:
        return False
    scores = apply_steps(standard(numbers), numbers)
    return bool(np.median((scores[:, 1:] * scores[:, :-1]).mean(axis=0)) > 0.9)
