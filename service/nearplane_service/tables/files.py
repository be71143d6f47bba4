"""Opening a user's file as a table. Its content decides the format, whatever its name or media type."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.errors import naming, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.formats.archive import (
    ZIP,
    Archive,
    Member,
    compression_of,
    decompressed,
    is_archive,
    tidy_path,
)
from nearplane_service.tables.formats.declared import ArffGrid, as_orange, is_arff
from nearplane_service.tables.formats.delimited import DelimitedGrid
from nearplane_service.tables.formats.json_rows import open_json
from nearplane_service.tables.formats.spectra.binary import READERS
from nearplane_service.tables.formats.spectra.jcamp import is_jcamp, read_jcamp
from nearplane_service.tables.formats.spectra.spectra import BlockChoice, Spectra
from nearplane_service.tables.formats.spectra.xy import Text, read_xy
from nearplane_service.tables.formats.workbook import WorkbookGrid
from nearplane_service.tables.joined import join_files, read_labels
from nearplane_service.tables.layout.grid import Grid
from nearplane_service.tables.layout.gridded import GriddedTable
from nearplane_service.tables.layout.transposed import TransposedGrid, refuse_features_in_rows
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Table, refuse_wide
from nearplane_service.tables.text import TextFile, refuse_foreign

# With the first byte of a page, so that a CSV file may have a first column named PAR1.
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_MENTIONS_AXIS = re.compile(rb"wave ?(length|number|\W)|wvl|>>>>>|\ndata ?=", re.IGNORECASE)


def is_small_text(file: IO[bytes], size: int) -> bool:
    """Tell whether reading a file is sure to be quick: it is no larger than `size`, and nothing in it is packed."""
    start = _start(file)
    packed = start.startswith((_PARQUET, *_WORKBOOKS)) or _is_instrument_file(start) or compression_of(file)
    return file.seek(0, os.SEEK_END) <= size and not packed


@contextmanager
def open_table(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    signature: Signature | None = None,
    byte_limit: int | None = None,
    name: str | None = None,
) -> Iterator[Table]:
    """Open a file, whose own `name` a spectrum keeps, as a table.

    A `signature` helps to recognise the header. With `byte_limit`, the table may end that far into the file.
    """
    opener = _Opener(options, limits, signature, byte_limit)
    with ExitStack() as files:
        file = files.enter_context(decompressed(file, limits))
        if is_archive(file):
            table = opener.join(Archive(file, files.enter_context(tempfile.TemporaryFile()), limits))
        else:
            table = opener.open_alone(file, tidy_path(name or ""))
        assert table.reading is not None
        # A model's own words for a missing value stand beside those that are given.
        trained = (signature and signature.reading) or Reading("csv")
        missing = tuple(dict.fromkeys((*trained.missing, *options.missing)))
        table.reading = replace(table.reading, missing=missing, below_limit=options.below_limit or trained.below_limit)
        try:
            yield table
        except NearplaneError as error:
            raise table.explain(error) from None


class _Opener:
    def __init__(
        self, options: ReadOptions, limits: Limits, signature: Signature | None = None, byte_limit: int | None = None
    ) -> None:
        self._options, self._limits, self._signature, self._byte_limit = options, limits, signature, byte_limit
        self._resample = options.resample or bool(signature and signature.resample)
        self._choice = BlockChoice(options.block, signature.reading.block if signature and signature.reading else None)
        # A model of many wavelengths can make nothing of two columns as a table.
        self._expected: Text = (
            "spectrum" if signature and signature.axis and len(signature.axis.places) > 4 else "table"
        )

    def open_alone(self, file: IO[bytes], name: str) -> Table:
        signature, asked = self._signature, self._options.asks_for_spectra
        with naming(quote(name)) if asked or _is_instrument_file(_start(file)) else nullcontext():
            spectra = self._read_spectra(file, name, self._expected)
        if not spectra:
            return self.open_table(file)
        if signature and not (asked or self._resample):
            _refuse_sideways_table(_start(file), spectra[0], signature)
        return join_files(spectra, None, self._limits, signature, self._resample)

    def join(self, archive: Archive) -> Table:
        @contextmanager
        def open_member(member: Member) -> Iterator[Table]:
            with archive.open(member) as file:
                yield self.open_table(file)

        def spectra_of(member: Member, text: Text, before: int = 0) -> list[Spectra]:
            with archive.open(member) as file, naming(quote(member.name)):
                return self._read_spectra(file, member.name, text, before)

        labels = None
        if archive.labels is not None:
            with naming("labels_file"), archive.open(archive.labels) as file:
                table = _Opener(ReadOptions(header=True), self._limits).open_table(file)
                labels = read_labels(table, [member.name for member in archive.members])
        first, limit = archive.members[0].start, self._byte_limit
        members = [member for member in archive.members if limit is None or member.start - first <= limit]
        # Beside one clear spectrum, a doubtful or a damaged one is read as a spectrum too.
        has_spectrum = self._signature is None and any(spectra_of(member, "either") for member in members)
        tables, size = list[Table](), 0
        for member in members:
            spectra = spectra_of(member, "spectrum" if has_spectrum else self._expected, size)
            tables += spectra or [_Reopened(member.name, partial(open_member, member))]
            size += sum(one.nbytes for one in spectra)
        table = join_files(tables, labels, self._limits, self._signature, self._resample)
        table.cut = len(members) < len(archive.members)
        return table

    def _read_spectra(self, file: IO[bytes], name: str, text: Text, before: int = 0) -> list[Spectra]:
        """Give a file's spectra, or none for a table. Those of other files have taken `before` bytes."""
        start, found = _start(file), []
        if start.startswith((_PARQUET, *_WORKBOOKS)):
            return []
        refuse_foreign(start)
        # A damaged number may overflow, which `Spectra` then refuses.
        with np.errstate(all="ignore"):
            for spectra in () if self._options.format == "table" else self._parse_spectra(file, start, text):
                self._limits.check_unpacked(before := before + spectra.nbytes)
                refuse_wide(len(spectra.x), self._limits)
                spectra.file = name
                found.append(spectra)
        return found

    def _parse_spectra(self, file: IO[bytes], start: bytes, text: Text) -> Iterator[Spectra]:
        options, limits = self._options, self._limits
        file.seek(0)
        if read := next((read for mark, read in READERS.items() if re.match(mark, start)), None):
            yield from read(file.read(), self._choice)
        elif is_jcamp(start):
            yield from read_jcamp(file.read(), self._choice, limits)
        elif not options.transpose and (options.asks_for_spectra or text != "table" or _MENTIONS_AXIS.search(start)):
            yield from read_xy(TextFile(file, options.encoding, limits), options, self._choice, limits, text)

    def open_table(self, file: IO[bytes]) -> Table:
        options, limits, signature = self._options, self._limits, self._signature
        source = self._open_format(file)
        if isinstance(source, Table) or source.declared:
            _refuse_grid_options(options)
        elif options.transpose:
            source = TransposedGrid(source, limits, signature, may_have_title=options.skip_rows is None)
        elif options.header is not False and options.header_rows in (None, 3):
            source = as_orange(source)
        if isinstance(source, Table):
            return source
        return GriddedTable(source, options, limits, signature, self._byte_limit)

    def _open_format(self, file: IO[bytes]) -> Table | Grid:
        start, options, limits = _start(file), self._options, self._limits
        if start.startswith(_WORKBOOKS):
            return WorkbookGrid(file, options, limits, self._signature.decimal if self._signature else None)
        if start.startswith(_PARQUET):
            # pyarrow is large, and most processes never need it.
            from nearplane_service.tables.formats.parquet import ParquetTable

            return ParquetTable(file, limits, self._byte_limit)
        text = TextFile(file, options.encoding, limits)
        if is_arff(text):
            return ArffGrid(text, limits)
        table = open_json(text, options.skip_rows, limits, self._byte_limit)
        return table or DelimitedGrid(text, options, self._signature)


