"""A Parquet file, read a batch at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nearplane.errors import InvalidInput
from nearplane_service.errors import Unreadable
from nearplane_service.limits import Limits
from nearplane_service.tables.options import Reading
from nearplane_service.tables.table import Block, Table, block_height, refuse_duplicates, refuse_wide

_SMALLEST_BATCH = 64


class ParquetTable(Table):
    reading = Reading("parquet")

    def __init__(self, file: IO[bytes], limits: Limits, byte_limit: int | None) -> None:
        size = file.seek(0, os.SEEK_END)
        with _reporting_damage():
            self._file = pq.ParquetFile(file)
            about, schema = self._file.metadata, self._file.schema_arrow
            index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.names = schema.names
        refuse_wide(len(self.names), limits)
        refuse_duplicates(self.names)
        if not about.num_rows or not self.names:
            raise InvalidInput("no_rows", "the file has no rows")
        # Runs and dictionaries shrink values without counting as compression.
        stated = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        limits.check_unpacked(max(stated, 8 * about.num_rows * len(self.names)))
        self.index_columns = [at for at, name in enumerate(self.names) if name in index and name.startswith("__index")]
        self._rows = about.num_rows
        self._wanted = self._rows if byte_limit is None else self._rows * byte_limit // size

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self.names[column] for column in columns]
        start = 0
        with _reporting_damage():
            height = max(_SMALLEST_BATCH, block_height(len(columns)))
            for batch in self._file.iter_batches(height, columns=list(dict.fromkeys(names)), use_threads=False):
                cells = np.empty((batch.num_rows, len(names)), dtype=object)
                for position, name in enumerate(names):
                    cells[:, position] = np.fromiter(_as_values(batch.column(name)), object, batch.num_rows)
                yield Block(cells, names, start)
                start += batch.num_rows
                if self._wanted < start < self._rows:
                    self.cut = True
                    return


def _as_values(column: Any) -> list[object]:
    """As JSON would hold them. Data frames write a missing number as NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_decimal(kind):
        return [None if value is None else float(value) for value in column.to_pylist()]
    if pa.types.is_floating(kind):
        numbers = column.to_numpy(zero_copy_only=False).astype(np.float64)
        return list(np.where(np.isnan(numbers), None, numbers.astype(object)))
    if pa.types.is_integer(kind) and not column.null_count:
        return list(column.to_numpy().tolist())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return list(column.to_pylist())
    return list(column.cast(pa.large_string()).to_pylist())


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable("unreadable_file", f"the Parquet file can't be read: {error}") from None
