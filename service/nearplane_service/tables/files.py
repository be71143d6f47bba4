"""Opening a user's file as a table. Its content decides the format, whatever its name or media type."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice
from typing import IO

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import BelowLimit, Reading
from nearplane_service.tables.formats.archive import (
    ZIP,
    Archive,
    Member,
    compression_of,
    expand,
    is_archive,
    naming,
    tidy_path,
)
from nearplane_service.tables.formats.arff import ArffGrid, is_arff
from nearplane_service.tables.formats.delimited import DelimitedGrid
from nearplane_service.tables.formats.json_rows import JsonLinesTable, read_document
from nearplane_service.tables.formats.orange import as_orange
from nearplane_service.tables.formats.spectra.reader import is_instrument_file, read_spectra
from nearplane_service.tables.formats.spectra.spectra import Spectra
from nearplane_service.tables.formats.spectra.xy import Text
from nearplane_service.tables.formats.text import TextFile, refuse_foreign
from nearplane_service.tables.formats.workbook import WorkbookGrid
from nearplane_service.tables.joined import Gathering, read_labels
from nearplane_service.tables.layout.grid import Grid
from nearplane_service.tables.layout.gridded import GriddedTable
from nearplane_service.tables.layout.transposed import TransposedGrid, refuse_features_in_rows
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table

# With the first byte of a page, so that a CSV file may have a first column named PAR1.
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")

_REMARK = re.compile(r"\s*(#|//|/\*)")
_JSON_ARRAY = re.compile(r"\s*\[\s*[\[{]")
# An object that spreads over lines, or is the only line and starts with an array or an object.
_JSON_OBJECT = re.compile(r'\s*\{(\s*\n\s*"|\s*"([^"\\]|\\.)*+"\s*:\s*[\[{][^\r\n]*+\s*$)')
_JSON_LINES = re.compile(r'\s*(\{\s*["}]|\[\s*(["0-9-]|null|true|false)[^\n]*,[^\n]*\]\s*(\n|$))')


def is_small_text(file: IO[bytes], size: int) -> bool:
    """Whether reading a file is sure to be quick: it is no larger than `size`, and nothing in it is packed."""
    start = _start(file)
    packed = start.startswith((_PARQUET, *_WORKBOOKS)) or is_instrument_file(start) or compression_of(file)
    return file.seek(0, os.SEEK_END) <= size and not packed


@contextmanager
def open_table(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    signature: Signature | None = None,
    byte_limit: int | None = None,
    name: str | None = None,
    resample: bool = False,
) -> Iterator[Table]:
    """A `signature` helps to recognise the header. With `byte_limit`, the table may end that far into the file.

    `name` is the file's own. With `resample`, spectra on several axes are brought onto that of the signature.
    """
    gathering, name = Gathering(limits, signature, resample), tidy_path(name or "")
    with ExitStack() as files:
        if compression := compression_of(file):
            packed, file = file, files.enter_context(tempfile.TemporaryFile())
            expand(packed, compression, file, limits)
        if is_archive(file):
            archive = Archive(file, files.enter_context(tempfile.TemporaryFile()), limits)
            table = _join(archive, gathering, options, limits, signature, byte_limit)
        else:
            with naming(name) if options.asks_for_spectra or is_instrument_file(_start(file)) else nullcontext():
                spectra = _read_spectra(file, options, limits, _expect(signature))
            if spectra and signature and not (options.asks_for_spectra or resample):
                _refuse_sideways_table(spectra[0], signature)
            gathering.add_spectra(name, spectra)
            table = gathering.join() if spectra else _open(file, options, limits, signature, byte_limit)
        assert table.reading is not None
        missing, below_limit = _gaps(options, signature)
        table.reading = replace(table.reading, missing=missing, below_limit=below_limit)
        try:
            yield table
        except NearplaneError as error:
            raise table.explain(error) from None


def _gaps(options: ReadOptions, signature: Signature | None) -> tuple[tuple[str, ...], BelowLimit | None]:
    """A model's own stand beside those that are given."""
    trained = (signature and signature.reading) or Reading("csv")
    return tuple(dict.fromkeys((*trained.missing, *options.missing))), options.below_limit or trained.below_limit


