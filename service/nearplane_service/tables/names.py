"""Finding a column by its name."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from nearplane.errors import InvalidInput
from nearplane.steps.axis import Axis, find_axes, read_axis, read_unit
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.notation import Written


def loosely(name: str) -> str | float:
    """A name without its case, outer spaces and comment mark, or its value if it is a number."""
    name = name.strip().removeprefix("# ")
    value = Written(None).number(name.replace(",", "."))
    return unicodedata.normalize("NFC", name.strip()).casefold() if value is None else value


class ColumnIndex:
    """A name matches itself, or else the one column that differs only in case, outer spaces or `.0`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: column for column, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str | float, list[int]]:
        columns = defaultdict(list)
        for column, name in enumerate(self._names):
            columns[loosely(name)].append(column)
        return columns

    @cached_property
    def _axes(self) -> list[Axis]:
        return find_axes(self._names)

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        columns = self._loose.get(loosely(name), [])
        if len(columns) > 1:
            rivals = enumerate_some([self._names[column] for column in columns])
            raise InvalidInput("ambiguous_column", f"{quote(name)} could be any of the columns {rivals}")
        return columns[0] if columns else None

    def require(self, name: str, role: str) -> int:
        column = self.find(name)
        if column is None:
            close = get_close_matches(name[:100], [known[:100] for known in self._names], n=1)
            hint = f"did you mean {quote(close[0])}?" if close else f"there are {enumerate_some(self._names)}"
            raise InvalidInput("unknown_column", f"{role} names {quote(name)}, which is no column; {hint}")
        return column

    def require_ranges(self, names: Sequence[str], role: str) -> list[int]:
        """Each column once, in the order given."""
        ranges = dict.fromkeys(self._require_range(name, role) for name in dict.fromkeys(names))
        return list(dict.fromkeys(column for columns in ranges for column in columns))

    def _require_range(self, name: str, role: str) -> range | tuple[int, ...]:
        """One column, or of `first..last` those from the one column to the other, or else between them on the axis."""
        first, dots, last = name.partition("..")
        if not dots or self.find(name) is not None:
            first = last = name
        start, end = self.find(first), self.find(last)
        if start is not None and end is not None and start <= end:
            return range(start, end + 1)
        low, high = np.sort(read_axis([first, last]))
        axes = [axis for axis in self._axes if axis.admits(read_unit(first)) and axis.admits(read_unit(last))]
        if self._axes and not np.isnan(high) and first != last:
            if len({axis.unit for axis in axes} - {""}) > 1:
                raise InvalidInput("ambiguous_column", f"{role} has the range {quote(name)}, which needs a unit here")
            between = axes[0].columns[(low <= axes[0].places) & (axes[0].places <= high)].tolist() if axes else []
            if not between:
                detail = (
                    f"{role} has the range {quote(name)}, with no column in it; there are {(axes or self._axes)[0]}"
                )
                raise InvalidInput("unknown_column", detail)
            return tuple(sorted(between))
        self.require(first, role)
        self.require(last, role)
        raise InvalidInput("unknown_column", f"{role} has the range {quote(name)}, which runs backwards")
