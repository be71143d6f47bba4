"""Heavy reading and writing, each task in a process of its own: a reader.

In a thread it would hold the interpreter's lock against the event loop, and keep the memory that it had used. A
process also ends when its client leaves, and a file that exhausts it takes nothing else down.
"""

import asyncio
import io
import multiprocessing
import os
import pickle
import resource
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, nullcontext
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import DupFd, ForkingPickler
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

import joblib
import psutil
from anyio import CapacityLimiter, to_thread
from threadpoolctl import threadpool_limits

from nearplane.errors import NearplaneError
from nearplane_service.platform.errors import TooLarge, Unavailable
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.platform.processes import become_background_child, keep_freed_memory
from nearplane_service.platform.settings import Settings, memory_for_work

Result = TypeVar("Result")
Abandoned = Callable[[], Awaitable[bool]]
"""Whether the caller has left."""

_FILES = (io.BufferedRandom, SpooledTemporaryFile)
_REOPENED = ExitStack()
"""In a reader, its files. They are closed before it answers, so that all that it wrote is in them."""
_SMALL_FILES = 16 * MEGABYTE
_AMPLE_MEMORY = 4096 * MEGABYTE
"""Rather than give each reader less than this, there are fewer: to wait is better than to be refused."""


def size_readers(settings: Settings, cores: int, memory: int) -> tuple[int, int]:
    """Return how many readers one HTTP process has, and the bytes that each may take of the `memory` for all."""
    share, most = memory // settings.processes, 2048 * MEGABYTE + 8 * settings.max_file_bytes
    readers = max(2, min(cores + 1, share // min(most, _AMPLE_MEMORY)))
    return readers, min(most, share // readers)


class Isolation:
    """Tasks with large files get all readers but one, so that a small file never waits for them."""

    def __init__(self, settings: Settings, preload: list[str]) -> None:
        """The readers are forked from a process that has imported `preload`, and that starts on first use."""
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(preload)
        for kind in _FILES:
            ForkingPickler.register(kind, _share)
        readers, self._memory = size_readers(settings, joblib.cpu_count(), memory_for_work())
        self._readers, self._all_but_one = asyncio.Semaphore(readers), asyncio.Semaphore(readers - 1)
        self._threads = CapacityLimiter(40)

    async def run(self, task: Callable[[], Result], abandoned: Abandoned, heavy: bool = True) -> Result:
        """Return what `task` does. A heavy one must pickle, but for its temporary files, which both processes share."""
        if not heavy:
            return await to_thread.run_sync(task, limiter=self._threads)
        skips_the_line = self._all_but_one.locked() and await asyncio.to_thread(_file_bytes, task) <= _SMALL_FILES
        async with nullcontext() if skips_the_line else self._all_but_one, self._readers:
            ours, theirs = self._context.Pipe(duplex=False)
            with ours:
                try:
                    process = await asyncio.to_thread(self._start, task, theirs)
                # The reader, or the process that it is forked from, died as it was handed the task.
                except (EOFError, ConnectionError):
                    raise _killed() from None
                try:
                    while not await asyncio.to_thread(ours.poll, 0.25):
                        if await abandoned():
                            raise Unavailable("abandoned", "the client left before the answer was ready")
                    outcome: Result | Exception = await asyncio.to_thread(ours.recv)
                # A process that dies within its message gives an OSError.
                except (EOFError, OSError):
                    await asyncio.to_thread(process.join)
                    outcome = _explain_end(process.exitcode, self._memory)
                finally:
                    process.kill()
                    await asyncio.to_thread(process.join)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _start(self, task: Callable[[], object], pipe: Connection) -> BaseProcess:
        with pipe:
            process = self._context.Process(target=_run, args=(task, self._memory, pipe))
            process.start()
        return process


def _too_large(memory: int) -> TooLarge:
    detail = f"reading the data takes more memory than the {memory // MEGABYTE:,} MB allowed; send it in parts"
    return TooLarge("out_of_memory", detail)


def _killed() -> Unavailable:
    cause = "by an operator, or as the machine ran out of memory"
    return Unavailable("reader_killed", f"the process that read the data was killed, {cause}; try again")


def _explain_end(status: int | None, memory: int) -> Exception:
    """Return the error for a reader that gave no answer. Its own limit never kills it: an allocation fails instead."""
    # Compiled readers abort where Python would raise MemoryError.
    if status == -signal.SIGABRT:
        return _too_large(memory)
    if status in (1, -signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE):
        return RuntimeError(f"the reading process ended with status {status}")
    # Any other signal came from outside. The status is 255 if the process that it was forked from has gone too.
    return _killed()


def _share(file: IO[bytes]) -> tuple[Callable[[Any], object], tuple[object]]:
    """Pickle an open file by its descriptor. Temporary files have no names, so that no crash leaves one behind."""
    descriptor = file.fileno()
    file.flush()
    return _reopen, (DupFd(descriptor),)


def _reopen(duplicate: Any) -> object:
    return _REOPENED.enter_context(os.fdopen(duplicate.detach(), "r+b"))


def _file_bytes(task: Callable[[], object]) -> int:
    """Return the size of a task's files, which the pickler finds wherever they are in it."""
    pickler, files = pickle.Pickler(io.BytesIO()), list[IO[bytes]]()

    def note(file: IO[bytes]) -> tuple[type, tuple[()]]:
        files.append(file)
        return object, ()

    pickler.dispatch_table = dict.fromkeys(_FILES, note)
    pickler.dump(task)
    return sum(os.fstat(file.fileno()).st_size for file in files)


def _run(task: Callable[[], object], memory: int, pipe: Connection) -> None:
    become_background_child()
    if sys.platform == "linux":
        # What the process has at its start is shared with the one that it was forked from.
        limit = memory + psutil.Process().memory_info().data
        if (inherited := resource.getrlimit(resource.RLIMIT_DATA)[0]) != resource.RLIM_INFINITY:
            limit, memory = min(limit, inherited), min(memory, inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    keep_freed_memory()

    try:
        with _REOPENED, threadpool_limits(1):
            outcome = task()
    except MemoryError:
        outcome = _too_large(memory)
    except (NearplaneError, OSError) as error:
        outcome = error
    pipe.send(outcome)
