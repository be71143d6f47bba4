"""What is kept of the training rows to test later ones against: shares, means and deviations, and no row."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import UNSEEN, Floats, Indices
from nearplane.preprocessing import Encoding
from nearplane.steps.cut import Cut
from nearplane.steps.tame import Tame

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 5000, 200, 1_000_000
_CLIPPED = 0.02


@dataclass(frozen=True, eq=False)
class Shares:
    """For each of some tests, the share of the training rows whose value in a column lies `above` a cut.

    `kinship` is the correlation, in that column, of two rows of one group. Of the `rows`, each is in a group of
    `group_size` and is one of `copies` equal rows, on average.
    """

    columns: Indices
    cuts: Floats
    above: Floats
    kinship: Floats
    rows: float
    group_size: float
    copies: float


@dataclass(frozen=True, eq=False)
class Pattern:
    """How the encoded columns vary together.

    `axes` (axes, columns) are their principal axes, with the `deviations` along them. `directions` (classes, columns)
    are those that tell a class from the rest.
    """

    center: Floats
    factor: Floats
    axes: Floats
    deviations: Floats
    directions: Floats

    def standardize(self, encoded: Floats) -> Floats:
        return Tame().apply((encoded - self.center) * self.factor)

    def measure(self, encoded: Floats) -> Floats:
        """(rows, columns) to each row's squared distances from and within the axes, and its place along each line."""
        rows = self.standardize(encoded)
        along = rows @ self.axes.T
        across = np.maximum(np.vecdot(rows, rows) - np.vecdot(along, along), 1e-9)
        along /= self.deviations
        return np.column_stack([across, np.vecdot(along, along), rows @ self.directions.T, along])

    def residuals(self, encoded: Floats) -> Floats:
        """(rows, columns): how far each column is from what the others predict, by a ridge regression on them."""
        rows = self.standardize(encoded)
        return np.asarray(
            rows - (rows @ self.axes.T * (1 - np.square(self.deviations[-1] / self.deviations))) @ self.axes
        )


@dataclass(frozen=True, eq=False)
class DriftBaseline:
    """`means`, `deviations` and `column_shares` are of the columns that `watch` gives.

    `pattern_shares` are of what `pattern` measures, in rows that it was not fitted to. So are `residual_shares` and
    `residual_moments` (2, columns), the means and deviations, of its residuals. Where `repeats_are_natural`, as with a
    few categories, equal rows are no sign that a sample was sent twice. `group_size` is of all the training rows, of
    which the shares may have seen a sample.
    """

    means: Floats
    deviations: Floats
    column_shares: Shares
    pattern: Pattern
    pattern_shares: Shares
    residual_shares: Shares
    residual_moments: Floats
    repeats_are_natural: bool
    group_size: float


def most_rows(encoding: Encoding) -> int:
    """How many rows stand for the training data, and for a batch."""
    return int(np.clip(_MOST_VALUES // max(encoding.width, len(encoding.features)), _FEWEST_ROWS, _MOST_ROWS))


def watch(encoding: Encoding, rows: Floats) -> Floats:
    """The encoded columns, then a 0/1 column for each feature's gaps, and one for each category's unseen values."""
    categorical = np.delete(rows, encoding.numeric, axis=1)
    return np.concatenate([encoding.apply(rows), np.isnan(rows), categorical == UNSEEN], axis=1)


def find_owners(encoding: Encoding) -> Indices:
    """The feature behind each column that `watch` gives. A difference goes to the first of its two."""
    numeric, every = encoding.numeric, np.arange(len(encoding.features))
    for step in encoding.steps:
        numeric = numeric[step.kept] if isinstance(step, Cut) else numeric[: step.width(len(numeric))]
    indicators = np.repeat(every, [len(feature.categories or ()) for feature in encoding.features])
    return np.concatenate([numeric, indicators, every, np.delete(every, encoding.numeric)])


def summarize(encoding: Encoding, rows: Floats, watched: Floats) -> tuple[Floats, Floats]:
    """Each watched column's mean and deviation. Those of numbers leave gaps out, and draw the furthest values in."""
    width = encoding.numeric_width
    ordered = np.sort(np.where(np.isnan(rows)[:, find_owners(encoding)[:width]], np.nan, watched[:, :width]), axis=0)
    known = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0), 1)
    clipped = np.where(known < 10, 0, np.ceil(_CLIPPED * known)).astype(np.intp)
    low, high = ordered[clipped, np.arange(width)], ordered[known - 1 - clipped, np.arange(width)]
    # In a column that is nearly constant, the few other values are all there is to see.
    away = np.where(low < high, np.clip(ordered, low, high), ordered) - low
    means = np.nansum(away, axis=0) / known
    deviations = np.sqrt(np.nansum(np.square(away - means), axis=0) / known)
    means += np.nan_to_num(low)
    return np.r_[means, watched[:, width:].mean(axis=0)], np.r_[deviations, watched[:, width:].std(axis=0)]


def mean_size(keys: Indices) -> float:
    """How many rows share a row's key, on average over the rows."""
    return float(np.square(np.unique(keys, return_counts=True)[1]).sum() / len(keys))
