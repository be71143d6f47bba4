"""A table classified a part at a time, so that neither its rows nor its results are ever all in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nearplane.data import row_blocks
from nearplane.model import Classification, Model
from nearplane_service.tables.matching import Batch, FeatureReader


@dataclass(frozen=True)
class Part:
    batch: Batch
    result: Classification


def classify_parts(model: Model, reader: FeatureReader, kept: Sequence[int]) -> Iterator[Part]:
    for batch in reader.batches(kept):
        for rows in row_blocks(len(batch.rows), len(model.unit_classes)):
            part = batch.take(rows)
            yield Part(part, model.classify(part.rows, first_row=part.block.start + 1))
