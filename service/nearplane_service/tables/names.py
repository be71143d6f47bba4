"""Finding a column by its name."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

from nearplane.errors import InvalidInput
from nearplane_service.errors import enumerate_some, quote
from nearplane_service.tables.values import spells_number


def _loosely(name: str) -> str | float:
    name = name.strip()
    return float(name) if spells_number(name) else name.casefold()


class ColumnIndex:
    """A name matches itself, or else the one column that differs only in case, outer spaces or `.0`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: column for column, name in enumerate(names)}
        self._loose: dict[str | float, list[int]] = defaultdict(list)
        for column, name in enumerate(names):
            self._loose[_loosely(name)].append(column)

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        columns = self._loose.get(_loosely(name), [])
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

    def require_range(self, name: str, role: str) -> range:
        """One column, or those from `first` to `last` of `first..last`."""
        first, dots, last = name.partition("..")
        if not dots or self.find(name) is not None:
            first = last = name
        start, end = self.require(first, role), self.require(last, role)
        if start > end:
            raise InvalidInput("unknown_column", f"{role} has the range {quote(name)}, which runs backwards")
        return range(start, end + 1)
