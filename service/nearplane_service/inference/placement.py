"""Where work runs, which its size decides before it starts: in a thread, or in a process of its own if it is heavy."""

import os

from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import JsonRows, Upload
from nearplane_service.tables.files import is_small_text
from nearplane_service.tables.formats.delimited import SMALL_TEXT

LONG_BODY = 2 * MEGABYTE
"""Parsing more JSON than this would hold the interpreter's lock for too long."""

HEAVY_WORK = 10**9
"""In the units of `Served.cost`. It takes some tenths of a second."""


def is_heavy(data: Upload | JsonRows, served: Served | None = None, times: int = 1) -> bool:
    """Tell whether reading the data, and classifying it so many `times` with `served`, may take long."""
    if isinstance(data, Upload):
        if not is_small_text(data.file, SMALL_TEXT):
            return True
        size = data.file.seek(0, os.SEEK_END)
    elif isinstance(data.body, bytes):
        size = len(data.body)
    else:
        return True
    # A value takes two bytes at the least.
    return served is not None and (1 + size // (2 * int(served.model.used.sum()))) * served.cost * times > HEAVY_WORK
