"""The views that a blend may add to its flats: fitting one, and scoring many on held-out rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, in_blocks
from nearplane.encoding import Encoding
from nearplane.model import Model
from nearplane.params import ViewName
from nearplane.steps.step import OnNumbers, Step
from nearplane.training.ridge import KernelRidge, Ridge, fit_landmarks
from nearplane.training.scaling import ramps, slopes, soft_clipped, standard
from nearplane.views import View, class_squares

MOST_VIEW_ROWS = 20_000
_MOST_VALUES = 10_000_000
"""A view is fitted to no more rows than both allow, though to 2,000 at any width."""

_FEWEST_GAPS = 0.02
_CROSS_FITS = 3


@dataclass(frozen=True)
class Kind:
    """How the numbers are prepared. Then comes a line, or else landmarks after so many `weighings` of the columns."""

    prepare: Callable[[Floats], tuple[Step, ...]]
    weighings: int | None = None


KINDS: dict[ViewName, Kind] = {
    "landmarks": Kind(soft_clipped, 0),
    "weighted_landmarks": Kind(soft_clipped, 1),
    "reweighted_landmarks": Kind(soft_clipped, 2),
    "ramps_line": Kind(ramps),
    "ramps_landmarks": Kind(ramps, 0),
    "ramps_weighted_landmarks": Kind(ramps, 1),
    "ramps_reweighted_landmarks": Kind(ramps, 2),
    "slopes_line": Kind(slopes),
    "slopes_landmarks": Kind(slopes, 0),
    "slopes_weighted_landmarks": Kind(slopes, 1),
    "line": Kind(standard),
}


def fit_view(name: ViewName, data: LabelledRows, encoding: Encoding, seed: int) -> View:
    most = min(MOST_VIEW_ROWS, max(2000, _MOST_VALUES // encoding.width))
    data = data.take(np.random.default_rng([seed, 4]).permutation(len(data.rows))[:most])
    view, prepared = _prepare(name, data, encoding)
    if (weighings := KINDS[name].weighings) is None:
        return replace(view, steps=(*view.steps, Ridge(prepared, data.indicators, data.row_weights, data.groups).layer))
    return replace(view, steps=view.steps + fit_landmarks(prepared, data.indicators, data.row_weights, weighings))


def score_views(
    names: Sequence[ViewName], needed: Collection[str], data: LabelledRows, encoding: Encoding, folds: list[Indices]
) -> dict[ViewName, Floats]:
    """Held-out scores (rows, classes) for views that prepare the numbers alike, in the order of KINDS.

    Unless it is `needed`, a second weighing is tried only where the first has helped.
    """
    prepared = _prepare(names[0], data, encoding)[1]
    layers, scores = _hold_out_layers(prepared, data, folds), {}
    outputs: list[Floats] = []
    errors: list[float] = []
    for name in names:
        if (weighings := KINDS[name].weighings) is None:
            line = Ridge(prepared, data.indicators, data.row_weights, data.groups)
            scores[name] = -class_squares(line.hold_out(folds))
        elif weighings < 2 or name in needed or errors[1] < 0.95 * errors[0]:
            while len(outputs) <= weighings:
                outputs.append(next(layers))
                errors.append(data.row_weights @ np.square(outputs[-1] - data.indicators).sum(axis=1))
            scores[name] = -class_squares(outputs[weighings])
    return scores


def score_view(view: View, model: Model, rows: Floats) -> Floats:
    """Gives the (rows, classes) scores of one of a model's views, at a weight of 1."""
    with np.errstate(all="ignore"):
        return -class_squares(in_blocks(lambda block: view.place(model.encoding.apply(block), block), rows, model.room))


def _prepare(name: ViewName, data: LabelledRows, encoding: Encoding) -> tuple[View, Floats]:
    """The view but for its last steps, and the (rows, columns) that those will take."""
    numeric = encoding.numeric[encoding.used[encoding.numeric]]
    gaps = numeric[np.isnan(data.rows).mean(axis=0)[numeric] > _FEWEST_GAPS]
    encoded = encoding.apply(data.rows)
    steps = KINDS[name].prepare(encoded[:, : encoding.numeric_width]) if encoding.numeric_width else ()
    view = View(name, gaps, (OnNumbers(steps, encoding.flags + len(gaps)),))
    return view, view.place(encoded, data.rows)


def _hold_out_layers(prepared: Floats, data: LabelledRows, folds: list[Indices]) -> Iterator[Floats]:
    """Held-out outputs of landmarks with no weighing, then with one, and so on.

    Column weights have seen the labels. So each third of the folds is scored under weights from the other two.
    """

    def fit(factor: Floats) -> KernelRidge:
        return KernelRidge(prepared, factor, data.indicators, data.row_weights)

    first = fit(np.ones(prepared.shape[1]))
    yield first.hold_out(folds)
    thirds = [folds[start::_CROSS_FITS] for start in range(_CROSS_FITS)]
    layers, factors = [first] * _CROSS_FITS, np.ones((_CROSS_FITS, prepared.shape[1]))
    while True:
        outputs = np.empty(data.indicators.shape)
        for index, third in enumerate(thirds):
            held = np.concatenate(third)
            factors[index] *= layers[index].steepness(without=held)
            layers[index] = fit(factors[index])
            outputs[held] = layers[index].hold_out(third)[held]
        yield outputs
