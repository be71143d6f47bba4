"""What fits that did not see a row say of it: whether its label is wrong, or it lies where no row should."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from nearplane.data import Flags, Floats, Indices, LabelledRows, at_most, in_blocks, rank_within_classes
from nearplane.errors import InvalidInput
from nearplane.metrics import probability_of
from nearplane.model import Model, softmax
from nearplane.training.importance import measure_importance, share_out
from nearplane.training.novelty import describe_rows
from nearplane.training.progress import Stage
from nearplane.training.scaling import standardize
from nearplane.training.validation import FEWEST_FOLDS, CrossValidation, score_rows

_MOST_FITTED = 20_000
_MOST_DESCRIBED = 1000
"""Of each class."""

_FALSE_OUTLIERS = 0.1
"""How many ordinary rows of a table would be called outliers, if their distances kept to the tail."""

_MOST_VALUES = 200_000
_MOST_SLIPS = 0.1
"""With room for more, slips would explain the misses of a hard table as well as its overlap does."""

_ROUNDS, _PATTERNED, _PATTERN_COST = 6, 0.8, 8.0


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

    def sort(self) -> "Review":
        """Gives the review with its rows in that order."""
        doubt = np.where(self.outlying, self.p_values, self.label_probabilities)
        order = np.lexsort((self.p_values, doubt, ~(self.mislabelled | self.outlying)))
        return replace(self, **{name: values[order] for name, values in vars(self).items() if name != "importance"})


def review_classes(
    whole: LabelledRows, linked: Indices, kept: Indices, validation: CrossValidation, used: Flags, stage: Stage
) -> Review | None:
    """Reviews all rows, of which those `kept` are no gross outliers. None where they can't be split, or a fit fails."""
    data, folds, count = validation.data, validation.folds, len(whole.rows)
    if not (models := validation.models(len(folds), stage, _MOST_FITTED)):
        return None
    positions = kept if len(data.rows) < count else np.arange(count)
    # Outliers that no fold has were seen by no fit, so they join the first.
    held = [positions[fold] for fold in folds]
    held[0] = np.r_[held[0], np.delete(np.arange(count), positions)]
    scores, squares = np.empty((count, len(data.classes))), np.empty(count)

    def measure(model: Model, unseen: Indices) -> tuple[Model, Indices]:
        scores[unseen], random = score_rows(model, whole.rows[unseen]), np.random.default_rng(0)
        order, ranks = rank_within_classes(random.permutation(np.setdiff1d(kept, unseen)), whole.targets)
        some = whole.take(order[ranks < _MOST_DESCRIBED])
        scaling = standardize(model.encoding, some.rows)
        with np.errstate(all="ignore"):
            flats = describe_rows(scaling.apply(some.rows), some.targets, None, np.bincount(some.targets))[0]
            nearest = in_blocks(
                lambda rows: flats.squares(scaling.apply(rows)).min(axis=0), whole.rows[unseen], flats.room
            )
        squares[unseen] = nearest
        return model, np.intersect1d(unseen, kept)

    try:
        fits = validation.executor.run(partial(measure, *pair) for pair in zip(models, held, strict=True))
        importance = measure_importance(replace(whole, weights=None), fits, used)
    except InvalidInput:
        return None
    targets = whole.targets
    probabilities, doubts = doubt_labels(scores, targets)
    if whole.groups is not None:
        doubts = np.maximum(doubts, doubt_samples(scores, targets, whole.groups))
    # A class of a few samples is too little known to a fit that lacks one.
    samples = np.bincount(targets[np.unique(linked, return_index=True)[1]], minlength=len(data.classes))
    known = samples[targets] >= FEWEST_FOLDS
    held_out, own = probabilities.argmax(axis=1), probability_of(targets, probabilities)
    p_values, outlying = _find_outlying(squares, kept, known)
    mislabelled = (doubts > 0.5) & known & (held_out != targets) & ~outlying
    return Review(np.arange(count), targets, held_out, own, p_values, mislabelled, outlying, importance).sort()


def review_one_class(data: LabelledRows, members: Indices, kept: Indices, model: Model, squares: Floats) -> Review:
    """`squares` are those of the `members`, which are the rows of the class, and `kept` are positions among them."""
    own, others = data.take(members), data.take(np.flatnonzero(data.targets))
    shown = (others if len(others.rows) else own.take(kept)).sample(_MOST_DESCRIBED)
    importance = share_out(model.classify(shown.rows).contributions.mean(axis=0), model.used)
    p_values, outlying = _find_outlying(squares, kept)
    unknown, none = np.full(len(members), np.nan), np.zeros(len(members), dtype=bool)
    return Review(members, own.targets, own.targets, unknown, p_values, none, outlying, importance).sort()


def _find_outlying(squares: Floats, kept: Indices, known: Flags | bool = True) -> tuple[Floats, Flags]:
    """Gives the rows' p-values, and the outliers: all that weren't `kept`, and the far rows of `known` classes."""
    p_values, is_gross = rate_distances(squares), ~np.isin(np.arange(len(squares)), kept)
    return p_values, is_gross | known & (p_values < _FALSE_OUTLIERS / len(p_values))


