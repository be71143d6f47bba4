"""The steps that make a second instrument's spectra look like the first one's, fitted to samples scanned on both."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import linear_sum_assignment

from nearplane.data import Floats, Indices
from nearplane.drift import Pattern
from nearplane.steps.axis import Axis
from nearplane.steps.columns import Mixing, Scale
from nearplane.steps.spectral import Banded, Snv
from nearplane.training.scaling import standard

TERMS = {"offset": 0, "gain": 1, "shape": 5}
"""How many of the kernels each correction weighs, the plainest first."""

_REACH = 9
_TAPS = np.array(sorted(range(-_REACH, _REACH + 1), key=abs))
_IMPULSE = np.eye(len(_TAPS))[_REACH]
_SLOPES = np.array([gaussian_filter1d(_IMPULSE, width, order=order) for width in (1, 2.5) for order in (1, 2)])
_KERNELS = np.vstack([_IMPULSE, _SLOPES - _SLOPES.mean(axis=1, keepdims=True)])[:, _TAPS + _REACH]
"""A column itself, and the slope and the curvature around it, which mend a small shift and another resolution."""

_SMOOTHNESS, _RIDGE = 0.1, 1e-3
_MOST_DIRECTIONS = 30
_CLEARLY = 3


def fit_correction(scans: Floats, reference: Floats, channels: Indices, terms: int, is_curve: bool) -> Banded:
    """Gives the map from (pairs, columns) scans to their reference, which changes only the `channels`.

    This is piecewise direct standardisation, with weights that change slowly along the axis, so that few pairs do.
    """
    columns, near = scans.shape[1], np.arange(len(channels))[:, None] + _TAPS[: len(_TAPS) if terms > 1 else 1]
    sources, kernels = np.tile(np.arange(columns)[:, None], near.shape[1]), _KERNELS[:terms, : near.shape[1]]
    sources[channels], weights = channels[near.clip(0, len(channels) - 1)], np.eye(1, near.shape[1]).repeat(columns, 0)
    if terms:
        given, wanted = (rows - rows.mean(axis=0) for rows in (scans, reference - scans))
        found = given[:, sources[channels]] @ kernels.T
        moments, pulls = np.einsum("pci,pcj->cij", found, found), np.einsum("pci,pc->ci", found, wanted[:, channels])
        if is_curve:
            moments, pulls = _smooth(moments), _smooth(pulls)
        moments += np.diag(_RIDGE * moments.mean(axis=0).diagonal() * (terms > 1) + 1e-200)
        weights[channels] += np.linalg.solve(moments, pulls[..., None])[..., 0] @ kernels
    step = Banded(columns, sources, weights, np.zeros(columns))
    return replace(step, offsets=(reference - step.apply(scans)).mean(axis=0))


def _smooth(sums: Floats) -> Floats:
    """Where the pairs hardly vary, the whole axis decides. Noise would pull a gain to 0, and hide a stranger's peak."""
    return np.asarray(gaussian_filter1d(sums, _SMOOTHNESS * len(sums), axis=0) + 0.1 * sums.mean(axis=0))


def fit_filter(leftovers: Floats, pattern: Pattern, numbers: int) -> tuple[Mixing, Scale]:
    """Gives the Wiener filter that takes noise like the encoded (pairs, columns) leftovers out of such rows."""
    _, sizes, axes = np.linalg.svd(leftovers * pattern.factor / np.sqrt(len(leftovers) - 1), full_matrices=False)
    noise, variances = (sizes[:, None] * axes)[:_MOST_DIRECTIONS], np.square(pattern.deviations)
    whitened = noise / variances[-1] + (noise @ pattern.axes.T * (1 / variances - 1 / variances[-1])) @ pattern.axes
    up = np.linalg.solve(noise @ whitened.T + np.eye(len(noise)), noise / np.where(pattern.factor, pattern.factor, 1))
    down, up = -(whitened * pattern.factor).T[:numbers], up[:, :numbers]
    return Mixing(down.copy(), up.copy()), Scale(pattern.center[:numbers] @ down @ up, np.ones(numbers))


def find_shift(scans: Floats, reference: Floats, given: Axis, wanted: Axis) -> Floats:
    """Gives the places on the scans' axis that match the wanted ones. A shift by whole steps is beyond the kernels."""

    def move(steps: int) -> Floats:
        return np.asarray((wanted.places + steps * wanted.steps).clip(given.places[0], given.places[-1]))

    def misfit(steps: int) -> float:
        pair = Banded.interpolating(given, move(steps)).apply(scans), reference[:, wanted.columns]
        first, second = (np.diff(rows - rows.mean(axis=0)) for rows in pair)
        return float(1 - np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))

    best = min(_TAPS.tolist(), key=misfit)
    return move(best) if misfit(best) < 0.7 * misfit(0) else wanted.places


def find_mix_ups(scans: Floats, reference: Floats) -> dict[int, int]:
    """Gives the scans that clearly belong to another pair's reference, with that pair.

    Level and shape both count, as refilling a cup can change the level alone as much as another sample would.
    """
    both = (np.hstack([rows, Snv().apply(rows)]) for rows in (scans, reference))
    first, second = (standard(rows)[0].apply(rows) for rows in both)
    costs = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T
    each, partners = linear_sum_assignment(costs)
    least = costs[each, partners]
    is_clear = costs.diagonal() > _CLEARLY * np.maximum(least, np.median(least)) + 1e-9
    return {at: int(partners[at]) for at in np.flatnonzero(is_clear & is_clear[partners]).tolist()}
