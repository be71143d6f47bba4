"""Spectra as one instrument's file holds them, and those of many files as tables with the same columns."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from nearplane.data import Flags, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.steps.axis import Axis
from nearplane_service.platform.errors import Unreadable, count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.notation import Written
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Table, block_height, gather_cells
from nearplane_service.tables.units import RATIOS, judge_scale

_SAME_PLACE = 0.01
"""As a share of a step."""


@dataclass
class Spectra(Table):
    """`y` is (spectra, points), at the places `x`. `sample` is the name that the file gives them.

    Once `align` has named its columns, it is a table of text, so that labels from folders can stand beside it.
    """

    x: Floats
    y: Floats
    reading: Reading
    warnings: Sequence[Notice] = ()
    sample: str = ""
    notation = Written(".")

    def __post_init__(self) -> None:
        if len(self.x) < 2 or not len(self.y):
            raise damaged("it holds no spectrum of two points or more")
        if not (np.abs(self.x) < 1e12).all() or np.isinf(self.y).any():
            raise damaged("it holds a number that is out of range")
        if not runs_one_way(self.x):
            raise damaged("its x values neither rise nor fall")
        if not (onward := _go_onward(self.x)).all():
            detail = (
                f"left out {count(int((~onward).sum()), 'point')} whose x repeats or goes back, as where detectors "
                f"overlap, from {self.x[~onward][0]:g} on"
            )
            self.x, self.y = self.x[onward], self.y[:, onward]
            self.warnings = [*self.warnings, Notice("points_overlap", detail)]

    def __str__(self) -> str:
        return f"{quote(self.file)} has {len(self.x):,} points from {self.x[0]:.8g} to {self.x[-1]:.8g}"

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + self.y.nbytes

    @property
    def axis(self) -> Axis:
        order = np.argsort(self.x)
        return Axis(order, self.x[order], "")

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names, height = [self.names[column] for column in columns], block_height(len(columns))
        for start in range(0, len(self.y), height):
            rows = self.y[start : start + height, list(columns)]
            cells = msgspec.json.encode(rows.ravel().tolist()).decode()[1:-1].split(",")
            lines = range(start + 1, start + len(rows) + 1)
            yield Block(gather_cells([cells], *rows.shape), names, start, lines, "spectrum")


def runs_one_way(x: Floats) -> bool:
    """Tell whether the places rise or fall, but for a few. A second scan in the same column would be half of them."""
    return bool(_go_onward(x).mean() > 0.7)


def _go_onward(x: Floats) -> Flags:
    reached = np.maximum.accumulate(x if x[-1] > x[0] else -x)
    return np.asarray(np.diff(reached, prepend=-np.inf) > 1e-12)


def damaged(cause: str) -> Unreadable:
    return Unreadable("unreadable_file", cause)


@dataclass(frozen=True)
class BlockChoice:
    """The block that is `asked` for, and the one that a model was `trained` on."""

    asked: str | None = None
    trained: str | None = None

    def among(self, names: Sequence[str]) -> str | None:
        """Give the name of the block to read, or None if that is left to the file. A part of a name will do."""
        wanted = (self.asked or self.trained or "").casefold()
        found = [name for name in names if wanted and name.casefold() == wanted]
        if self.asked is None or found:
            return found[0] if found else None
        if len(near := {name for name in names if wanted in name.casefold()}) == 1:
            return near.pop()
        detail = f"`block` is {quote(self.asked)}, which is not one of {enumerate_some(list(dict.fromkeys(names)))}"
        raise InvalidInput("unknown_block", detail)


def align(files: Sequence[Spectra], limits: Limits, signature: Signature | None, resample: bool) -> list[Notice]:
    """Bring the files' spectra onto one axis and one scale, and give the warnings about them together."""
    warnings: list[Notice] = []
    _find_unit(files, "x", signature, warnings)
    _rescale(files, _find_unit(files, "y", signature, warnings), signature, warnings)
    first = files[0]
    odd = next((spectra for spectra in files if not _is_on_axis(spectra, first.x)), None)
    if odd and not resample:
        raise InvalidInput("mixed_axes", f"{first}, and {odd}; set `resample` to interpolate them")
    if resample and signature and signature.axis and (odd or first.axis.match(signature.axis) is None):
        x, names = signature.axis.places, [signature.features[column].name for column in signature.axis.columns]
    else:
        names = _name_places(x := _find_shared_places(files) if odd else first.x)
    if is_new := x is not first.x:
        limits.check_unpacked(8 * len(x) * sum(len(spectra.y) for spectra in files))
        detail = f"the spectra were interpolated onto {len(x):,} columns from {x[0]:g} to {x[-1]:g}"
        warnings.append(Notice("resampled", detail))
    for spectra in files:
        spectra.y = _interpolate(spectra, x) if is_new else spectra.y[:, :: _direction(spectra, x)]
        spectra.x, spectra.names = x, names
    return warnings


