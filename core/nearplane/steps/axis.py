"""Column names as places on an axis, such as wavelengths."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from nearplane.data import Flags, Floats, Indices, Shared

_PLACE = re.compile(
    r"(?P<prefix>X|nm|wl|wn)?[ _]?(?P<place>-?\d{1,12}(?:[.,]\d{1,20})?(?:e[+-]\d{1,2})?)"
    r"[ _.]?[(\[]?(?P<unit>nm|[uµμ]m|cm[_.]1|cm\^?-1|cm⁻¹|1/cm|ppm|k?eV)?[)\]]?",
    re.IGNORECASE | re.ASCII,
)
_UNITS = {"x": "", "wl": "", "um": "µm", "μm": "µm", "ev": "eV", "kev": "keV"} | dict.fromkeys(
    ("wn", "cm_1", "cm.1", "cm^-1", "cm⁻¹", "1/cm"), "cm-1"
)


def read_axis(names: Iterable[str]) -> Floats:
    """The place that each name gives, as 1100, X1100 and 1100 nm all do. NaN for any other name."""
    matches = (_PLACE.fullmatch(name.strip()) for name in names)
    return np.array([float(match["place"].replace(",", ".")) if match else np.nan for match in matches])


def read_unit(name: str) -> str:
    """In one spelling. Empty where the name states none."""
    match = _PLACE.fullmatch(name.strip())
    unit = (match["unit"] or match["prefix"] or "").lower() if match else ""
    return _UNITS.get(unit, unit)


@dataclass(frozen=True, eq=False)
class Axis(Shared):
    """Two or more `columns` of a table, in the ascending order of their `places`."""

    columns: Indices
    places: Floats
    unit: str

    def __str__(self) -> str:
        return f"{len(self.places):,} columns from {self.places[0]:g} to {self.places[-1]:g} {self.unit}".strip()

    @cached_property
    def steps(self) -> Floats:
        """The usual step around each place, which a gap beside it doesn't widen."""
        around = np.lib.stride_tricks.sliding_window_view(np.pad(np.diff(self.places), 3, mode="reflect"), 6)
        return np.sort(around, axis=1)[:, 2]

    def admits(self, unit: str) -> bool:
        return not unit or not self.unit or unit == self.unit

    def match(self, wanted: "Axis") -> Indices | None:
        """The column at each wanted place, but for rounding. None if this is another grid.

        Rounding may not move a place by over a third of a step, nor the whole grid by over a tenth.
        """
        nearest = self._nearest(wanted.places)
        found, step = self.places[nearest], np.minimum(self.steps[nearest], wanted.steps)
        rounding = np.minimum(np.maximum(_rounding(found), _rounding(wanted.places)), np.abs(found).max() / 200)
        offsets = (found - wanted.places) / step
        close = np.abs(offsets) <= np.minimum(rounding / step + 1e-3, 1 / 3)
        same = self.admits(wanted.unit) and close.all() and abs(offsets.mean()) <= 0.1 and np.diff(nearest).all()
        return self.columns[nearest] if same else None

    def reaches(self, places: Floats) -> Flags:
        """Whether each lies within one step of a column: not far past an end, nor deep in a gap."""
        nearest = self._nearest(places)
        return np.abs(self.places[nearest] - places) <= 1.001 * self.steps[nearest]

    def interpolate(self, places: Floats) -> tuple[Indices, Floats]:
        """The columns and the weights that give the value at each place, both (places, at most 4).

        A cubic keeps the peaks that a line would flatten. Where it would magnify noise, as past an end, a line serves.
        """
        size, above = min(4, len(self.places)), np.searchsorted(self.places, places)[:, None]
        around = np.clip(above - size // 2, 0, len(self.places) - size) + np.arange(size)
        pair = np.clip(above - 1, 0, len(self.places) - 2) + np.arange(2)
        weights, line = _lagrange(self.places[around], places), np.zeros(around.shape)
        np.put_along_axis(line, pair - around[:, :1], _lagrange(self.places[pair], places), axis=1)
        weights = np.where(np.abs(weights).sum(axis=1, keepdims=True) <= 2, weights, line)
        # A missing value must not spread through a weight of 0.
        return self.columns[np.where(weights == 0, self._nearest(places)[:, None], around)], weights

    def find_header(self, rows: Floats) -> int | None:
        """The first row whose values are these places, in either order, to within a step.

        On a short axis, or one of small numbers, a sample could have such values.
        """
        if len(self.places) < 16 or self.places[-1] < 100:
            return None
        first = rows[:, self.columns[0]]
        for places, steps in ((self.places, self.steps), (self.places[::-1], self.steps[::-1])):
            for row in np.flatnonzero(np.abs(first - places[0]) <= steps[0]).tolist():
                if (np.abs(rows[row, self.columns] - places) <= steps).all():
                    return int(row)
        return None

    def _nearest(self, places: Floats) -> Indices:
        return np.searchsorted((self.places[1:] + self.places[:-1]) / 2, places)


def find_axes(names: Sequence[str], but: Container[str] = ()) -> list[Axis]:
    """One for each way of spelling a place that the names have, the longest first."""
    spellings = defaultdict(list)
    for column, name in enumerate(names):
        if name not in but and (match := _PLACE.fullmatch(name.strip())):
            spellings[(match["prefix"] or "").lower(), read_unit(name)].append(column)
    axes = []
    for (prefix, unit), columns in spellings.items():
        places, order = np.unique(read_axis(names[column] for column in columns), return_index=True)
        if len(places) == len(columns) > 1 and not (prefix == "x" and not unit and _is_numbering(places)):
            axes.append(Axis(np.array(columns)[order], places, unit))
    return sorted(axes, key=lambda axis: -len(axis.places))


def respell(names: Sequence[str], features: Sequence[str]) -> list[str]:
    """`names`, with those that are the features' axis in another spelling, or rounded, as the features have them."""
    spelt = {}
    for wanted in [] if set(features) <= set(names) else find_axes(features)[:1]:
        own = [features[column] for column in wanted.columns]
        axes = find_axes(names, set(features) - set(own))
        matches = [columns for axis in axes if (columns := axis.match(wanted)) is not None]
        spelt = dict(zip(matches[0].tolist(), own, strict=True)) if len(matches) == 1 else {}
    return [spelt.get(column, name) for column, name in enumerate(names)]


def _lagrange(nodes: Floats, places: Floats) -> Floats:
    """(places, nodes): each node's weight in the polynomial through its row of nodes."""
    weights = np.ones(nodes.shape)
    for own, other in permutations(range(nodes.shape[1]), 2):
        weights[:, own] *= (places - nodes[:, other]) / (nodes[:, own] - nodes[:, other])
    return weights


def _is_numbering(places: Floats) -> bool:
    """As x1, x2, x3 are in an ordinary table."""
    return not (places % 1).any() and bool(places[-1] < 100 or (places[0] <= 1 and places[1] == places[0] + 1))


def _rounding(places: Floats) -> Floats:
    """Half of each one's last digit."""
    return np.select([places.round(digits) == places for digits in range(7)], list(0.5 / 10.0 ** np.arange(7)))
