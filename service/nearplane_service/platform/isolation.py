"""Heavy reading and writing, each piece in a process of its own.

In a thread it would hold the interpreter's lock against the event loop, and keep the memory that it had used. A
process also ends when its client leaves, and a file that exhausts it takes nothing else down.
"""

import asyncio
import io
import math
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import DupFd
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from nearplane.errors import NearplaneError
from nearplane_service.platform.errors import TooLarge, Unavailable
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.platform.processes import follow_parent, give_way, keep_freed_memory

Result = TypeVar("Result")

_SHORT_BYTES = 16 * MEGABYTE
_SHORT_SECONDS = 2.0


def _too_large() -> TooLarge:
    return TooLarge("too_much_memory", "reading the data takes more memory than it is allowed; send it in parts")


class _Pickler(pickle.Pickler):
    """Lets open files cross to the other process. They have no names, so that no crash leaves one behind."""

    def __init__(self, target: io.BytesIO) -> None:
        super().__init__(target)
        self.descriptors: list[int] = []

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, io.BufferedRandom | SpooledTemporaryFile):
            return None
        self.descriptors.append(value.fileno())
        value.flush()
        return len(self.descriptors) - 1


class _Descriptor:
    def __init__(self, number: int) -> None:
        self._number = number

    def __reduce__(self) -> tuple[Callable[[Any], int], tuple[object]]:
        return _detach, (DupFd(self._number),)


def _detach(duplicate: Any) -> int:
    return int(duplicate.detach())


def _run(task: bytes, descriptors: list[int], memory: int, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(lambda: os._exit(1))
    give_way()
    if sys.platform == "linux":
        if (inherited := resource.getrlimit(resource.RLIMIT_DATA)[0]) != resource.RLIM_INFINITY:
            memory = min(memory, inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    keep_freed_memory()
    files = [os.fdopen(descriptor, "r+b") for descriptor in descriptors]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return files[index]

    outcome: tuple[object, Exception | None]
    try:
        with threadpool_limits(1):
            outcome = Unpickler(io.BytesIO(task)).load()(), None
        for file in files:
            file.flush()
    except MemoryError:
        outcome = None, _too_large()
    except (NearplaneError, OSError) as error:
        outcome = None, error
    pipe.send(outcome)


class _Packed:
    """A task as it crosses to its process."""

    def __init__(self, task: Callable[[], object]) -> None:
        pickled = io.BytesIO()
        pickler = _Pickler(pickled)
        pickler.dump(task)
        self.content, self.descriptors = pickled.getvalue(), pickler.descriptors
        self.sizes = [os.fstat(descriptor).st_size for descriptor in self.descriptors]
        self._offsets = [os.lseek(descriptor, 0, os.SEEK_CUR) for descriptor in self.descriptors]

    def restore_files(self) -> None:
        for descriptor, size, offset in zip(self.descriptors, self.sizes, self._offsets, strict=True):
            os.ftruncate(descriptor, size)
            os.lseek(descriptor, offset, os.SEEK_SET)


class _NotShort(Exception):
    pass


class Isolation:
    """There is a reader for each core. While all are busy, two spare ones take the tasks that prove short."""

    def __init__(self, limits: Limits, preload: list[str]) -> None:
        """The processes are forked from one that has imported `preload`, and that starts on first use."""
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(preload)
        self._readers = asyncio.Semaphore(max(2, os.cpu_count() or 1))
        self._spare_readers = asyncio.Semaphore(2)
        self._memory = 2048 * MEGABYTE + 8 * limits.max_file_bytes

    async def run(self, task: Callable[[], Result], abandoned: Callable[[], Awaitable[bool]]) -> Result:
        """`task` must pickle, but for the temporary files in it, which it shares with the caller.

        It may be stopped and started again, so it must change nothing, but by adding to those files.
        """
        if self._readers.locked():
            async with self._spare_readers:
                packed = await asyncio.to_thread(_Packed, task)
                # Size alone doesn't tell: a small file may unpack to millions of rows, or meet a large model.
                if sum(packed.sizes) <= _SHORT_BYTES:
                    try:
                        return await self._run(packed, abandoned, _SHORT_SECONDS)  # type: ignore[no-any-return]
                    except _NotShort:
                        await asyncio.to_thread(packed.restore_files)
                del packed
        async with self._readers:
            return await self._run(await asyncio.to_thread(_Packed, task), abandoned)  # type: ignore[no-any-return]

    async def _run(self, task: _Packed, abandoned: Callable[[], Awaitable[bool]], seconds: float = math.inf) -> Any:
        ours, theirs = self._context.Pipe(duplex=False)
        with ours:
            process = await asyncio.to_thread(self._start, task, theirs)
            deadline = time.monotonic() + seconds
            try:
                while not await asyncio.to_thread(ours.poll, 0.25):
                    if await abandoned():
                        raise Unavailable("abandoned", "the client left before the answer was ready")
                    if time.monotonic() > deadline:
                        raise _NotShort
                result, error = await asyncio.to_thread(ours.recv)
            except EOFError:
                await asyncio.to_thread(process.join)
                # Compiled readers abort where Python would raise MemoryError.
                if process.exitcode in (-signal.SIGABRT, -signal.SIGKILL):
                    raise _too_large() from None
                raise RuntimeError(f"the reading process ended with status {process.exitcode}") from None
            finally:
                process.kill()
                await asyncio.to_thread(process.join)
        if error is not None:
            raise error
        return result

    def _start(self, task: _Packed, pipe: Connection) -> multiprocessing.process.BaseProcess:
        descriptors = list(map(_Descriptor, task.descriptors))
        process = self._context.Process(target=_run, args=(task.content, descriptors, self._memory, pipe))
        with pipe:
            process.start()
        return process
