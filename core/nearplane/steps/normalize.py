"""Giving each spectrum the same size."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral

Norm = Literal["l2", "l1", "max"]


@dataclass(frozen=True, eq=False)
class Normalize(Spectral):
    """A row of zeros stays as it is."""

    name = "normalize"
    fewest = 2

    norm: Norm

    def along(self, piece: Floats) -> Floats:
        sizes = np.linalg.norm(piece, {"l2": 2, "l1": 1, "max": np.inf}[self.norm], axis=1, keepdims=True)
        return np.asarray(piece / np.where(sizes > 0, sizes, 1.0))


class NormalizeRequest(Request):
    """Divides each spectrum by its length (`l2`), its area (`l1`) or its largest value (`max`)."""

    step: Literal["normalize"]
    norm: Norm = "l2"

    def fit(self, _: Floats, layout: Layout) -> Normalize:
        return Normalize(self.norm, bounds=layout.whole)
