"""The columns that were constant in training. A model ignores them, but its log and its drift test must not."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import UNSEEN, Floats
from nearplane.errors import InvalidInput
from nearplane.spelling import Vocabulary, as_text
from nearplane_service.inference.logged import Unseen
from nearplane_service.registry.served import Served
from nearplane_service.tables.cells.values import MissingValues
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.notation import either_number, is_missing
from nearplane_service.tables.table import Table


class Constants:
    """Those of a table, in a pass of their own: the table may lack them, and no cell of theirs is ever refused."""

    def __init__(self, served: Served, table: Table, reader: FeatureReader) -> None:
        model, places = served.model, {}
        for at in model.baseline.find_constants(model.encoding) if model.baseline else ():
            with suppress(InvalidInput):
                places[at] = reader.find_column(model.features[at].name, "feature")
        self._features, self._notation = model.features, table.notation
        self._columns: Mapping[int, NDArray[Any]] = {}
        if places:
            # It needs pyarrow, which is large.
            from nearplane_service.tables.kept import read_columns

            missing = MissingValues(table.reading or served.reading, table.notation)
            read = read_columns(table, missing, dict.fromkeys(places.values()))
            self._columns = {at: read[column] for at, column in places.items() if column in read}

    def fill(self, rows: Floats, start: int, unseen: Unseen) -> None:
        """Put their values into the table's rows from `start`, and their new categories into `unseen`."""
        for at, column in self._columns.items():
            feature, cells = self._features[at], column[start : start + len(rows)]
            if feature.categories is None and cells.dtype != object:
                rows[:, at] = cells
                continue
            known = Vocabulary(feature.categories or ())
            for row, cell in enumerate(cells.tolist()):
                if is_missing(cell) or (isinstance(cell, float) and np.isnan(cell)):
                    continue
                if feature.categories is None:
                    number = either_number(cell)
                    rows[row, at] = np.nan if number is None else number
                elif known.find(cell, self._notation.plain) is None:
                    rows[row, at], unseen.setdefault(row, {})[feature.name] = UNSEEN, as_text(cell)
                else:
                    rows[row, at] = 0
