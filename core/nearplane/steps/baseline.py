"""Taking off the baseline under a spectrum's peaks, by asymmetric least squares."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral, polynomials

_Order = Annotated[int, Field(ge=0, le=10)]

ABOVE = 0.01
ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Baseline(Spectral):
    """Fits a polynomial again and again, each time with little weight on the values above the last one."""

    name = "baseline"

    order: _Order

    def along(self, piece: Floats) -> Floats:
        basis, size = polynomials(piece.shape[1], self.order), self.order + 1
        products, weights = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1), np.ones(piece.shape)
        for _ in range(ROUNDS):
            moments, pulls = (weights @ products).reshape(-1, size, size), (weights * piece) @ basis
            peaks: Floats = piece - np.linalg.solve(moments, pulls[:, :, None])[:, :, 0] @ basis.T
            weights = np.where(peaks > 0, ABOVE, 1.0)
        return peaks

    def width(self, columns: int) -> int:
        self.require_pieces(columns, self.order + 2)
        return columns


class BaselineRequest(Request):
    """Subtracts a polynomial that runs under the peaks of each piece. Peaks must point up."""

    step: Literal["baseline"]
    order: _Order = 3

    def fit(self, _: Floats, layout: Layout) -> Baseline:
        return Baseline(self.order, bounds=layout.bounds)
