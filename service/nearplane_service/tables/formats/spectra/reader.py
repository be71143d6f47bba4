"""Telling an instrument's file from a table, and reading it."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.formats.spectra.jcamp import is_jcamp, read_jcamp
from nearplane_service.tables.formats.spectra.opus import is_opus, read_opus
from nearplane_service.tables.formats.spectra.spc import is_spc, read_spc
from nearplane_service.tables.formats.spectra.spectra import Spectra
from nearplane_service.tables.formats.spectra.xy import Text, read_pairs
from nearplane_service.tables.formats.text import TextFile

_MENTIONS_AXIS = re.compile(rb"wave ?(length|number)", re.IGNORECASE)


def is_instrument_file(start: bytes) -> bool:
    return is_opus(start) or is_spc(start) or is_jcamp(start)


def read_spectra(file: IO[bytes], start: bytes, options: ReadOptions, limits: Limits, text: Text) -> list[Spectra]:
    """Empty for a table. `text` is what two columns of numbers are taken for, unless the options say."""
    found: list[Spectra] = []
    size = 0
    # A damaged number may overflow, which `Spectra` then refuses.
    with np.errstate(all="ignore"):
        for spectra in () if options.format == "table" else _read(file, start, options, limits, text):
            limits.check_unpacked(size := size + spectra.nbytes)
            found.append(spectra)
    return found


def _read(file: IO[bytes], start: bytes, options: ReadOptions, limits: Limits, text: Text) -> Iterator[Spectra]:
    file.seek(0)
    if is_opus(start):
        yield read_opus(file.read(), options.block, limits)
    elif is_spc(start):
        yield from read_spc(file.read(), limits)
    elif is_jcamp(start):
        yield from read_jcamp(file.read(), limits)
    elif not options.transpose and (options.asks_for_spectra or text != "table" or _MENTIONS_AXIS.search(start)):
        spectra = read_pairs(TextFile(file, options.encoding, limits), options, limits, text)
        yield from [spectra] if spectra else []
