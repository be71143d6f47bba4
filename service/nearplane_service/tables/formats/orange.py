"""Orange's header, in text or a workbook: a row of names, one of types, and one of roles."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

from nearplane_service.tables.layout.grid import Declared, Grid, Record

_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time")
_ROLES = re.compile(r"(?:(?:[cmiw]|class|meta|ignore|weight|[^\s=]+=(?:\\ |\S)*+)(?: +|$))*+")
_UNUSED = {"m", "meta", "i", "ignore", "w", "weight"}


def as_orange(grid: Grid) -> Grid:
    """The grid itself, unless it has that header."""
    top = [[cell.strip() for cell in row] for _, row in islice(grid.records(), 3)]
    if len(top) < 3 or len(top[0]) < 2 or len(top[1]) != len(top[0]) or len(top[2]) > len(top[0]):
        return grid
    _, types, roles = top
    # In place of a type, a column may list its categories.
    if not all(_TYPE.fullmatch(kind) or not kind or " " in kind for kind in types):
        return grid
    if not all(map(_ROLES.fullmatch, roles)) or all(len(role) == 1 for role in roles or [""]):
        return grid
    if not ("class" in roles or all(map(_TYPE.fullmatch, types))):
        return grid
    return _OrangeGrid(grid, types, [set(role.split()) for _, role in zip_longest(types, roles, fillvalue="")])


class _OrangeGrid(Grid):
    """The class is moved to the end, where a label stands by default."""

    def __init__(self, grid: Grid, types: list[str], roles: list[set[str]]) -> None:
        self._grid, self.text = grid, grid.text
        self._declaring_lines = [line for line, _ in islice(grid.records(), 1, 3)]
        self._order = sorted(range(len(types)), key=lambda at: not roles[at].isdisjoint({"c", "class"}))
        self.declared = Declared(
            categories=[
                new for new, at in enumerate(self._order) if types[at] in ("d", "discrete") or " " in types[at]
            ],
            unused=[new for new, at in enumerate(self._order) if roles[at] & _UNUSED],
        )
        self.reading = replace(grid.reading, header_rows=3)
        self.warnings, self.sheets, self.line_noun = grid.warnings, grid.sheets, grid.line_noun

    def records(self, line: int = 1) -> Iterator[Record]:
        for number, row in self._grid.records(line):
            if number not in self._declaring_lines:
                cells = [row[at] for at in self._order] if len(row) == len(self._order) else row
                yield number, ["" if cell == "?" else cell for cell in cells]
