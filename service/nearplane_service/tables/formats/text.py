"""A file's bytes as lines of text."""

import io
import os
from collections.abc import Generator, Iterator
from functools import partial
from typing import IO

import chardet

from nearplane.errors import Notice
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.limits import MEGABYTE, Limits

# Among all the code pages, a table's few accented letters would be guessed wrong more often than right.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_EXAMINED = 16 * MEGABYTE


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
                raise Unreadable(
                    "unreadable_file",
                    "the file is no workbook or Parquet file, and has bytes that text doesn't have, such as NUL; "
                    "if it is text, set `encoding`",
                )
            if encoding == "cp1252":
                detail = "the file is not UTF-8, and was read as cp1252; if its letters look wrong, set `encoding`"
                self.warnings.append(Notice("encoding_assumed", detail))
        self.encoding = "utf-8" if encoding == "ascii" else encoding

    def lines(self) -> Iterator[str]:
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, encoding=self.encoding, newline="")
        number = 1
        try:
            for line in iter(partial(text.readline, self._longest_line), ""):
                if len(line) == self._longest_line:
                    raise TooLarge("line_too_long", f"line {number} has over {self._longest_line:,} characters")
                if not line.isascii():
                    # Some codecs, such as UTF-7, let half a surrogate pair through, which no answer could hold.
                    line.encode()
                yield line.removeprefix("\ufeff") if number == 1 else line
                number += 1
        except UnicodeError:
            raise Unreadable(
                "unreadable_file",
                f"the file is not {self.encoding} text, at or after line {number}; set `encoding`",
            ) from None
        finally:
            # Otherwise the wrapper would close the file, which the next pass reads again.
            if not text.closed:
                text.detach()

    def chunks(self, line: int, size: int) -> Generator[bytes | None]:
        """From a line on, whole lines of about `size` characters together, in UTF-8. None where `lines` may refuse."""
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, encoding=self.encoding, newline="")
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            for _ in range(line - 1):
                text.readline()
            while chunk := text.read(min(size, self._longest_line // 2)) + text.readline(self._longest_line):
                yield chunk.encode() if len(chunk) < self._longest_line else None
        except UnicodeError:
            yield None
        finally:
            if not text.closed:
                text.detach()

    def share_read(self) -> float:
        return self._file.tell() / self.size

    def is_past(self, size: int) -> bool:
        """Whether the pass under way has read beyond this many bytes. It reads a little ahead."""
        return self.size > size and self._file.tell() > size + io.DEFAULT_BUFFER_SIZE
