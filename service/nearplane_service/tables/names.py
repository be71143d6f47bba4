"""Finding a column by its name, and what a name suggests that its column holds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from nearplane.errors import InvalidInput
from nearplane.spelling import fold
from nearplane.steps.axis import Axis, find_axes, read_axis, read_unit
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.notation import spells_number

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_NUMBERING = frozenset({"id", "uid", "uuid", "no", "nr", "num", "number", "name", "code", "key"})
_THINGS = frozenset({"sample", "specimen", "subject", "patient", "participant", "individual", "animal", "case"})
_BATCHES = frozenset({"batch", "lot", "bottle", "vial", "jar", "tube", "plate", "session"})
_SERIALS = frozenset({"serial", "sn", "ring", "tag", "barcode", "accession", "ticket", "record", "obs", "row", "index"})
_TIMES = frozenset({"time", "timestamp", "datetime", "date", "clock", "elapsed", "epoch", "unix", "unixtime", "ts"})
_TIME_UNITS = frozenset({"s", "sec", "seconds", "ms", "min", "minutes", "h", "hours", "utc", "stamp"})
_EVENTS = frozenset({"created", "updated", "acquired", "logged", "recorded", "at", "datum", "zeit", "fecha"})


def loosely(name: str) -> str | float:
    """Give a name as `fold` does and without a comment mark, or its value if it is a number."""
    name = name.strip().removeprefix("# ")
    return float(plain.replace("−", "-")) if spells_number(plain := name.strip().replace(",", ".")) else fold(name)


class ColumnIndex:
    """A name matches itself, or else the one column that differs only in case, width, spaces, underscores or `.0`."""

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
        """Give each column once, in the order given."""
        ranges = dict.fromkeys(self._require_range(name, role) for name in dict.fromkeys(names))
        return list(dict.fromkeys(column for columns in ranges for column in columns))

    def _require_range(self, name: str, role: str) -> range | tuple[int, ...]:
        """Give one column, or of `first..last` those from the one to the other, or else between them on the axis."""
        if name == "..":
            return range(len(self._names))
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


def split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_an_id(name: str) -> bool:
    """Tell whether a name is like `id`, `sample`, `PatientID` or `Sample no.`, and not `sample weight`."""
    words = split_words(re.sub(r"(?i)(?<=[a-z]{4})id$", " id", name) if name[:-2].lower() in _THINGS else name)
    if not words:
        return False
    if words[-1] in ("id", "uid", "uuid") or words in (["name"], ["file"], ["filename"], ["file", "name"]):
        return True
    return words[0] in _THINGS and _NUMBERING.issuperset(words[1:])


def names_a_row(name: str) -> bool:
    """Tell whether a name is also like `serial`, `ring no.` or `Nr`, as that of an id is if its values all differ."""
    words = set(split_words(name))
    return names_an_id(name) or (bool(words) and words <= _NUMBERING | _SERIALS | _THINGS | _BATCHES)


def names_a_sample(name: str) -> bool:
    """Tell an id of what is measured, such as `patient_id`, from that of a category, such as `site_id`."""
    return names_an_id(name) and any(word.removesuffix("id") in _THINGS for word in split_words(name))


def names_a_batch(name: str) -> bool:
    words = split_words(name)
    return bool(words) and words[0] in _BATCHES and _NUMBERING.issuperset(words[1:])


def names_a_time(name: str) -> bool:
    """Tell whether a name is like `time` or `Elapsed (s)`, and not `retention time`."""
    words = set(split_words(name)) - _TIME_UNITS
    return bool(words) and words <= _TIMES


def mentions_time(name: str) -> bool:
    return not (_TIMES | _EVENTS).isdisjoint(split_words(name))
