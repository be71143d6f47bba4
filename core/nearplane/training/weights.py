"""Costs of classes and weights of rows, as one thing: a weight for each row.

Units are fitted with all classes alike. Each class's odds are then multiplied by its total weight.
"""

from dataclasses import replace

import numpy as np

from nearplane.checks import class_costs
from nearplane.data import Floats, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model, softmax
from nearplane.params import ClassifierParams, FitParams, FlatsParams
from nearplane.training.validation.folds import Scored
from nearplane.units import Flats

NO_OFFSETS = Notice(
    "weights_within_classes",
    'hyperplanes have no offset, so weights favour no class over another; give readout "delta" if they should',
)


def weigh(data: LabelledRows, params: ClassifierParams) -> tuple[LabelledRows, Floats | None]:
    """The rows as they are fitted, and the (classes,) priors. None where nothing is weighted."""
    if data.weights is not None and np.ptp(data.weights) < 1e-12:
        data = replace(data, weights=None)
    if data.weights is None and params.class_weight is None:
        return data, None
    alike = np.ones(len(data.classes))
    priors = alike if params.class_weight == "balanced" else data.class_totals * class_costs(data, params)
    return data.with_class_totals(alike), priors


def needs_evening(settings: FitParams, has_views: bool) -> bool:
    """Weights hardly move landmarks, which pass close to every row, nor flats that are fitted class by class."""
    unmoved = isinstance(settings, FlatsParams) and not settings.line and settings.refine_steps == 0
    return settings.readout == "winner" and (has_views or unmoved)


def even_out(scored: Scored, temperature: float) -> Floats:
    """(classes,) factors on the odds, under which held-out rows give each class as much probability as it has weight.

    No class gains more than its rows' weights ask.
    """
    logits, weights = scored.scores / temperature, scored.weights
    totals, counts = (np.bincount(scored.targets, values, logits.shape[1]) for values in (weights, None))
    each = totals / np.maximum(counts, 1)
    most, factors = np.maximum(each / each[counts > 0].min(), 1), np.ones(len(totals))
    for _ in range(30):
        given = weights @ softmax(logits + np.log(factors), 1.0)
        factors = np.clip(factors * totals / np.maximum(given, 1e-12), 1, most)
    return factors


def can_favour(model: Model) -> bool:
    return model.delta is not None or isinstance(model.units, Flats)


def favour(model: Model, priors: Floats) -> tuple[Model, Floats]:
    """Multiply each class's odds by its prior. Also gives what that takes off the logarithm of each class's odds."""
    costs = np.log(priors.max() / np.where(priors > 0, priors, priors.max()))
    offsets = model.temperature * costs
    if model.delta is not None:
        return replace(model, delta=replace(model.delta, bias=model.delta.bias - offsets)), costs
    assert isinstance(model.units, Flats)
    return replace(model, units=replace(model.units, offsets=model.units.offsets + offsets[model.unit_classes])), costs
