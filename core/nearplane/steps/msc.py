"""Multiplicative scatter correction."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral
from nearplane.steps.step import require_shape


@dataclass(frozen=True, eq=False)
class Msc(Spectral):
    """Fits a row as a + b·reference, and gives (row − a) / b. A level row becomes the reference's mean."""

    name = "msc"
    fewest = 3

    reference: Floats

    def along(self, piece: Floats) -> Floats:
        level = self.reference.mean()
        shape, centered = self.reference - level, piece - piece[:, :1]
        centered -= centered.mean(axis=1, keepdims=True)
        gains = (centered @ shape / (shape @ shape))[:, None]
        return np.asarray(centered / np.where(gains == 0, 1.0, gains) + level)

    def width(self, columns: int) -> int:
        for length in np.diff(self.bounds or (0, columns)):
            require_shape("reference", self.reference, int(length))
        if not self.reference.std() > 0:
            raise ValueError("needs a mean spectrum that isn't level")
        return super().width(columns)


class MscRequest(Request):
    """Frees each spectrum of its level and gain, against the mean of the training spectra."""

    step: Literal["msc"]

    def fit(self, columns: Floats, layout: Layout) -> Msc:
        return Msc(columns[:, : layout.bounds[-1]].mean(axis=0), bounds=layout.whole)
