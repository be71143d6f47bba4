"""Telling rows that are repeat scans of one sample: by a column that names it, or by how alike they are."""

import re

import numpy as np

from nearplane.data import Feature, Flags, Floats, Indices
from nearplane_service.tables.naming import names_a_batch, names_a_sample, names_an_id

ALIKE = 0.25
"""The share of rows, beyond chance, whose nearest must be a supposed repeat."""

_FEWEST_NAMED, _FEWEST_SAMPLES = 4, 8
_MOST_SCANS = 30
"""Of one sample on average, unless the column's name says that it is an id."""

_MOST_COMPARED, _MOST_COLUMNS, _MOST_AXES = 600, 200, 20
_FEWEST_COMPARED, _FEWEST_COLUMNS = 24, 3
_SERIAL = re.compile(r"(?![<>≤≥(\[]|[\d.]+ ?(?:-|–|to) ?[\d.]+$|[\d.]+ ).*\d.*")
"""Such as S01, but not a range or an amount."""


class Likeness:
    """Which row of its class lies nearest to each of a stretch of rows, by their measurements."""

    def __init__(self, features: tuple[Feature, ...], rows: Floats, targets: Indices) -> None:
        numeric = [at for at, feature in enumerate(features) if feature.categories is None]
        self._columns = np.array(numeric[:: len(numeric) // _MOST_COLUMNS + 1], dtype=np.intp)
        self._rows, self._targets = rows[:_MOST_COMPARED], targets[:_MOST_COMPARED]

    def share_nearest(self, sets: Floats | None = None, but: int = -1) -> float:
        """The share of rows, beyond chance, whose nearest is in the same set, or without `sets` within two rows."""
        count = len(self._rows)
        numbers = self._measurements(but)
        if count < _FEWEST_COMPARED or numbers.shape[1] < _FEWEST_COLUMNS:
            return 0.0
        rivals = (self._targets[:, None] == self._targets) & ~np.eye(count, dtype=bool)
        if sets is None:
            related = np.abs(np.arange(count)[:, None] - np.arange(count)) <= 2
        else:
            related = sets[:count, None] == sets[:count]
        scores = _standardize(numbers)
        # Scans of one sample may differ in level more than samples do. Whitened, the level is one direction of many.
        squares, axes = np.linalg.eigh(scores.T @ scores)
        whitened = _standardize(scores @ axes[:, squares > 1e-10 * squares[-1]][:, -_MOST_AXES:])
        return max(_share_related(form, rivals, related) for form in (scores, whitened))

    def _measurements(self, but: int) -> Floats:
        """Without those that the rows are sorted by, in all or within their classes."""
        numbers = self._rows[:, self._columns[self._columns != but]]
        steps = np.nan_to_num(np.sign(np.diff(numbers, axis=0)))
        return numbers[:, np.abs(steps.sum(axis=0)) < 0.8 * np.count_nonzero(steps, axis=0)]


def _standardize(numbers: Floats) -> Floats:
    known = ~np.isnan(numbers)
    centered = np.nan_to_num(numbers - np.nansum(numbers, axis=0) / np.maximum(known.sum(axis=0), 1))
    return np.asarray(centered / np.maximum(centered.std(axis=0), 1e-150))


def _share_related(scores: Floats, rivals: Flags, related: Flags) -> float:
    lengths = np.square(scores).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * scores @ scores.T
    # Exact copies stay together in every split anyway.
    rivals = rivals & (squares > 1e-9 * scores.shape[1])
    if len(rows := np.flatnonzero(rivals.sum(axis=1) >= 5)) < _FEWEST_COMPARED:
        return 0.0
    nearest = np.where(rivals, squares, np.inf).argmin(axis=1)
    chance = ((rivals & related).sum(axis=1)[rows] / rivals.sum(axis=1)[rows]).mean()
    # Less two standard errors, so that a few rows prove nothing.
    share = related[rows, nearest[rows]].mean() - 2 * np.sqrt(2 * chance * (1 - chance) / len(rows))
    return float((share - chance) / max(1 - chance, 1e-9))


def names_repeats(at: int, feature: Feature, values: Floats, targets: Indices, likeness: Likeness) -> bool:
    """Whether the rows that share a value are one sample's. A real category has few values, or mixes the classes."""
    known, name, texts = ~np.isnan(values), feature.name, feature.categories
    given, targets = values[known], targets[known]
    levels = np.unique(given)
    if 2 * len(given) < len(values) or (levels % 1).any() or not _FEWEST_NAMED <= len(levels) < 0.9 * len(given):
        return False
    is_serial, are_many = all(map(_SERIAL.fullmatch, texts or ())), len(levels) >= _FEWEST_SAMPLES
    if is_serial and are_many and names_a_sample(name):
        return True
    classes = int(np.count_nonzero(np.bincount(targets)))
    is_named = classes > 1 and (names_an_id(name) or (are_many and names_a_batch(name)))
    could_be = are_many and max(2 * classes, len(given) / _MOST_SCANS) <= len(levels)
    if not (is_named or (could_be and (texts or np.mean(np.diff(levels) == 1) >= 0.8))):
        return False
    _, first, sets, sizes = np.unique(given, return_index=True, return_inverse=True, return_counts=True)
    if len(levels) <= classes or not _keeps_to_one_class(sets, targets):
        return False
    is_regular = np.count_nonzero(np.diff(sets)) < 1.1 * len(levels) and np.bincount(sizes).max() >= 0.8 * len(sizes)
    if texts is None:
        # A measurement that settles the class does so by a few thresholds.
        is_erratic = np.count_nonzero(np.diff(targets[first])) >= max(2 * classes, len(levels) / 4)
        return bool(is_named or is_erratic or (is_regular and likeness.share_nearest(values, at) > ALIKE))
    is_plain = (is_serial or is_regular) if classes > 1 else is_serial and is_regular
    return bool(is_named or is_plain or likeness.share_nearest(values) > ALIKE)


def _keeps_to_one_class(sets: Indices, targets: Indices) -> bool:
    """But for a few slips: rows of a set disagree a tenth as often as any two rows do."""
    order = np.lexsort((np.random.default_rng(0).random(len(sets)), sets))
    disagree = np.diff(targets[order])[np.diff(sets[order]) == 0] != 0
    chance = 1 - np.square(np.bincount(targets) / len(targets)).sum()
    return bool(chance == 0 or (chance * len(disagree) >= 4 and disagree.mean() <= 0.1 * chance))
