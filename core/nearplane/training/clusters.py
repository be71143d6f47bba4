"""Each class cut into compact clusters by k-means, with their principal axes: all that soft flats are made from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearplane.data import Flags, Floats, Indices, at_most, row_blocks
from nearplane.training.axes import center, leading_axes
from nearplane.units import Flats

_MOST_ROWS = 100_000
"""Of one cluster. More would fill the memory, and hardly move its axes."""

_FEWEST_SAMPLES = 3
"""The center of one row is that row, and the center and axis of two give both away."""

_ROUNDS = 10
_TRIALS = 3
_ROWS_PER_CLUSTER = 500


@dataclass(frozen=True, eq=False)
class Clusters:
    """One decomposition serves every softness, and every dimension up to its own.

    `centers` is (units, columns), `variances` (units, dimension) and `axes` (units, dimension, columns),
    with zeros where a cluster has fewer axes. `scatters` (units,) is the mean squared distance of a
    cluster's rows from its center, and `columns` counts those that vary. `labels` (rows,) is each row's unit.
    """

    unit_classes: Indices
    sizes: Indices
    centers: Floats
    variances: Floats
    axes: Floats
    scatters: Floats
    columns: int
    labels: Indices

    @property
    def spread(self) -> float:
        """s², the mean variance of a column within clusters."""
        return float(self.scatters @ self.sizes / (self.sizes.sum() * self.columns))

    def flats(self, dimension: int, slack: float) -> Flats:
        """An axis of variance λ gets the length √(λ / (λ + slack)).

        A step t along it then adds t²·slack / (λ + slack) to the squared distance.
        """
        variances = self.variances[:, :dimension]
        lengths = np.sqrt(variances / np.where(variances > 0, variances + slack, 1.0))
        count = len(self.centers)
        return Flats(self.centers, self.axes[:, :dimension] * lengths[:, :, None], np.ones(count), np.zeros(count))


def merge_small(rows: Floats, groups: Indices | None, members: Indices, labels: Indices) -> Indices:
    """Gives the `members` labels under which each cluster has three distinct rows and groups, if they have as many.

    The smallest cluster joins that with the nearest center, until none is too small.
    """
    if not np.ptp(labels):
        return labels

    # Rows that differ all but surely differ in this sum, which takes far less time than a digest.
    factors = np.sin(np.arange(1, rows.shape[1] + 1))
    blocks = row_blocks(len(members), len(factors))
    sums = np.concatenate([np.vecdot(rows[members[block]] - rows[0], factors) for block in blocks])
    identities = [sums] if groups is None else [sums, groups[members]]

    def count(chosen: Flags | slice) -> int:
        return min(len(np.unique(identity[chosen])) for identity in identities)

    sizes = {label: count(labels == label) for label in np.unique(labels)}
    if min(sizes.values()) >= _FEWEST_SAMPLES or count(slice(None)) < _FEWEST_SAMPLES:
        return labels
    centers, labels = {label: rows[members[labels == label]].mean(axis=0) for label in sizes}, labels.copy()
    while sizes[smallest := min(sizes, key=sizes.__getitem__)] < _FEWEST_SAMPLES:
        del sizes[smallest]
        away = np.array([centers[label] for label in sizes]) - centers[smallest]
        nearest = list(sizes)[np.vecdot(away, away).argmin()]
        labels[labels == smallest] = nearest
        sizes[nearest], centers[nearest] = count(labels == nearest), rows[members[labels == nearest]].mean(axis=0)
    return labels


def fit_clusters(rows: Floats, targets: Indices, labels: Indices, dimension: int) -> Clusters:
    """A cluster for each pair of class and label that occurs, in the order of the classes."""
    order = np.lexsort((labels, targets))
    changes = (np.diff(targets[order]) != 0) | (np.diff(labels[order]) != 0)
    clusters = np.split(order, np.flatnonzero(changes) + 1)
    sizes = np.array([len(members) for members in clusters])
    columns = max(1, int(np.count_nonzero(np.ptp(rows, axis=0))))
    shapes = decompose(
        (rows[at_most(members, _MOST_ROWS)] for members in clusters), min(dimension, columns, sizes.max() - 1)
    )
    units = np.empty(len(rows), dtype=np.intp)
    units[order] = np.repeat(np.arange(len(sizes)), sizes)
    return Clusters(targets[[members[0] for members in clusters]], sizes, *shapes, columns, units)


def decompose(clusters: Iterable[Floats], dimension: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Gives the centers, variances, axes and scatters, as `Clusters` has them."""
    parts = []
    for rows in clusters:
        mean, centered = center(rows)
        parts.append((mean, *leading_axes(centered, dimension), np.vdot(centered, centered) / len(rows)))
    centers, variances, axes, scatters = map(np.array, zip(*parts, strict=True))
    return centers, variances, axes, scatters


def k_means(rows: Floats, members: Indices, count: int, restarts: int, random: np.random.Generator) -> Indices:
    """Gives each of the `members` a label, from at most `count` clusters. Many are sampled to find the centers.

    On the many small problems of a search, scikit-learn's checks would take most of the time.
    """
    count = min(count, len(members))
    if count == 1:
        return np.zeros(len(members), dtype=np.intp)
    most = _ROWS_PER_CLUSTER * count
    sample = rows[members if len(members) <= most else random.choice(members, most, replace=False)]
    origin = sample[0]
    sample = sample - origin
    runs = (_settle(sample, _spread_seeds(sample, count, random)) for _ in range(restarts))
    centers, _ = min(runs, key=lambda run: run[1])
    blocks = row_blocks(len(members), max(centers.shape))
    return np.concatenate([_excess(rows[members[block]] - origin, centers).argmin(axis=1) for block in blocks])


def _excess(rows: Floats, centers: Floats) -> Floats:
    """(rows, centers): the squared distances, less the row's own squared length."""
    excess = rows @ (-2 * centers.T)
    excess += np.vecdot(centers, centers)
    return excess


def _spread_seeds(rows: Floats, count: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: each seed is the best of a few rows, drawn by squared distance from the seeds so far."""
    lengths = np.vecdot(rows, rows)
    chosen = [int(random.integers(len(rows)))]
    nearest = np.maximum(lengths + _excess(rows, rows[chosen])[:, 0], 0)
    for draws in random.random((count - 1, _TRIALS)):
        total = nearest.cumsum()
        trials = total[:-1].searchsorted(draws * total[-1])
        outcomes = np.minimum(nearest, np.maximum(lengths[trials, None] + lengths - 2 * rows[trials] @ rows.T, 0))
        best = outcomes.sum(axis=1).argmin()
        nearest = outcomes[best]
        chosen.append(trials[best])
    return rows[chosen]


def _settle(rows: Floats, centers: Floats) -> tuple[Floats, float]:
    """Lloyd's rounds. Gives the centers that kept any rows, and the loss but for a constant."""
    labels = np.full(len(rows), -1)
    for _ in range(_ROUNDS):
        previous, labels = labels, _excess(rows, centers).argmin(axis=1)
        if (labels == previous).all():
            break
        members = (labels == np.arange(len(centers))[:, None]).astype(rows.dtype)
        sizes = members.sum(axis=1)
        centers = (members @ rows)[sizes > 0] / sizes[sizes > 0, None]
    return centers, -float(sizes[sizes > 0] @ np.vecdot(centers, centers))