def _join(
    archive: Archive,
    gathering: Gathering,
    options: ReadOptions,
    limits: Limits,
    signature: Signature | None,
    byte_limit: int | None,
) -> Table:
    @contextmanager
    def open_member(member: Member) -> Iterator[Table]:
        with archive.open(member) as file:
            yield _open(file, options, limits, signature, byte_limit)

    labels = None
    if archive.labels is not None:
        with naming("labels_file"), archive.open(archive.labels) as file:
            table = _open(file, ReadOptions(header=True), limits, None, None)
            labels = read_labels(table, [member.name for member in archive.members])
    first = archive.members[0].start
    members = [member for member in archive.members if byte_limit is None or member.start - first <= byte_limit]

    def spectra_of(member: Member, text: Text) -> list[Spectra]:
        with archive.open(member) as file, naming(member.name):
            return _read_spectra(file, options, limits, text)

    # Beside one clear spectrum, a doubtful or a damaged one is read as a spectrum too.
    text = _expect(signature)
    if signature is None and any(spectra_of(member, "either") for member in members):
        text = "spectrum"
    for member in members:
        spectra = spectra_of(member, text)
        with naming(member.name):
            if spectra:
                gathering.add_spectra(member.name, spectra)
            else:
                gathering.add_table(member.name, partial(open_member, member))
    table = gathering.join(labels)
    table.cut = len(members) < len(archive.members)
    return table


def _expect(signature: Signature | None) -> Text:
    """A model of many wavelengths can make nothing of two columns as a table."""
    return "spectrum" if signature and signature.axis and len(signature.axis.places) > 4 else "table"


def _refuse_sideways_table(spectra: Spectra, signature: Signature) -> None:
    """A plain table with the columns of a training table down its side is not transposed unasked."""
    plain = spectra.reading.format == "xy" and spectra.reading.skipped_rows == 1 and not spectra.warnings
    if plain and signature.reading and not signature.reading.files and set(spectra.x) <= signature.loose_names:
        refuse_features_in_rows([[str(place).removesuffix(".0")] for place in spectra.x], signature)


def _read_spectra(file: IO[bytes], options: ReadOptions, limits: Limits, text: Text) -> list[Spectra]:
    start = _start(file)
    if start.startswith((_PARQUET, *_WORKBOOKS)):
        return []
    refuse_foreign(start)
    return read_spectra(file, start, options, limits, text)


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
        if is_arff(text):
            _refuse_grid_options(options)
            return GriddedTable(ArffGrid(text, limits), options, limits, signature, byte_limit)
        opening = "".join(islice(filter(str.strip, islice(text.lines(), options.skip_rows, None)), 2))
        _refuse_json_with_comments(text)
        if _JSON_ARRAY.match(opening) or _JSON_OBJECT.match(opening):
            _refuse_grid_options(options)
            return _open_json_document(file, text, limits)
        if _JSON_LINES.match(opening):
            _refuse_grid_options(options)
            return JsonLinesTable(text, limits, byte_limit)
        grid = DelimitedGrid(text, options, signature)
    if options.transpose:
        grid = TransposedGrid(grid, limits, signature, may_have_title=options.skip_rows is None)
    elif options.header is not False and options.header_rows in (None, 3):
        grid = as_orange(grid)
    return GriddedTable(grid, options, limits, signature, byte_limit)


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(2048)


def _refuse_grid_options(options: ReadOptions) -> None:
    if options.transpose:
        raise InvalidInput("invalid_request", "only a text table or a workbook can be transposed")
    if options.skip_rows or (options.header_rows or 1) > 1:
        name = "skip_rows" if options.skip_rows else "header_rows"
        raise InvalidInput("invalid_request", f"`{name}` is only for a text table or a workbook")


def _refuse_json_with_comments(text: TextFile) -> None:
    """Read as a text table, it would be refused for its quotes, or even be taken."""
    lines = ((number, line) for number, line in enumerate(islice(text.lines(), 100), 1) if line.strip())
    first = next(lines, None)
    if first is None or not _REMARK.match(first[1]):
        return
    below = "".join(islice(dropwhile(_REMARK.match, (line for _, line in lines)), 2))
    if _JSON_ARRAY.match(below) or _JSON_LINES.match(below):
        raise Unreadable("invalid_json", f"line {first[0]} is a comment, which JSON doesn't allow; remove the comments")


def _open_json_document(file: IO[bytes], text: TextFile, limits: Limits) -> Table:
    if excess := limits.excess("max_json_bytes", size := file.seek(0, os.SEEK_END)):
        raise TooLarge("file_too_large", f"the JSON file has {size:,} bytes, {excess}; send it as JSON Lines")
    table = read_document(parse_json("".join(text.lines()).encode(errors="replace"), limits, "the file"), limits)
    table.reading = Reading("json", text.encoding)
    return table
