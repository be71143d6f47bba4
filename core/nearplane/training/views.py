"""The views that a blend may add to its flats: scoring many exactly, and fitting one without its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, at_most, in_blocks
from nearplane.encoding import Encoding
from nearplane.params import ViewName
from nearplane.steps.step import OnNumbers, Step, count_room
from nearplane.training.landmarks import KernelRidge, fit_landmarks, mix_rows
from nearplane.training.ridge import Ridge
from nearplane.training.scaling import ramps, slopes, soft_clipped, standard
from nearplane.training.validation import sample_rows
from nearplane.views import View, class_squares

MOST_EXACT_ROWS = 2000

_MOST_ROWS, _MOST_VALUES = 20_000, 10_000_000
"""A view is fitted to no more rows than both allow, though to MOST_EXACT_ROWS at any width."""

_FEWEST_GAPS = 0.02

Round = Callable[[KernelRidge, Indices], KernelRidge]


@dataclass(frozen=True)
class Kind:
    """How the numbers are prepared. Then comes a ridge classifier, or a kernel whose metric is learnt in `rounds`."""

    prepare: Callable[[Floats], tuple[Step, ...]]
    rounds: tuple[Round, ...] | None = None


_WEIGHTED, _REWEIGHTED = (KernelRidge.screen,), (KernelRidge.screen, KernelRidge.reweight)

KINDS: dict[ViewName, Kind] = {
    "landmarks": Kind(soft_clipped, ()),
    "weighted_landmarks": Kind(soft_clipped, _WEIGHTED),
    "reweighted_landmarks": Kind(soft_clipped, _REWEIGHTED),
    "rotated_landmarks": Kind(soft_clipped, (KernelRidge.rotate, KernelRidge.rotate)),
    "ramps_line": Kind(ramps),
    "ramps_landmarks": Kind(ramps, ()),
    "ramps_weighted_landmarks": Kind(ramps, _WEIGHTED),
    "ramps_reweighted_landmarks": Kind(ramps, _REWEIGHTED),
    "slopes_line": Kind(slopes),
    "slopes_landmarks": Kind(slopes, ()),
    "slopes_weighted_landmarks": Kind(slopes, _WEIGHTED),
    "line": Kind(standard),
}


def score_exactly(
    names: Sequence[ViewName], data: LabelledRows, encoding: Encoding, folds: list[Indices]
) -> dict[ViewName, Floats]:
    """Gives the (rows, classes) out-of-fold scores, fold after fold, of views that prepare the numbers alike."""
    _, columns, features = _prepare(names[0], data, encoding)
    outputs: dict[ViewName, list[Floats]] = {name: [] for name in names}
    kernels = {name: rounds for name in names if (rounds := KINDS[name].rounds) is not None}
    for name in outputs.keys() - kernels.keys():
        line = Ridge(columns, data.indicators, data.row_weights, data.groups)
        outputs[name] = [line.hold_out(held) for held in folds]
    for held in folds if kernels else ():
        rest = (np.delete(values, held, axis=0) for values in (columns, data.indicators, data.row_weights))
        fits: dict[tuple[Round, ...], KernelRidge] = {(): KernelRidge(*rest)}
        for name, rounds in kernels.items():
            for done, learn in enumerate(rounds):
                if rounds[: done + 1] not in fits:
                    fits[rounds[: done + 1]] = learn(fits[rounds[:done]], features)
            outputs[name].append(fits[rounds].predict(columns[held]))
    return {name: -class_squares(np.concatenate(parts)) for name, parts in outputs.items()}


def fit_view(name: ViewName, data: LabelledRows, encoding: Encoding, counts: Sequence[int], seed: int) -> list[View]:
    """Gives the view with each of `counts` landmarks, which are made up near the rows that the exact fit finds hard."""
    random = np.random.default_rng([seed, 4])
    data = sample_rows(data, min(_MOST_ROWS, max(MOST_EXACT_ROWS, _MOST_VALUES // encoding.width)), random)[0]
    view, columns, features = _prepare(name, data, encoding)
    goals, weights = data.indicators, data.row_weights
    if (rounds := KINDS[name].rounds) is None:
        return [replace(view, steps=(*view.steps, Ridge(columns, goals, weights, data.groups).layer))] * len(counts)
    some = at_most(np.arange(len(columns)), MOST_EXACT_ROWS)
    exact = KernelRidge(columns[some], goals[some], weights[some])
    exact = reduce(lambda fit, learn: learn(fit, features), rounds, exact)
    # A row's coefficients are in proportion to its weighted residuals.
    misses = exact.coefficients if len(some) == len(columns) else (exact.predict(columns) - goals) * weights[:, None]
    anchors = np.argsort(random.exponential(size=len(columns)) / (np.linalg.norm(misses, axis=1) + 1e-9))
    rows = exact.step.apply(columns)
    points = mix_rows(rows, anchors[: max(counts)], data.groups, random)
    layers = fit_landmarks(rows, goals, weights, points, counts)
    return [replace(view, steps=(*view.steps, exact.step, *layer)) for layer in layers]


def score_view(view: View, encoding: Encoding, rows: Floats) -> Floats:
    """Gives the (rows, classes) scores of a view, at a weight of 1."""
    room = count_room(view.steps, encoding.width + len(view.gaps))
    with np.errstate(all="ignore"):
        return -class_squares(in_blocks(lambda block: view.place(encoding.apply(block), block), rows, room))


def _prepare(name: ViewName, data: LabelledRows, encoding: Encoding) -> tuple[View, Floats, Indices]:
    """Gives the view but for its last steps, the (rows, columns) that those take, and the feature of each."""
    numeric, width = encoding.numeric[encoding.used[encoding.numeric]], encoding.numeric_width
    gaps = numeric[np.isnan(data.rows).mean(axis=0)[numeric] > _FEWEST_GAPS]
    encoded = encoding.apply(data.rows)
    steps = KINDS[name].prepare(encoded[:, :width]) if width else ()
    view = View(name, gaps, (OnNumbers(steps, encoding.flags + len(gaps)),))
    columns = view.place(encoded, data.rows)
    sizes = [len(feature.categories) for feature in data.features if feature.categories] + [1] * len(gaps)
    sizes = [(columns.shape[1] - sum(sizes)) // max(width, 1)] * width + sizes
    return view, columns, np.repeat(np.arange(len(sizes)), sizes)
