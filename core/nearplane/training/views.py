"""The views that a blend may add to its flats: scoring many exactly, and fitting one without its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, at_most, in_blocks
from nearplane.encoding import Encoding
from nearplane.params import ViewName
from nearplane.steps.columns import Landmarks, Linear, Scale
from nearplane.steps.step import OnNumbers, Step, apply_steps, count_room
from nearplane.training.landmarks import KernelRidge, Singles, fit_landmarks, mix_rows
from nearplane.training.ridge import Ridge
from nearplane.training.scaling import ramps, slopes, soft_clipped, standard
from nearplane.training.validation import sample_rows
from nearplane.views import View, class_squares

MOST_EXACT_ROWS = 2000

_MOST_ROWS, _MOST_VALUES = 20_000, 10_000_000
"""A view is fitted to no more rows than both allow, though to MOST_EXACT_ROWS at any width."""

_FEWEST_GAPS = 0.02


class Kind(NamedTuple):
    """How the numbers are prepared. Then comes a ridge classifier, or a kernel that is weighted in so many `rounds`."""

    prepare: Callable[[Floats], tuple[Step, ...]]
    rounds: int | None = None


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


@dataclass(frozen=True, eq=False)
class Trial:
    """A view's exact (rows, classes) out-of-fold `scores`, fold after fold, from its prepared `columns`.

    A kernel has `learnt` a step and coefficients without each fold.
    """

    columns: Floats
    scores: Floats
    learnt: list[tuple[Scale, Singles]]

    def score_landmarks(self, data: LabelledRows, folds: list[Indices], counts: Sequence[int], seed: int) -> Floats:
        """Gives the same scores as `score_view` would."""
        outputs = []
        for held, (step, coefficients) in zip(folds, self.learnt, strict=False):
            rows = step.apply(self.columns)
            # A row's coefficients are in proportion to its weighted residuals.
            steps = _make_landmarks(np.delete(rows, held, axis=0), data.without(held), coefficients, counts, seed)
            outputs.append(apply_steps(steps, rows[held]))
        return _score(np.concatenate(outputs), len(data.classes)) if outputs else self.scores[None]


def try_views(
    names: Sequence[ViewName], data: LabelledRows, encoding: Encoding, folds: list[Indices]
) -> dict[ViewName, Trial]:
    """Tries views that prepare the numbers alike."""
    _, columns, features = _prepare(names[0], data, encoding)
    outputs: dict[ViewName, list[Floats]] = {name: [] for name in names}
    learnt: dict[ViewName, list[tuple[Scale, Singles]]] = {name: [] for name in names}
    kernels = {name: rounds for name in names if (rounds := KINDS[name].rounds) is not None}
    for name in outputs.keys() - kernels.keys():
        line = Ridge(columns, data.indicators, data.row_weights, data.groups)
        outputs[name] = [line.hold_out(held) for held in folds]
    for held in folds if kernels else ():
        rest = (np.delete(values, held, axis=0) for values in (columns, data.indicators, data.row_weights))
        fits = list(islice(KernelRidge(*rest).rounds(features), max(kernels.values()) + 1))
        for name, rounds in kernels.items():
            outputs[name].append(fits[rounds].predict(columns[held]))
            learnt[name].append((fits[rounds].step, fits[rounds].coefficients))
    return {name: Trial(columns, -class_squares(np.concatenate(outputs[name])), learnt[name]) for name in names}


def fit_view(name: ViewName, data: LabelledRows, encoding: Encoding, counts: Sequence[int], seed: int) -> View:
    """Gives the view. A kernel has a set of outputs for each of `counts` landmarks, so a model's takes one count."""
    most = min(_MOST_ROWS, max(MOST_EXACT_ROWS, _MOST_VALUES // encoding.width))
    data = sample_rows(data, most, np.random.default_rng([seed, 5]))[0]
    view, columns, features = _prepare(name, data, encoding)
    goals, weights = data.indicators, data.row_weights
    if (rounds := KINDS[name].rounds) is None:
        return replace(view, steps=(*view.steps, Ridge(columns, goals, weights, data.groups).layer))
    some = at_most(np.arange(len(columns)), MOST_EXACT_ROWS)
    exact = next(islice(KernelRidge(columns[some], goals[some], weights[some]).rounds(features), rounds, None))
    misses = exact.coefficients if len(some) == len(columns) else (exact.predict(columns) - goals) * weights[:, None]
    last = _make_landmarks(exact.step.apply(columns), data, misses, counts, seed)
    return replace(view, steps=(*view.steps, exact.step, *last))


def _make_landmarks(
    rows: Floats, data: LabelledRows, misses: Floats | Singles, counts: Sequence[int], seed: int
) -> tuple[Landmarks, Linear]:
    """Gives the regression on points that are made up near the rows with the largest (rows, classes) `misses`."""
    random = np.random.default_rng([seed, 4])
    anchors = np.argsort(random.exponential(size=len(rows)) / (np.linalg.norm(misses, axis=1) + 1e-9))
    points = mix_rows(rows, anchors[: max(counts)], data.groups, random)
    return fit_landmarks(rows, data.indicators, data.row_weights, points, counts)


def score_view(view: View, encoding: Encoding, held: LabelledRows) -> Floats:
    """Gives the (counts, rows, classes) scores of a view, at a weight of 1. A ridge classifier has one count."""
    room = count_room(view.steps, encoding.width + len(view.gaps))
    with np.errstate(all="ignore"):
        outputs = in_blocks(lambda block: view.place(encoding.apply(block), block), held.rows, room)
        return _score(outputs, len(held.classes))


def _score(outputs: Floats, classes: int) -> Floats:
    return -class_squares(outputs.reshape(-1, classes)).reshape(len(outputs), -1, classes).swapaxes(0, 1)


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
