"""A spectrum as text: a line for each point, x and then y, between whatever the instrument writes above and below."""

import io
import re
from dataclasses import replace
from itertools import islice, takewhile
from typing import Literal

import numpy as np

from nearplane.data import Floats
from nearplane.errors import NearplaneError, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.cells.values import read_numbers
from nearplane_service.tables.formats.delimited import DelimitedGrid, Dialect
from nearplane_service.tables.formats.spectra.spectra import (
    X_UNITS,
    Spectra,
    damaged,
    known_unit,
    runs_one_way,
    unknown_block,
)
from nearplane_service.tables.layout.grid import used_width
from nearplane_service.tables.layout.gridded import GriddedTable
from nearplane_service.tables.notation import may_be_number
from nearplane_service.tables.table import refuse_wide
from nearplane_service.tables.text import TextFile

Text = Literal["table", "spectrum", "either"]

_FEWEST_POINTS = 10
_SHORTEST_PREAMBLE = 3
_LONGEST_PREAMBLE = 1000
_STARTS_WITH_NUMBER = re.compile(r"""[\s"']*[+\-−]?[.,]?[0-9]""")


def read_xy(text: TextFile, options: ReadOptions, limits: Limits, guess: Text) -> Spectra | None:
    """Read a spectrum, or give None for text that is rather a table and isn't asked for as a spectrum.

    Where the `guess` is a spectrum, two columns of numbers can be nothing else.
    """
    expected = guess == "spectrum"
    separators = re.compile(f"""[\\s,;|"'{re.escape(options.delimiter or "")}]+""")

    def count_numbers(line: str) -> int:
        cells = separators.sub(" ", line[:1000]).split()
        return len(cells) if all(map(may_be_number, cells)) else 0

    top = islice(enumerate(text.lines()), options.skip_rows, (options.skip_rows or 0) + _LONGEST_PREAMBLE)
    start, width = next(((at, width) for at, line in top if (width := count_numbers(line)) > 1), (0, 0))
    lines_above = list(islice(text.lines(), options.skip_rows, start))
    titled = _names_one_spectrum(lines_above) and (guess != "table" or len(lines_above) > _SHORTEST_PREAMBLE)
    sure = options.asks_for_spectra or titled
    # Decimal commas make four of two.
    if not sure and (guess == "table" or not 2 <= width <= 4):
        return None
    if not width:
        raise damaged("it is no JCAMP-DX, SPC or OPUS file, and has no lines of x and y")
    lines = list(islice(text.lines(), start + 2 * limits.max_columns + _LONGEST_PREAMBLE))
    end = next(at for at in range(len(lines), start, -1) if count_numbers(lines[at - 1]) > 1)
    while end < len(lines) and _STARTS_WITH_NUMBER.match(lines[end]):
        end += 1
    given = options.model_copy(update={"skip_rows": start, "header": False})
    body = TextFile(io.BytesIO("".join(lines[:end]).encode()), "utf-8", limits)
    try:
        table = GriddedTable(DelimitedGrid(body, given, None), given, limits, None, None)
    except NearplaneError as error:
        if sure or (expected and error.code == "ambiguous_decimal"):
            raise
        return None
    assert table.reading is not None
    if len(table.names) != 2 and not sure:
        return None
    if len(table.names) < 2:
        raise damaged("it reads as one column; set `delimiter`")

    above = _rows_above(lines[:start], table.reading.delimiter or ",", len(table.names))
    warnings = []
    if above and any(map(may_be_number, above[-1])):
        detail = f"{enumerate_some(above[-1], 3)} was skipped as a title, but might be a damaged point"
        above, warnings = [], [Notice("title_skipped", detail)]
    given_names = [" ".join(cells) for cells in zip(*above, strict=True)] or table.names
    folded = [name.casefold() for name in given_names]
    # `block` must be able to name each column.
    names = [table.names[at] if folded[at] in folded[1:at] else name for at, name in enumerate(given_names)]
    column = _find_column(names, options.block)
    try:
        x, y = np.concatenate([read_numbers(block, table.notation) for block in table.blocks([0, column])]).T
    except NearplaneError as error:
        if sure or expected:
            raise damaged(error.detail) from None
        return None
    if not (sure or _looks_like_spectrum(x, y, expected)):
        return None
    refuse_wide(len(x), limits)
    units = known_unit(names[0]), known_unit(names[column])
    reading = Reading("xy", text.encoding, table.reading.delimiter, table.reading.decimal, skipped_rows=start)
    reading = replace(reading, block=names[column][:60], x_unit=units[0], y_unit=units[1])
    if names[2:] and not options.block:
        detail = f"read {quote(names[1])}; set `block` for one of {enumerate_some(names[2:])}"
        detail += "" if titled else ", or `transpose` if each is a sample"
        warnings.append(Notice("several_blocks", detail))
    return Spectra(x, y[None], reading, warnings)


def _names_one_spectrum(lines: list[str]) -> bool:
    """Tell whether a header names the likes of wavelength and absorbance, and then raw signals."""
    units = (
        [known_unit(name[:100]) for name in re.split("[,;\t]", lines[-1].strip(",;\t\r\n"), maxsplit=9)]
        if lines
        else []
    )
    return 2 < len(units) < 10 and units[0] in X_UNITS and units[1] not in (None, *X_UNITS) and not any(units[2:])


def _rows_above(lines: list[str], delimiter: str, width: int) -> list[list[str]]:
    """Give the row of names, if it is as wide as the data, and with it a row of units."""
    last = [line for line in lines if line.strip()][-2:]
    split = (cells for line in last for _, cells in Dialect.fit(delimiter, [line]).split([line], strict=False))
    rows = [[cell.strip() for cell in cells[: max(width, used_width([cells]))]] for cells in split]
    fitting = list(takewhile(lambda row: len(row) == width, reversed(rows)))
    has_units = len(fitting) == 2 and not any(map(may_be_number, fitting[1]))
    return fitting[::-1] if has_units else fitting[:1]


def _find_column(names: list[str], wanted: str | None) -> int:
    folded = [name.casefold() for name in names]
    if wanted is not None and wanted.casefold() not in folded[1:]:
        raise unknown_block(wanted, names[1:])
    return 1 if wanted is None else folded.index(wanted.casefold(), 1)


def _looks_like_spectrum(x: Floats, y: Floats, expected: bool) -> bool:
    """Tell a spectrum from a sorted table of one feature, whose labels are a few whole numbers."""
    if expected:
        return len(x) > 2
    like_labels = bool((y % 1 == 0).all()) and len(np.unique(y)) <= min(20, len(y) // 2)
    return len(x) >= _FEWEST_POINTS and runs_one_way(x) and not like_labels