def doubt_labels(scores: Floats, targets: Indices) -> tuple[Floats, Floats]:
    """Probabilities (rows, classes) from held-out scores, and the chance (rows,) that each label is wrong.

    A label is taken to follow the probabilities, but for a share of slips. Where classes overlap, the temperature
    explains the misses, and no label is doubted. Slips go to any class, unless it is far likelier that they have a
    pattern, as where one class is often taken for one other.
    """
    gaps = scores - scores.max(axis=1, keepdims=True)
    margins = -np.partition(gaps, -2, axis=1)[:, -2]
    margins = margins[np.isfinite(margins) & (margins > 0)]
    gaps = np.maximum(gaps / (np.median(margins) if len(margins) else 1.0), -1e3)
    some = at_most(np.arange(len(targets)), max(2000, _MOST_VALUES // scores.shape[1]))
    fits = (
        _fit_slips(gaps[some], targets[some], start, patterned) for patterned in (0, _PATTERNED) for start in (1, 3)
    )
    _, values, transitions = min(fits, key=lambda fit: fit[0])
    probabilities = softmax(np.exp(values[0]) * gaps + values[1:], 1.0)
    truths = probabilities * transitions.T[targets]
    return probabilities, 1 - probability_of(targets, truths) / truths.sum(axis=1)


def _fit_slips(gaps: Floats, targets: Indices, start: float, patterned: float) -> tuple[float, Floats, Floats]:
    """Fits by EM the log sharpness and the classes' biases, and the (true class, label) transition matrix. Gives the
    loss first.

    The share `patterned` of a class's slips goes where its other slips went, and the rest is drawn from all labels.
    """
    count, classes = gaps.shape
    labels, wrong = np.eye(classes)[targets], 1 - np.eye(classes)
    shares = (labels.sum(axis=0) + 0.1) / (count + 0.1 * classes)
    # Even a small table is likely to have a slip or two.
    least = np.clip(2 / count, 0.005, 0.05)
    values, transitions = np.r_[start, np.zeros(classes)], 0.98 * np.eye(classes) + 0.02 * shares

    def negative_log_likelihood(values: Floats, chances: Floats) -> tuple[float, Floats]:
        probabilities = softmax(np.exp(values[0]) * gaps + values[1:], 1.0)
        likelihoods = (probabilities * chances).sum(axis=1, keepdims=True)
        pulls, biases = probabilities * (1 - chances / likelihoods), values[1:]
        slopes = np.r_[np.exp(values[0]) * np.vdot(pulls, gaps), pulls.sum(axis=0) + 2 * biases]
        return biases @ biases - np.log(likelihoods).sum(), slopes

    chances, bounds = transitions.T[targets], [(-8, 6), *[(None, None)] * classes]
    for _ in range(_ROUNDS):
        values = minimize(negative_log_likelihood, values, (chances,), jac=True, bounds=bounds, tol=1e-4).x
        truths = softmax(np.exp(values[0]) * gaps + values[1:], 1.0) * chances
        truths /= truths.sum(axis=1, keepdims=True)
        slips = wrong * (truths.T @ labels)
        rate = np.clip(slips.sum() / count / (1 - shares @ shares), least, _MOST_SLIPS)
        worth = patterned / np.maximum(truths.sum(axis=0), slips.sum(axis=1) / _MOST_SLIPS + 1)
        transitions = worth[:, None] * slips + (1 - patterned) * rate * wrong * shares
        transitions += np.diag(1 - transitions.sum(axis=1))
        # No row is evidence for the pattern that explains it.
        chances = transitions.T[targets] - worth * truths * (1 - labels)
    return negative_log_likelihood(values, chances)[0] + _PATTERN_COST * bool(patterned), values, transitions


def doubt_samples(scores: Floats, targets: Indices, groups: Indices) -> Floats:
    """The same chance, where a group's rows with one label were labelled at one stroke, as a sample's scans are."""
    _, first, sample, sizes = np.unique(
        groups * scores.shape[1] + targets, return_index=True, return_inverse=True, return_counts=True
    )
    sums = np.zeros((len(first), scores.shape[1]))
    np.add.at(sums, sample, scores)
    return doubt_labels(sums / sizes[:, None], targets[first])[1][sample]


def rate_distances(squares: Floats) -> Floats:
    """The chance that an ordinary row lies as far out as each of these held-out (rows,) squared distances.

    It goes by rank, but in the last 5%, where the outliers are, by a Pareto tail that is fitted below them.
    """
    squares = np.clip(np.nan_to_num(squares, nan=np.inf), 1e-9, 1e300)
    by_rank = 1 - np.searchsorted(np.sort(squares), squares) / len(squares)
    low, high = np.quantile(squares, [0.75, 0.95], method="lower")
    index = np.clip(np.log(high / low) / np.log(5), 0.2, 1.0)
    tail = np.minimum(0.05, by_rank[squares >= high].max()) * np.minimum(high / squares, 1) ** (1 / index)
    return np.where(squares > high, np.maximum(tail, 1e-12), by_rank)
