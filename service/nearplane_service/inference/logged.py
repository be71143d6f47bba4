"""What the prediction log takes of an answer, and the ids by which its rows are known.

An id has its time, its version and a check sum. So any replica can tell a real one without the log, in which the row
may not be yet.
"""

import random
import re
import time
import zlib
from typing import NamedTuple

import msgspec
import numpy as np

from nearplane.data import Floats, Indices
from nearplane.spelling import spell_category
from nearplane.verdicts import Policy
from nearplane_service.inference.outputs import Classified
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.matching.features import Batch
from nearplane_service.tables.notation import Notation

MOST_BYTES = 64 * MEGABYTE
"""Of one answer. The rest of a larger file is not logged."""

_ID = re.compile(r"([0-9a-f]{11})[0-9a-f]{16}v([0-9]{1,9})c([0-9a-f]{8})")
_BYTES_A_ROW, _BYTES_AN_ENTRY = 120, 600


class Entry(msgspec.Struct, gc=False):
    """Rows as they were answered. `scores` are the probabilities, p-values and verdicts, if the answer had those.

    `unseen` has, by row and feature, the text of each category that the model doesn't list.
    """

    milliseconds: int
    ids: list[str]
    rows: Floats
    targets: Indices
    scores: tuple[Floats, Floats, Indices] | None
    policy: Policy
    unseen: dict[int, dict[str, str]]
    size: int


class Origin(NamedTuple):
    seconds: float
    version: int


def read_id(given: str, salt: int) -> Origin | None:
    """None unless the log with this salt gave it out."""
    found = _ID.fullmatch(given)
    if found is None or zlib.crc32(given[:-8].encode(), salt) != int(found[3], 16):
        return None
    return Origin(int(found[1], 16) / 1000, int(found[2]))


class Logged:
    """The entries of one answer. They reach the log only once all of the answer is written."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.size = self.dropped = 0

    def add(self, served: Served, rows: Floats, classified: Classified, notation: Notation, is_decided: bool) -> None:
        """Take a sample of the rows, and put their ids into `classified`."""
        monitoring, result = served.stored.monitoring, classified.result
        picked: slice | list[int] = slice(None)
        places: range | list[int] = range(len(rows))
        if monitoring.sample < 1:
            picked = places = [place for place in places if random.random() < monitoring.sample]
        row_bytes = _BYTES_A_ROW + 8 * (rows.shape[1] + len(served.model.classes))
        if len(places) > (room := max(0, MOST_BYTES - self.size) // row_bytes):
            self.dropped += len(places) - room
            picked = places = list(places[:room])
        if not places:
            return
        milliseconds, first = time.time_ns() // 1_000_000, random.getrandbits(63)
        ids = []
        for place in places:
            start = f"{milliseconds:011x}{first + place:016x}v{served.stored.version}c"
            classified.ids[place] = made = f"{start}{zlib.crc32(start.encode(), monitoring.salt):08x}"
            ids.append(made)
        scores = None
        if is_decided:
            scores = result.probabilities[picked], result.p_value[picked], result.verdict_code[picked]
        unseen = {} if classified.batch is None else _unseen(classified.batch, picked, notation)
        size = _BYTES_AN_ENTRY + len(ids) * row_bytes
        size += sum(_BYTES_AN_ENTRY + len(text) for texts in unseen.values() for text in texts.values())
        self.size += size
        self.entries.append(
            Entry(milliseconds, ids, rows[picked], result.target[picked], scores, result.policy, unseen, size)
        )


def _unseen(batch: Batch, picked: slice | list[int], notation: Notation) -> dict[int, dict[str, str]]:
    unseen: dict[int, dict[str, str]] = {}
    if (odd := (batch.odd & ~batch.missing)[picked]).any():
        cells = batch.block.cells[picked]
        for row, column in np.argwhere(odd).tolist():
            unseen.setdefault(row, {})[batch.block.names[column]] = spell_category(cells[row, column], notation.plain)
    return unseen
