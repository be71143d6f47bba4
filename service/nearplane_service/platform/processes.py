"""Processes that end with the one that started them, even when that one is killed outright."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable

from nearplane_service.platform.settings import Settings


def start_follower(settings: Settings, module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Run a module that calls `follow_parent`. Closing its standard input ends it.

    It has a process group of its own, so that Ctrl-C reaches only the parent, which then ends it in good order.
    """
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | settings.as_environment(),
        process_group=0,
    )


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


def end_follower(process: subprocess.Popen[bytes], patience: float) -> None:
    assert process.stdin is not None
    process.stdin.close()
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
