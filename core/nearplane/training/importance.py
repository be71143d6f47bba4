"""How much of what sets held-out rows apart from their nearest rivals lies in each feature."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform

from nearplane.data import Flags, Floats, Indices, LabelledRows, at_most
from nearplane.model import Model
from nearplane.training.scaling import is_curve, standard

_MOST_BANDS = 40
_MOST_APART, _MOST_BLOCKS = 100, 20
_ALIKE = 0.9
_LEAST_LOSS = 0.3
_TRIALS, _FEWEST_ROWS, _MOST_ROWS = 10_000, 120, 1000


def measure_importance(data: LabelledRows, fits: Sequence[tuple[Model, Indices]], used: Flags) -> Floats:
    """(features,) shares, from fits and the rows that each did not see.

    Halfway between a row and the nearest of another class, some features go from the one's values to the other's, and
    the lead of the one's class shrinks. Shuffling a column instead would make rows that can't occur, and would let a
    column's twin stand in for it.
    """
    masks = _list_masks(data.sample(_MOST_ROWS), used)
    each = int(np.clip(_TRIALS // len(masks), _FEWEST_ROWS, _MOST_ROWS)) // len(fits)
    losses = np.concatenate([_swap(model, data.take(at_most(held, _MOST_ROWS)), masks, each) for model, held in fits])
    sure = np.maximum(losses.mean(axis=0) - losses.std(axis=0) / np.sqrt(len(losses)), 0)
    # Where the fits have learnt next to nothing, luck must not single out a feature.
    even = max(_LEAST_LOSS - sure.sum(), 0) / used.sum()
    return share_out(sure @ (masks / masks.sum(axis=1, keepdims=True)) + even, used)


def share_out(amounts: Floats, used: Flags) -> Floats:
    """Where no feature counts for anything, those that are used share alike."""
    amounts = amounts * used if (amounts * used).any() else used.astype(np.float64)
    return np.asarray(amounts / amounts.sum())


def _swap(model: Model, held: LabelledRows, masks: Floats, most: int) -> Floats:
    """(rows, masks): what each swap takes from a row's lead, in typical leads."""
    placed, chosen = _place(held) * masks.any(axis=0), at_most(np.arange(len(held.rows)), most)
    apart = cdist(placed[chosen], placed, "sqeuclidean")
    apart[held.targets[chosen, None] == held.targets] = np.inf
    rivals = apart.argmin(axis=1)
    own, other, each = held.rows[chosen], held.rows[rivals], np.arange(len(chosen))

    step = (other - own) * [feature.categories is None for feature in held.features]
    step[np.isnan(step)] = 0

    def lead(way: Floats) -> Floats:
        # A category or a gap has no values in between.
        scores = model.classify(np.where(way == 1, other, own + way * step)).scores
        with np.errstate(invalid="ignore"):
            leads = scores[each, held.targets[chosen]] - scores[each, held.targets[rivals]]
        return np.where(np.isfinite(leads), leads, 0.0)

    losses = np.column_stack([lead(0.5 - mask / 2) - lead(0.5 + mask / 2) for mask in masks])
    typical = max(float(np.median(np.abs(lead(0 * masks[0])))), 1e-300)
    return np.asarray(np.clip(losses / typical, -2, 2))


def _place(data: LabelledRows) -> Floats:
    """Standardised columns, with gaps at the mean."""
    known = ~np.isnan(data.rows)
    rows = np.where(known, data.rows, np.nansum(data.rows, axis=0) / np.maximum(known.sum(axis=0), 1))
    return standard(rows)[0].apply(rows)


def _list_masks(data: LabelledRows, used: Flags) -> Floats:
    """(masks, features): how far each feature moves in each swap. A used feature's parts add up to 1."""
    placed, masks = _place(data), []
    is_number = np.array([feature.categories is None for feature in data.features])
    numbers, curve = np.flatnonzero(used & is_number), np.empty(0, dtype=np.intp)
    if is_curve(placed[:, numbers]):
        follows = (placed[:, numbers[1:]] * placed[:, numbers[:-1]]).mean(axis=0) > 0.5
        curve = numbers[np.r_[follows, False] | np.r_[False, follows]]
        # Bands fade into each other, as an edge would be a peak to a derivative.
        centers = np.linspace(0, len(curve) - 1, min(_MOST_BANDS, len(curve) // 3)).round()
        masks += [(curve, np.interp(np.arange(len(curve)), centers, band)) for band in np.eye(len(centers))]
    masks += [(group, np.ones(len(group))) for group in _group(data, placed, np.setdiff1d(np.flatnonzero(used), curve))]
    table = np.zeros((len(masks), len(used)))
    for row, (columns, parts) in zip(table, masks, strict=True):
        row[columns] = parts
    return table


def _group(data: LabelledRows, placed: Floats, columns: Indices) -> list[Indices]:
    """Columns that are nearly alike move together. Of very many, so do those whose classes' means differ least."""
    spread = (np.square(data.indicators.T @ placed[:, columns]).T / np.maximum(data.indicators.sum(axis=0), 1)).sum(1)
    first, rest = np.split(columns[np.argsort(-spread, kind="stable")], [_MOST_APART])
    numbers = placed[:, first] * [data.features[column].categories is None for column in first]
    unlike = squareform(np.maximum(1 - np.abs(numbers.T @ numbers) / len(numbers), 0), checks=False)
    found = fcluster(linkage(unlike, "average"), 1 - _ALIKE, "distance") if len(unlike) else np.arange(len(first))
    blocks = np.array_split(rest, _MOST_BLOCKS)
    return [first[found == number] for number in np.unique(found)] + [block for block in blocks if len(block)]
