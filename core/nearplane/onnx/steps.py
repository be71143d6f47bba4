"""Each step's `apply` again, in operators that runtimes have for 64-bit floats."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.onnx.graph import Value, join
from nearplane.steps import baseline, landmarks
from nearplane.steps.absorbance import Absorbance
from nearplane.steps.cut import Cut
from nearplane.steps.derivative import Derivative
from nearplane.steps.detrend import Detrend
from nearplane.steps.linear import Linear
from nearplane.steps.mixing import Mixing
from nearplane.steps.msc import Msc
from nearplane.steps.normalize import Normalize
from nearplane.steps.quantiles import Quantiles
from nearplane.steps.ramps import Ramps
from nearplane.steps.savgol import Savgol
from nearplane.steps.scale import Scale
from nearplane.steps.snv import Snv
from nearplane.steps.spectral import Spectral, polynomials
from nearplane.steps.step import Step
from nearplane.steps.tame import Tame


def write_steps(steps: Sequence[Step], columns: Value, width: int) -> Value:
    """`columns` is (rows, width)."""
    for step in steps:
        columns, width = _write_step(step, columns, width), step.width(width)
    return columns


def refuse_step(name: str, reason: str = "has no form in ONNX") -> InvalidInput:
    return InvalidInput("not_exportable", f'the step "{name}" {reason}; the format npz takes every model')


def interpolate(values: Value, knots: Floats, levels: Floats) -> Value:
    """np.interp for each of (rows, columns), with `knots` and `levels` (columns, points), by bisection."""
    columns, points = knots.shape
    first = points * np.arange(columns)
    found = (values > np.inf).choose(first, first)
    for power in reversed(range((points - 1).bit_length())):
        further = (found + 2**power).then("Min", first + points - 1)
        found = (further.look_up(knots) > values).choose(found, further)
    lengths, rises = np.diff(knots, append=knots[:, -1:]), np.diff(levels, append=levels[:, -1:])
    along = (values - found.look_up(knots)) / found.look_up(np.where(lengths > 0, lengths, 1.0))
    return along.then("Clip", 0.0, 1.0) * found.look_up(rises) + found.look_up(levels)


def _write_step(step: Step, columns: Value, width: int) -> Value:
    match step:
        case Spectral():
            bounds = step.bounds or (0, width)
            pieces = [_write_along(step, columns.part(start, stop), stop - start) for start, stop in pairwise(bounds)]
            return join(pieces if bounds[-1] == width else [*pieces, columns.part(bounds[-1], width)])
        case Cut():
            return columns.take(step.kept)
        case Derivative():
            return columns.part(1, width) - columns.part(0, width - 1)
        case Scale():
            return (columns - step.shift) * step.factor
        case Quantiles():
            return interpolate(columns, step.knots, step.levels)
        case Mixing():
            return columns + columns @ step.down @ step.up if len(step.up) else columns
        case Linear():
            return columns @ step.weights + step.bias
        case Tame():
            near = columns.then("Clip", -1e9, 1e9)
            return near / (near * near / 9.0 + 1.0).then("Sqrt")
        case Ramps():
            ramps = (columns * float(step.count)).reshape_rows(width, 1) - np.arange(step.count, dtype=np.float64)
            return ramps.then("Clip", 0.0, 1.0).reshape_rows(step.width(width))
        case landmarks.Landmarks():
            lengths: Floats = np.vecdot(step.points, step.points) + landmarks.FLOOR
            squares = columns @ (-2 * step.points.T) + lengths + columns.reduce("SumSquare")
            return (-squares.then("Max", landmarks.FLOOR).then("Sqrt")).then("Exp")
    raise refuse_step(step.name)


def _write_along(step: Spectral, piece: Value, width: int) -> Value:
    match step:
        case Absorbance():
            return (piece > 0.0).choose(piece, math.nan).then("Log") / -math.log(10) + 2.0 * step.percent
        case Snv():
            centered = _center(piece)
            return _divide(centered, (centered.reduce("SumSquare") / float(width)).then("Sqrt"))
        case Msc():
            level, centered = float(step.reference.mean()), _center(piece)
            shape = step.reference - level
            return _divide(centered, centered @ (shape / (shape @ shape))[:, None]) + level
        case Normalize(norm="l2"):
            return _divide(piece, piece.reduce("SumSquare").then("Sqrt"))
        case Normalize():
            return _divide(piece, piece.then("Abs").reduce("Sum" if step.norm == "l1" else "Max"))
        case Detrend():
            basis = polynomials(width, step.order)
            return piece - piece @ basis @ basis.T
        case Savgol():
            return _write_savgol(step, piece, width)
        case baseline.Baseline():
            return _write_baseline(step, piece, width)
    raise refuse_step(step.name)


def _center(piece: Value) -> Value:
    moved = piece - piece.part(0, 1)
    return moved - moved.reduce("Mean")


def _divide(piece: Value, sizes: Value) -> Value:
    return piece / sizes.then("Equal", 0.0).choose(1.0, sizes)


def _write_savgol(step: Savgol, piece: Value, width: int) -> Value:
    """Runtimes convolve only 32-bit floats, so one banded matrix filters each run of as many columns as the window."""
    window, half, taps = step.window, step.window // 2, step.taps
    inner = width - window + 1
    runs = np.minimum(np.arange(0, inner, window)[:, None] + np.arange(2 * window - 1), width - 1)
    band = np.column_stack([np.pad(taps[:, half], (at, window - 1 - at)) for at in range(window)])
    middle = (piece.take(runs) @ band).reshape_rows(len(runs) * window).part(0, inner)
    return join([piece.part(0, window) @ taps[:, :half], middle, piece.part(-window, width) @ taps[:, half + 1 :]])


def _write_baseline(step: baseline.Baseline, piece: Value, width: int) -> Value:
    basis, size = polynomials(width, step.order), step.order + 1
    products = (basis[:, :, None] * basis[:, None, :]).reshape(width, -1)
    # With equal weights, the first round's moments are the identity.
    peaks = piece - piece @ basis @ basis.T
    for _ in range(baseline.ROUNDS - 1):
        weights = (peaks > 0.0).choose(baseline.ABOVE, 1.0)
        moments, pulls = (weights @ products).reshape_rows(size, size), (weights * piece) @ basis
        peaks = piece - _solve(moments, pulls, size) @ basis.T
    return peaks


def _solve(matrices: Value, sides: Value, size: int) -> Value:
    """Gauss and Jordan's elimination of (rows, size, size) and (rows, size). Positive definite, it needs no pivots."""
    system = join([matrices, sides.reshape_rows(size, 1)], axis=2)
    for at, unit in enumerate(np.eye(size)):
        line = system.part(at, at + 1, axis=1)
        system -= (system.part(at, at + 1) - unit[:, None]) * (line / line.part(at, at + 1))
    return system.part(size, size + 1).reshape_rows(size)
