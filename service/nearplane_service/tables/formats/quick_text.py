"""Delimited text read by pyarrow, so that no number becomes a Python object.

It refuses nothing. From the first lines that the csv module might read otherwise, it leaves the file to that.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from nearplane.data import LARGEST_VALUE
from nearplane_service.platform.limits import LONGEST_CELL
from nearplane_service.tables.layout.grid import Run, Wanted
from nearplane_service.tables.notation import MISSING
from nearplane_service.tables.table import gather_cells

_WINDOW = LONGEST_CELL // 2


def read_runs(chunks: Iterable[bytes | None], delimiter: str, quote: str, wanted: Wanted) -> Iterator[Run | None]:
    """Give a run for each chunk of whole lines in UTF-8. The next is parsed while the caller works on this one."""
    kinds = {str(column): pa.float64() for column in wanted.numbers}
    kinds |= {str(column): pa.string() for column in wanted.texts}
    converting = csv.ConvertOptions(
        column_types=kinds, include_columns=list(kinds), null_values=list(MISSING), decimal_point=wanted.decimal
    )
    with ThreadPoolExecutor(1) as thread:
        started = (thread.submit(_read_run, delimiter, quote, wanted, converting, chunk) for chunk in chunks)
        for run, _ in pairwise(chain(started, [None])):
            assert run is not None
            yield run.result()


def _read_run(
    delimiter: str, quote: str, wanted: Wanted, converting: csv.ConvertOptions, chunk: bytes | None
) -> Run | None:
    # pyarrow would drop a byte order mark, which is no part of a number in the middle of a file.
    if chunk is None or chunk.startswith(BOM_UTF8) or not _is_plain(chunk, delimiter.encode(), quote.encode()):
        return None
    names = list(map(str, range(wanted.width)))
    reading = csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=names)
    parsing = csv.ParseOptions(delimiter=delimiter, quote_char=quote, ignore_empty_lines=False)
    try:
        (batch,) = csv.read_csv(pa.BufferReader(chunk), reading, parsing, converting).combine_chunks().to_batches()
    except pa.ArrowInvalid:
        return None
    numeric = batch.select(range(len(wanted.numbers)))
    numbers = np.asarray(numeric.to_tensor(null_to_nan=True))
    if not np.vdot(numbers, numbers) < LARGEST_VALUE**2:
        # pyarrow also takes `-nan` and `inf`, and an empty line for a row of missing values.
        odd = ~(np.abs(numbers) <= LARGEST_VALUE)
        if np.count_nonzero(odd) != sum(column.null_count for column in numeric.columns) or odd.all(axis=1).any():
            return None
    texts = [batch.column(str(column)).to_pylist() for column in wanted.texts]
    if any(text.startswith(" ") for text in chain.from_iterable(texts)):
        return None
    return Run(numbers, gather_cells(texts, len(texts), len(numbers)).T)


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
