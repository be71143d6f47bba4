"""What the steps along a spectrum have in common, and how a user asks for one."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from nearplane.data import Floats
from nearplane.steps.step import Step, require_columns


class Layout(NamedTuple):
    """Each column's place on the axis, or NaN, and the `bounds` of the spectrum's unbroken pieces."""

    places: Floats
    bounds: tuple[int, ...]

    @property
    def whole(self) -> tuple[int, int]:
        """The bounds for a step that takes all pieces together."""
        return 0, self.bounds[-1]


class Request(BaseModel):
    """An item of `params.preprocess`. A subclass beside its step makes it one that users can ask for."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    step: str

    def fit(self, columns: Floats, layout: Layout, /) -> Step:
        """The step for these training rows. A ValueError, to follow the step's name, says why there is none."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Spectral(Step):
    """Works on each piece between two `bounds` alone, and leaves any further columns as they are.

    With no bounds, the whole row is one piece.
    """

    fewest: ClassVar[int] = 1

    bounds: tuple[int, ...] = field(default=(), kw_only=True)

    def along(self, piece: Floats, /) -> Floats:
        """(rows, columns) to a new array of the same shape."""
        raise NotImplementedError

    def apply(self, columns: Floats) -> Floats:
        if self.bounds in ((), (0, columns.shape[1])):
            return self.along(columns)
        pieces = [self.along(columns[:, start:stop]) for start, stop in pairwise(self.bounds)]
        return np.concatenate([*pieces, columns[:, self.bounds[-1] :]], axis=1)

    def width(self, columns: int) -> int:
        self.require_pieces(columns, self.fewest)
        return columns

    def require_pieces(self, columns: int, fewest: int) -> None:
        require_columns(columns, fewest)
        bounds = self.bounds or (0, columns)
        if bounds[0] != 0 or not 0 < bounds[-1] <= columns:
            raise ValueError(f"has bounds beyond the {columns} columns")
        if (shortest := min(np.diff(bounds))) < fewest:
            raise ValueError(f"needs at least {fewest} columns in a row, and a piece of the spectrum has {shortest}")


def polynomials(columns: int, order: int) -> Floats:
    """(columns, order + 1): an orthonormal basis of the polynomials over evenly spaced columns."""
    return np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, columns), order))[0]
