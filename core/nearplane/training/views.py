"""The views that a blend may add to its flats: fitting one, and scoring many on held-out rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, row_blocks
from nearplane.params import ViewName
from nearplane.preprocessing import Encoding
from nearplane.steps.step import Step
from nearplane.training import columns
from nearplane.training.numerics.landmarks import Layer, fit_landmarks
from nearplane.training.numerics.ridge import Line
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
    "landmarks": Kind(columns.tamed, 0),
    "weighted_landmarks": Kind(columns.tamed, 1),
    "reweighted_landmarks": Kind(columns.tamed, 2),
    "ramps_line": Kind(columns.ramps),
    "ramps_landmarks": Kind(columns.ramps, 0),
    "ramps_weighted_landmarks": Kind(columns.ramps, 1),
    "ramps_reweighted_landmarks": Kind(columns.ramps, 2),
    "slopes_line": Kind(columns.slopes),
    "slopes_landmarks": Kind(columns.slopes, 0),
    "slopes_weighted_landmarks": Kind(columns.slopes, 1),
    "line": Kind(columns.standard),
}


def fit_view(name: ViewName, data: LabelledRows, encoding: Encoding, seed: int) -> View:
    most = min(MOST_VIEW_ROWS, max(2000, _MOST_VALUES // encoding.width))
    data = data.take(np.random.default_rng([seed, 4]).permutation(len(data.rows))[:most])
    view, prepared = _prepare(name, data, encoding)
    if (weighings := KINDS[name].weighings) is None:
        return replace(view, steps=(Line(prepared, data.indicators, data.row_weights, data.groups).layer,))
    return replace(view, steps=fit_landmarks(prepared, data.indicators, data.row_weights, weighings))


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
            line = Line(prepared, data.indicators, data.row_weights, data.groups)
            scores[name] = -class_squares(line.hold_out(folds))
        elif weighings < 2 or name in needed or errors[1] < 0.95 * errors[0]:
            while len(outputs) <= weighings:
                outputs.append(next(layers))
                errors.append(data.row_weights @ np.square(outputs[-1] - data.indicators).sum(axis=1))
            scores[name] = -class_squares(outputs[weighings])
    return scores


def score_view(view: View, encoding: Encoding, rows: Floats) -> Floats:
    """(rows, features) to (rows, classes)."""
    blocks = row_blocks(len(rows), max(view.widths(encoding)))
    with np.errstate(all="ignore"):
        return -np.concatenate([view.squares(encoding, rows[block]) for block in blocks])


def _prepare(name: ViewName, data: LabelledRows, encoding: Encoding) -> tuple[View, Floats]:
    """The view but for its last steps, and the (rows, columns) that those will take."""
    numeric = encoding.numeric[encoding.used[encoding.numeric]]
    gaps = numeric[np.isnan(data.rows).mean(axis=0)[numeric] > _FEWEST_GAPS]
    numbers = encoding.apply(data.rows)[:, : encoding.numeric_width]
    view = View(name, KINDS[name].prepare(numbers) if numbers.size else (), gaps)
    return view, view.place(encoding, data.rows)


def _hold_out_layers(prepared: Floats, data: LabelledRows, folds: list[Indices]) -> Iterator[Floats]:
    """Held-out outputs of landmarks with no weighing, then with one, and so on.

    Column weights have seen the labels. So each third of the folds is scored under weights from the other two.
    """

    def fit(factor: Floats) -> Layer:
        return Layer(prepared, factor, data.indicators, data.row_weights)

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
