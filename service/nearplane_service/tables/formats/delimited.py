"""Text in which a delimiter parts the cells: CSV, TSV, or columns set off by spaces."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import dropwhile, islice

from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.tables.formats.dialect import Dialect, guess_dialect
from nearplane_service.tables.formats.foreign import refuse_libsvm
from nearplane_service.tables.formats.text import TextFile
from nearplane_service.tables.layout.grid import Grid, Record, Run, Wanted, is_comment
from nearplane_service.tables.notation import is_number_with, is_word
from nearplane_service.tables.options import Reading, ReadOptions
from nearplane_service.tables.signature import Signature

SMALL_TEXT = MEGABYTE // 4
"""A file of up to so many bytes is soon read cell by cell."""

_CHUNK, _CHUNK_A_COLUMN = 2 * MEGABYTE, 4096
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1_000_000


class DelimitedGrid(Grid):
    def __init__(self, text: TextFile, options: ReadOptions, signature: Signature | None) -> None:
        self._text = text
        self._skipped = options.skip_rows or 0
        sample = _take_sample(self._lines())
        sample = list(dropwhile(is_comment, sample)) or sample
        dialect: Dialect | None
        spare = ","
        if options.delimiter is None:
            refuse_libsvm(sample)
        if options.delimiter is not None:
            dialect = Dialect.fit(options.delimiter, sample)
        elif _is_one_column_with_commas(sample, options, signature):
            dialect, spare = None, ";"
        else:
            dialect = guess_dialect(sample)
        # In a file of one column, a delimiter further down is to show as a ragged row.
        self._dialect = dialect or Dialect.fit(spare, sample)
        self.quotes_first_cells = bool(sample) and sample[-1].startswith(self._dialect.quote)
        delimiter = dialect.delimiter if dialect else None
        self.reading = Reading("csv", text.encoding, delimiter, skipped_rows=self._skipped)
        self.warnings = text.warnings

    def _lines(self) -> Iterator[str]:
        return islice(self._text.lines(), self._skipped, None)

    def records(self) -> Iterator[Record]:
        return self._dialect.split(self._lines(), above=self._skipped)

    def records_from(self, line: int) -> Iterator[Record]:
        return self._dialect.split(islice(self._text.lines(), line - 1, None), above=line - 1)

    def runs_from(self, line: int, wanted: Wanted) -> Generator[Run | None]:
        dialect = self._dialect
        if self._text.size <= SMALL_TEXT or dialect.padded or dialect.delimiter not in (",", ";", "\t", "|"):
            yield None
            return
        # pyarrow is large, and most processes never need it.
        from nearplane_service.tables.formats.plain_text import read_runs

        with closing(self._text.chunks(line, max(_CHUNK, _CHUNK_A_COLUMN * wanted.width))) as chunks:
            yield from read_runs(chunks, dialect, wanted)

    def is_past(self, size: int) -> bool:
        return self._text.is_past(size)

    def share_read(self, rows: int) -> float:
        return self._text.share_read()


def _is_one_column_with_commas(sample: list[str], options: ReadOptions, signature: Signature | None) -> bool:
    """Lines such as `1,5` are one number or two."""
    marked = [line.strip() for line in sample if re.search("[,;|\t]", line)]
    if not marked or not all(is_number_with(line, ",") for line in marked):
        return False
    if options.decimal is not None:
        return options.decimal == ","
    if signature is not None and signature.used.sum() > 1:
        return False
    if signature is not None and signature.decimal == ",":
        return True
    if is_word(sample[0]):
        raise Unreadable(
            "ambiguous_decimal",
            f"{quote(marked[0])} could be one number or two; set `decimal` to ',' for one, "
            f"or `skip_rows` if {quote(sample[0].strip())} is a title above two columns",
        )
    return False


def _take_sample(lines: Iterable[str]) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in islice(filter(str.strip, lines), _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) >= 5:
            break
    return sample
