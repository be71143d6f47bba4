"""Where work runs, which its size decides before it starts: in a thread, or in a process of its own if it is heavy."""

import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import JsonRows, Upload
from nearplane_service.tables.files import is_small_text
from nearplane_service.tables.formats.delimited import SMALL_TEXT

LONG_BODY = 2 * MEGABYTE
"""Parsing more JSON than this would hold the interpreter's lock for too long."""

HEAVY_WORK = 10**9
"""In the units of `Served.cost`. It takes some tenths of a second."""

Result = TypeVar("Result")
Abandoned = Callable[[], Awaitable[bool]]
"""Whether the caller has left."""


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


class Runner:
    def __init__(self, isolation: Isolation) -> None:
        self._isolation = isolation
        self._threads = CapacityLimiter(40)

    async def run(self, task: Callable[[], Result], heavy: bool, abandoned: Abandoned) -> Result:
        if heavy:
            return await self._isolation.run(task, abandoned)
        return await to_thread.run_sync(task, limiter=self._threads)
