"""One file, compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import re
import zlib
from typing import IO

from nearplane_service.platform.errors import Unreadable
from nearplane_service.platform.limits import MEGABYTE, Limits

_START = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)")
_MODULES = {"gzip": gzip, "bzip2": bz2, "xz": lzma}


def compression_of(file: IO[bytes]) -> str | None:
    file.seek(0)
    found = _START.match(file.read(10))
    return found.lastgroup if found else None


def expand(file: IO[bytes], compression: str, target: IO[bytes], limits: Limits, before: int = 0) -> None:
    """`before` bytes of the same upload have been unpacked already."""
    file.seek(0)
    with _MODULES[compression].open(file, "rb") as packed:
        while True:
            try:
                chunk = packed.read(MEGABYTE)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise Unreadable("unreadable_file", f"the {compression} file is damaged: {error}") from None
            if not chunk:
                return
            limits.check_unpacked(before + target.tell() + len(chunk))
            target.write(chunk)
