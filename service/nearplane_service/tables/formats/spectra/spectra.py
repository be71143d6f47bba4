"""Spectra as any reader gives them, and one spelling for each unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import Unreadable, enumerate_some, quote
from nearplane_service.tables.options import Reading

X_UNITS = ("cm-1", "nm", "µm")

_UNITS = {
    "cm-1": r"1/cm|cm\^?-1|cm⁻¹|wavenumber",
    "nm": r"\bnm\b|nanomet",
    "µm": r"\b[uµμ]m\b|micromet|micron",
    "absorbance": r"absorbance|\babs\b|log ?\(?1/r",
    "transmittance": r"transmi|% ?t\b",
    "reflectance": r"reflectance|% ?r\b",
    "kubelka-munk": r"kubelka",
}


@dataclass(frozen=True)
class Spectra:
    """`y` is (spectra, points), at the places `x`."""

    x: Floats
    y: Floats
    reading: Reading
    warnings: Sequence[Notice] = ()

    def __post_init__(self) -> None:
        if len(self.x) < 2 or not len(self.y):
            raise damaged("it holds no spectrum of two points or more")
        if not (np.abs(self.x) < 1e12).all() or np.isinf(self.y).any():
            raise damaged("it holds a number that is out of range")
        if not runs_one_way(self.x):
            raise damaged("its x values neither rise nor fall throughout")

    def __str__(self) -> str:
        return f"{len(self.x):,} points from {self.x[0]:.8g} to {self.x[-1]:.8g}"

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + self.y.nbytes


def runs_one_way(x: Floats) -> bool:
    steps = np.diff(x)
    return bool((steps > 1e-12).all() or (steps < -1e-12).all())


def damaged(cause: str) -> Unreadable:
    return Unreadable("unreadable_file", cause)


def unknown_block(wanted: str, blocks: list[str]) -> InvalidInput:
    return InvalidInput("unknown_block", f"there is no block {quote(wanted)}; there are {enumerate_some(blocks)}")


def known_unit(text: str) -> str | None:
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, text, re.IGNORECASE)), None)


def stated_unit(text: str) -> str | None:
    """For a field that holds nothing but a unit."""
    text = text.strip().lower()[:60]
    return known_unit(text) or ("arbitrary" if text.startswith("arbitrary") else text or None)
