"""A table classified a part at a time, so that neither its rows nor its results are ever all in memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nearplane.data import row_blocks
from nearplane.model import Classification, Model
from nearplane_service.answers.outputs import Question
from nearplane_service.tables.matching import Batch, FeatureReader


@dataclass(frozen=True)
class Part:
    batch: Batch
    result: Classification


@dataclass
class Tally:
    """What an answer said, for the metrics: the rows of each class, and how many of those `checked` were novel."""

    targets: Counter[int] = field(default_factory=Counter)
    checked: int = 0
    novel: int = 0

    def add(self, result: Classification, question: Question) -> None:
        self.targets.update(result.target.tolist())
        if "novelty" in question.outputs:
            self.checked += len(result.target)
            self.novel += int(np.count_nonzero(result.p_value <= question.alpha))


def classify_parts(model: Model, reader: FeatureReader, question: Question, tally: Tally) -> Iterator[Part]:
    kept = [reader.find_column(name, "keep") for name in question.keep]
    for batch in reader.batches(kept):
        for rows in row_blocks(len(batch.rows), len(model.unit_classes)):
            part = batch.take(rows)
            result = model.classify(part.rows, first_row=part.block.start + 1)
            tally.add(result, question)
            yield Part(part, result)
