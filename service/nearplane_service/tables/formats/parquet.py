"""A Parquet file, read a batch at a time.

Runs and dictionaries shrink values without counting as compression, so a few hundred bytes can hold gigabytes.
The values are therefore measured before they are unpacked.
"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearplane.data import LARGEST_VALUE, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import spell_time
from nearplane_service.platform.errors import TooLarge, enumerate_some, quote
from nearplane_service.platform.limits import LONGEST_CELL, MEGABYTE, Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.table import (
    Block,
    Table,
    block_height,
    gather_cells,
    refuse_duplicates,
    refuse_wide,
    reporting_damage,
    spread,
)

_SMALLEST_BATCH = 64
_BATCH_BYTES = 16 * MEGABYTE
_MANY_ROWS, _FEW_ROWS = 65_536, 64
_reporting_damage = partial(reporting_damage, "the Parquet file can't be read", pa.ArrowException, OSError, ValueError)

ADDED = {b"nearplane": b"added"}
"""The metadata of a column that the service has put beside the user's."""


class ParquetTable(Table):
    reading = Reading("parquet")

    def __init__(self, file: IO[bytes], limits: Limits, byte_limit: int | None) -> None:
        size = file.seek(0, os.SEEK_END)
        self._source, self._limits = file, limits
        with _reporting_damage():
            self._file = pq.ParquetFile(file)
            about, schema = self._file.metadata, self._file.schema_arrow
            index = _find_index(schema)
            limits.check_unpacked(_stated_size(about))
        if nested := [field.name for field in schema if pa.types.is_nested(_stored(field.type))]:
            detail = f"left out {enumerate_some(nested)}, whose cells are lists or objects"
            self.warnings = [Notice("nested_columns", detail, column=nested[0])]
        # pandas stores its index last, where the label is looked for.
        self.names = [*index, *(name for name in schema.names if name not in index and name not in nested)]
        self.index_columns = range(len(index))
        refuse_wide(len(self.names), limits)
        refuse_duplicates(schema.names)
        self.added_columns = [at for at, name in enumerate(self.names) if schema.field(name).metadata == ADDED]
        if about.num_rows < 1 or not self.names:
            raise InvalidInput("no_rows", "the file has no rows")
        self._rows = about.num_rows
        self._wanted = self._rows if byte_limit is None else max(_SMALLEST_BATCH, self._rows * byte_limit // size)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        return (block for block, _ in self.quick_blocks(columns, []))

    def quick_blocks(self, columns: Sequence[int], numeric: Sequence[int]) -> Iterator[tuple[Block, Floats | None]]:
        names = [self.names[column] for column in columns]
        others, start = sorted({*range(len(names))} - {*numeric}), 0
        with _reporting_damage():
            distinct = list(dict.fromkeys(names))
            height = min(max(_SMALLEST_BATCH, block_height(len(columns))), self._fitting_rows(distinct))
            for whole in self._file.iter_batches(height, columns=distinct, use_threads=False):
                # Every pass must end at the same row, whatever the height of its batches.
                batch = whole.slice(0, self._wanted - start)
                numbers = _as_numbers([batch.column(names[at]) for at in numeric])
                places = range(len(names)) if numbers is None else others
                cells = gather_cells((_as_values(batch.column(names[at])) for at in places), len(places), len(batch)).T
                yield Block(spread(cells, places, len(names)), names, start), numbers
                start += batch.num_rows
                if self._wanted <= start < self._rows:
                    self.cut = True
                    return

    def _fitting_rows(self, names: list[str]) -> int:
        """Count the rows that a batch has room for. Cells that are too long, each or together, are refused here."""
        about = self._file.metadata
        leaves = {
            column.path: at
            for at, column in enumerate(about.schema)
            if column.physical_type == "BYTE_ARRAY" and column.logical_type.type != "DECIMAL"
        }
        width, total = 0, 0
        for name in filter(leaves.__contains__, names):
            # pyarrow can read any text as a dictionary, but for JSON and that which is stored as differences.
            is_coded = not _is_spelt_out(about, leaves[name])
            file = pq.ParquetFile(self._source, metadata=about, read_dictionary=[leaves[name]] * is_coded)
            start = longest = 0
            for batch in file.iter_batches(_MANY_ROWS if is_coded else _FEW_ROWS, columns=[name], use_threads=False):
                sizes = _count_bytes(batch.column(0))
                if (longest := max(longest, int(sizes.max(initial=0)))) > LONGEST_CELL:
                    place = f"row {start + int(sizes.argmax()) + 1}, column {quote(name)}"
                    detail = f"{place}: the cell has {longest:,} bytes, more than the limit of {LONGEST_CELL:,}"
                    raise TooLarge("file_too_large", detail)
                self._limits.check_unpacked(total := total + int(sizes.sum()))
                if (start := start + len(batch)) > self._wanted:
                    break
            width += longest
        return max(1, _BATCH_BYTES // max(1, width))


def _stored(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def _find_index(schema: Any) -> list[str]:
    match schema.pandas_metadata:
        case {"index_columns": list(index)}:
            return [name for name in schema.names if name in index]
    return []


def _as_numbers(columns: list[Any]) -> Floats | None:
    """Give columns as a matrix, or None unless every value is an ordinary number or is missing."""
    kinds = {column.type for column in columns}
    if not kinds or not all(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in kinds):
        return None
    numbers = as_matrix(list(map(_widen, columns)))
    return None if (np.abs(numbers) > LARGEST_VALUE).any() else numbers


def _widen(column: Any) -> Any:
    """Give 32-bit floats as text has them: a plain cast would make 0.10000000149 of 0.1."""
    return column.cast(pa.large_string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column


def _as_values(column: Any) -> list[object]:
    """Give a column's values as JSON would hold them. Data frames write a missing number as NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_decimal(kind):
        return [None if value is None else float(value) for value in column.to_pylist()]
    if pa.types.is_floating(kind):
        numbers = as_matrix([_widen(column)])[:, 0]
        return list(np.where(np.isnan(numbers), np.array(None), numbers))
    if pa.types.is_temporal(kind):
        return [text and spell_time(text) for text in column.cast(pa.large_string()).to_pylist()]
    if pa.types.is_integer(kind) and not column.null_count:
        return list(np.from_dlpack(column).tolist())
    if pa.types.is_integer(kind) or kind in (pa.bool_(), pa.string(), pa.large_string()):
        return list(column.to_pylist())
    # Old writers store text as bytes, and an id may be bytes that are no text.
    cells = (cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell for cell in column.to_pylist())
    return [None if cell is None else str(cell) for cell in cells]


def as_matrix(columns: Sequence[Any]) -> Floats:
    """Give (rows, columns), with NaN for null.

    A column's own `to_numpy` would import pandas, wherever that is installed.
    """
    kind = pa.float64()
    doubles = [column if column.type == kind else column.cast(kind, safe=False) for column in columns]
    return np.asarray(pa.RecordBatch.from_arrays(doubles, [""] * len(columns)).to_tensor(null_to_nan=True))


def _stated_size(about: Any) -> int:
    """Give the size by the file's footer, which doesn't say how often a text is repeated."""
    widths = [max(8, about.schema.column(leaf).length or 0) for leaf in range(about.num_columns)]
    groups = list(map(about.row_group, range(about.num_row_groups)))
    values = sum(group.column(leaf).num_values * width for group in groups for leaf, width in enumerate(widths))
    return int(max(values, 8 * about.num_rows * len(widths), sum(group.total_byte_size for group in groups)))


def _is_spelt_out(about: Any, leaf: int) -> bool:
    chunks = (about.row_group(group).column(leaf) for group in range(about.num_row_groups))
    differences = any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings)
    return differences or about.schema.column(leaf).logical_type.type == "JSON"


def _count_bytes(column: Any) -> Floats:
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(column.dictionary).take(column.indices)
    else:
        lengths = pc.binary_length(column.cast(_stored(column.type)).cast(pa.large_binary()))
    return np.nan_to_num(as_matrix([lengths])[:, 0])
