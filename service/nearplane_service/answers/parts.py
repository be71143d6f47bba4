"""Rows classified a part at a time, so that neither they nor their results need ever be all in memory.

Every answer comes from here, whichever route or format asked for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearplane.data import Floats, row_blocks
from nearplane.model import Classification, Model
from nearplane_service.answers.outputs import Question
from nearplane_service.tables.matching.features import Batch, FeatureReader

Rows = Floats | FeatureReader
"""Plain numbers, or a table that has yet to be read."""


class Part(NamedTuple):
    batch: Batch
    result: Classification


class Tally:
    """What an answer said, for the metrics: the rows of each class, and how many of those `checked` were novel."""

    def __init__(self) -> None:
        self.targets: dict[int, int] = {}
        self.checked = self.novel = 0

    def add(self, result: Classification, question: Question) -> None:
        for target, rows in enumerate(np.bincount(result.target).tolist()):
            if rows:
                self.targets[target] = self.targets.get(target, 0) + rows
        if question.asks_novelty:
            self.checked += len(result.target)
            self.novel += int(np.count_nonzero(result.p_value <= question.alpha))


def classify_parts(model: Model, reader: FeatureReader, question: Question, tally: Tally) -> Iterator[Part]:
    kept = [reader.find_column(name, "keep") for name in question.keep]
    for batch in reader.batches(kept):
        for rows in row_blocks(len(batch.rows), len(model.unit_classes)):
            part = batch.take(rows)
            yield Part(part, _classify(model, part.rows, part.block.start, question, tally))


def classify_rows(
    model: Model, rows: Rows, question: Question, tally: Tally
) -> Iterator[tuple[Batch | None, Classification]]:
    """Plain numbers have no batch of cells behind them."""
    if isinstance(rows, FeatureReader):
        yield from classify_parts(model, rows, question, tally)
    else:
        for block in row_blocks(len(rows), len(model.unit_classes)):
            yield None, _classify(model, rows[block], block.start, question, tally)


def _classify(model: Model, rows: Floats, start: int, question: Question, tally: Tally) -> Classification:
    result = model.classify(rows, start + 1)
    tally.add(result, question)
    return result
