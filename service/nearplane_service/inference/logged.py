"""What the prediction log takes of an answer, and the ids by which its rows are known.

An id has its time, its version and a check sum. So any replica can tell a real one without the log, in which the row
may not be yet.
"""

import pickle
import random
import re
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nearplane.data import UNSEEN, Floats, Indices
from nearplane.errors import InvalidInput
from nearplane.spelling import Vocabulary, as_text, spell_category
from nearplane.verdicts import Policy
from nearplane_service.inference.outputs import Classified
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.cells.values import MissingValues
from nearplane_service.tables.matching.features import Batch, FeatureReader
from nearplane_service.tables.notation import either_number, is_missing
from nearplane_service.tables.table import Table

FILE_BYTES = 8 * MEGABYTE
"""About so many bytes of entries make one file of the log."""

_ID = re.compile(r"([0-9a-f]{11})[0-9a-f]{16}v([0-9]{1,9})c([0-9a-f]{8})")
_BYTES_A_ROW, _BYTES_AN_ENTRY = 120, 600

Unseen = dict[int, dict[str, str]]
"""By row and feature, the text of each category that the model doesn't list."""


class Entry(msgspec.Struct, gc=False):
    """Rows as they were answered. `scores` are the probabilities, p-values and verdicts, if the answer had those."""

    milliseconds: int
    ids: list[str]
    rows: Floats
    targets: Indices
    scores: tuple[Floats, Floats, Indices] | None
    policy: Policy
    unseen: Unseen
    size: int


def read_id(given: str, salt: int) -> dict[str, Any] | None:
    """Return what is stored with a label for the id, or None unless the log with this salt gave it out."""
    found = _ID.fullmatch(given)
    if found is None or zlib.crc32(given[:-8].encode(), salt) != int(found[3], 16):
        return None
    return {"id": given, "version": int(found[2]), "predicted_at": int(found[1], 16) / 1000}


class Logged:
    """The entries of one answer. They reach the log only once all of the answer is written.

    Those of a long answer wait in the temporary `file`, as pickled lists, so that memory doesn't limit their number.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.file: IO[bytes] | None = None
        self.spilled = self._size = 0
        self._milliseconds, self._serial = time.time_ns() // 1_000_000, random.getrandbits(63)

    def spill(self, file: IO[bytes]) -> None:
        """Move the entries to the file, if they are many."""
        if self._size > FILE_BYTES:
            pickle.dump(self.entries, file)
            self.spilled += sum(len(entry.ids) for entry in self.entries)
            self.entries, self._size = [], 0

    def add(self, served: Served, rows: Floats, classified: Classified, unseen: Unseen, is_decided: bool) -> None:
        """Take a sample of the rows, and put their ids into `classified`."""
        monitoring, result = served.stored.monitoring, classified.result
        picked: slice | list[int] = slice(None)
        places: range | list[int] = range(len(rows))
        if monitoring.sample < 1:
            picked = places = [place for place in places if random.random() < monitoring.sample]
            unseen = {row: unseen[place] for row, place in enumerate(places) if place in unseen}
        if not places:
            return
        milliseconds, ids = self._milliseconds, []
        for serial, place in enumerate(places, self._serial):
            start = f"{milliseconds:011x}{serial:016x}v{served.stored.version}c"
            classified.ids[place] = made = f"{start}{zlib.crc32(start.encode(), monitoring.salt):08x}"
            ids.append(made)
        self._serial += len(ids)
        scores = None
        if is_decided:
            scores = result.probabilities[picked], result.p_value[picked], result.verdict_code[picked]
        size = _BYTES_AN_ENTRY + len(ids) * (_BYTES_A_ROW + 8 * (rows.shape[1] + len(served.model.classes)))
        size += sum(_BYTES_AN_ENTRY + len(text) for texts in unseen.values() for text in texts.values())
        self._size += size
        self.entries.append(
            Entry(milliseconds, ids, rows[picked], result.target[picked], scores, result.policy, unseen, size)
        )


class Constants:
    """The columns that were constant in training. A model ignores them, but its log and its drift test must not.

    They are read in a pass of their own: the table may lack them, and no cell of theirs is ever refused.
    """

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

    def fill(self, batch: Batch) -> Unseen:
        """Put their values into a batch's rows, and return the new categories of these columns and of the others."""
        rows, start, unseen = batch.rows, batch.block.start, Unseen()
        for row, at in np.argwhere(batch.odd & ~batch.missing).tolist():
            text = spell_category(batch.block.cells[row, at], self._notation.plain)
            unseen.setdefault(row, {})[batch.block.names[at]] = text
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
        return unseen
