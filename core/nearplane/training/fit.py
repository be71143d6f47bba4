"""One fit, with every setting known: steps, units, and the readout from distances to a class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Indices, LabelledRows, row_blocks
from nearplane.errors import Notice
from nearplane.model import DeltaLayer, Model
from nearplane.params import FitParams, FlatsParams, PaperParams, PlanesParams
from nearplane.training.coordinates import Coordinates, fit_coordinates, is_mixed, whitening_map
from nearplane.training.flats import fit_flats
from nearplane.training.paper import fit_paper
from nearplane.training.planes import fit_planes
from nearplane.training.problem import Curve, Problem, Solution, own_class_only
from nearplane.training.progress import Stage
from nearplane.units import Flats
from nearplane.views import View

_CURVE_ROWS = 10_000
_REFINED_CURVE_ROWS = 2000
_SIGMA_ROWS, _DELTA_ROWS = 200, 100_000
_DECAY = 1e-4
"""Weight decay, as a share of the activations' mean variance. It keeps like units from cancelling."""

Watch = Callable[[Coordinates], Curve] | None


class Solved(NamedTuple):
    """Units, and the coordinates that they lie in."""

    coordinates: Coordinates
    solution: Solution
    params: FitParams
    history: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Fit:
    """A model that is not yet calibrated. `params` are complete, with the learning rate that was used."""

    model: Model
    params: dict[str, Any]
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
    rows, narrowed = coordinates.rows, coordinates.axes is not None
    problem = Problem(rows, data.classes, data.targets, weights, subclasses, seed, stage, curve, narrowed, data.groups)
    match params:
        case PaperParams():
            solution, rate = fit_paper(problem.drawn(), params)
            params = params.model_copy(update={"learning_rate": rate})
        case PlanesParams():
            solution = fit_planes(problem.drawn(), params)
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
    scaling, units, classes = coordinates.scaling, solution.units, solution.unit_classes
    steps = scaling.steps
    if isinstance(units, Flats) and is_mixed(params):
        steps, units = coordinates.export(units)
    del coordinates
    model = Model(params.method, data.classes, scaling.encoding, steps, units, classes, 0 * classes, 1.0, 1.0)
    return Fit(add_readout(model, data, params), complete.model_dump(mode="json"), history, solution.warnings)


def add_readout(model: Model, data: LabelledRows, params: FitParams) -> Model:
    """Gives the model with its units' support, its σ, and the output layer if one is asked for."""
    support, sigma = survey_units(model, data)
    model = replace(model, support=support, sigma=params.sigma or sigma)
    return replace(model, delta=_fit_delta_layer(model, data)) if params.readout == "delta" else model


def add_views(model: Model, views: Sequence[View], data: LabelledRows, params: FitParams) -> Model:
    """Gives the blend of flats and views. Its distances are longer, so σ and the output layer are fitted again."""
    model = replace(model, method="blend", views=tuple(views))
    model = replace(model, sigma=params.sigma or survey_units(model, data.sample(_SIGMA_ROWS))[1])
    return model if model.delta is None else replace(model, delta=_fit_delta_layer(model, data.sample(_DELTA_ROWS)))


def survey_units(model: Model, data: LabelledRows) -> tuple[Indices, float]:
    """How many rows of its own class each unit is nearest to, and a width σ for the Gaussian.

    σ lies between a typical row's distance to its own class and that to the nearest other class, where
    the activations differ most. The first alone is 0 for units that fit exactly.
    """
    rows, targets, unit_classes = data.rows, data.targets, model.unit_classes
    winners, between = np.empty(len(rows), dtype=np.intp), np.empty(len(rows))
    for block in row_blocks(len(rows), len(unit_classes)):
        distances = model.classify(rows[block], block.start + 1).distances
        own = own_class_only(distances, unit_classes, targets[block])
        rival = np.where(np.isinf(own), distances, np.inf).min(axis=1)
        winners[block] = own.argmin(axis=1)
        nearest = own.min(axis=1)
        between[block] = np.hypot(nearest, np.where(np.isinf(rival), nearest, rival)) / np.sqrt(2)
    sigma = float(np.median(between)) or float(between.mean()) or 1.0
    return np.bincount(winners, minlength=len(unit_classes)), min(max(sigma, 1e-150), 1e150)


def _fit_delta_layer(model: Model, data: LabelledRows) -> DeltaLayer:
    """The layer at which the delta rule, ΔW = η·aᵀ(t − a·W), comes to rest, for 0/1 targets t.

    The rule descends a squared error with one minimum, so it is solved for that point directly, and needs
    no learning rate. It is the output layer of the paper's section 2.
    """
    size, classes = len(model.units) + 1, len(data.classes)
    rows, targets, weights = data.rows, data.targets, data.row_weights
    moment, pull = np.zeros((size, size)), np.zeros((size, classes))
    for block in row_blocks(len(rows), size):
        activations = model.classify(rows[block], block.start + 1).activations
        inputs = np.column_stack([activations, np.ones(len(activations))])
        weighted = inputs.T * (weights[block] / len(rows))
        moment += weighted @ inputs
        pull += weighted @ (targets[block, None] == np.arange(classes))
    variance = np.mean(moment.diagonal()[:-1] - np.square(moment[-1, :-1]))
    decayed = np.arange(size - 1)
    moment[decayed, decayed] += max(_DECAY * variance, 1e-12)
    layer = np.linalg.solve(moment, pull)
    return DeltaLayer(np.ascontiguousarray(layer[:-1]), layer[-1].copy())
