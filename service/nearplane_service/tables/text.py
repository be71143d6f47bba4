"""A file's bytes as lines of text, and the formats that would pass for text but are refused by name."""

import io
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO

import chardet

from nearplane.errors import Notice
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.limits import MEGABYTE, Limits

# Among all the code pages, a table's few accented letters would be guessed wrong more often than right.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_EXAMINED = 16 * MEGABYTE

_READ = (
    "Tables are read from CSV and other text, xlsx, xls, ods, Parquet, JSON and ARFF, and spectra from text, "
    "JCAMP-DX, SPC, OPUS, OMNIC and ASD. Any of them may be in a zip, or compressed with gzip, bzip2 or xz"
)
_STARTS = {
    rb"(?s:.{257})ustar[\0 ][0 ][0\0]": "a tar archive",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>]|table[\s>]|\?xml ))": "HTML or XML",
}
_LIBSVM = re.compile(r"(?:[-+\w.,]+\s+)?(?:qid:[0-9]+\s+)?(?:[0-9]{1,9}:[-+0-9.eE]+\s+)*(?:#.*\s)?")
_NO_TIME_OF_DAY = re.compile(r"\s(?:[01]:|[0-9]+:(?![0-5][0-9]\s))\S+\s+[0-9]+:")


class TextFile:
    """Only one pass over the lines may be under way at a time."""

    def __init__(self, file: IO[bytes], encoding: str | None, limits: Limits) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self._longest_line = max(MEGABYTE, 1000 * limits.max_columns)
        self.warnings: list[Notice] = []
        if encoding is None:
            file.seek(0)
            start = file.read(_EXAMINED)
            found = chardet.detect(start, max_bytes=_EXAMINED, include_encodings=_ENCODINGS, compat_names=False)
            if (encoding := found["encoding"]) is None:
                is_wide = b"\0\0" not in start[:1000] and start.count(0) * 3 > len(start)
                remedy = "If it is UTF-16 text, set `encoding` to utf-16-le or utf-16-be" if is_wide else _READ
                raise Unreadable("unreadable_file", f"the file is in a binary format that is not read. {remedy}")
            if encoding == "cp1252":
                detail = "the file is not UTF-8, and was read as cp1252; if its letters look wrong, set `encoding`"
                self.warnings.append(Notice("encoding_assumed", detail))
        self.encoding = "utf-8" if encoding == "ascii" else encoding

    @contextmanager
    def _decoded(self) -> Iterator[IO[str]]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, encoding=self.encoding, newline="")
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        finally:
            # Otherwise the wrapper would close the file, which the next pass reads again.
            if not text.closed:
                text.detach()

    def lines(self) -> Iterator[str]:
        number = 1
        try:
            with self._decoded() as text:
                for line in iter(partial(text.readline, self._longest_line), ""):
                    if len(line) == self._longest_line:
                        raise TooLarge("file_too_large", f"line {number} has over {self._longest_line:,} characters")
                    if not line.isascii():
                        # Some codecs, such as UTF-7, let half a surrogate pair through, which no answer could hold.
                        line.encode()
                    yield line
                    number += 1
        except UnicodeError:
            detail = f"the file is not {self.encoding} text, at or after line {number}; set `encoding`"
            raise Unreadable("unreadable_file", detail) from None

    def chunks(self, line: int, size: int) -> Generator[bytes | None]:
        """Give whole lines of about `size` characters together, in UTF-8. None where `lines` may refuse."""
        try:
            with self._decoded() as text:
                for _ in range(line - 1):
                    text.readline()
                while chunk := text.read(min(size, self._longest_line // 2)) + text.readline(self._longest_line):
                    yield chunk.encode() if len(chunk) < self._longest_line else None
        except UnicodeError:
            yield None

    def is_past(self, size: int | None) -> bool:
        """Tell whether the pass under way has read beyond `size` bytes, if that is given. It reads a little ahead."""
        return size is not None and self.size > size and self._file.tell() > size + io.DEFAULT_BUFFER_SIZE


def refuse_foreign(start: bytes) -> None:
    for pattern, kind in _STARTS.items():
        if re.match(pattern, start):
            raise Unreadable("unreadable_file", f"the file is {kind}, which is not read. {_READ}")


def refuse_libsvm(lines: Sequence[str]) -> None:
    """Refuse lines of a label and pairs such as `3:0.5`. Times of day have that form too."""
    if all(_LIBSVM.fullmatch(line.strip() + " ") for line in lines) and any(map(_NO_TIME_OF_DAY.search, lines)):
        raise Unreadable(
            "unreadable_file",
            "the file is in LIBSVM's format, of index:value pairs, which is not read; "
            "load it with scikit-learn's load_svmlight_file, and save it as CSV",
        )
