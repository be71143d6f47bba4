"""How large a Parquet file's values are, found without unpacking them.

Runs and dictionaries shrink values without counting as compression, so a few hundred bytes can hold gigabytes.
"""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearplane.data import Indices
from nearplane_service.tables.formats.arrow import as_matrix

_MANY_ROWS, _FEW_ROWS = 65_536, 64


def stated_size(about: Any) -> int:
    """By the file's footer, which doesn't say how often a text is repeated."""
    widths = [max(8, about.schema.column(leaf).length or 0) for leaf in range(about.num_columns)]
    groups = list(map(about.row_group, range(about.num_row_groups)))
    values = sum(group.column(leaf).num_values * width for group in groups for leaf, width in enumerate(widths))
    return int(max(values, 8 * about.num_rows * len(widths), sum(group.total_byte_size for group in groups)))


def measure_cells(source: IO[bytes], file: Any, names: list[str], rows: int) -> Iterator[tuple[str, int, Indices]]:
    """For each of the columns whose cells can be long, and batch by batch: its name, the rows above, and the sizes."""
    about, schema = file.metadata, file.schema_arrow
    kinds = {name: schema.field(name).type for name in names}
    names = [name for name, kind in kinds.items() if not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind))]
    if not names:
        return
    texts = {leaf for leaf in range(about.num_columns) if about.schema.column(leaf).physical_type == "BYTE_ARRAY"}
    # pyarrow can read any text as a dictionary, but for JSON and that which is stored as differences.
    spelt_out = {leaf for leaf in texts if _is_spelt_out(about, leaf)}
    height = _FEW_ROWS if spelt_out else _MANY_ROWS
    start, coded = 0, pq.ParquetFile(source, metadata=about, read_dictionary=sorted(texts - spelt_out))
    # A nested dictionary can't span row groups.
    for group in range(about.num_row_groups):
        for batch in coded.iter_batches(height, [group], names, use_threads=False):
            for name in names:
                yield name, start, _sizes(batch.column(name))
            start += batch.num_rows
            if start > rows:
                return


def _is_spelt_out(about: Any, leaf: int) -> bool:
    chunks = (about.row_group(group).column(leaf) for group in range(about.num_row_groups))
    differences = any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings)
    return differences or about.schema.column(leaf).logical_type.type == "JSON"


def _sizes(column: Any) -> Indices:
    """The bytes of text in each cell, and one for every item of an array."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    kind, nothing = column.type, np.zeros(len(column), np.intp)
    if pa.types.is_dictionary(kind):
        return np.append(_sizes(column.dictionary), 0)[_whole(column.indices, -1)]
    if pa.types.is_struct(kind):
        return sum(map(_sizes, column.flatten()), nothing)
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_nested(kind):
        items = np.concatenate([[0], (_sizes(column.flatten()) + 1).cumsum()])
        return np.asarray(np.diff(items[_whole(column.value_lengths()).cumsum()], prepend=0))
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return nothing
    return _whole(pc.binary_length(column.cast(pa.large_binary())))


def _whole(numbers: Any, null: int = 0) -> Indices:
    whole: Indices = np.nan_to_num(as_matrix([numbers])[:, 0], nan=null).astype(np.intp)
    return whole
