"""How the service's processes and threads start, share the machine and end, even when a parent is killed outright."""

import ctypes
import fcntl
import gc
import logging
import multiprocessing
import multiprocessing.util
import os
import platform
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

logger = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MARK = "nearplane.lock"
_MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By the controller's name, in cgroup v2 and v1."""

Result = TypeVar("Result")


@contextmanager
def loading() -> Iterator[None]:
    """Pause the garbage collector while making what lives as long as the process, such as modules.

    It would take a third of the time to go through them, and then pause requests to do so again.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """Make glibc keep freed memory, or each request would lose a fifth of its time to page faults."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_M_TRIM_THRESHOLD, 64), (_M_TOP_PAD, 16), (_M_MMAP_THRESHOLD, 8)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def follow_parent(stop: Callable[[], object]) -> None:
    """Call `stop`, from another thread, once the parent is gone or has closed this one's standard input."""

    def watch() -> None:
        if (parent := multiprocessing.parent_process()) is not None:
            parent.join()
        else:
            while os.read(0, 1024):
                pass
        stop()

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()


def become_background_child() -> None:
    """Make this process end with its parent, leave Ctrl-C to it, and yield its core to those that answer requests."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(lambda: os._exit(1))
    os.nice(5)


def repeat(title: str, work: Callable[[], None], seconds: float, stopping: threading.Event) -> None:
    """Start a thread that calls `work` after each pause of `seconds`. A call that fails is only logged."""

    def keep() -> None:
        while not stopping.wait(seconds):
            try:
                work()
            except Exception as error:
                logger.warning("the %s was put off: %s", title, str(error).partition("\n")[0])

    threading.Thread(target=keep, name=title, daemon=True).start()


def usable_memory(root: Path = Path("/")) -> int:
    """Return the bytes of memory that the machine has, or the lowest limit of this process's control groups.

    psutil reports only the host's memory, even in a container.
    """
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if name := _MEMORY_LIMIT_FILES.get(controller):
            for folder in (Path(f".{group}"), *Path(f".{group}").parents):
                # A container sees only some of the folders, and a group without a limit says `max`.
                with suppress(OSError, ValueError):
                    limits.append(int((root / "sys/fs/cgroup" / controller / folder / name).read_text()))
    return min(limits)


@cache
def own_folder() -> Path:
    """Return this process's temporary folder, where multiprocessing keeps its sockets.

    A killed process can't remove it, so it is locked until any exit, for a later process to see that it is abandoned.
    """
    remove_abandoned()
    folder = Path(multiprocessing.util.get_temp_dir())
    descriptor, name = tempfile.mkstemp(dir=folder)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    Path(name).rename(folder / _MARK)
    return folder


def remove_abandoned() -> None:
    """Remove the folders of processes that have died. Those of other programs lack the mark."""
    for mark in Path(tempfile.gettempdir()).glob(f"pymp-*/{_MARK}"):
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.geteuid():
                with mark.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(mark.parent)


class SingleFlight(Generic[Result]):
    """Work that many callers wait for is done once, so a store that hangs holds a thread for each key, not caller."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(256, name)
        self._under_way: dict[Hashable, Future[Result]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._under_way

    def start(self, key: Hashable, work: Callable[[], Result]) -> Future[Result]:
        """Start the work, or join what is under way for the key. A caller who gives up cancels nothing."""
        ours: Future[Result] = Future()
        ours.set_running_or_notify_cancel()
        if (outcome := self._under_way.setdefault(key, ours)) is ours:
            self._threads.submit(self._run, key, work)
        return outcome

    def _run(self, key: Hashable, work: Callable[[], Result]) -> None:
        try:
            result = work()
        except BaseException as error:
            self._under_way.pop(key).set_exception(error)
        else:
            self._under_way.pop(key).set_result(result)
