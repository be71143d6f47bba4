"""A Nearplane server on loopback, in a home of its own, for a benchmark to measure."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import httpx
import psutil

KEY = "benchmark"
HEADERS = {"Authorization": f"Bearer {KEY}"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(command: list[str], probe: str, **variables: str) -> Iterator[psutil.Process]:
    """Start a server, wait until the URL `probe` gives a 200, and end the server with the block."""
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            with httpx.Client(trust_env=False, verify=False) as client:
                deadline = time.monotonic() + 120
                while not _answers(client, probe):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise SystemExit(f"{command} did not start")
                    time.sleep(0.01)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def _answers(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(url).status_code == 200
    return False


def serve(home: str, port: int, *flags: str) -> AbstractContextManager[psutil.Process]:
    command = [sys.executable, "-m", "nearplane_service", "serve", "--port", str(port), "--home", home, *flags]
    return running(command, f"http://127.0.0.1:{port}/healthz", NEARPLANE_API_KEY=KEY)


def connect(port: int) -> httpx.Client:
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=HEADERS, timeout=1800, trust_env=False)


@contextmanager
def nearplane() -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """A client, and the HTTP process."""
    port = free_port()
    with tempfile.TemporaryDirectory() as home, serve(home, port) as process, connect(port) as client:
        yield client, process
