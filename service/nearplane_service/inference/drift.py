"""Rows tested for drift against a version. However many they are, only a bounded sample of them is held."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, row_blocks
from nearplane.drift import LEVEL, compare, most_rows
from nearplane.errors import InvalidInput, Notice
from nearplane_service.inference.logged import Constants
from nearplane_service.platform.errors import NotFound, count
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import LabelledOptions
from nearplane_service.tables.cells.values import read_categories, read_codes
from nearplane_service.tables.examples import Inline, Source, open_examples
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.roles.advice import refuse_header_among
from nearplane_service.tables.roles.training import number_sets
from nearplane_service.tables.table import Block

_FEWEST_SAMPLES = 10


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
        self._stored, self._baseline, self._encoding = stored, model.baseline, model.encoding
        self.most_rows = most_rows(self._encoding)
        """Of more, so many are drawn at random."""
        self.rows = self._novel = 0
        self._random = np.random.default_rng(0)
        self._parts: list[tuple[Floats, Floats, Floats, Indices]] = []
        self._held, self._grouped, self._served = 0, True, served

    def add(self, rows: Floats, p_values: Floats, alpha: float | Floats, groups: Indices | None = None) -> None:
        """`rows` are as the model takes them, and `p_values` their novelty.

        Equal `groups` mark one sample's rows. They count only if every part has them.
        """
        self.rows += len(rows)
        self._novel += int(np.count_nonzero(p_values <= alpha))
        self._grouped &= groups is not None
        lots = self._random.random(len(rows))
        self._parts.append((lots, rows, p_values, np.zeros(len(rows), np.intp) if groups is None else groups))
        self._held += len(rows)
        if self._held > 2 * self.most_rows:
            self._thin_out()

    def answer(self, tests: int = 1) -> dict[str, Any]:
        """With no rows, nothing has drifted. Where it is one of several `tests`, Bonferroni's rule corrects it."""
        heading = {"model": self._stored.model, "version": self._stored.version, "rows": self.rows}
        if self.rows == 0:
            nothing = {"samples": 0, "novel_share": 0.0, "features": []}
            return heading | {"drifted": False, "p_value": 1.0, "pattern_p_value": 1.0} | nothing
        _, rows, p_values, groups = self._thin_out()
        drift = compare(self._baseline, self._encoding, rows, p_values, groups if self._grouped else None)
        drift = replace(
            drift,
            p_value=min(1.0, tests * drift.p_value),
            pattern_p_value=min(1.0, tests * drift.pattern_p_value),
            features=[replace(one, p_value=min(1.0, tests * one.p_value)) for one in drift.features],
        )
        names, axis = [feature.name for feature in self._encoding.features], self._served.signature.axis
        places = dict(zip((names[at] for at in axis.columns), axis.places.tolist(), strict=True)) if axis else {}
        features = [
            vars(one) | {"moved": one.p_value <= LEVEL, "place": places.get(one.feature)} for one in drift.features
        ]
        found = {"drifted": drift.drifted, "novel_share": self._novel / self.rows, "features": features}
        return heading | vars(drift) | found

    def _thin_out(self) -> tuple[Floats, Floats, Floats, Indices]:
        lots, rows, p_values, groups = map(np.concatenate, zip(*self._parts, strict=True))
        kept = np.argsort(lots)[: self.most_rows]
        self._parts, self._held = [(lots[kept], rows[kept], p_values[kept], groups[kept])], len(kept)
        return self._parts[0]


def find_drift(served: Served, options: LabelledOptions, limits: Limits, data: Source) -> dict[str, Any]:
    """Test the data for drift. Without a `group` among the options, training's counts if the data has it."""
    test, signature, group = DriftTest(served), served.signature.resampling(options.resample), options.group
    alpha = served.policy_for(options).alpha
    source = replace(data, labels=None) if isinstance(data, Inline) else data
    with open_examples(source, limits, signature) as table:
        reader, columns, given = FeatureReader(table, signature), [], None
        if apart := table.beside.get("group"):
            given = number_sets(read_codes([apart], table.notation), "group", slice(None))
        elif (name := group or served.group) is not None:
            with nullcontext() if group else suppress(InvalidInput):
                columns = [reader.find_column(name, "group")]
        constants = Constants(served, table, reader)
        for batch in reader.batches(columns):
            constants.fill(batch)
            for part in map(batch.take, row_blocks(len(batch.rows), len(served.model.units))):
                block = part.block
                refuse_header_among(part.rows, signature.axis, block.start)
                groups = None if given is None else given[block.start : block.start + len(part.rows)]
                if columns:
                    groups = _hash_groups(read_categories(block, len(block.names) - 1, table.notation), block, group)
                test.add(part.rows, served.model.classify(part.rows, block.start + 1).p_value, alpha, groups)
    if test.rows == 0:
        raise InvalidInput("no_rows", "the data has no rows; send some to test")
    answer = test.answer()
    return answer | {"reading": table.reading, "warnings": list(map(asdict, [*reader.warnings, *warn_of_few(answer)]))}


def warn_of_few(answer: dict[str, Any]) -> Iterator[Notice]:
    if answer["rows"] and answer["samples"] < _FEWEST_SAMPLES and not answer["drifted"]:
        detail = f"the data counts as {count(answer['samples'], 'sample')}, in which only gross drift would show"
        yield Notice("few_samples", detail)


def _hash_groups(names: Sequence[str | None], block: Block, asked: str | None) -> Indices | None:
    """A gap is refused in the column that was `asked` for. Any other is then of no use."""
    if None not in names:
        return np.array([zlib.crc32(str(name).encode()) for name in names], dtype=np.intp)
    if asked:
        raise InvalidInput("missing_group", f"{block.row(names.index(None))} has no group; every row needs one")
    return None
