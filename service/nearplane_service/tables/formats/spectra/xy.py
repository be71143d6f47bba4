"""Spectra as text: a line for each point, between whatever the instrument writes above and below."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile, zip_longest
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.errors import InvalidInput, NearplaneError, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.cells.values import read_numbers
from nearplane_service.tables.formats.delimited import DelimitedGrid, Dialect
from nearplane_service.tables.formats.spectra.spectra import BlockChoice, Spectra, damaged, runs_one_way
from nearplane_service.tables.layout.grid import used_width
from nearplane_service.tables.layout.gridded import GriddedTable
from nearplane_service.tables.notation import is_missing, may_be_number
from nearplane_service.tables.text import TextFile
from nearplane_service.tables.units import QUANTITIES, known_unit, stated_scale

Text = Literal["table", "spectrum", "either"]
"""What a file of plain numbers is expected to be."""

_FEWEST_POINTS = 10
_SHORTEST_PREAMBLE, _LONGEST_PREAMBLE = 4, 1000
_MOST_UNNAMED = 16
_STARTS_WITH_NUMBER = re.compile(r"""[\s"']*[+\-−]?[.,]?\d""")
_AXIS = re.compile(r"\W*(x\W+)?(wave|wvl|lambda|raman.?shift|(w|[nuµμ]m)\W*$|cm\W{0,2}[1¹]|1/cm)", re.IGNORECASE)
_SIG_COLUMNS = ["wavelength (nm)", "reference", "target", "reflectance (%)"]
"""Spectra Vista's files name none, and end their settings with `data=`."""

_RESULT, _SIGNAL, _UNKNOWN, _AUXILIARY = range(1, 5)
_KINDS = {
    _RESULT: r"processed|corrected|scope|^p$",
    _AUXILIARY: r"dark|\bref(erence)?\b|background|white|baseline|pixel|chan|index|error|std|\bsd\b|^[dr]$",
    _SIGNAL: r"sample|target|tgt|raw|counts|intensity|radiance|^s$",
}


def read_xy(text: TextFile, options: ReadOptions, choice: BlockChoice, limits: Limits, guess: Text) -> list[Spectra]:
    """Give the spectra, or none for text that is rather a table and isn't asked for as a spectrum."""
    asked = options.asks_for_spectra
    lines, start = _find_points(text, options, limits)
    above = [line for line in lines[options.skip_rows : start] if line.strip()]
    guess = "either" if guess == "table" and len(above) >= _SHORTEST_PREAMBLE else guess
    given = options.model_copy(update={"skip_rows": start, "header": False})
    body = TextFile(io.BytesIO("".join(lines).encode()), "utf-8", limits)
    try:
        if not lines:
            raise damaged("it is no instrument's file that can be read, and has no lines of x and y")
        table = GriddedTable(DelimitedGrid(body, given, None), given, limits, None, None)
        if len(table.names) < 2:
            raise damaged("it reads as one column; set `delimiter`")
        repeats_x = guess != "table" and _repeats_x(table)
    except NearplaneError as error:
        if asked or (guess == "spectrum" and error.code == "ambiguous_decimal"):
            raise
        return []
    assert table.reading is not None
    columns = _Columns(above, table.reading.delimiter or ",", table.names)
    reading = replace(table.reading, format="xy", encoding=text.encoding, header=None)

    def read(x: int, y: int) -> Floats:
        try:
            return np.concatenate([read_numbers(block, table.notation) for block in table.blocks([x, y])]).T
        except NearplaneError as error:
            raise damaged(error.detail) from None

    def spectra(x: int, y: int, points: Floats, sample: str = "") -> Spectra:
        name = columns.names[y]
        about = replace(reading, block=name[:60], x_unit=known_unit(columns.names[x]), y_unit=known_unit(name))
        return Spectra(points[0], points[1:], replace(about, y_scale=stated_scale(name)), columns.warnings, sample)

    if pairs := columns.find_pairs(repeats_x):
        choice.among([columns.names[x + 1] for x in pairs])
        # A shorter spectrum leaves its cells empty.
        found = ((x, read(x, x + 1)) for x in pairs)
        return [spectra(x, x + 1, points[:, ~np.isnan(points[0])], pairs[x]) for x, points in found]
    x, (y, is_clear) = columns.x, columns.choose(choice)
    if not asked and (guess == "table" or (guess == "spectrum" and not is_clear)):
        return []
    is_sure = asked or (is_clear and (guess == "spectrum" or len(table.names) > 2))
    try:
        points = read(x, y)
    except NearplaneError:
        if is_sure:
            raise
        return []
    if not (asked or (is_sure and len(table.names) == 2 < points.shape[1]) or _is_curve(points, is_sure)):
        return []
    others = enumerate_some([name for at, name in enumerate(columns.names) if at != x and (at != y or not asked)])
    remedy = f"set `block` for one of {others}, or `transpose` if each is a sample"
    if not (is_clear or asked):
        is_axis = columns.axes or (not columns.rows and points[0].min() >= 100 and points[0].max() < 1e5)
        if is_axis and _is_curve(read(x, len(table.names) - 1), False):
            detail = f"it has a line for each wavelength, but names no result; {remedy}, or `format` to table"
            raise InvalidInput("unknown_block", detail)
        return []
    if not is_clear:
        columns.warnings.append(Notice("several_blocks", f"read {quote(columns.names[y])}; {remedy}"))
    return [spectra(x, y, points)]


