"""One fit, with every setting known: preprocessing, units, readout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.params import LINE, FitParams, FlatsParams, PaperParams, PlanesParams
from nearplane.training.coordinates import Coordinates, fit_coordinates, is_mixed, whitening_map
from nearplane.training.curve import Curve
from nearplane.training.methods.flats import fit_flats
from nearplane.training.methods.line import fit_line
from nearplane.training.methods.paper import fit_paper
from nearplane.training.methods.planes import fit_planes
from nearplane.training.problem import Problem, Solution
from nearplane.training.progress import Stage
from nearplane.training.readout import fit_delta_layer, survey_units
from nearplane.units import Flats
from nearplane.views import View

_CURVE_ROWS = 10_000
_REFINED_CURVE_ROWS = 2000
_SIGMA_ROWS, _DELTA_ROWS = 200, 100_000

Watch = Callable[[Coordinates], Curve] | None


class Solved(NamedTuple):
    """Units, and the coordinates that they lie in."""

    coordinates: Coordinates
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


def solve(
    coordinates: Coordinates, data: LabelledRows, params: FitParams, seed: int, stage: Stage, watch: Watch = None
) -> Solved:
    """Fit units to the rows of `coordinates`, which this uses up."""
    weights = data.row_weights
    if isinstance(params, FlatsParams) and params.whitening > 0:
        coordinates = coordinates.turn(whitening_map(coordinates.rows, data.targets, weights, params.whitening))
    subclasses = None if params.subclass is None else data.subclasses
    curve = watch(coordinates) if watch else None
    problem = Problem(
        coordinates.rows,
        data.classes,
        data.targets,
        weights,
        subclasses,
        seed,
        stage,
        curve,
        coordinates.axes is not None or coordinates.slopes is not None,
        data.groups,
    )
    match params:
        case PaperParams():
            solution, rate = fit_paper(problem.drawn(), params)
            params = params.model_copy(update={"learning_rate": rate})
        case PlanesParams():
            solution = fit_planes(problem.drawn(), params)
        case FlatsParams(line=True):
            solution, params = fit_line(problem), params.model_copy(update=LINE)
        case FlatsParams():
            solution = fit_flats(problem, params)
    coordinates = coordinates if solution.matrix is None else coordinates.turn(solution.matrix)
    return Solved(coordinates, solution, params, curve.points if curve else [])


def fit_model(
    data: LabelledRows,
    params: FitParams,
    seed: int,
    stage: Stage,
    *,
    with_history: bool = False,
    validation: LabelledRows | None = None,
) -> Fit:
    def watch(coordinates: Coordinates) -> Curve:
        watched = None
        if validation is not None:
            with np.errstate(all="ignore"):
                watched = coordinates.place(validation.rows), validation.targets
        refined = isinstance(params, FlatsParams) and params.refine_steps > 0
        return Curve((coordinates.rows, data.targets), watched, _REFINED_CURVE_ROWS if refined else _CURVE_ROWS)

    coordinates, solution, complete, history = solve(
        fit_coordinates(data, params), data, params, seed, stage, watch if with_history else None
    )
    preprocessing, units, rows = coordinates.scaling, solution.units, coordinates.rows
    if isinstance(units, Flats) and is_mixed(params):
        preprocessing, units = coordinates.export(units)
        del coordinates, rows
        rows = preprocessing.apply_in_blocks(data.rows)
    support, sigma = survey_units(units.distances, solution.unit_classes, rows, data.targets)
    sigma = params.sigma or sigma
    delta = None
    if params.readout == "delta":
        delta = fit_delta_layer(units.distances, len(units), sigma, rows, data)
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


def add_views(model: Model, views: Sequence[View], data: LabelledRows, params: FitParams) -> Model:
    """The blend of these flats and views. Its distances are longer, so σ and the output layer are fitted again."""
    model = replace(model, method="blend", views=tuple(views))

    def measure(rows: Floats) -> Floats:
        return model.classify(rows).distances

    few, many = data.sample(_SIGMA_ROWS), data.sample(_DELTA_ROWS)
    sigma = params.sigma or survey_units(measure, model.unit_classes, few.rows, few.targets)[1]
    delta = None if model.delta is None else fit_delta_layer(measure, len(model.units), sigma, many.rows, many)
    return replace(model, sigma=sigma, delta=delta)
