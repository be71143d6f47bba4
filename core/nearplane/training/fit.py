"""One fit, with every setting known: preprocessing, units, readout."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.params import FitParams, FlatsParams, PaperParams, PlanesParams
from nearplane.preprocessing import Preprocessing
from nearplane.training.curve import Curve
from nearplane.training.flats import fit_flats
from nearplane.training.paper import fit_paper
from nearplane.training.planes import fit_planes
from nearplane.training.problem import Problem
from nearplane.training.progress import Stage
from nearplane.training.readout import fit_delta_layer, survey_units
from nearplane.training.scaling import add_whitening, check_spread, fit_scaling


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


def fit_model(
    data: LabelledRows,
    params: FitParams,
    seed: int,
    stage: Stage,
    *,
    with_history: bool = False,
    validation: LabelledRows | None = None,
) -> Fit:
    weights = weigh_rows(data.targets, params.class_weight)
    preprocessing, rows = _preprocess(data, params, weights)
    curve = None
    if with_history:
        watched = None
        if validation is not None:
            with np.errstate(all="ignore"):
                watched = preprocessing.apply_in_blocks(validation.rows), validation.targets
        curve = Curve((rows, data.targets), watched)
    subclasses = None if params.subclass is None else data.subclasses
    problem = Problem(rows, data.classes, data.targets, subclasses, seed, stage, curve)
    match params:
        case PaperParams():
            solution, rate = fit_paper(problem, params)
            params = params.model_copy(update={"learning_rate": rate})
        case PlanesParams():
            solution = fit_planes(problem, params)
        case FlatsParams():
            solution = fit_flats(problem, params)
    support, sigma = survey_units(solution.units, solution.unit_classes, rows, data.targets)
    sigma = params.sigma or sigma
    delta = None
    if params.readout == "delta":
        delta = fit_delta_layer(solution.units, sigma, rows, data.targets, weights, len(data.classes))
    model = Model(
        method=params.method,
        classes=data.classes,
        preprocessing=preprocessing,
        units=solution.units,
        unit_classes=solution.unit_classes,
        support=support,
        sigma=sigma,
        temperature=1.0,
        delta=delta,
    )
    return Fit(model, params, curve.points if curve else [], solution.warnings)


def _preprocess(data: LabelledRows, params: FitParams, weights: Floats) -> tuple[Preprocessing, Floats]:
    preprocessing = fit_scaling(data, params.scaling, params.row_transform)
    rows = preprocessing.apply_in_blocks(data.rows)
    check_spread(rows)
    if isinstance(params, FlatsParams) and params.whitening > 0:
        preprocessing = add_whitening(preprocessing, rows, data.targets, weights, params.whitening)
        rows = preprocessing.apply_in_blocks(data.rows)
    return preprocessing, rows
