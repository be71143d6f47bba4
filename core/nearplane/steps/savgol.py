"""Savitzky and Golay's filter, which smooths a spectrum or takes its derivative."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from nearplane.data import Floats
from nearplane.steps.spectral import Layout, Request, Spectral

_Window = Annotated[int, Field(ge=3, le=1001)]
_Order = Annotated[int, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class Savgol(Spectral):
    """Fits a polynomial of `order` to the `window` around each column, and takes its `derivative` there, per column.

    Near an end, the polynomial is that of the first or last whole window.
    """

    name = "savgol"

    window: _Window
    order: _Order
    derivative: _Order

    @cached_property
    def taps(self) -> Floats:
        """(window, window): column j turns a window's values into the result at its j-th place."""
        half = self.window // 2
        places = np.arange(-half, half + 1)[:, None] / half
        powers = np.arange(self.order + 1)
        factors = np.array([math.perm(power, self.derivative) for power in range(self.order + 1)])
        derived = factors * places ** np.maximum(powers - self.derivative, 0) / half**self.derivative
        return np.ascontiguousarray((derived @ np.linalg.pinv(places**powers)).T)

    def along(self, columns: Floats) -> Floats:
        half, taps = self.window // 2, self.taps
        middle = np.einsum("rcw,w->rc", sliding_window_view(columns, self.window, axis=1), taps[:, half])
        first, last = columns[:, : self.window] @ taps[:, :half], columns[:, -self.window :] @ taps[:, half + 1 :]
        return np.concatenate([first, middle, last], axis=1)

    def width(self, columns: int) -> int:
        if self.window % 2 == 0 or not self.derivative <= self.order < self.window:
            raise ValueError("needs an odd window, an order below the window, and a derivative of at most the order")
        self.require_pieces(columns, self.window)
        return columns


class SavgolRequest(Request):
    """Smooths each piece, or takes its derivative, by a polynomial over an odd number of columns."""

    step: Literal["savgol"]
    window: _Window = 11
    order: _Order = 2
    derivative: _Order = 0

    def fit(self, _: Floats, layout: Layout) -> Savgol:
        return Savgol(self.window, self.order, self.derivative, bounds=layout.bounds)