class _Reopened(Table):
    """One file's table among several. It is opened for each pass, so that many files are never open at once."""

    def __init__(self, file: str, open_it: Callable[[], AbstractContextManager[Table]]) -> None:
        self.file, self._open = file, open_it
        with naming(quote(file)), open_it() as table:
            self.names, self.named, self.notation = table.names, table.named, table.notation
            self.reading, self.warnings, self.index_columns = table.reading, table.warnings, table.index_columns
            self.added_columns, self.category_columns = table.added_columns, table.category_columns

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        with self._open() as table:
            yield from table.blocks(columns)
            self.cut = table.cut


def _refuse_sideways_table(start: bytes, spectra: Spectra, signature: Signature) -> None:
    """Refuse a plain table with a training table's columns down its side: nothing is transposed unasked."""
    reading, header = spectra.reading, start.partition(b"\n")[0]
    plain = reading.format == "xy" and reading.skipped_rows == 1 and len(re.split(rb"[,;\t]", header)) <= 2
    if plain and signature.reading and not signature.reading.files and set(spectra.x) <= signature.loose_names:
        refuse_features_in_rows([[str(place).removesuffix(".0")] for place in spectra.x], signature)


def _is_instrument_file(start: bytes) -> bool:
    return is_jcamp(start) or any(re.match(mark, start) for mark in READERS)


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(4096)


def _refuse_grid_options(options: ReadOptions) -> None:
    if options.transpose:
        raise InvalidInput("invalid_request", "only a text table or a workbook can be transposed")
    if options.skip_rows or (options.header_rows or 1) > 1:
        name = "skip_rows" if options.skip_rows else "header_rows"
        raise InvalidInput("invalid_request", f"`{name}` is only for a text table or a workbook")