def _direction(spectra: Spectra, x: Floats) -> int:
    return 1 if (spectra.x[0] < spectra.x[1]) == (x[0] < x[1]) else -1


def _is_on_axis(spectra: Spectra, x: Floats) -> bool:
    """Tell whether its places are these, in either direction."""
    places = spectra.x[:: _direction(spectra, x)]
    return len(places) == len(x) and np.abs(places - x).max() <= _SAME_PLACE * np.abs(np.diff(x)).min()


def _find_shared_places(files: Sequence[Spectra]) -> Floats:
    """Give the places of the commonest axis that every file reaches."""
    axes = Counter(spectra.x.tobytes() for spectra in files)
    x = usual = np.frombuffer(axes.most_common(1)[0][0])
    for spectra in files:
        x = x[spectra.axis.reaches(x)]
        if len(x) < max(2, len(usual) / 2):
            detail = f"{spectra}, which leaves under half of {usual[0]:g} to {usual[-1]:g} in common"
            raise InvalidInput("mixed_axes", detail)
    return x


def _interpolate(spectra: Spectra, x: Floats) -> Floats:
    if len(beyond := x[~spectra.axis.reaches(x)]):
        detail = f"{spectra}; `resample` reaches one step from a point, and so not {beyond[0]:g}"
        raise InvalidInput("missing_column", detail)
    neighbours, weights = spectra.axis.interpolate(x)
    return np.asarray((spectra.y[:, neighbours] * weights).sum(axis=2))


def _name_places(x: Floats) -> list[str]:
    """Spell the places to a thousandth of a step."""
    digits = max(1, 3 - math.floor(math.log10(np.abs(np.diff(x)).min())))
    return [f"{place:z.{digits}f}".rstrip("0").rstrip(".") for place in x.tolist()]


def _find_unit(
    files: Sequence[Spectra], letter: str, signature: Signature | None, warnings: list[Notice]
) -> str | None:
    """Give the one unit of x or of y that the files and the model state."""
    units = [(spectra.file, getattr(spectra.reading, f"{letter}_unit")) for spectra in files]
    owners = {unit: quote(name) for name, unit in reversed(units)}
    if signature is not None:
        owners[signature.units[letter]] = signature.owner
    stated: list[str] = [unit for unit in owners if unit not in (None, "arbitrary")]
    listed = ", and ".join(f"{quote(unit)} in {owners[unit]}" for unit in stated[:3])
    if len(stated) > 1:
        raise InvalidInput("mixed_units", f"the {letter} units differ: {listed}; none is converted")
    if stated and (silent := list(dict.fromkeys(name for name, unit in units if unit not in stated))):
        detail = f"no {letter} unit is stated by {enumerate_some(silent, 3)}; taken to match {listed}"
        warnings.append(Notice("unit_assumed", detail))
    return stated[0] if stated else None


def _rescale(files: Sequence[Spectra], unit: str | None, signature: Signature | None, warnings: list[Notice]) -> None:
    """Bring transmittances or reflectances to the model's scale, or else to that of most files."""
    if unit not in RATIOS:
        return
    scales = [spectra.reading.y_scale or judge_scale(spectra.y) for spectra in files]
    scale = (signature and signature.scale) or Counter(scales).most_common(1)[0][0]
    if odd := [spectra.file for spectra, own in zip(files, scales, strict=True) if own != scale]:
        change = "from fractions of 1 to percent" if scale == "percent" else "from percent to fractions of 1"
        warnings.append(Notice("rescaled", f"the {unit} of {enumerate_some(odd, 3)} was converted {change}"))
    for spectra, own in zip(files, scales, strict=True):
        spectra.reading = replace(spectra.reading, y_unit=unit, y_scale=scale)
        if own != scale:
            spectra.y = spectra.y * 100 if scale == "percent" else spectra.y / 100
