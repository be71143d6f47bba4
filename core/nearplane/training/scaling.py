"""Fitting the encoding, and the steps that prepare each column for the units or for a view."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearplane.checks import NARROWEST_SLOPE
from nearplane.data import UNSEEN, Floats, LabelledRows, at_most, in_blocks, row_blocks, varying_features
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.params import FitParams, Params
from nearplane.steps.chain import ROW_TRANSFORMS, fit_chain
from nearplane.steps.columns import Quantiles, Ramps, Scale, SoftClip
from nearplane.steps.spectral import Savgol, Snv
from nearplane.steps.step import OnNumbers, Step, apply_steps, count_room
from nearplane.training.axes import center, deviations

_MOST_CHAINED = 2000
_MOST_SORTED = 50_000
"""Enough rows to place a quantile."""

_SMALLEST_SPREAD = 1e-120

_KNOTS = 33
_MOST_RAMPS, _RAMPS_IN_ALL = 8, 240
_SHORTEST_CURVE = 50


class Scaler(NamedTuple):
    """An encoding, and the steps after it: any `first` ones, and a scale."""

    encoding: Encoding
    scale: Scale
    first: tuple[Step, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return *self.first, self.scale

    @property
    def room(self) -> int:
        return max(len(self.encoding.features), count_room(self.steps, self.encoding.width))

    def apply(self, rows: Floats, *further: Step) -> Floats:
        """Takes (rows, features) to a new array of (rows, columns)."""
        steps = *self.steps, *further
        columns = in_blocks(lambda block: apply_steps(steps, self.encoding.apply(block)), rows, self.room)
        return np.ascontiguousarray(columns)


def _unscaled(encoding: Encoding, *first: Step) -> Scaler:
    return Scaler(encoding, Scale(np.zeros(encoding.width), np.ones(encoding.width)), first)


def fit_scaling(data: LabelledRows, params: FitParams) -> Scaler:
    """Gives every step but the mixing. The 0/1 columns of categories are never standardised."""
    plain = _unscaled(encoding := fit_encoding(data, params))
    if params.scaling == "none" or not encoding.numeric_width:
        return plain
    if params.scaling == "standard":
        return standardize(encoding, data.rows)
    ranked = ranks(plain.apply(at_most(data.rows, _MOST_SORTED))[:, : encoding.numeric_width])
    return standardize(encoding, data.rows, OnNumbers((ranked,), encoding.flags))


def standardize(encoding: Encoding, rows: Floats, *first: Step) -> Scaler:
    """The steps that give each numeric column mean 0 and deviation 1. The rows are read in blocks."""
    plain = _unscaled(encoding, *first)
    numeric = slice(encoding.numeric_width)
    sizes, means, spreads = [], [], []
    for block in row_blocks(len(rows), plain.room):
        mean, centered = center(plain.apply(rows[block])[:, numeric])
        sizes.append(len(centered))
        means.append(mean)
        spreads.append(deviations(centered))
    shares = np.array(sizes) / len(rows)
    mean = means[0] + shares @ (np.array(means) - means[0])
    # The whole variance is that within the blocks plus that between them.
    parts = np.hypot(spreads, np.array(means) - mean) * np.sqrt(shares * len(shares))[:, None]
    spread = deviations(parts)
    # A row transform can leave a column that is constant but for rounding, which must not be magnified.
    noise = 1e-12 * spread.max() if encoding.steps else 0.0
    plain.scale.shift[numeric] = mean
    plain.scale.factor[numeric] = 1 / np.where(spread > max(noise, 1e-300), spread, 1.0)
    return plain


def check_spread(rows: Floats) -> None:
    """Refuse preprocessed rows that lie so close together that their squared distances are 0."""
    spread = float(np.ptp(rows, axis=0).max())
    if spread < _SMALLEST_SPREAD:
        raise InvalidInput(
            "no_variation",
            f"after preprocessing the {len(rows)} rows differ by at most {spread:g}, which is too little "
            'to tell them apart; use scaling "standard" and row_transform "none", or rescale the data',
        )


def fit_encoding(data: LabelledRows, params: Params) -> Encoding:
    numeric = np.array([feature.categories is None for feature in data.features])
    gaps = np.isnan(data.rows)
    seen = numeric & ~gaps.all(axis=0)
    whole = numeric & ~gaps.any(axis=0)
    fill = np.where(numeric, 0.0, UNSEEN)
    fill[whole] = np.median(at_most(data.rows, _MOST_SORTED)[:, whole], axis=0, overwrite_input=True)
    for index in np.flatnonzero(seen & ~whole):
        fill[index] = np.median(data.rows[~gaps[:, index], index])
    names = [feature.name for feature in data.features if feature.categories is None]
    sample = data.sample(_MOST_CHAINED).rows if params.preprocess else data.rows[:0]
    chain = fit_chain(params.preprocess, names, np.where(np.isnan(sample), fill, sample)[:, numeric]).steps
    encoding = Encoding(data.features, varying_features(data), fill, chain + ROW_TRANSFORMS[params.row_transform])
    # Along a row, a constant column bears on its neighbours.
    return replace(encoding, used=(encoding.used | seen) & encoding.reached) if encoding.steps else encoding


def standard(numbers: Floats, noise: float = 0.0) -> tuple[Scale]:
    """A column that spreads by less than the share `noise` of the widest is taken for constant, and has no effect."""
    mean, centered = center(numbers)
    spread = deviations(centered)
    return (Scale(mean, 1 / np.where(spread > max(noise * spread.max(), 1e-140), spread, np.inf)),)


def soft_clipped(numbers: Floats) -> tuple[Step, ...]:
    steps = *standard(numbers), SoftClip()
    return *steps, *standard(apply_steps(steps, numbers))


def ramps(numbers: Floats) -> tuple[Quantiles, Ramps, Scale]:
    """As many ramps as the rows can fill. A whole column then spreads about as far as a standardised one."""
    rows, width = numbers.shape
    count = max(1, min(_MOST_RAMPS, _RAMPS_IN_ALL // width, int(np.cbrt(rows))))
    return ranks(numbers), Ramps(count), Scale(np.zeros(width * count), np.full(width * count, 2 / np.sqrt(count)))


def slopes(numbers: Floats) -> tuple[Step, ...]:
    steps = Snv(), Savgol(max(NARROWEST_SLOPE, min(21, numbers.shape[1] // 16) | 1), 2, 1)
    return *steps, *standard(apply_steps(steps, numbers), noise=1e-12)


def ranks(numbers: Floats) -> Quantiles:
    """Gives the map from each column's values to their ranks, from 0 to 1.

    Its knots lie between values, since the largest values of all columns can be one row.
    """
    steps, ordered = np.linspace(0, 1, _KNOTS), np.sort(numbers, axis=0)
    knots = np.maximum.accumulate(np.quantile((ordered[:-1] + ordered[1:]) / 2, steps, axis=0).T, axis=1)
    tied = knots[:, :, None] == knots[:, None, :]
    levels = np.einsum("cij,j->ci", tied, steps) / tied.sum(axis=2)
    return Quantiles(np.ascontiguousarray(knots), np.ascontiguousarray(levels))


def is_curve(numbers: Floats) -> bool:
    """Whether the columns are many, and each agrees with its neighbour, as along a spectrum."""
    if numbers.shape[1] < _SHORTEST_CURVE:
        return False
    scores = apply_steps(standard(numbers), numbers)
    return bool(np.median((scores[:, 1:] * scores[:, :-1]).mean(axis=0)) > 0.9)
