"""Training rows as they are kept: typed, in one Parquet file, whatever form they came in."""

import math
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from nearplane.data import Label
from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.tables.cells.values import MissingValues, read_categories, read_plain_numbers
from nearplane_service.tables.formats.parquet import as_matrix
from nearplane_service.tables.table import Block, Table

Column = NDArray[Any]
"""Floats with NaN for a missing value, or else objects with None."""

PREDICTION_ID = "prediction_id"
"""The added column of rows that come from the prediction log."""

_KEY = b"nearplane"
_LARGEST_EXACT = 2.0**53


class Layout(msgspec.Struct, frozen=True):
    """`roles` has the columns of the label, group and weight. Those `added` were none of the user's table's own.

    `own` is the class that a one-class model learnt.
    """

    roles: dict[str, str]
    added: list[str]
    own: Label | None = None


@dataclass(frozen=True)
class KeptRows:
    columns: dict[str, Column]
    layout: Layout

    @property
    def labels(self) -> Column:
        return self.columns[self.layout.roles["label"]]

    def write(self, file: IO[bytes]) -> None:
        """The label comes last, where it is looked for."""
        names = sorted(self.columns, key=lambda name: name == self.layout.roles["label"])
        arrays = {name: pa.array(self.columns[name], from_pandas=True) for name in names}
        pq.write_table(pa.table(arrays, metadata={_KEY: msgspec.json.encode(self.layout)}), file)
        file.seek(0)


def load_kept(file: IO[bytes]) -> KeptRows:
    try:
        table = pq.ParquetFile(file).read(use_threads=False)
        layout = msgspec.json.decode((table.schema.metadata or {})[_KEY], type=Layout)
    except (pa.ArrowInvalid, KeyError, msgspec.DecodeError):
        raise InvalidInput("no_kept_data", "the data set that the version names holds no kept rows") from None
    columns = {
        name: as_matrix([column.combine_chunks()])[:, 0]
        if column.type == pa.float64()
        else as_objects(column.to_pylist())
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return KeptRows(columns, layout)


def read_columns(table: Table, missing: MissingValues, numeric: Mapping[int, bool | None]) -> dict[int, Column]:
    """Read each column as numbers, as text, or with None as whatever it holds. Such a column is never refused."""
    columns = list(numeric)
    found: dict[int, Column] = {}
    if table.reading is None:
        # Objects may lack such a key.
        for column in (column for column in numeric if numeric[column] is None):
            columns.remove(column)
            with suppress(InvalidInput):
                found[column] = join([_read_freely(block, table) for block in table.blocks([column])])
    numbers = [at for at, column in enumerate(columns) if numeric[column]]
    others = [at for at, column in enumerate(columns) if not numeric[column]]
    matrix, parts = [], {at: list[Column]() for at in others}
    for block in table.blocks(columns):
        matrix.append(missing.read_numbers(block.select(numbers)))
        for at in others:
            cells = missing.as_categories(block.select([at]))
            is_free = numeric[columns[at]] is None
            parts[at].append(_read_freely(cells, table) if is_free else read_texts(cells, table))
    found |= {columns[at]: values for at, values in zip(numbers, np.concatenate(matrix).T, strict=True)}
    return found | {columns[at]: join(some) for at, some in parts.items()}


def read_texts(block: Block, table: Table) -> Column:
    return as_objects(read_categories(block, 0, table.notation))


def _read_freely(block: Block, table: Table) -> Column:
    numbers = read_plain_numbers(block.cells[:, 0], table.notation)
    if numbers is not None and not (np.abs(numbers) > _LARGEST_EXACT).any():
        return numbers
    with suppress(InvalidInput):
        return read_texts(block, table)
    return np.full(len(block.cells), np.nan)


def join(parts: Sequence[Column]) -> Column:
    """Join the parts of a column, in which numbers beside text become text."""
    if len({part.dtype for part in parts}) > 1:
        parts = [part if part.dtype == object else _spell(part) for part in parts]
    return np.concatenate(parts)


def _spell(numbers: Column) -> Column:
    return as_objects([None if math.isnan(number) else as_text(number) for number in numbers.tolist()])


def as_objects(values: Sequence[object]) -> Column:
    return np.fromiter(values, object, len(values))


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
