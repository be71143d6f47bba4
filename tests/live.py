"""A real `nearplane` process on loopback, and a client for it."""

import functools
import inspect
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

NEARPLANE = Path(sys.executable).with_name("nearplane")

PATIENCE = 300
"""The seconds after which a test stops waiting. Only a fault takes so long, however busy the machine is."""

UNHURRIED = dict.fromkeys(("client_timeout", "store_timeout", "worker_timeout"), PATIENCE)
"""The settings of every service under test. A test that waits for one of these timeouts sets it."""

XOR = {"rows": [[0, 0], [1, 1], [0, 1], [1, 0]], "labels": [0, 0, 1, 1], "feature_names": ["a", "b"]}
QUICK = {"method": "planes", "params": {"units_per_class": 1}}


def slow(epochs=1_000_000):
    """A training request that runs until it is stopped, or for a few seconds with fewer epochs."""
    return XOR | {"method": "paper", "params": {"units_per_class": 1, "epochs": epochs}}


A_MOMENT = slow(epochs=15_000)
"""Long enough for a test to suspend the process that trains it. A busy machine slows that process most."""


def lacking(reason):
    """Skip a test that this machine isn't set up for, except under CI, which must run them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def with_timeout(seconds):
    """Gives a test of a timeout its argument `timeout`, and runs it again with a longer one if it fails.

    A short one keeps the test quick, but may also end what is only slow on a busy machine. A fault fails with any.
    """

    def decorate(test):
        @functools.wraps(test)
        def run(**fixtures):
            for timeout in (seconds, 4 * seconds):
                with suppress(Exception, pytest.fail.Exception):
                    return test(timeout=timeout, **fixtures)
            return test(timeout=16 * seconds, **fixtures)

        parameters = inspect.signature(test).parameters
        run.__signature__ = inspect.Signature([parameters[name] for name in parameters if name != "timeout"])
        return run

    return decorate


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEARPLANE_")}
    # Compiling the source anew would add a third to the start of every process.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    return inherited | {f"NEARPLANE_{name.upper()}": str(value) for name, value in settings.items()}


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def child_in(read_log, job, attempt):
    """The process that runs a job, once the log names it."""
    pids = eventually(lambda: re.findall(rf"job {job}: \w+ing .* in process (\d+)", read_log())[attempt:])
    return psutil.Process(int(pids[0]))


def assert_problem(response, status, code, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    for word in words:
        assert word in problem["detail"], problem


class Process:
    """One `nearplane` command, with whatever it starts."""

    def __init__(self, folder, *arguments, command=NEARPLANE, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.home = Path(settings.setdefault("home", folder / "home"))
        self._folder = folder
        self._command = [command, *arguments]
        self._environment = environment(**UNHURRIED | settings)
        self._log = folder / f"{arguments[0]}.log"
        self._popen = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def worker(self):
        """The newest worker, once the log names it."""
        return psutil.Process(int(eventually(lambda: re.findall(r"waiting for jobs, in process (\d+)", self.log))[-1]))

    def start(self):
        with self._log.open("a") as log:
            self._popen = subprocess.Popen(
                self._command, cwd=self._folder, env=self._environment, stdout=log, stderr=log, process_group=0
            )
        self.root = psutil.Process(self._popen.pid)

    def processes(self):
        return [] if self._popen.poll() is not None else [self.root, *self.root.children(recursive=True)]

    def child(self, job, attempt=0):
        return child_in(lambda: self.log, job, attempt)

    def kill(self):
        """kill -9 of every process, the children first."""
        processes = self.processes()
        for process in reversed(processes):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._popen.wait()
        eventually(lambda: all(map(is_gone, processes)))

    def interrupt(self, number=signal.SIGINT):
        """Signal the process group, as a terminal does on Ctrl-C, and return the exit status."""
        os.killpg(self._popen.pid, number)
        return self._popen.wait(PATIENCE)


@contextmanager
def together(*commands):
    """Start them all at the same moment."""
    with ExitStack() as running:
        with ThreadPoolExecutor(len(commands)) as pool:
            list(pool.map(running.enter_context, commands))
        yield commands


class Calls:
    """What tests ask of a service, wherever it runs."""

    def connect(self, port, api_key):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # Without keep-alive, no call lands on a connection that a restart has closed.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=self.url, headers=key, timeout=2 * PATIENCE, trust_env=False, limits=limits)

    def metrics(self):
        """The value of each series, under its name and the values of its labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value for sample in samples
        }

    def get(self, path, **params):
        response = self.http.get(f"/api/v1/{path}", params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, body=None, **options):
        return self.http.post(f"/api/v1/{path}", **{"json": body} | options)

    def submit(self, name, body=None, **options):
        response = self.post(f"models/{name}/train", body, **options)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def wait(self, job):
        return self.get(f"jobs/{job}", wait=PATIENCE)

    def until_training(self, job):
        eventually(lambda: self.get(f"jobs/{job}")["progress"] > 0)

    def train(self, name, body=None, **options):
        job = self.wait(self.submit(name, body, **options))
        assert job["status"] == "succeeded", job
        return job

    def classify(self, name, rows, **params):
        response = self.post(f"models/{name}/classify", {"rows": rows}, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def classes(self, name, rows, **params):
        return [prediction["class"] for prediction in self.classify(name, rows, **params)["predictions"]]


class Server(Process, Calls):
    """`nearplane serve`. Starting it takes seconds, so prefer `InProcess` unless the processes are the point."""

    def __init__(self, folder, *flags, **settings):
        self.connect(free_port(), settings.get("api_key"))
        super().__init__(folder, "serve", "--port", str(self.port), *flags, **settings)

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()

    def start(self):
        super().start()
        eventually(self._is_ready)

    def _is_ready(self):
        assert self._popen.poll() is None, self.log
        assert "Traceback" not in self.log, self.log
        with suppress(httpx.TransportError):
            return self.http.get("/readyz", timeout=5).status_code == 200

    def restart(self):
        assert self.interrupt() == 0
        self.start()
