"""The one temporary folder that a process has, for what needs a name. No process can remove it when it is killed."""

import fcntl
import multiprocessing.util
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

_MARK = "nearplane.lock"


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
