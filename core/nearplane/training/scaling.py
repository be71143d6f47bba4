"""Fitting the preprocessing to the training rows."""

from dataclasses import replace

import numpy as np

from nearplane.data import UNSEEN, Floats, LabelledRows, row_blocks, varying_features
from nearplane.errors import InvalidInput
from nearplane.params import RowTransform, Scaling
from nearplane.preprocessing import Encoding, Preprocessing, Quantiles, check_row_transform
from nearplane.sampling import at_most
from nearplane.training.numerics.axes import center, deviations

_KNOTS = 33
_MOST_SORTED = 50_000
"""Enough rows to place a quantile."""

_SMALLEST_SPREAD = 1e-120


def fit_scaling(data: LabelledRows, scaling: Scaling, row_transform: RowTransform) -> Preprocessing:
    """Every step but the mixing. The 0/1 columns of categories are never scaled."""
    encoding = _fit_encoding(data, row_transform)
    plain = Preprocessing(encoding, None, np.zeros(encoding.width), np.ones(encoding.width))
    if scaling == "none" or encoding.numeric_width == 0:
        return plain
    if scaling == "standard":
        return standardize(encoding, data.rows)
    sample = plain.apply_in_blocks(at_most(data.rows, _MOST_SORTED))
    return standardize(encoding, data.rows, _fit_quantiles(sample[:, : encoding.numeric_width]))


def standardize(encoding: Encoding, rows: Floats, quantiles: Quantiles | None = None) -> Preprocessing:
    """The steps that give each numeric column mean 0 and deviation 1. The rows are read in blocks."""
    plain = Preprocessing(encoding, quantiles, np.zeros(encoding.width), np.ones(encoding.width))
    numeric = slice(encoding.numeric_width)
    sizes, means, spreads = [], [], []
    for block in row_blocks(len(rows), plain.values_per_row):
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
    shift, scale = plain.shift.copy(), plain.scale.copy()
    shift[numeric], scale[numeric] = mean, np.where(spread > max(noise, 1e-300), spread, 1.0)
    return replace(plain, shift=shift, scale=scale)


def check_spread(rows: Floats) -> None:
    """Refuse preprocessed rows that lie so close together that their squared distances are 0."""
    spread = float(np.ptp(rows, axis=0).max())
    if spread < _SMALLEST_SPREAD:
        raise InvalidInput(
            "no_variation",
            f"after preprocessing the {len(rows)} rows differ by at most {spread:g}, which is too little "
            'to tell them apart; use scaling "standard" and row_transform "none", or rescale the data',
        )


def _fit_encoding(data: LabelledRows, row_transform: RowTransform) -> Encoding:
    check_row_transform(data.features, row_transform)
    numeric = np.array([feature.categories is None for feature in data.features])
    gaps = np.isnan(data.rows)
    seen = numeric & ~gaps.all(axis=0)
    whole = numeric & ~gaps.any(axis=0)
    fill = np.where(numeric, 0.0, UNSEEN)
    fill[whole] = np.median(at_most(data.rows, _MOST_SORTED)[:, whole], axis=0, overwrite_input=True)
    for index in np.flatnonzero(seen & ~whole):
        fill[index] = np.median(data.rows[~gaps[:, index], index])
    used = varying_features(data)
    if row_transform != "none":
        # Along a row, a constant column bears on its neighbours.
        used |= seen
    return Encoding(data.features, used, fill, row_transform)


def _fit_quantiles(numbers: Floats) -> Quantiles:
    steps = np.linspace(0, 1, _KNOTS)
    knots = np.maximum.accumulate(np.quantile(numbers, steps, axis=0).T, axis=1)
    tied = knots[:, :, None] == knots[:, None, :]
    levels = np.einsum("cij,j->ci", tied, steps) / tied.sum(axis=2)
    return Quantiles(np.ascontiguousarray(knots), np.ascontiguousarray(levels))
