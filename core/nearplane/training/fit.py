"""One fit, with every setting known: steps, units, and the readout from distances to a class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, row_blocks
from nearplane.errors import InvalidInput
from nearplane.format import LARGEST_DISTANCE
from nearplane.model import DeltaLayer, Model
from nearplane.params import FitParams, FlatsParams, PaperParams, PlanesParams
from nearplane.training.coordinates import Coordinates, fit_coordinates, whitening_map
from nearplane.training.flats import fit_flats
from nearplane.training.paper import fit_paper
from nearplane.training.planes import fit_planes
from nearplane.training.problem import Curve, Problem, Solution, own_class_only
from nearplane.training.progress import Stage
from nearplane.training.task import Trained
from nearplane.units import Flats, score_classes

_CURVE_ROWS = 10_000
_REFINED_CURVE_ROWS = 2000
_SIGMA_ROWS, _DELTA_ROWS = 300, 100_000
_DECAY = 1e-4
"""Weight decay, as a share of the activations' mean variance. It keeps like units from cancelling."""


def _solve(
    data: LabelledRows, params: FitParams, seed: int, stage: Stage, shown: Sequence[LabelledRows] = ()
) -> tuple[Coordinates, Solution, FitParams, Curve | None]:
    """Gives units, after the coordinates that they lie in, and then the complete parameters and the learning curve."""
    coordinates, weights = fit_coordinates(data, params), data.row_weights
    if isinstance(params, FlatsParams) and params.whitening > 0:
        coordinates = coordinates.turn(whitening_map(coordinates.rows, data.targets, weights, params.whitening))
    most = _REFINED_CURVE_ROWS if isinstance(params, FlatsParams) and params.refine_steps else _CURVE_ROWS
    samples = [rows.sample(most) for rows in shown]
    curve = Curve([replace(some, rows=coordinates.place(some.rows)) for some in samples]) if shown else None
    placed = replace(data, rows=coordinates.rows, subclasses=None if params.subclass is None else data.subclasses)
    problem = Problem(**vars(placed), seed=seed, stage=stage, curve=curve, narrowed=coordinates.narrowed)
    match params:
        case PaperParams():
            solution, rate = fit_paper(problem.drawn(), params)
            params = params.model_copy(update={"learning_rate": rate})
        case PlanesParams():
            solution = fit_planes(problem.drawn(), params)
        case FlatsParams():
            solution = fit_flats(problem, params)
    return coordinates if solution.matrix is None else coordinates.turn(solution.matrix), solution, params, curve


def try_flats(rest: LabelledRows, held: Floats, params: FlatsParams, seed: int, stage: Stage) -> Floats | None:
    """Gives the (held rows, classes) scores of a fit to the `rest`, or None if these settings fail here."""
    try:
        coordinates, solution, *_ = _solve(rest, params, seed, stage)
    except InvalidInput:
        return None
    with np.errstate(all="ignore"):
        distances = solution.units.distances(coordinates.place(held))
    if not distances.max() < LARGEST_DISTANCE:
        return None
    return score_classes(distances, solution.unit_classes, len(rest.classes))


def fit_model(
    data: LabelledRows, params: FitParams, seed: int, stage: Stage, shown: Sequence[LabelledRows] = ()
) -> Trained:
    """Gives a model that awaits `add_readout`. `shown` are the training and validation rows of its history."""
    coordinates, solution, params, curve = _solve(data, params, seed, stage, shown)
    scaling, units, classes = coordinates.scaling, solution.units, solution.unit_classes
    steps = scaling.steps
    if isinstance(units, Flats) and coordinates.matrix is not None:
        steps, units = coordinates.export(units)
    model = Model(params.method, data.classes, scaling.encoding, steps, units, classes, 0 * classes, 1.0, 1.0)
    return Trained(model, params.model_dump(mode="json"), curve.points if curve else [], solution.warnings)


def add_readout(model: Model, data: LabelledRows, params: FitParams) -> Model:
    """Gives the model with its σ, and the output layer if one is asked for."""
    model = replace(model, sigma=params.sigma or _find_sigma(model, data.sample(_SIGMA_ROWS)))
    if params.readout == "delta":
        return replace(model, delta=_fit_delta_layer(model, data.sample(_DELTA_ROWS) if model.views else data))
    return model


def count_support(model: Model, data: LabelledRows) -> Indices:
    """Gives how many rows of its own class each unit is nearest to."""
    support = np.zeros(len(model.units), dtype=np.intp)
    for target in np.unique(model.unit_classes):
        own, members = np.flatnonzero(model.unit_classes == target), np.flatnonzero(data.targets == target)
        units = model.units.take(own)
        for block in row_blocks(len(members), max(model.room, len(own))):
            np.add.at(support, own[units.distances(model.place(data.rows[members[block]])).argmin(axis=1)], 1)
    return support


def _find_sigma(model: Model, data: LabelledRows) -> float:
    """Gives a width for the Gaussian, between a typical row's distances to its own class and to the nearest other.

    There the activations differ most. The first alone is 0 for units that fit exactly.
    """
    distances = model.classify(data.rows).distances
    own = own_class_only(distances, model.unit_classes, data.targets)
    nearest, rival = own.min(axis=1), np.where(np.isinf(own), distances, np.inf).min(axis=1)
    between = np.hypot(nearest, np.where(np.isinf(rival), nearest, rival)) / np.sqrt(2)
    return min(max(float(np.median(between)) or float(between.mean()) or 1.0, 1e-150), 1e150)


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
