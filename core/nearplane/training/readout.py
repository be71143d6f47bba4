"""From distances to a class: the Gaussian's width, and the output layer of the paper's section 2."""

from collections.abc import Callable

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, row_blocks
from nearplane.model import DeltaLayer
from nearplane.training.curve import own_class_only
from nearplane.units import activate

Measure = Callable[[Floats], Floats]
"""From rows to their (rows, units) distances."""

DECAY = 1e-4
"""Weight decay, as a share of the activations' mean variance. It keeps like units from cancelling."""


def survey_units(measure: Measure, unit_classes: Indices, rows: Floats, targets: Indices) -> tuple[Indices, float]:
    """How many rows of its own class each unit is nearest to, and a width σ for the Gaussian.

    σ lies between a typical row's distance to its own class and that to the nearest other class, where
    the activations differ most. The first alone is 0 for units that fit exactly.
    """
    winners, between = np.empty(len(rows), dtype=np.intp), np.empty(len(rows))
    for block in row_blocks(len(rows), len(unit_classes)):
        distances = measure(rows[block])
        own = own_class_only(distances, unit_classes, targets[block])
        rival = np.where(np.isinf(own), distances, np.inf).min(axis=1)
        winners[block] = own.argmin(axis=1)
        nearest = own.min(axis=1)
        between[block] = np.hypot(nearest, np.where(np.isinf(rival), nearest, rival)) / np.sqrt(2)
    sigma = float(np.median(between)) or float(between.mean()) or 1.0
    return np.bincount(winners, minlength=len(unit_classes)), min(max(sigma, 1e-150), 1e150)


def fit_delta_layer(measure: Measure, units: int, sigma: float, rows: Floats, data: LabelledRows) -> DeltaLayer:
    """The layer at which the delta rule, ΔW = η·aᵀ(t − a·W), comes to rest, for 0/1 targets t.

    The rule descends a squared error with one minimum, so it is solved for that point directly, and needs
    no learning rate. `rows` are those of `data`, as `measure` takes them.
    """
    size, classes, targets, weights = units + 1, len(data.classes), data.targets, data.row_weights
    moment, pull = np.zeros((size, size)), np.zeros((size, classes))
    for block in row_blocks(len(rows), size):
        activations = activate(measure(rows[block]), sigma)
        inputs = np.column_stack([activations, np.ones(len(activations))])
        weighted = inputs.T * (weights[block] / len(rows))
        moment += weighted @ inputs
        pull += weighted @ (targets[block, None] == np.arange(classes))
    variance = np.mean(moment.diagonal()[:-1] - np.square(moment[-1, :-1]))
    decayed = np.arange(size - 1)
    moment[decayed, decayed] += max(DECAY * variance, 1e-12)
    layer = np.linalg.solve(moment, pull)
    return DeltaLayer(np.ascontiguousarray(layer[:-1]), layer[-1].copy())
