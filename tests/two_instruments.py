"""Made-up samples of three oils, and instruments that scan them."""

import numpy as np

HOME, AWAY = np.arange(1100, 1500, 4.0), np.arange(1530, 1080, -3.0)
KINDS = np.array(["corn", "olive", "rape"])


def samples(count, seed):
    """Gives each sample's class, and the heights of its six bands."""
    kinds = np.arange(count) % 3
    return kinds, 1 + 0.08 * np.random.default_rng(seed).normal(size=(count, 6)) + 0.5 * np.eye(3, 6)[kinds]


def scan(heights, axis=HOME, shift=0.0, width=14.0, gain=1.0, offset=0.0, noise=0.003):
    bands = np.exp(-0.5 * np.square((axis - shift - np.linspace(1150, 1450, 6)[:, None]) / width)) * 14 / width
    random = np.random.default_rng([len(heights), len(axis), int(100 * gain)])
    slope = (axis - 1100) / 400
    return (
        heights @ bands * gain * (1 + 0.3 * offset * slope)
        + offset * (1 - slope)
        + noise * random.normal(size=(len(heights), len(axis)))
    )


def away(heights, **changes):
    """Scans with another axis, which runs downwards, and another gain, baseline, resolution and wavelength scale."""
    return scan(heights, **{"axis": AWAY, "shift": 3.0, "width": 16.0, "gain": 1.4, "offset": 0.3} | changes)


def names(axis):
    return [f"{place:g}" for place in axis]
