"""Results as Parquet, with the columns of a CSV answer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nearplane.data import Label
from nearplane_service.inference.outputs import Predictions
from nearplane_service.inference.results import Results
from nearplane_service.inference.writers import column_names, general_warnings, in_order, kept_cells, row_warnings
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.tables.matching.features import FeatureReader

_GROUP_BYTES = 16 * MEGABYTE


def write_parquet(results: Results, file: IO[bytes]) -> Iterator[None]:
    """Write the predictions of a table. It pauses after each block, for the caller to note the progress."""
    names, kept_types, general = column_names(results), _kept_types(results), general_warnings(results)
    classes = results.served.model.classes
    labels = _as_column(classes, _common_type(map(_kind, classes)))
    group: list[Any] = []
    writer, size = None, 0
    with ExitStack() as closing:
        for block in results.blocks():
            kept = map(_as_column, kept_cells(results, block).T.tolist(), kept_types)
            columns = in_order([*kept, *_outputs(results, block, labels)], results)
            warnings = map(row_warnings(results, block, general).get, range(block.height))
            piece = pa.table([*columns, pa.array(warnings, pa.string())], names)
            writer = writer or closing.enter_context(pq.ParquetWriter(file, piece.schema))
            if size > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
            group.append(piece)
            size += piece.get_total_buffer_size()
            yield
        assert writer is not None
        writer.write_table(pa.concat_tables(group))


def _outputs(results: Results, block: Predictions, labels: Any) -> Iterator[Any]:
    for output in results.outputs:
        values = block.columns[output.name]
        if output.kind is Label:
            yield labels.take(pa.array(values, mask=values < 0))
        else:
            columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
            yield from (pa.array(column, from_pandas=True) for column in columns)


def _kept_types(results: Results) -> list[Any]:
    """A file states its types before its first row, so where the cells have types, all are looked at first."""
    kinds: list[set[type]] = [set() for _ in results.options.keep]
    if kinds and (table := results.table) is not None and table.notation.typed:
        reader = FeatureReader(table, results.served.signature.resampling(results.options.resample))
        for block in table.blocks([reader.find_column(name, "keep") for name in results.options.keep]):
            for found, cells in zip(kinds, block.cells.T.tolist(), strict=True):
                found.update(map(_kind, cells))
    return list(map(_common_type, kinds))


class _Long:
    """An integer that a float would round."""


def _kind(value: object) -> type:
    if type(value) is int and abs(value) > 2**53:
        return _Long if -(2**63) <= value < 2**63 else str
    return type(value)


def _common_type(kinds: Iterable[type]) -> Any:
    """Text, unless a narrower type holds every value exactly."""
    found = set(kinds) - {type(None)}
    fitting = ({bool}, pa.bool_()), ({int, _Long}, pa.int64()), ({int, float}, pa.float64())
    return next((arrow for allowed, arrow in fitting if found and found <= allowed), pa.string())


def _as_column(values: Sequence[object], arrow: Any) -> Any:
    if arrow == pa.string():
        values = [one if isinstance(one, str | None) else msgspec.json.encode(one).decode() for one in values]
    return pa.array(values, arrow)
