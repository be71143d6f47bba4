"""Rows tested for drift against a version. However many they are, only a bounded sample of them is held."""

import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, row_blocks
from nearplane.drift.baseline import most_rows
from nearplane.drift.comparison import compare
from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import NotFound
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.tables.cells.values import read_categories
from nearplane_service.tables.examples import Source, open_examples
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.roles.review import refuse_header_among


class DriftTest:
    """`add` the rows in any number of parts, and then take the `answer`. The same parts give the same answer."""

    def __init__(self, served: Served) -> None:
        stored, model = served.stored, served.model
        if model.baseline is None:
            raise NotFound(
                "not_recorded",
                f"version {stored.version} of model {stored.model} is from a release in which the baseline for drift "
                "was not recorded; train it again",
            )
        self._stored, self._baseline, self._encoding = stored, model.baseline, model.preprocessing.encoding
        self.most_rows = most_rows(self._encoding)
        """Of more, so many are drawn at random."""
        self.rows = self._novel = 0
        self._random = np.random.default_rng(0)
        self._parts: list[tuple[Floats, Floats, Floats, Indices]] = []
        self._held, self._grouped = 0, False

    def add(self, rows: Floats, p_values: Floats, alpha: float | Floats, groups: Indices | None = None) -> None:
        """`rows` are as the model takes them, and `p_values` their novelty. Equal `groups` mark one sample's rows."""
        self.rows += len(rows)
        self._novel += int(np.count_nonzero(p_values <= alpha))
        self._grouped = groups is not None
        lots = self._random.random(len(rows))
        self._parts.append((lots, rows, p_values, np.zeros(len(rows), np.intp) if groups is None else groups))
        self._held += len(rows)
        if self._held > 2 * self.most_rows:
            self._thin_out()

    def answer(self) -> dict[str, Any]:
        """With no rows, nothing has drifted."""
        heading = {"model": self._stored.model, "version": self._stored.version, "rows": self.rows}
        if self.rows == 0:
            nothing = {"samples": 0, "novel_share": 0.0, "features": []}
            return heading | {"drifted": False, "p_value": 1.0, "pattern_p_value": 1.0} | nothing
        _, rows, p_values, groups = self._thin_out()
        drift = compare(self._baseline, self._encoding, rows, p_values, groups if self._grouped else None)
        return heading | {"drifted": drift.drifted, "novel_share": self._novel / self.rows} | asdict(drift)

    def _thin_out(self) -> tuple[Floats, Floats, Floats, Indices]:
        lots, rows, p_values, groups = map(np.concatenate, zip(*self._parts, strict=True))
        kept = np.argsort(lots)[: self.most_rows]
        self._parts, self._held = [(lots[kept], rows[kept], p_values[kept], groups[kept])], len(kept)
        return self._parts[0]


def find_drift(
    served: Served, source: Source, group: str | None, limits: Limits, resample: bool, alpha: float
) -> dict[str, Any]:
    """`group` names the column that the rows of one sample share."""
    test, signature = DriftTest(served), served.signature
    with open_examples(source, limits, signature, resample=resample) as examples:
        table = examples.table
        reader = FeatureReader(table, signature, resample)
        for batch in reader.batches([] if group is None else [reader.find_column(group, "group")]):
            for part in map(batch.take, row_blocks(len(batch.rows), len(served.model.units))):
                block, groups = part.block, None
                refuse_header_among(part.rows, signature.axis, block.start)
                if group is not None:
                    texts = enumerate(read_categories(block, len(block.names) - 1, table.notation), block.start + 1)
                    groups = np.array([-row if text is None else zlib.crc32(text.encode()) for row, text in texts])
                test.add(part.rows, served.model.classify(part.rows, block.start + 1).p_value, alpha, groups)
    if test.rows == 0:
        raise InvalidInput("no_rows", "the data has no rows; send some to test")
    return test.answer() | {"reading": table.reading, "warnings": [asdict(warning) for warning in reader.warnings]}
