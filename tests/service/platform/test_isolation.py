import asyncio
import multiprocessing
import os
import signal
import time
from functools import partial

import pytest

from in_process import start_forkserver
from nearplane_service.platform.errors import TooLarge, Unavailable
from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.limits import Limits


def run(task, abandoned=False):
    async def ask():
        return abandoned

    start_forkserver()
    return asyncio.run(Isolation(Limits(), ["nearplane_service.platform.isolation"]).run(task, ask))


def test_a_task_runs_in_another_process():
    assert run(os.getpid) != os.getpid()


@pytest.mark.parametrize("task", [partial(bytearray, 10**12), partial(signal.raise_signal, signal.SIGKILL)])
def test_running_out_of_memory_is_a_refusal(task):
    with pytest.raises(TooLarge, match="more memory"):
        run(task)


def test_a_task_ends_when_its_client_leaves():
    with pytest.raises(Unavailable, match="client left"):
        run(partial(time.sleep, 600), abandoned=True)
    assert not multiprocessing.active_children()
