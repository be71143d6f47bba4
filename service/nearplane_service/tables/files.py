"""Opening a user's file as a table. Its content decides the format, whatever its name or media type."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice
from typing import IO

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.formats.delimited import DelimitedGrid
from nearplane_service.tables.formats.inline import InlineTable
from nearplane_service.tables.formats.jsonlines import JsonLinesTable
from nearplane_service.tables.formats.text import TextFile
from nearplane_service.tables.formats.workbook import WorkbookGrid
from nearplane_service.tables.layout.grid import Grid
from nearplane_service.tables.layout.gridded import GriddedTable
from nearplane_service.tables.layout.transposed import TransposedGrid
from nearplane_service.tables.options import Reading, ReadOptions
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table

# With the first byte of a page, so that a CSV file may have a first column named PAR1.
_PARQUET = b"PAR1\x15"
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_REMARK = re.compile(r"\s*(#|//|/\*)")
_JSON_ARRAY = re.compile(r"\s*\[\s*[\[{]")
_JSON_LINES = re.compile(r'\s*(\{\s*["}]|\[\s*(["0-9-]|null|true|false)[^\n]*,[^\n]*\]\s*(\n|$))')


def is_small_text(file: IO[bytes], size: int) -> bool:
    """Whether reading a file is sure to be quick: it is no larger than `size`, and nothing in it is packed."""
    return file.seek(0, os.SEEK_END) <= size and not _start(file).startswith((_GZIP, _PARQUET, *_WORKBOOKS))


@contextmanager
def open_table(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    signature: Signature | None = None,
    byte_limit: int | None = None,
) -> Iterator[Table]:
    """A `signature` helps to recognise the header. With `byte_limit`, the table may end that far into the file."""
    if not _start(file).startswith(_GZIP):
        yield _open(file, options, limits, signature, byte_limit)
        return
    with tempfile.TemporaryFile() as unpacked:
        _unpack(file, unpacked, limits)
        yield _open(unpacked, options, limits, signature, byte_limit)


def _open(
    file: IO[bytes], options: ReadOptions, limits: Limits, signature: Signature | None, byte_limit: int | None
) -> Table:
    start = _start(file)
    grid: Grid
    hint = signature.decimal if signature else None
    if start.startswith(_WORKBOOKS):
        grid = WorkbookGrid(file, options, limits, hint)
    elif start.startswith(_PARQUET):
        # pyarrow is large, and most processes never need it.
        from nearplane_service.tables.formats.parquet import ParquetTable

        _refuse_grid_options(options)
        return ParquetTable(file, limits, byte_limit)
    else:
        text = TextFile(file, options.encoding, limits)
        opening = "".join(islice(filter(str.strip, islice(text.lines(), options.skip_rows, None)), 2))
        _refuse_json_with_comments(text)
        if _JSON_ARRAY.match(opening):
            _refuse_grid_options(options)
            return _open_json_array(file, text, limits)
        if _JSON_LINES.match(opening):
            _refuse_grid_options(options)
            return JsonLinesTable(text, limits, byte_limit)
        grid = DelimitedGrid(text, options, signature)
    if options.transpose:
        grid = TransposedGrid(grid, limits, signature, may_have_title=options.skip_rows is None)
    return GriddedTable(grid, options, limits, signature, byte_limit)


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(256)


def _refuse_grid_options(options: ReadOptions) -> None:
    if options.transpose:
        raise InvalidInput("invalid_request", "only a text table or a workbook can be transposed")
    if options.skip_rows:
        raise InvalidInput("invalid_request", "`skip_rows` is only for a text table or a workbook")


def _refuse_json_with_comments(text: TextFile) -> None:
    """Read as a text table, it would be refused for its quotes, or even be taken."""
    lines = ((number, line) for number, line in enumerate(islice(text.lines(), 100), 1) if line.strip())
    first = next(lines, None)
    if first is None or not _REMARK.match(first[1]):
        return
    below = "".join(islice(dropwhile(_REMARK.match, (line for _, line in lines)), 2))
    if _JSON_ARRAY.match(below) or _JSON_LINES.match(below):
        raise Unreadable("invalid_json", f"line {first[0]} is a comment, which JSON doesn't allow; remove the comments")


def _open_json_array(file: IO[bytes], text: TextFile, limits: Limits) -> Table:
    if excess := limits.excess("max_json_bytes", size := file.seek(0, os.SEEK_END)):
        raise TooLarge("file_too_large", f"the JSON file has {size:,} bytes, {excess}; send it as JSON Lines")
    table = InlineTable(parse_json("".join(text.lines()).encode(errors="replace"), limits, "the file"), limits)
    table.reading = Reading("json", text.encoding)
    return table


def _unpack(file: IO[bytes], target: IO[bytes], limits: Limits) -> None:
    file.seek(0)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            while chunk := packed.read(MEGABYTE):
                limits.check_unpacked(target.tell() + len(chunk))
                target.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Unreadable("unreadable_file", f"the gzip file is damaged: {error}") from None
