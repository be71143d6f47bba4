"""An instrument's export, with one sample a column. Nothing is transposed unasked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.layout.grid import (
    Grid,
    Record,
    Row,
    filled_cells,
    fit_row,
    is_comment,
    used_width,
    usual_width,
)
from nearplane_service.tables.layout.header import is_monotonic, numbers_among, title_notice
from nearplane_service.tables.names import loosely
from nearplane_service.tables.notation import is_word
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import block_height, refuse_wide

_REMEDY = "; if a title is above the table, set `skip_rows`"

_SET_TRANSPOSE = "if the file has one sample a column, set `transpose`"
_OF_NAMES = ("duplicate_column", "missing_column", "continuous_label")
_OF_CELLS = ("ambiguous_header", "not_a_number")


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
        for record in grid.data_records(sample[len(titles)][0]):
            row = fit_row(record, self._width, grid.line_noun, "most rows have", "" if self._rows else _REMEDY)
            self._rows.append(np.array(row, dtype=np.dtypes.StringDType()))
            refuse_wide(len(self._rows), limits)

        skipped = sample[len(titles)][0] - 1 if titles else grid.reading.skipped_rows
        self.reading = replace(grid.reading, transpose=True, skipped_rows=skipped)
        self.sheets = grid.sheets
        may_be_data = any(numbers_among(row) or len(row) >= width for _, row in titles)
        self.warnings = [*grid.warnings, title_notice(titles, grid.line_noun)] if may_be_data else grid.warnings

    def records(self, line: int = 1) -> Iterator[Record]:
        step = block_height(len(self._rows))
        for start in range(line - 1, self._width, step):
            columns = zip(*(row[start : start + step].tolist() for row in self._rows), strict=True)
            yield from enumerate(map(list, columns), start + 1)


def _is_title(record: Record, width: int, signature: Signature | None) -> bool:
    """Tell a title from a feature, which has a cell for each sample, however few are filled."""
    row = record[1]
    if not is_word(row[0]) or (signature is not None and loosely(row[0]) in signature.loose_names):
        return False
    if is_comment(row[0]) and len(row) != width:
        return True
    return width > 1 and (len(filled_cells(row)) == 1 or len(row) <= min(2, width - 1))


def refuse_features_in_rows(rows: Sequence[Row], signature: Signature) -> None:
    """Refuse a first column of a model's names. Small numbers can be those by chance, so they don't count."""
    firsts = {name: row[0].strip() for row in rows if (name := loosely(row[0])) in signature.loose_names}
    found = [text for name, text in firsts.items() if isinstance(name, str) or name >= 100]
    if len(found) >= max(2, len(rows) / 2) and not any(map(signature.is_named_by, rows)):
        detail = f"the first column has the features of {signature.owner}, {enumerate_some(found, 3)}"
        raise InvalidInput("missing_column", f"{detail}; {_SET_TRANSPOSE}")


def explain_sideways(error: NearplaneError, rows: Sequence[Row]) -> NearplaneError:
    if error.code not in (*_OF_NAMES, *_OF_CELLS) or "`transpose`" in error.detail:
        return error
    firsts = [row[0].strip() for row in rows]
    places = numbers_among(firsts)
    is_axis = len(places) >= max(7, len(rows) / 2) and is_monotonic(places) and 100 <= max(places) < 100_000
    labels = [row[0].strip() for row in rows if _holds_classes(filled_cells(row[1:100]))]
    numeric = sum(not any(map(is_word, row[1:100])) for row in rows)
    is_labelled = bool(labels) and len(set(firsts)) == len(firsts) and numeric * 2 >= len(rows)
    if not ((is_labelled and (is_axis or not places)) or (is_axis and error.code in _OF_NAMES)):
        return error
    label = f", and to train, `label` to {quote(labels[-1] or 'column_1')}" if is_labelled else ""
    return type(error)(error.code, f"{error.detail}; {_SET_TRANSPOSE}{label}")


def _holds_classes(cells: Row) -> bool:
    return all(map(is_word, cells)) and 1 < len(set(cells)) <= len(cells) / 2
