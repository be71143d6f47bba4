"""Taking a trend off a spectrum."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral, polynomials

_Order = Annotated[int, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class Detrend(Spectral):
    name = "detrend"

    order: _Order

    def along(self, piece: Floats) -> Floats:
        basis = polynomials(piece.shape[1], self.order)
        return np.asarray(piece - piece @ basis @ basis.T)

    def width(self, columns: int) -> int:
        self.require_pieces(columns, self.order + 2)
        return columns


class DetrendRequest(Request):
    """Subtracts the polynomial that fits each piece best. Order 1 is a straight line."""

    step: Literal["detrend"]
    order: _Order = 1

    def fit(self, _: Floats, layout: Layout) -> Detrend:
        return Detrend(self.order, bounds=layout.bounds)
