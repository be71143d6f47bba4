"""Delimited text read by pyarrow, so that no number becomes a Python object.

It refuses nothing. From the first lines that the csv module might read otherwise, it leaves the file to that.
"""

from codecs import BOM_UTF8
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from nearplane.data import LARGEST_VALUE, Floats
from nearplane_service.platform.limits import LONGEST_CELL, MEGABYTE
from nearplane_service.tables.layout.grid import Grid
from nearplane_service.tables.notation import MISSING
from nearplane_service.tables.table import Cells, gather_cells

_CHUNK, _CHUNK_A_COLUMN = 2 * MEGABYTE, 4096
_WINDOW = LONGEST_CELL // 2


def read_runs(
    grid: Grid, line: int, width: int, numeric: Sequence[int], worded: Sequence[int], decimal: str
) -> Generator[tuple[Floats, Cells] | None]:
    """Give the `numeric` and the `worded` columns of runs of lines, each a row of `width` cells, from a line on.

    None says that the rest must be read as records. The next run is parsed while the caller works on this one.
    """
    assert grid.text is not None
    assert grid.quick_marks is not None
    (delimiter, quote), names = grid.quick_marks, list(map(str, range(width)))
    kinds = {names[column]: pa.float64() for column in numeric} | {names[column]: pa.string() for column in worded}
    parsing = csv.ParseOptions(delimiter=delimiter, quote_char=quote, ignore_empty_lines=False)
    converting = csv.ConvertOptions(
        column_types=kinds, include_columns=list(kinds), null_values=list(MISSING), decimal_point=decimal
    )

    def read(chunk: bytes | None) -> tuple[Floats, Cells] | None:
        # pyarrow would drop a byte order mark, which is no part of a number in the middle of a file.
        if chunk is None or chunk.startswith(BOM_UTF8) or not _is_plain(chunk, delimiter.encode(), quote.encode()):
            return None
        reading = csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=names)
        try:
            (batch,) = csv.read_csv(pa.BufferReader(chunk), reading, parsing, converting).combine_chunks().to_batches()
        except pa.ArrowInvalid:
            return None
        parsed = batch.select(range(len(numeric)))
        numbers = np.asarray(parsed.to_tensor(null_to_nan=True))
        if not np.vdot(numbers, numbers) < LARGEST_VALUE**2:
            # pyarrow also takes `-nan` and `inf`, and an empty line for a row of missing values.
            odd = ~(np.abs(numbers) <= LARGEST_VALUE)
            if np.count_nonzero(odd) != sum(column.null_count for column in parsed.columns) or odd.all(axis=1).any():
                return None
        texts = [batch.column(names[column]).to_pylist() for column in worded]
        if any(text.startswith(" ") for text in chain.from_iterable(texts)):
            return None
        return numbers, gather_cells(texts, len(texts), len(numbers)).T

    chunks = grid.text.chunks(line, max(_CHUNK, _CHUNK_A_COLUMN * width))
    with closing(chunks), ThreadPoolExecutor(1) as thread:
        for run, _ in pairwise(chain((thread.submit(read, chunk) for chunk in chunks), [None])):
            assert run is not None
            yield run.result()


def _is_plain(chunk: bytes, delimiter: bytes, quote: bytes) -> bool:
    """Tell whether no cell is too long, and quotes only ever enclose a whole cell, within one line."""
    for start in range(0, len(chunk) - _WINDOW, _WINDOW):
        if all(chunk.find(end, start, start + _WINDOW) < 0 for end in (delimiter, b"\n")):
            return False
    if quote not in chunk:
        return True
    text = np.frombuffer(b"\n%b\n" % chunk, np.uint8)
    quotes, ends = np.flatnonzero(text == ord(quote)), np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    if (np.searchsorted(quotes, ends) % 2).any():
        return False
    opening, closing = quotes[::2], quotes[1::2]
    outside = np.concatenate([text[opening - 1], text[closing + 1]])
    # A doubled quote closes and opens again, and the cell goes on.
    doubled = closing[:-1] + 1 == opening[1:]
    lengths = closing[np.append(~doubled, True)] - opening[np.append(True, ~doubled)]
    return bool(np.isin(outside, list(b"\r\n" + delimiter + quote)).all() and lengths.max() <= LONGEST_CELL)
