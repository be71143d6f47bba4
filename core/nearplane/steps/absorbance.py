"""From transmittance or reflectance to absorbance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral


@dataclass(frozen=True, eq=False)
class Absorbance(Spectral):
    name = "absorbance"
    refuses = "a value of 0 or less"

    percent: bool

    def along(self, piece: Floats) -> Floats:
        return np.asarray(2 * self.percent - np.log10(np.where(piece > 0, piece, np.nan)))


class AbsorbanceRequest(Request):
    """−log₁₀ of each value, which is a share of 1, or with `percent` of 100."""

    step: Literal["absorbance"]
    percent: bool = False

    def fit(self, _: Floats, layout: Layout) -> Absorbance:
        return Absorbance(self.percent, bounds=layout.whole)
