"""Setting a process up to start and to answer quickly."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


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
