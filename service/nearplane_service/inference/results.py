"""Rows classified a block at a time, so that neither they nor their predictions need ever be all in memory."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Floats, Indices, row_blocks
from nearplane.errors import InvalidInput, Notice
from nearplane.model import Classification
from nearplane.spelling import as_text
from nearplane_service.inference.logged import Constants, Logged, Unseen
from nearplane_service.inference.outputs import OUTPUTS, Classified, Predictions, choose_outputs
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import PredictionOptions
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.formats.json_rows import InlineTable
from nearplane_service.tables.matching.features import Batch, FeatureReader
from nearplane_service.tables.notation import Notation, Typed
from nearplane_service.tables.roles.advice import refuse_header_among
from nearplane_service.tables.table import Block, Table

Rows = Floats | InlineTable | Upload

_TYPED = Typed()
_LOG_OFF = Notice("log_off", "the prediction log is off for this model or this call, so `id` is empty")


class Counts:
    """What an answer said: the rows of each class and verdict, and how many of those `checked` were novel.

    A call that asks for neither is spared the novelty test. `logged` is for the prediction log, if that is on.
    """

    def __init__(self, is_logged: bool) -> None:
        self.targets: Counter[int] = Counter()
        self.verdicts: Counter[str] = Counter()
        self.checked = self.novel = 0
        self.logged = Logged() if is_logged else None

    def add(self, result: Classification, columns: Mapping[str, NDArray[Any]]) -> None:
        self.targets.update(result.target.tolist())
        if "verdict" in columns:
            self.verdicts.update(columns["verdict"].tolist())
        if "novel" in columns:
            self.checked += len(result.target)
            self.novel += int(np.count_nonzero(columns["novel"]))


class Results:
    """The predictions of plain numbers or of a table. `counts` and `warnings` are complete after the last block."""

    def __init__(self, served: Served, rows: Floats | Table, options: PredictionOptions) -> None:
        self.served, self.options, self.policy = served, options, served.policy_for(options)
        self.outputs = choose_outputs(options.outputs, options.has_claim)
        if options.has_claim or "class_p_values" in options.outputs:
            served.model.require_class_p_values()
        self._claim = None if options.claimed is None else _find_claim(served, options.claimed, _TYPED, "claimed")
        signature = served.signature.resampling(options.resample)
        self.counts = Counts(served.stored.monitoring.log and options.log)
        self.table = None if isinstance(rows, np.ndarray) else rows
        self.reading = None if self.table is None else self.table.reading
        self._rows = rows if isinstance(rows, np.ndarray) else FeatureReader(rows, signature)

    def blocks(self) -> Iterator[Predictions]:
        """Classify the rows. It may be called only once."""
        rows, units = self._rows, len(self.served.model.unit_classes)
        if isinstance(rows, np.ndarray):
            for block in row_blocks(len(rows), units):
                yield self._classify(rows[block], block.start, None, {})
            return
        others = [rows.find_column(name, "keep") for name in self.options.keep]
        if self.options.claimed_column is not None:
            others.append(rows.find_column(self.options.claimed_column, "claimed_column"))
        constants = Constants(self.served, self.table, rows) if self.table and self.counts.logged else None
        for batch in rows.batches(others):
            for part in map(batch.take, row_blocks(len(batch.rows), units)):
                yield self._classify(part.rows, part.block.start, part, constants.fill(part) if constants else {})

    @property
    def warnings(self) -> Sequence[Notice]:
        """Before any row is read, those about the table as a whole."""
        found = [] if isinstance(self._rows, np.ndarray) else self._rows.warnings
        return [_LOG_OFF, *found] if self.counts.logged is None and "id" in self.options.outputs else found

    def _classify(self, rows: Floats, start: int, batch: Batch | None, unseen: Unseen) -> Predictions:
        served, notation = self.served, _TYPED if self.table is None else self.table.notation
        refuse_header_among(rows, served.signature.axis, start)
        claims = None if self._claim is None else np.full(len(rows), self._claim)
        if batch is not None and self.options.claimed_column is not None:
            claims = _read_claims(served, batch.block, notation)
        result = served.model.classify(rows, start + 1, self.policy, claims)
        classified, outputs = Classified(result, batch, {}), list(self.outputs)
        if served.model.method == "one_class":
            outputs.append(OUTPUTS["verdict"])
        if self.counts.logged is not None:
            self.counts.logged.add(served, rows, classified, unseen, OUTPUTS["verdict"] in outputs)
            outputs.append(OUTPUTS["id"])
        columns = {one.name: one.compute(classified) if one.compute else getattr(result, one.name) for one in outputs}
        self.counts.add(result, columns)
        return Predictions(columns, batch)


@contextmanager
def open_results(
    served: Served, rows: Rows, options: PredictionOptions, limits: Limits, byte_limit: int | None = None
) -> Iterator[Results]:
    """Give the results of any rows. Predictions from several files keep each row's file."""
    if not isinstance(rows, Upload):
        yield Results(served, rows, options)
        return
    with open_examples(rows, limits, served.signature.resampling(options.resample), byte_limit) as table:
        ids = served.signature.find_ids(table.names) if options.keep_ids and table.named else []
        keep = dict.fromkeys((*table.traced_columns, *ids, *options.keep))
        yield Results(served, table, options.model_copy(update={"keep": tuple(keep)}))


def _find_claim(served: Served, text: str, notation: Notation, place: str) -> int:
    """Return the index of the claimed class, which may be spelt as a label may be for evaluate."""
    if not text:
        raise InvalidInput("missing_claim", f"{place} is empty; it must name the class that is claimed")
    known, labels = served.model.classes, Labels(notation)
    labels.extend([text], str)
    with suppress(InvalidInput):
        if (target := int(labels.as_classes_of(known)[1][0])) < len(known):
            return target
    raise InvalidInput(
        "unknown_class",
        f"{place} is {quote(text)}; the classes of {served.signature.owner} are {enumerate_some(known)}",
    )


def _read_claims(served: Served, block: Block, notation: Notation) -> Indices:
    """Return the claims in a block's last column."""
    texts = ["" if cell is None else as_text(cell) for cell in block.cells[:, -1].tolist()]
    found: dict[str, int] = {}
    for row, text in enumerate(texts):
        if text not in found:
            found[text] = _find_claim(served, text, notation, f"{block.row(row)}, column {quote(block.names[-1])},")
    return np.array([found[text] for text in texts], dtype=np.intp)
