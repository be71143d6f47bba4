"""Cross-validation that keeps related rows together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearplane.data import Flags, Floats, Indices, LabelledRows, row_blocks
from nearplane.errors import InvalidInput
from nearplane.metrics import probability_of, summarize
from nearplane.model import Model, softmax
from nearplane.ranking import rank
from nearplane.training.crew import Crew
from nearplane.training.progress import Stage

FOLDS = 3


@dataclass(frozen=True, eq=False)
class Scored:
    """The scores (rows, classes) that a model gave the rows of `data` at `positions` (rows,)."""

    data: LabelledRows
    positions: Indices
    scores: Floats

    @property
    def targets(self) -> Indices:
        return self.data.targets[self.positions]

    @property
    def weights(self) -> Floats:
        return self.data.row_weights[self.positions]

    def summarize(self, temperature: float) -> dict[str, Any]:
        """A row that was held out more than once counts once, as its repeats are no further evidence."""
        positions, first = np.unique(self.positions, return_index=True)
        data, scores, targets = self.data, self.scores[first], self.targets[first]
        probabilities, groups = softmax(scores, temperature), None if data.groups is None else data.groups[positions]
        likelihoods, ranking = probability_of(targets, probabilities), rank(data.classes, targets, probabilities)
        return summarize(data.classes, targets, scores.argmax(axis=1), likelihoods, ranking, groups)


def number_duplicates(rows: Floats) -> Indices:
    """A number for each row, the same for rows that are exactly alike."""
    return np.unique(digest_rows(rows), return_inverse=True)[1]


def digest_rows(rows: Floats, columns: Flags | bool = True) -> NDArray[np.uint64]:
    """A hash of each row's values in those `columns`."""
    salts = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    digests = np.empty(len(rows), dtype=np.uint64)
    for block in row_blocks(*rows.shape):
        # Hashed as bytes, so 0 and NaN must each have one spelling. Sorting the rows would copy them twice.
        words = np.where(np.isnan(rows[block]), np.nan, rows[block] + 0.0).view(np.uint64) + salts
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            words ^= words >> 31
            words *= np.uint64(factor)
        digests[block] = (words ^ words >> 31).sum(axis=1, where=columns)
    return digests


def bundle_rows(duplicates: Indices, groups: Indices | None) -> Indices:
    """A number for each row, the same for rows that a chain of groups and duplicates links."""
    if groups is None:
        return duplicates
    count = len(duplicates)
    group_nodes = count + np.unique(groups, return_inverse=True)[1]
    links = coo_array((np.ones(count), (duplicates, group_nodes)), shape=(2 * count, 2 * count))
    return np.asarray(connected_components(links, directed=False)[1][duplicates], dtype=np.intp)


def deal_folds(targets: Indices, bundles: Indices, random: np.random.Generator, count: int) -> list[Indices]:
    """The rows that each fold holds out. Bundles are dealt out in turn, by class and by size.

    scikit-learn's StratifiedGroupKFold takes a Python step for each, which is too slow where nearly every row is a
    bundle of its own.
    """
    _, first, bundle_of, sizes = np.unique(bundles, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort((random.random(len(targets))[first], sizes, targets[first]))
    fold_of = np.empty(len(first), dtype=np.intp)
    fold_of[order] = np.arange(len(first)) % count
    return [np.flatnonzero(fold_of[bundle_of] == fold) for fold in range(count)]


def split_folds(targets: Indices, bundles: Indices, random: np.random.Generator, count: int = FOLDS) -> list[Indices]:
    """As deal_folds, but no folds unless two classes (or the only one) reach into every fold."""
    folds = deal_folds(targets, bundles, random, count)
    everywhere = set.intersection(*(set(np.unique(targets[held]).tolist()) for held in folds))
    return folds if len(everywhere) >= min(2, len(np.unique(targets))) else []


def score_rows(model: Model, data: LabelledRows) -> Floats:
    blocks = row_blocks(len(data.rows), len(model.units))
    return np.concatenate([model.classify(data.rows[block]).scores for block in blocks])


def cross_validate(
    data: LabelledRows, fit: Callable[[LabelledRows, Stage], Model], folds: list[Indices], crew: Crew, stage: Stage
) -> Scored | None:
    """Score each fold by a model fitted to the other rows. None if there is no fold, or one fails."""

    def score(index: int) -> Floats:
        rest = data.take(np.delete(np.arange(len(data.rows)), folds[index]))
        return score_rows(fit(rest, stage.part(index, len(folds))), data.take(folds[index]))

    try:
        parts = crew.run(partial(score, index) for index in range(len(folds)))
    except InvalidInput:
        return None
    return Scored(data, np.concatenate(folds), np.concatenate(parts)) if parts else None
