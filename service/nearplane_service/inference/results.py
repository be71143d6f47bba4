"""Rows classified a part at a time, so that neither they nor their results need ever be all in memory.

Every answer comes from here, whichever route or format asked for it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from nearplane.data import Floats, row_blocks
from nearplane.errors import InvalidInput, Notice
from nearplane_service.inference.claims import find_claim, read_claims
from nearplane_service.inference.logged import Logged
from nearplane_service.inference.options import Options, Part
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.matching.features import Batch, FeatureReader
from nearplane_service.tables.notation import Typed
from nearplane_service.tables.roles.advice import refuse_header_among
from nearplane_service.tables.table import Table

_NO_CLAIMS = np.empty(0, dtype=np.intp)
_TYPED = Typed()
_LOG_OFF = Notice("log_off", "the model's prediction log is off, so `id` is empty")


class Counts:
    """What an answer said, for the metrics: the rows of each class, and how many of those `checked` were novel.

    `logged` is for the prediction log, if that is on.
    """

    def __init__(self) -> None:
        self.targets: dict[int, int] = {}
        self.checked = self.novel = 0
        self.logged: Logged | None = None

    def add(self, part: Part) -> None:
        result, options = part.result, part.options
        for target, rows in enumerate(np.bincount(result.target).tolist()):
            if rows:
                self.targets[target] = self.targets.get(target, 0) + rows
        if options.asks_novelty:
            self.checked += len(result.target)
            self.novel += int(np.count_nonzero(result.p_value <= options.alpha))


class Results:
    """Of plain numbers, or of a table. Iterate once: `counts` and `warnings` are complete after that."""

    def __init__(self, served: Served, rows: Floats | Table, options: Options) -> None:
        if options.claimed is not None and options.claimed_column is not None:
            raise InvalidInput("invalid_request", "give either claimed or claimed_column, not both")
        if options.has_claim or "class_p_values" in options.outputs:
            served.model.require_class_p_values()
        self._claim = None if options.claimed is None else find_claim(served, options.claimed, _TYPED, "claimed")
        self._notation = _TYPED if isinstance(rows, np.ndarray) else rows.notation
        self.served = served
        self.options = options
        self.counts = Counts()
        if served.stored.monitoring.log:
            self.counts.logged = Logged()
        self.reading = None if isinstance(rows, np.ndarray) else rows.reading
        self._rows = (
            rows if isinstance(rows, np.ndarray) else FeatureReader(rows, served.signature.resampling(options.resample))
        )

    def __iter__(self) -> Iterator[Part]:
        rows, units = self._rows, len(self.served.model.unit_classes)
        if isinstance(rows, np.ndarray):
            for block in row_blocks(len(rows), units):
                yield self._classify(rows[block], block.start, None)
            return
        others = [rows.find_column(name, "keep") for name in self.options.keep]
        if self.options.claimed_column is not None:
            others.append(rows.find_column(self.options.claimed_column, "claimed_column"))
        for batch in rows.batches(others):
            for part in map(batch.take, row_blocks(len(batch.rows), units)):
                yield self._classify(part.rows, part.block.start, part)

    @property
    def warnings(self) -> Sequence[Notice]:
        """Before any row is read, those about the table as a whole."""
        found = [] if isinstance(self._rows, np.ndarray) else self._rows.warnings
        return [_LOG_OFF, *found] if self.counts.logged is None and "id" in self.options.outputs else found

    def _classify(self, rows: Floats, start: int, batch: Batch | None) -> Part:
        refuse_header_among(rows, self.served.signature.axis, start)
        claims = _NO_CLAIMS if self._claim is None else np.full(len(rows), self._claim)
        if batch is not None and self.options.claimed_column is not None:
            claims = read_claims(self.served, batch.block, self._notation)
        part = Part(self.served.model.classify(rows, start + 1), self.options, batch, claims, {})
        self.counts.add(part)
        if self.counts.logged is not None:
            self.counts.logged.add(self.served, rows, part, self._notation)
        return part


@contextmanager
def open_results(
    served: Served, upload: Upload, options: Options, limits: Limits, byte_limit: int | None = None
) -> Iterator[tuple[Results, Table]]:
    """Those of a file, and its table."""
    with open_examples(upload, limits, served.signature.resampling(options.resample), byte_limit) as examples:
        table = examples.table
        if table.file_column is not None:
            options = options.model_copy(update={"keep": tuple(dict.fromkeys((table.file_column, *options.keep)))})
        yield Results(served, table, options), table
