"""Spectra as any reader gives them, and as tables with a column for each place on their axis."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from nearplane.data import Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.steps.axis import Axis
from nearplane_service.platform.errors import Unreadable, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.notation import Written
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Table, block_height, gather_cells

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

Named = Sequence[tuple[str, "Spectra"]]

_SAME_PLACE = 0.01
"""As a share of a step."""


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
    """Give the unit of a field that holds nothing else."""
    text = text.strip().lower()[:60]
    return known_unit(text) or ("arbitrary" if text.startswith("arbitrary") else text or None)


class SpectraTable(Table):
    """Its cells are text, so that labels from folders and from a text file can stand beside them."""

    notation = Written(".")

    def __init__(self, spectra: Spectra, names: Sequence[str], rows: Floats) -> None:
        self.reading, self.warnings = spectra.reading, spectra.warnings
        self.names = names
        self._rows = rows

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names, height = [self.names[column] for column in columns], block_height(len(columns))
        for start in range(0, len(self._rows), height):
            rows = self._rows[start : start + height, list(columns)]
            cells = msgspec.json.encode(rows.ravel().tolist()).decode()[1:-1].split(",")
            lines = range(start + 1, start + len(rows) + 1)
            yield Block(gather_cells([cells], *rows.shape), names, start, lines, "spectrum")


def tabulate(files: Named, limits: Limits, signature: Signature | None) -> tuple[list[SpectraTable], list[Notice]]:
    """Give a table for each of the files' spectra, all with the same columns, and the warnings about them together."""
    warnings = [*_check_units(files, signature), *_check_scales(files)]
    (name, first), tables = files[0], []
    names = _name_places(first.x)
    for other, spectra in files:
        if (rows := _on_axis(spectra, first.x)) is not None:
            tables.append(SpectraTable(spectra, names, rows))
        elif signature and signature.axis and signature.resample:
            return _resample(files, limits, signature, signature.axis, warnings)
        else:
            remedy = "set `resample` when you classify or evaluate" if signature else "export them on one axis"
            raise InvalidInput("mixed_axes", f"{quote(name)} has {first}, and {quote(other)} has {spectra}; {remedy}")
    return tables, warnings


def _resample(
    files: Named, limits: Limits, signature: Signature, wanted: Axis, warnings: list[Notice]
) -> tuple[list[SpectraTable], list[Notice]]:
    limits.check_unpacked(8 * len(wanted.places) * sum(len(spectra.y) for _, spectra in files))
    names = [signature.features[column].name for column in wanted.columns]
    detail = f"the files have several axes, and each was interpolated onto the {wanted} of {signature.owner}"
    tables = [SpectraTable(spectra, names, _interpolate(name, spectra, wanted)) for name, spectra in files]
    return tables, [*warnings, Notice("resampled", detail)]


def _on_axis(spectra: Spectra, x: Floats) -> Floats | None:
    """Give its rows, if its places are these, in either direction."""
    if len(spectra.x) != len(x):
        return None
    order = slice(None, None, 1 if (spectra.x[0] < spectra.x[1]) == (x[0] < x[1]) else -1)
    same = np.abs(spectra.x[order] - x).max() <= _SAME_PLACE * np.abs(np.diff(x)).min()
    return spectra.y[:, order] if same else None


def _interpolate(name: str, spectra: Spectra, wanted: Axis) -> Floats:
    order = np.argsort(spectra.x)
    axis = Axis(order, spectra.x[order], "")
    if not axis.reaches(wanted.places).all():
        detail = f"{quote(name)} has {spectra}; `resample` reaches one step from a point, and so not all {wanted}"
        raise InvalidInput("missing_column", detail)
    neighbours, weights = axis.interpolate(wanted.places)
    return np.asarray((spectra.y[:, neighbours] * weights).sum(axis=2))


def _name_places(x: Floats) -> list[str]:
    """Spell the places to a thousandth of a step."""
    digits = max(1, 3 - math.floor(math.log10(np.abs(np.diff(x)).min())))
    return [f"{place:z.{digits}f}".rstrip("0").rstrip(".") for place in x.tolist()]


def _check_units(files: Named, signature: Signature | None) -> Iterator[Notice]:
    for at, letter in enumerate("xy"):
        units = [(name, (spectra.reading.x_unit, spectra.reading.y_unit)[at]) for name, spectra in files]
        owners: dict[str, str] = {}
        if signature is not None and (trained := signature.units[at]):
            owners[trained] = signature.owner
        owners = {unit: quote(name) for name, unit in reversed(units) if unit} | owners
        if len(stated := [unit for unit in owners if unit != "arbitrary"]) > 1:
            raise InvalidInput("mixed_units", f"the {letter} units differ: {_list(owners, stated)}; none is converted")
        silent = list(dict.fromkeys(name for name, unit in units if unit not in stated))
        if stated and silent:
            detail = (
                f"no {letter} unit is stated by {enumerate_some(silent, 3)}; taken to match {_list(owners, stated)}"
            )
            yield Notice("unit_assumed", detail)


def _list(owners: Mapping[str, str], units: Sequence[str]) -> str:
    return ", and ".join(f"{quote(unit)} in {owners[unit]}" for unit in units[:3])


def _check_scales(files: Named) -> Iterator[Notice]:
    """Warn of shares beside percentages, for which files state the same unit."""
    ratios = [file for file in files if file[1].reading.y_unit in ("transmittance", "reflectance")]
    large = [name for name, spectra in ratios if (spectra.y > 10).any()]
    small = [name for name, spectra in ratios if not (spectra.y > 2).any()]
    if large and small:
        detail = (
            f"{quote(large[0])} seems to be in percent, and {quote(small[0])} in shares of 1; neither was converted"
        )
        yield Notice("mixed_scales", detail)
