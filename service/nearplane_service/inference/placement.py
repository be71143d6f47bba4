"""Where work runs: on the event loop, in a thread or in a process, by how much of it there is."""

import asyncio
import math
import os
import tempfile
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from enum import IntEnum
from functools import partial
from typing import IO, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread

from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.files import is_small_text
from nearplane_service.tables.formats.delimited import SMALL_TEXT


class Place(IntEnum):
    LOOP = 0
    THREAD = 1
    PROCESS = 2


class Capacity(NamedTuple):
    """What one place takes on. `reads` counts, for each row, the bytes that the model's arithmetic goes through."""

    body_bytes: float
    distances: float
    reads: float


CAPACITY = {
    # Up to here, a thread would cost more than the work.
    Place.LOOP: Capacity(16 * 1024, 4000, 16 * MEGABYTE),
    Place.THREAD: Capacity(2 * MEGABYTE, 300_000, 8192 * MEGABYTE),
    Place.PROCESS: Capacity(math.inf, math.inf, math.inf),
}
_READS_PER_OPERATION = 16

Result = TypeVar("Result")
Send = Callable[[bytes], object]
Abandoned = Callable[[], Awaitable[bool]]
"""Whether the caller has left."""

Writer = Callable[[Place, Send], Result | Place]
"""Is told where it runs. If its work proves too much for there, it sends nothing and returns the place it needs."""


def _place_for(body_bytes: int, distances: int, reads: int) -> Place:
    for place, most in CAPACITY.items():
        if body_bytes <= most.body_bytes and distances <= most.distances and reads <= most.reads:
            return place
    return Place.PROCESS


def place_for_body(size: int) -> Place:
    return _place_for(size, 0, 0)


def place_for_rows(rows: int, served: Served) -> Place:
    reads = _READS_PER_OPERATION * served.model.cost
    return _place_for(0, rows * len(served.model.unit_classes), rows * reads)


def place_for_describing(served: Served) -> Place:
    """For writing its arrays as JSON, which holds the interpreter's lock throughout."""
    return max(Place.THREAD, place_for_body(served.classifying_bytes))


def place_for_reading(*data: IO[bytes] | Upload) -> Place:
    """For JSON bodies and table files: a thread if reading them is sure to be quick, or else a process."""
    quick = (
        is_small_text(item.file, SMALL_TEXT)
        if isinstance(item, Upload)
        else place_for_body(item.seek(0, os.SEEK_END)) < Place.PROCESS
        for item in data
    )
    return Place.THREAD if all(quick) else Place.PROCESS


def place_for_file(upload: Upload, served: Served) -> Place:
    """For reading and classifying it. A value takes two bytes at the least."""
    most_rows = upload.file.seek(0, os.SEEK_END) // (2 * int(served.model.used.sum()))
    return max(place_for_reading(upload), place_for_rows(most_rows, served))


class Runner:
    def __init__(self, isolation: Isolation) -> None:
        self._isolation = isolation
        # One can be in numpy while the other has the interpreter's lock. More would only take that from the event loop.
        self._writers = ThreadPoolExecutor(2, "classifier")
        self._readers = CapacityLimiter(40)

    async def run(self, task: Callable[[], Result], place: Place, abandoned: Abandoned) -> Result:
        """Off the event loop."""
        if place is Place.PROCESS:
            return await self._isolation.run(task, abandoned)
        return await to_thread.run_sync(task, limiter=self._readers)

    async def write(
        self, writer: Writer[Result], place: Place, abandoned: Abandoned
    ) -> tuple[bytes | IO[bytes], Result]:
        """What it sent and what it returned, in `place` or else wherever it asks for."""
        pieces: list[bytes] = []
        while place is not Place.PROCESS:
            if place is Place.LOOP:
                outcome = writer(place, pieces.append)
            else:
                outcome = await asyncio.get_running_loop().run_in_executor(self._writers, writer, place, pieces.append)
            if not isinstance(outcome, Place):
                return b"".join(pieces), outcome
            place = outcome
        file, outcome = await self.write_to_disk(partial(writer, place), place, abandoned)
        assert not isinstance(outcome, Place)
        return file, outcome

    async def write_to_disk(
        self, write: Callable[[Send], Result], place: Place, abandoned: Abandoned
    ) -> tuple[IO[bytes], Result]:
        """The caller closes the file."""
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            result = await self.run(partial(_write_to, write, file), place, abandoned)
            on_failure.pop_all()
        return file, result


def _write_to(write: Callable[[Send], Result], file: IO[bytes]) -> Result:
    return write(file.write)
