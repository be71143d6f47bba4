"""Holding out every training row in turn, to review it and to weigh the features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nearplane.data import Flags, Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.novelty import nearest_squares
from nearplane.sampling import rank_within_classes
from nearplane.training.crew import Crew
from nearplane.training.novelty import describe_rows
from nearplane.training.progress import Stage
from nearplane.training.review.importance import measure_importance, share_out
from nearplane.training.review.suspects import doubt_labels, doubt_samples, rate_distances
from nearplane.training.scaling import standardize
from nearplane.training.validation.folds import FOLDS, score_rows, split_folds

_FEW_ROWS = 500
"""So few are quick to fit, and can spare no third."""

_MOST_FITTED = 20_000
_MOST_DESCRIBED = 1000
"""Of each class."""

_FALSE_OUTLIERS = 0.1
"""How many ordinary rows of a table would be called outliers, if their distances kept to the tail."""


@dataclass(frozen=True, eq=False)
class Review:
    """For the rows at `positions`, the most suspect first, what a fit without each says of it.

    `targets` and `held_out` index the model's classes. Under `one_class`, `label_probabilities` are NaN.
    `importance` (features,) adds up to 1.
    """

    positions: Indices
    targets: Indices
    held_out: Indices
    label_probabilities: Floats
    p_values: Floats
    mislabelled: Flags
    outlying: Flags
    importance: Floats


def review_classes(
    data: LabelledRows,
    bundles: Indices,
    kept: Indices,
    model: Model,
    fit: Callable[[LabelledRows, Stage], Model],
    seed: int,
    crew: Crew,
    stage: Stage,
) -> Review | None:
    """`kept` are the rows that are no gross outliers. None where the rows can't be split, or a fit fails."""
    deal = partial(split_folds, data.targets, bundles, np.random.default_rng([seed, 5]))
    folds = (len(data.rows) <= _FEW_ROWS and deal(6)) or deal()
    scores, squares = np.empty((len(data.rows), len(data.classes))), np.empty(len(data.rows))

    def hold_out(index: int) -> tuple[Model, Indices]:
        held, random = folds[index], np.random.default_rng([seed, 5])
        rest = data.take(_spread(np.setdiff1d(kept, held), data.targets, _MOST_FITTED, random))
        fitted, unseen = fit(rest, stage.part(index, len(folds))), data.take(held)
        scores[held] = score_rows(fitted, unseen)
        order, ranks = rank_within_classes(random.permutation(len(rest.rows)), rest.targets)
        some = rest.take(order[ranks < _MOST_DESCRIBED])
        scaling = standardize(fitted.preprocessing.encoding, some.rows)
        with np.errstate(all="ignore"):
            flats = describe_rows(scaling.apply_in_blocks(some.rows), some.targets, random)[0]
            squares[held] = nearest_squares(scaling, flats, unseen.rows)
        return fitted, np.intersect1d(held, kept)

    if not folds:
        return None
    try:
        fits = crew.run(partial(hold_out, index) for index in range(len(folds)))
        importance = measure_importance(data, fits, model.used)
    except InvalidInput:
        return None
    probabilities, doubts = doubt_labels(scores, data.targets)
    if data.groups is not None:
        doubts = np.maximum(doubts, doubt_samples(scores, data.targets, data.groups))
    # A class of a few samples is too little known to a fit that lacks one.
    samples = np.bincount(data.targets[np.unique(bundles, return_index=True)[1]], minlength=len(data.classes))
    known = samples[data.targets] >= FOLDS
    held_out, own = probabilities.argmax(axis=1), probabilities[np.arange(len(doubts)), data.targets]
    doubts *= known & (held_out != data.targets)
    return _conclude(np.arange(len(own)), data.targets, held_out, own, doubts, squares, known, kept, importance)


def review_one_class(
    data: LabelledRows, members: Indices, kept: Indices, model: Model, held: Indices, held_squares: Floats
) -> Review:
    """`kept` and `held` are positions among the `members`, which are the rows of the class."""
    assert model.novelty is not None
    own, others = data.take(members), data.take(np.flatnonzero(data.targets))
    with np.errstate(all="ignore"):
        squares = nearest_squares(model.preprocessing, model.novelty.flats, own.rows)
    squares[held] = held_squares
    shown = (others if len(others.rows) else own.take(kept)).sample(_MOST_DESCRIBED)
    importance = share_out(model.classify(shown.rows).contributions.mean(axis=0), model.used)
    nothing = np.zeros(len(members))
    unknown, everyone = nothing + np.nan, nothing == 0
    return _conclude(members, own.targets, own.targets, unknown, nothing, squares, everyone, kept, importance)


def _spread(rows: Indices, targets: Indices, most: int, random: np.random.Generator) -> Indices:
    """About `most` of the rows, with enough of each small class."""
    order, ranks = rank_within_classes(random.permutation(rows), targets)
    return np.sort(order[ranks < np.maximum(np.bincount(targets[rows]) * most / len(rows), 50)[targets[order]]])


def _conclude(
    positions: Indices,
    targets: Indices,
    held_out: Indices,
    own: Floats,
    doubts: Floats,
    squares: Floats,
    known: Flags,
    kept: Indices,
    importance: Floats,
) -> Review:
    p_values = rate_distances(squares)
    outlying = known & (p_values < _FALSE_OUTLIERS / len(p_values))
    outlying[np.delete(np.arange(len(outlying)), kept)] = True
    mislabelled = (doubts > 0.5) & ~outlying
    order = np.lexsort((p_values, np.where(outlying, p_values, own), ~(mislabelled | outlying)))
    labels = positions[order], targets[order], held_out[order]
    return Review(*labels, own[order], p_values[order], mislabelled[order], outlying[order], importance)
