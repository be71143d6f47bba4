"""How a process of the service starts, shares the machine and ends, even when its parent is killed outright."""

import ctypes
import fcntl
import gc
import multiprocessing
import multiprocessing.util
import os
import platform
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MARK = "nearplane.lock"


@contextmanager
def loading() -> Iterator[None]:
    """For making what lives as long as the process, such as modules.

    The garbage collector would take a third of the time to go through them, and then pause requests to do so again.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """glibc would return a request's arrays to the kernel, and the next would lose a fifth of its time to faults."""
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


def give_way() -> None:
    """Let this process wait whenever one that answers requests wants its core."""
    os.nice(5)


@cache
def own_folder() -> Path:
    """multiprocessing keeps its sockets there, and removes it on an ordinary exit. It is locked until any exit."""
    remove_abandoned()
    folder = Path(multiprocessing.util.get_temp_dir())
    descriptor, name = tempfile.mkstemp(dir=folder)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    Path(name).rename(folder / _MARK)
    return folder


def remove_abandoned() -> None:
    """Those of other programs lack the mark."""
    for mark in Path(tempfile.gettempdir()).glob(f"pymp-*/{_MARK}"):
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.geteuid():
                with mark.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(mark.parent)
