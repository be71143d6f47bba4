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
from live import PATIENCE
from nearplane_service.platform.errors import TooLarge, Unavailable
from nearplane_service.platform.isolation import Isolation, size_readers
from nearplane_service.platform.settings import Settings

GB = 2**30


def run(task, abandoned=False):
    async def ask():
        return abandoned

    start_forkserver()
    return asyncio.run(Isolation(Settings(), ["nearplane_service.platform.isolation"]).run(task, ask))


def test_a_task_runs_in_another_process():
    assert run(os.getpid) != os.getpid()


@pytest.mark.parametrize("task", [partial(bytearray, 10**12), partial(signal.raise_signal, signal.SIGABRT)])
def test_running_out_of_memory_is_a_refusal(task):
    with pytest.raises(TooLarge, match="more memory"):
        run(task)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1])
def test_a_reader_that_is_killed_is_an_outage_and_not_the_fault_of_the_data(number):
    with pytest.raises(Unavailable, match="was killed"):
        run(partial(signal.raise_signal, number))


def test_so_is_one_that_is_killed_with_its_forkserver_or_before_it_has_its_task():
    script = """
import asyncio, functools, os
from nearplane_service.platform.isolation import Isolation, Settings, Unavailable

class Fatal:
    def __reduce__(self):
        return os._exit, (9,)

def ask(task):
    try:
        print(asyncio.run(isolation.run(task, functools.partial(asyncio.sleep, 0))))
    except Unavailable as error:
        print(error.code)

isolation = Isolation(Settings(), ["nearplane_service.platform.isolation"])
ask(functools.partial(exec, "import os; os.kill(os.getppid(), 9); os.kill(os.getpid(), 9)"))
os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
ask(functools.partial(abs, -1))
isolation._memory = [Fatal(), bytes(10**6), bytes(10**6 + 1)]
ask(os.getpid)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"reader_killed", b"1", b"reader_killed"]


@pytest.mark.parametrize(
    ("cores", "memory", "processes", "readers", "each"),
    [(2, 300, 1, 3, 10), (64, 3, 1, 2, 1.5), (8, 12, 1, 3, 4), (8, 48, 4, 3, 4), (1, 1, 4, 2, 0.125)],
)
def test_the_readers_of_all_processes_fit_the_cores_and_the_memory(cores, memory, processes, readers, each):
    assert size_readers(Settings(processes=processes), cores, memory * GB) == (readers, each * GB)
    assert processes * readers * each <= memory


def test_a_small_container_limits_each_reader_and_each_job(monkeypatch):
    monkeypatch.setattr("nearplane_service.platform.settings.usable_memory", lambda: GB // 2)
    assert Settings().job_memory_limit == 384 * 2**20
    assert len(run(partial(bytearray, 2**20))) == 2**20
    with pytest.raises(TooLarge, match="192 MB"):
        run(partial(bytearray, 300 * 2**20))


def test_a_task_ends_when_its_client_leaves():
    with pytest.raises(Unavailable, match="client left"):
        run(partial(time.sleep, 600), abandoned=True)
    assert not multiprocessing.active_children()


def test_a_lower_limit_on_memory_is_kept():
    script = """
import asyncio, functools, resource
from nearplane_service.platform.isolation import Isolation, Settings
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
task = functools.partial(resource.getrlimit, resource.RLIMIT_DATA)
print(*asyncio.run(Isolation(Settings(), []).run(task, functools.partial(asyncio.sleep, 0))))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1000000000"] * 2


def test_a_small_file_passes_large_ones_which_get_a_reader_for_each_core_of_the_quota(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    start_forkserver()
    isolation, gate = Isolation(Settings(), []), tmp_path / "gate"

    def start(code, file):
        task = partial(exec, f"import time; file.write(b'ran'); file.flush()\n{code}", {"gate": gate, "file": file})
        return asyncio.create_task(isolation.run(task, partial(asyncio.sleep, 0)))

    def heads(*files):
        return [os.pread(file.fileno(), 3, 0) for file in files]

    async def scene(first, second, small):
        large = [start("while not gate.exists(): time.sleep(0.05)", file) for file in (first, second)]
        try:
            await asyncio.wait_for(start("pass", small), PATIENCE)
            assert heads(second, small) == [bytes(3), b"ran"]
        finally:
            gate.touch()
        await asyncio.gather(*large)
        assert heads(first, second) == [b"ran"] * 2

    with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second, tempfile.TemporaryFile() as small:
        for file in (first, second):
            file.truncate(17 * 2**20)
        asyncio.run(scene(first, second, small))
