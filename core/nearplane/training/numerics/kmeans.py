"""k-means for the many small problems of a search, where scikit-learn's checks would take most of the time."""

import numpy as np

from nearplane.data import Floats, Indices, row_blocks

_ROUNDS = 10
_TRIALS = 3
_ROWS_PER_CLUSTER = 500


def k_means(rows: Floats, count: int, restarts: int, random: np.random.Generator) -> Indices:
    """A label for each row, from at most `count` clusters. Many rows are sampled to find the centers."""
    count = min(count, len(rows))
    if count == 1:
        return np.zeros(len(rows), dtype=np.intp)
    most = _ROWS_PER_CLUSTER * count
    sample = rows if len(rows) <= most else rows[random.choice(len(rows), most, replace=False)]
    origin = sample[0]
    sample = sample - origin
    runs = (_settle(sample, _spread_seeds(sample, count, random)) for _ in range(restarts))
    centers, _ = min(runs, key=lambda run: run[1])
    blocks = row_blocks(len(rows), max(centers.shape))
    return np.concatenate([_excess(rows[block] - origin, centers).argmin(axis=1) for block in blocks])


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
