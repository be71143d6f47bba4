"""Cross-validation that keeps related rows together, and samples that keep the rare classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows, in_blocks, rank_within_classes
from nearplane.errors import InvalidInput
from nearplane.metrics import probability_of, rank, summarize
from nearplane.model import Model, softmax
from nearplane.training.progress import Executor, Stage

FEWEST_FOLDS = 3

_MOST_FITTED = 100_000


@dataclass(frozen=True, eq=False)
class Scored:
    """The scores (rows, classes) that a model gave the rows of `data` at `positions` (rows,).

    After a search, `cross_fitted` are the logarithms of odds by choices that were made without the rows scored.
    """

    data: LabelledRows
    positions: Indices
    scores: Floats
    cross_fitted: "Scored | None" = None

    @property
    def targets(self) -> Indices:
        return self.data.targets[self.positions]

    @property
    def weights(self) -> Floats:
        return self.data.row_weights[self.positions]

    def summarize(self) -> dict[str, Any]:
        """Gives the metrics, where the scores are logarithms of odds."""
        data, scores, targets = self.data, self.scores, self.targets
        probabilities, groups = softmax(scores, 1.0), None if data.groups is None else data.groups[self.positions]
        likelihoods, ranking = probability_of(targets, probabilities), rank(data.classes, targets, probabilities)
        return summarize(data.classes, targets, scores.argmax(axis=1), likelihoods, ranking, groups)


@dataclass(eq=False)
class CrossValidation:
    """Fits a model without each of the `folds` of `data`, once, for the calibration, the metrics and the review."""

    data: LabelledRows
    groups: Indices
    """What the folds keep together."""
    folds: list[Indices]
    fit: Callable[[LabelledRows, Stage], Model]
    executor: Executor
    _models: list[Model] = field(default_factory=list)

    def rest(self, index: int, most: int = _MOST_FITTED) -> LabelledRows:
        """Gives the rows that a fold's fit sees, which are a sample where there are very many."""
        return sample_rows(self.data, most, np.random.default_rng(index), without=self.folds[index])[0]

    def models(self, count: int, stage: Stage, most: int = _MOST_FITTED) -> list[Model]:
        """Gives the models of the first `count` folds, or none if a fit fails."""

        def fit(index: int) -> Model:
            return self.fit(self.rest(index, most), stage.part(index, count))

        try:
            self._models += self.executor.run(partial(fit, index) for index in range(len(self._models), count))
        except InvalidInput:
            return []
        return self._models[:count]

    def score(self, count: int, stage: Stage) -> Scored | None:
        """Gives the out-of-fold scores of the first `count` folds, or None if there is no fold or one fails."""
        pairs = zip(self.models(count, stage), self.folds, strict=False)
        try:
            parts = self.executor.run(partial(score_rows, model, self.data.rows[held]) for model, held in pairs)
        except InvalidInput:
            return None
        return Scored(self.data, np.concatenate(self.folds[:count]), np.concatenate(parts)) if parts else None


def deal_folds(targets: Indices, groups: Indices, random: np.random.Generator, count: int) -> list[Indices]:
    """The rows that each fold holds out. Groups are dealt out in turn, by class and by size.

    scikit-learn's StratifiedGroupKFold takes a Python step for each, which is too slow where nearly every row is a
    group of its own.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort((random.random(len(targets))[first], sizes, targets[first]))
    fold_of = np.empty(len(first), dtype=np.intp)
    fold_of[order] = np.arange(len(first)) % count
    return [np.flatnonzero(fold_of[group_of] == fold) for fold in range(count)]


def split_folds(
    targets: Indices, groups: Indices, random: np.random.Generator, count: int = FEWEST_FOLDS
) -> list[Indices]:
    """As deal_folds, but no folds unless two classes (or the only one) reach into every fold."""
    folds = deal_folds(targets, groups, random, count)
    everywhere = set.intersection(*(set(np.unique(targets[held]).tolist()) for held in folds))
    return folds if len(everywhere) >= min(2, len(np.unique(targets))) else []


def score_rows(model: Model, rows: Floats) -> Floats:
    return in_blocks(lambda block: model.classify(block).scores, rows, len(model.units))


def sample_rows(
    data: LabelledRows, most: int, random: np.random.Generator, without: Indices | None = None
) -> tuple[LabelledRows, Indices]:
    """Gives about `most` of the rows, and their positions.

    A rare class gets more than its share, or a fit would see too few of it. Weights then restore the proportions.
    """
    rows = np.delete(np.arange(len(data.rows)), [] if without is None else without)
    if len(rows) <= most:
        return data if without is None else data.take(rows), rows
    sizes = np.bincount(data.targets[rows])
    shares = sizes * (most / len(rows))
    quotas = np.maximum(shares, np.minimum(sizes, max(most / (3 * np.count_nonzero(sizes)), 5)))
    order, ranks = rank_within_classes(random.permutation(rows), data.targets)
    taken = np.sort(order[ranks < quotas[data.targets[order]]])
    sample = data.take(taken)
    return sample.with_class_totals(data.class_totals) if (quotas > shares).any() else sample, taken