def _find_points(text: TextFile, options: ReadOptions, limits: Limits) -> tuple[list[str], int]:
    """Give the lines down to the last point, and how many stand above the first. A wide table gives none."""
    separators = re.compile(f"""[\\s,;|"'{re.escape(options.delimiter or "")}]+""")

    def count_numbers(line: str) -> int:
        cells = separators.sub(" ", line[:1000]).split()[: _MOST_UNNAMED + 1]
        is_point = cells and may_be_number(cells[0]) and all(may_be_number(cell) or is_missing(cell) for cell in cells)
        return len(cells) if is_point else 0

    skipped = options.skip_rows or 0
    top = pairwise(islice(text.lines(), skipped, skipped + _LONGEST_PREAMBLE))
    has_axis = options.asks_for_spectra
    for start, (line, below) in enumerate(top, skipped):
        if (width := count_numbers(line)) > 1 and (_STARTS_WITH_NUMBER.match(below) or not below.strip()):
            if width > _MOST_UNNAMED and not has_axis:
                break
            lines = list(islice(text.lines(), start + 2 * limits.max_columns + _LONGEST_PREAMBLE))
            end = next(at for at in range(len(lines), start, -1) if count_numbers(lines[at - 1]) > 1)
            return lines[:end] + list(takewhile(_STARTS_WITH_NUMBER.match, lines[end:])), start
        has_axis = has_axis or bool(_AXIS.match(line))
    return [], 0


class _Columns:
    """What the lines above the points say of each column. `rows` has the names, and perhaps a row of units."""

    def __init__(self, above: list[str], delimiter: str, unnamed: Sequence[str]) -> None:
        width = len(unnamed)
        split = (cells for line in above[-2:] for _, cells in Dialect.fit(delimiter, [line]).split([line], False))
        rows = [[cell.strip() for cell in cells[: used_width([cells])]] for cells in split]
        self.rows = list(takewhile(lambda row: max(2, width - 1) <= len(row) <= width, reversed(rows)))[::-1]
        self.warnings: list[Notice] = []
        if width == len(_SIG_COLUMNS) and above and above[-1].replace(" ", "").strip() == "data=":
            self.rows = [_SIG_COLUMNS]
        elif self.rows and any(map(may_be_number, self.rows[-1])):
            detail = f"{enumerate_some(self.rows[-1], 3)} was skipped as a title, but might be a damaged point"
            self.rows, self.warnings = [], [Notice("title_skipped", detail)]
        cells = [column[1:] for column in zip_longest(unnamed, *self.rows, fillvalue="")]
        names = [" ".join(cell for cell in column if not may_be_number(cell)).strip() for column in cells]
        self.axes = [at for at, column in enumerate(cells) if any(map(_AXIS.match, column))]
        self.x = self.axes[0] if self.axes else 0
        self._given = names
        # `block` must be able to name each column.
        folded = [name.casefold() for name in names]
        self.names = [name if name and folded[at] not in folded[:at] else unnamed[at] for at, name in enumerate(names)]

    def find_pairs(self, repeats_x: bool) -> dict[int, str]:
        """Give the column of each x and its sample's name, if the columns are several pairs of x and y."""
        evens = list(range(0, width := len(self.names), 2))
        if width % 2 or len(evens) < 2 or not (repeats_x or self.axes == evens):
            return {}
        self.names = self._given
        top = [*self.rows[0], ""] if self.rows else [""] * width
        names = {x: top[x + 1] if _AXIS.match(top[x]) else top[x] or top[x + 1] for x in evens}
        return {x: name for x, name in names.items() if not name.lower().startswith("baseline")}

    def choose(self, choice: BlockChoice) -> tuple[int, bool]:
        """Give the column of y, and whether that is clear: it is the only one, is asked for, or is the result."""
        others = [at for at in range(len(self.names)) if at != self.x]
        if (name := choice.among([self.names[at] for at in others])) and (choice.asked or self.axes):
            return self.names.index(name), True
        kinds = {at: _AUXILIARY if at in self.axes else _kind_of(self._given[at]) for at in others}
        best = min(others, key=kinds.__getitem__)
        unit, rest = known_unit(self._given[best]), [at for at in others if at != best]
        has_rival = any(kinds[at] == kinds[best] and known_unit(self._given[at]) == unit for at in rest)
        # Beside unknown names, the likes of `ABS` and `Sample 1` may be samples too.
        is_plain = kinds[best] <= _RESULT and len(self._given[best]) > 3
        is_result = not has_rival and (is_plain or all(kinds[at] != _UNKNOWN for at in rest))
        return best, not rest or (bool(self.axes) and is_result)


def _repeats_x(table: GriddedTable) -> bool:
    """Tell whether every other column holds the same places."""
    cells = next(table.blocks(range(0, len(table.names), 2))).cells
    return len(set(cells[:, 0])) == len(cells) >= _FEWEST_POINTS and bool((cells == cells[:, :1]).all())


def _kind_of(name: str) -> int:
    """Rank a column by its name. A quantity such as the absorbance comes first."""
    if known_unit(name) in QUANTITIES:
        return 0
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, name, re.IGNORECASE)), _UNKNOWN)


def _is_curve(points: Floats, is_named: bool) -> bool:
    """Tell a spectrum from a sorted table, whose labels are a few whole numbers."""
    x, y = points
    like_labels = bool((y % 1 == 0).all()) and len(np.unique(y)) <= min(20, len(y) // 2)
    return len(x) >= 2 and runs_one_way(x) and (is_named or (len(x) >= _FEWEST_POINTS and not like_labels))
