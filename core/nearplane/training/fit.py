"""One fit, with every setting known: preprocessing, units, readout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.params import FitParams, FlatsParams, PaperParams, PlanesParams
from nearplane.training.curve import Curve
from nearplane.training.flats import fit_flats
from nearplane.training.frame import Frame, fit_frame, whitening_map
from nearplane.training.paper import fit_paper
from nearplane.training.planes import fit_planes
from nearplane.training.problem import Problem, Solution
from nearplane.training.progress import Stage
from nearplane.training.readout import fit_delta_layer, survey_units
from nearplane.units import Flats

_CURVE_ROWS = 10_000
_REFINED_CURVE_ROWS = 2000

Watch = Callable[[Frame], Curve] | None


class Solved(NamedTuple):
    """Units, and the frame that they lie in."""

    frame: Frame
    solution: Solution
    params: FitParams
    history: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Fit:
    """A model whose temperature is still 1. `params` has the learning rate that was used."""

    model: Model
    params: FitParams
    history: list[dict[str, Any]]
    warnings: list[Notice]


def weigh_rows(targets: Indices, class_weight: str | None) -> Floats:
    """Each row's weight. The mean is 1."""
    if class_weight is None:
        return np.ones(len(targets))
    sizes = np.bincount(targets)
    return np.asarray(len(targets) / (np.count_nonzero(sizes) * sizes[targets]))


def solve(frame: Frame, data: LabelledRows, params: FitParams, seed: int, stage: Stage, watch: Watch = None) -> Solved:
    """Fit units to the frame's rows, which this uses up."""
    weights = weigh_rows(data.targets, params.class_weight)
    if isinstance(params, FlatsParams) and params.whitening > 0:
        frame = frame.turn(whitening_map(frame.rows, data.targets, weights, params.whitening))
    subclasses = None if params.subclass is None else data.subclasses
    curve = watch(frame) if watch else None
    problem = Problem(
        frame.rows, data.classes, data.targets, weights, subclasses, seed, stage, curve, frame.axes is not None
    )
    match params:
        case PaperParams():
            solution, rate = fit_paper(problem, params)
            params = params.model_copy(update={"learning_rate": rate})
        case PlanesParams():
            solution = fit_planes(problem, params)
        case FlatsParams():
            solution = fit_flats(problem, params)
    frame = frame if solution.matrix is None else frame.turn(solution.matrix)
    return Solved(frame, solution, params, curve.points if curve else [])


def fit_model(
    data: LabelledRows,
    params: FitParams,
    seed: int,
    stage: Stage,
    *,
    with_history: bool = False,
    validation: LabelledRows | None = None,
) -> Fit:
    def watch(frame: Frame) -> Curve:
        watched = None
        if validation is not None:
            with np.errstate(all="ignore"):
                watched = frame.place(validation.rows), validation.targets
        refined = isinstance(params, FlatsParams) and params.refine_steps > 0
        return Curve((frame.rows, data.targets), watched, _REFINED_CURVE_ROWS if refined else _CURVE_ROWS)

    frame, solution, complete, history = solve(
        fit_frame(data, params), data, params, seed, stage, watch if with_history else None
    )
    preprocessing, units, rows = frame.scaling, solution.units, frame.rows
    if isinstance(units, Flats) and frame.matrix is not None:
        preprocessing, units = frame.export(units)
        del frame, rows
        rows = preprocessing.apply_in_blocks(data.rows)
    support, sigma = survey_units(units, solution.unit_classes, rows, data.targets)
    sigma = params.sigma or sigma
    delta = None
    if params.readout == "delta":
        weights = weigh_rows(data.targets, params.class_weight)
        delta = fit_delta_layer(units, sigma, rows, data.targets, weights, len(data.classes))
    model = Model(
        method=params.method,
        classes=data.classes,
        preprocessing=preprocessing,
        units=units,
        unit_classes=solution.unit_classes,
        support=support,
        sigma=sigma,
        temperature=1.0,
        delta=delta,
    )
    return Fit(model, complete, history, solution.warnings)
