"""Fitting the preprocessing to the training rows."""

from dataclasses import replace

import numpy as np

from nearplane.data import UNSEEN, Floats, LabelledRows, row_blocks, varying_features
from nearplane.errors import InvalidInput
from nearplane.params import FitParams, Params
from nearplane.preprocessing import Encoding, Preprocessing, Quantiles
from nearplane.sampling import at_most
from nearplane.steps.chain import fit_chain
from nearplane.steps.step import apply_steps
from nearplane.steps.tame import Tame
from nearplane.training.columns import ramps, ranks
from nearplane.training.numerics.axes import center, deviations
from nearplane.training.numerics.landmarks import Layer
from nearplane.training.numerics.ridge import Line

_MOST_WEIGHED = 1500
_MOST_CHAINED = 2000
_MOST_BENT = 10_000
_MOST_SORTED = 50_000
"""Enough rows to place a quantile."""

_SMALLEST_SPREAD = 1e-120


def fit_scaling(data: LabelledRows, params: FitParams) -> Preprocessing:
    """Every step but the mixing. The 0/1 columns of categories are weighted or bent, but never standardised."""
    encoding, scaling = fit_encoding(data, params), params.scaling
    plain = Preprocessing(encoding, None, np.zeros(encoding.width), np.ones(encoding.width))
    if scaling == "none":
        return plain
    if scaling == "bent":
        return _bend(plain, data.sample(_MOST_BENT))
    if encoding.numeric_width:
        ranked = None
        if scaling in ("quantile", "weighted_quantile"):
            ranked = ranks(plain.apply_in_blocks(at_most(data.rows, _MOST_SORTED))[:, : encoding.numeric_width])
        plain = standardize(encoding, data.rows, ranked)
    return _weigh(plain, data.sample(_MOST_WEIGHED)) if scaling in ("weighted", "weighted_quantile") else plain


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
    encoding = Encoding(data.features, varying_features(data), fill, params.row_transform, chain)
    # Along a row, a constant column bears on its neighbours.
    return replace(encoding, used=(encoding.used | seen) & encoding.reached) if encoding.steps else encoding


def _weigh(scaling: Preprocessing, data: LabelledRows) -> Preprocessing:
    """Each column counts by how steeply a layer over landmarks follows it."""
    columns = Tame().apply(scaling.apply_in_blocks(data.rows))
    layer = Layer(columns, np.ones(len(scaling.scale)), data.indicators, data.row_weights)
    return replace(scaling, scale=scaling.scale / layer.steepness())


def _bend(plain: Preprocessing, data: LabelledRows) -> Preprocessing:
    """A line over ramps gives each column a curve for each class. Their main shape is its bend, at its own size."""
    encoded, width = plain.apply_in_blocks(data.rows), plain.encoding.numeric_width
    if width == 0:
        return plain
    ranked, *steps = ramps(encoded[:, :width])
    columns = np.hstack([apply_steps([ranked, *steps], encoded[:, :width]), encoded[:, width:]])
    slopes = Line(columns, data.indicators, data.row_weights, data.groups).layer.weights
    numeric = columns.shape[1] - (encoded.shape[1] - width)
    shapes = apply_steps(steps, ranked.levels.T).reshape(-1, width, numeric // width).swapaxes(0, 1)
    curves = shapes @ slopes[:numeric].reshape(width, numeric // width, -1)
    curves -= curves.mean(axis=1, keepdims=True)
    levels = np.matvec(curves, np.linalg.eigh(curves.mT @ curves)[1][:, :, -1])
    sizes = np.r_[levels.std(axis=1), np.linalg.norm(slopes[numeric:], axis=1)]
    largest = sizes.max() or 1.0
    scale = np.r_[np.full(width, largest), 1 / np.maximum(sizes[width:] / largest, 1e-6)]
    return replace(plain, quantiles=Quantiles(ranked.knots, levels), scale=scale)
