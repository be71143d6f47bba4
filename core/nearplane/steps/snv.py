"""The standard normal variate, which frees a spectrum of its level and its gain."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral


@dataclass(frozen=True, eq=False)
class Snv(Spectral):
    """Each row gets mean 0 and deviation 1. A level row becomes 0."""

    name = "snv"
    fewest = 3

    def along(self, columns: Floats) -> Floats:
        # Taking the first value off first leaves a level row exactly 0, with no rounding to magnify.
        centered = columns - columns[:, :1]
        centered -= centered.mean(axis=1, keepdims=True)
        deviation = np.sqrt(np.vecdot(centered, centered) / columns.shape[1])[:, None]
        return np.asarray(centered / np.where(deviation > 0, deviation, 1.0))


class SnvRequest(Request):
    """Gives each spectrum mean 0 and deviation 1."""

    step: Literal["snv"]

    def fit(self, _: Floats, layout: Layout) -> Snv:
        return Snv(bounds=layout.whole)
