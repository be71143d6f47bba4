"""Zips and compressed files. A member's path is only ever a name, and nothing is written under it."""

import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from nearplane_service.platform.errors import Unreadable, naming, quote
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.tables.table import reporting_damage

ZIP = b"PK\x03\x04"
EMPTY_ZIP = b"PK\x05\x06"

_LABELS = ".nearplane/labels"
_OF_WORKBOOKS = {"[Content_Types].xml", "xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|Icon\r|(eh)?Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information"
    r"|.*:Zone\.Identifier|(README|LICEN[CS]E)(\.(txt|md))?",
    re.IGNORECASE | re.DOTALL,
)
_DEEPEST = 3
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_reporting_damage = partial(reporting_damage, "the zip or workbook is damaged", *_DAMAGE)

_START = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)")
_MODULES = {"gzip": gzip, "bzip2": bz2, "xz": lzma}


def pack(files: Sequence[tuple[str, IO[bytes]]], labels: IO[bytes] | None, target: IO[bytes]) -> None:
    """Write files into one zip. The same files give the same bytes, so that a repeated request is known as one."""
    seen: Counter[str] = Counter()
    entries = [] if labels is None else [(_LABELS, labels)]
    for given, file in files:
        name = tidy_path(given)
        seen[name] += 1
        entries.append((name if seen[name] == 1 else f"{name} ({seen[name]})", file))
    with zipfile.ZipFile(target, "w") as archive:
        for name, file in entries:
            file.seek(0)
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                shutil.copyfileobj(file, member)
    target.flush()


def tidy_path(path: str) -> str:
    """Give one spelling of a path. macOS takes accents apart, and Windows may write backslashes."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path[-1000:]).replace("\0", ""))
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "file"


def is_archive(file: IO[bytes]) -> bool:
    """Tell whether a file is a zip other than a workbook."""
    file.seek(0)
    if file.read(4) not in (ZIP, EMPTY_ZIP):
        return False
    with _reporting_damage(), zipfile.ZipFile(file) as archive:
        return _OF_WORKBOOKS.isdisjoint(archive.namelist())


@dataclass(frozen=True)
class Member:
    """Where a file lies among those that were unpacked."""

    name: str
    start: int
    size: int


class Archive:
    """The files of a zip and of the zips in it, unpacked end to end into `store`, whose size the limit bounds."""

    def __init__(self, file: IO[bytes], store: IO[bytes], limits: Limits) -> None:
        self._store = store
        self._limits = limits
        self._unpacked = 0
        self.members: list[Member] = []
        self.labels: Member | None = None
        self._labels_mark: tuple[int, int] | None = None
        self._add_zip(file, "", 1)
        if not self.members:
            raise Unreadable("unreadable_file", "there is no file to read; hidden files and a system's own don't count")

    @contextmanager
    def open(self, member: Member) -> Iterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(16 * MEGABYTE) as file:
            self._store.seek(member.start)
            while left := member.size - file.tell():
                file.write(self._store.read(min(left, MEGABYTE)))
            yield file

    def _add_zip(self, file: IO[bytes], prefix: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise Unreadable("unreadable_file", f"zips lie within zips more than {_DEEPEST} deep")
        with _reporting_damage(), zipfile.ZipFile(file) as archive:
            entries = {entry: _name_of(entry) for entry in archive.infolist() if entry.filename[-1:] not in "/\\"}
            if depth == 1 and (labels := archive.NameToInfo.get(_LABELS)):
                self._labels_mark = labels.CRC, labels.file_size
                with naming("labels_file"), self._extract(archive, labels) as content:
                    self.labels = self._keep("labels_file", content)
            # The table of labels often lies in the folder that it describes.
            wanted = {
                entry: name
                for entry, name in entries.items()
                if not any(map(_CLUTTER.fullmatch, name.split("/")))
                and (entry.CRC, entry.file_size) != self._labels_mark
            }
            self._limits.check_unpacked(self._unpacked + sum(entry.file_size for entry in wanted))
            for entry, name in wanted.items():
                with naming(quote(name)), self._extract(archive, entry) as content:
                    if not is_archive(content):
                        self.members.append(self._keep(prefix + name, content))
                    else:
                        folder = f"{PurePosixPath(name).with_suffix('')}/" if len(wanted) > 1 else ""
                        self._add_zip(content, prefix + folder, depth + 1)

    @contextmanager
    def _extract(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        """Unpack an entry.

        zipfile stops at the size that an entry states, but only these two methods expand a little at a time.
        """
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable(
                "unreadable_file", "it has a password or an unusual compression; zip it with Deflate alone"
            )
        self._unpacked += entry.file_size
        self._limits.check_unpacked(self._unpacked)
        if entry.header_offset < 0:
            raise Unreadable("unreadable_file", "the zip is damaged: its start is missing")
        with tempfile.SpooledTemporaryFile(16 * MEGABYTE) as stored:
            with _reporting_damage(), archive.open(entry) as packed:
                shutil.copyfileobj(packed, stored)
            with decompressed(stored, self._limits, self._unpacked) as content:
                self._unpacked += 0 if content is stored else content.tell()
                yield content

    def _keep(self, name: str, content: IO[bytes]) -> Member:
        start = self._store.tell()
        content.seek(0)
        shutil.copyfileobj(content, self._store)
        return Member(name, start, self._store.tell() - start)


def _name_of(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return tidy_path(name)


def compression_of(file: IO[bytes]) -> str | None:
    file.seek(0)
    found = _START.match(file.read(10))
    return found.lastgroup if found else None


@contextmanager
def decompressed(file: IO[bytes], limits: Limits, before: int = 0) -> Iterator[IO[bytes]]:
    """Give the file itself, unless it is compressed. `before` bytes of the same upload have been unpacked already."""
    if (compression := compression_of(file)) is None:
        yield file
        return
    file.seek(0)
    guard = reporting_damage(f"the {compression} file is damaged", OSError, EOFError, zlib.error, lzma.LZMAError)
    with _MODULES[compression].open(file, "rb") as packed, tempfile.TemporaryFile() as target:
        # Only the reading is guarded, as a full disk is no fault of the file's.
        while chunk := guard(packed.read)(MEGABYTE):
            limits.check_unpacked(before + target.tell() + len(chunk))
            target.write(chunk)
        yield target
