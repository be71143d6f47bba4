import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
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


def test_a_lower_limit_on_memory_is_kept():
    script = """
import asyncio, functools, resource
from nearplane_service.platform.isolation import Isolation, Limits
resource.setrlimit(resource.RLIMIT_DATA, (8 * 10**9, 8 * 10**9))
task = functools.partial(resource.getrlimit, resource.RLIMIT_DATA)
print(*asyncio.run(Isolation(Limits(), []).run(task, functools.partial(asyncio.sleep, 0))))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"8000000000"] * 2


def test_short_tasks_pass_long_ones_and_the_others_start_again_in_their_turn(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    start_forkserver()
    isolation, gate = Isolation(Limits(), []), tmp_path / "gate"
    wait = "while not gate.exists(): time.sleep(0.05)"

    def start(code, **names):
        task = partial(exec, f"import time\n{code}", names)
        return asyncio.create_task(isolation.run(task, partial(asyncio.sleep, 0)))

    async def scene(files):
        long = [start(wait, gate=gate) for _ in range(2)]
        long += [start(f"file.write(b' once'); file.flush()\n{wait}", gate=gate, file=file) for file in files]
        await asyncio.wait_for(start("pass"), 60)
        assert not any(task.done() for task in long)
        gate.touch()
        await asyncio.gather(*long)

    with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second:
        first.write(b"written")
        asyncio.run(scene([first, second]))
        assert [os.pread(file.fileno(), 100, 0) for file in (first, second)] == [b"written once", b" once"]
