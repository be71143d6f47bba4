"""An instrument's export, with one sample a column."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.errors import Notice
from nearplane_service.platform.errors import quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.layout.grid import (
    Grid,
    Record,
    filled_cells,
    fit_row,
    is_comment,
    used_width,
    usual_width,
)
from nearplane_service.tables.layout.start import has_number, title_notice
from nearplane_service.tables.names import loosely
from nearplane_service.tables.notation import is_word
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import block_height, refuse_wide

_REMEDY = "; if a title is above the table, set `skip_rows`"


class TransposedGrid(Grid):
    """It is held in memory, as compact text."""

    line_noun = "file column"

    def __init__(self, grid: Grid, limits: Limits, signature: Signature | None, may_have_title: bool) -> None:
        sample = grid.take_sample(None)
        lower = [row for _, row in sample[len(sample) // 2 :]]
        width = min(usual_width(lower), used_width([row for _, row in sample]))
        titles = list(takewhile(lambda record: may_have_title and _is_title(record, width, signature), sample[:-1]))
        self._width = min(width, used_width([row for _, row in sample[len(titles) :]]))
        self._rows: list[NDArray[Any]] = []
        for record in islice(grid.data_records(), len(titles), None):
            row = fit_row(record, self._width, grid.line_noun, "most rows have", "" if self._rows else _REMEDY)
            self._rows.append(np.array(row, dtype=np.dtypes.StringDType()))
            refuse_wide(len(self._rows), limits)

        line, first = sample[len(titles)]
        skipped = line - 1 if titles else grid.reading.skipped_rows
        self.reading = replace(grid.reading, transpose=True, skipped_rows=skipped)
        self.sheets = grid.sheets
        warnings = list(grid.warnings)
        if any(has_number(row) or len(row) >= width for _, row in titles):
            warnings.append(title_notice(titles, grid.line_noun))
        if may_have_title and signature is None and used_width([first]) == 2 and self._width > 3:
            detail = f"{quote(first[0])} ({grid.line_noun} {line}) has one value, and was read as a column{_REMEDY}"
            warnings.append(Notice("title_unsure", detail))
        self.warnings = warnings

    def records(self) -> Iterator[Record]:
        step = block_height(len(self._rows))
        for start in range(0, self._width, step):
            columns = zip(*(row[start : start + step].tolist() for row in self._rows), strict=True)
            yield from enumerate(map(list, columns), start + 1)


def _is_title(record: Record, width: int, signature: Signature | None) -> bool:
    """A feature has a cell for each sample, however few of them are filled."""
    row = record[1]
    if not is_word(row[0]) or (signature is not None and loosely(row[0]) in signature.loose_names):
        return False
    if is_comment(row[0]) and len(row) != width:
        return True
    return width > 1 and (len(filled_cells(row)) == 1 or len(row) <= min(2, width - 1))
