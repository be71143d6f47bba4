"""Formats whose header declares each column's type.

Weka's ARFF has attributes and then rows, dense or sparse. Orange has a row of names, one of types and one of roles,
in text or a workbook.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice, zip_longest

from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.layout.grid import Grid, Record, Row
from nearplane_service.tables.table import refuse_wide
from nearplane_service.tables.text import TextFile

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:[^'\\]|\\.)*+'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_TYPE = re.compile(r"numeric|real|integer|string|date|\{(.*)\}", re.IGNORECASE)
_LONGEST_COMMENT = 10_000

_ORANGE_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time")
_ORANGE_ROLES = re.compile(r"(?:(?:[cmiw]|class|meta|ignore|weight|[^\s=]+=(?:\\ |\S)*+)(?: +|$))*+")
_UNUSED_ROLES = {"m", "meta", "i", "ignore", "w", "weight"}


def is_arff(text: TextFile) -> bool:
    _, first = next(_statements(text, _LONGEST_COMMENT), (0, ""))
    return re.match(r"@relation\s", first, re.IGNORECASE) is not None


class ArffGrid(Grid):
    declared = True
    text: TextFile

    def __init__(self, text: TextFile, limits: Limits) -> None:
        self.text = text
        self._limits = limits
        self._names: Row = []
        self._omitted: Row = []
        """What a sparse row means by leaving a value out."""
        nominal = []
        for number, line in islice(_statements(text), 1, None):
            if line.lower().startswith("@data") and self._names:
                break
            attribute = _ATTRIBUTE.fullmatch(line)
            kind = attribute and _TYPE.match(attribute[2])
            if not (attribute and kind):
                raise _refuse(number, line, "a numeric, nominal, string or date attribute")
            if kind[1] is not None:
                nominal.append(len(self._names))
            self._names.append(_split(number, attribute[1])[0] if attribute[1][0] in "'\"" else attribute[1])
            self._omitted.append("0" if kind[1] is None else _split(number, kind[1])[0])
            refuse_wide(len(self._names), limits)
        else:
            raise Unreadable("unreadable_file", "the ARFF file has no line @data")
        self._data_line = number
        self.category_columns = nominal
        self.reading = Reading("arff", text.encoding, decimal=".")
        self.warnings = text.warnings

    def records(self, line: int = 1) -> Iterator[Record]:
        if line <= self._data_line:
            yield self._data_line, self._names
        size, first = 0, max(line, self._data_line + 1)
        for number, row in _statements(self.text):
            if number >= first and row.startswith("{"):
                self._limits.check_unpacked(size := size + 8 * len(self._names))
                yield number, self._fill(number, row)
            elif number >= first:
                yield number, _split(number, row)

    def _fill(self, number: int, line: str) -> Row:
        row, words = list(self._omitted), _read_words(number, line[1:-1])
        places = [int(word) if re.fullmatch("[0-9]{1,9}", word) else len(row) for word in words[::2]]
        if len(words) % 2 or not line.endswith("}") or max(places, default=0) >= len(row):
            raise _refuse(number, line, f"a sparse row of {len(row)} attributes")
        for place, value in zip(places, words[1::2], strict=True):
            row[place] = value
        return row


def _statements(text: TextFile, most_lines: int | None = None) -> Iterator[tuple[int, str]]:
    lines = enumerate(map(str.strip, islice(text.lines(), most_lines)), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("%"))


def _split(number: int, line: str) -> Row:
    cells = line.split(",") if "," in line and not re.search("['\"%{]", line) else _read_words(number, line)
    return ["" if cell.strip() == "?" else cell for cell in cells or [""]]


def _read_words(number: int, line: str) -> Row:
    words = shlex.shlex(line, posix=True)
    words.whitespace, words.whitespace_split, words.commenters, words.escapedquotes = ", \t", True, "%", "'\""
    try:
        return list(words)
    except ValueError:
        raise _refuse(number, line, "a row of values with closed quotes") from None


def _refuse(number: int, line: str, expected: str) -> Unreadable:
    return Unreadable("unreadable_file", f"line {number} of the ARFF file, {quote(line)}, is not {expected}")


def as_orange(grid: Grid) -> Grid:
    """Give the grid itself, unless it has Orange's header."""
    top = [[cell.strip() for cell in row] for _, row in islice(grid.records(), 3)]
    if len(top) < 3 or len(top[0]) < 2 or len(top[1]) != len(top[0]) or len(top[2]) > len(top[0]):
        return grid
    _, types, roles = top
    # In place of a type, a column may list its categories.
    if not all(_ORANGE_TYPE.fullmatch(kind) or not kind or " " in kind for kind in types):
        return grid
    if not all(map(_ORANGE_ROLES.fullmatch, roles)) or all(len(role) == 1 for role in roles or [""]):
        return grid
    if not ("class" in roles or all(map(_ORANGE_TYPE.fullmatch, types))):
        return grid
    return _OrangeGrid(grid, types, [set(role.split()) for _, role in zip_longest(types, roles, fillvalue="")])


class _OrangeGrid(Grid):
    """The class is moved to the end, where a label stands by default."""

    declared = True

    def __init__(self, grid: Grid, types: list[str], roles: list[set[str]]) -> None:
        self._grid, self.text = grid, grid.text
        self._declaring_lines = [line for line, _ in islice(grid.records(), 1, 3)]
        self._order = sorted(range(len(types)), key=lambda at: not roles[at].isdisjoint({"c", "class"}))
        is_discrete = [types[at] in ("d", "discrete") or " " in types[at] for at in self._order]
        self.category_columns = list(compress(range(len(types)), is_discrete))
        self.added_columns = [new for new, at in enumerate(self._order) if roles[at] & _UNUSED_ROLES]
        self.reading = replace(grid.reading, header_rows=3)
        self.warnings, self.sheets, self.line_noun = grid.warnings, grid.sheets, grid.line_noun

    def records(self, line: int = 1) -> Iterator[Record]:
        width = len(self._order)
        for number, row in self._grid.records(line):
            if number not in self._declaring_lines:
                cells = [*(row[at] for at in self._order), *row[width:]] if len(row) >= width else row
                yield number, ["" if cell == "?" else cell for cell in cells]
