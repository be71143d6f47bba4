"""`nearplane serve`: the HTTP processes, and the worker that is kept alive beside them."""

import logging
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from nearplane.errors import NearplaneError
from nearplane_service.api.connections import TimeoutProtocol
from nearplane_service.backend import Backend
from nearplane_service.jobs.janitor import open_stores
from nearplane_service.jobs.store import ACTIVE, JobStore
from nearplane_service.platform.logs import configure_logging
from nearplane_service.platform.processes import follow_parent, keep_freed_memory, loading, own_folder
from nearplane_service.platform.settings import Settings, is_loopback

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 20


def serve(settings: Settings) -> None:
    if not (settings.has_key or settings.no_auth or is_loopback(settings.listen_host)):
        raise NearplaneError(
            "key_required",
            f"without a key, Nearplane listens only on loopback, not on {settings.listen_host}; "
            "set NEARPLANE_API_KEY, or pass --no-auth to let in anyone who reaches the port",
        )
    # A fault in the file would otherwise show only as a traceback of an HTTP process.
    settings.read_keys()
    # uvicorn raises the signal again once it has drained, and the default action would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as running:
        listener = running.enter_context(_bind(settings))
        open_stores(settings)
        # The other processes inherit the folder and the settings.
        scratch = own_folder()
        os.environ.update(settings.as_environment())
        if not settings.no_worker:
            running.enter_context(_kept_worker())
        if settings.demo:
            running.callback(_end_follower, demo := _start_follower("nearplane_service.demo"), 5)
        if settings.processes > 1:
            (counts := scratch / "metrics").mkdir()
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(counts)
        config = uvicorn.Config(
            f"{__name__}:load_app",
            factory=True,
            workers=settings.processes,
            lifespan="on",
            http=partial(TimeoutProtocol, settings.client_timeout),  # type: ignore[arg-type]
            ws="none",
            log_config=None,
            access_log=False,
            # Nothing here reads the client's address, and each of these costs every request a little.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_lame_duck=settings.drain_delay,
            # Longer than load balancers keep an idle connection, or they would send on one that is closing.
            timeout_keep_alive=75,
            timeout_worker_healthcheck=60,
        )
        logger.info("Nearplane is at %s, with its files in %s", settings.url, settings.storage)
        if settings.demo and not settings.no_worker:
            _wait_for_demo(Backend(settings), demo)
        if settings.processes > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run(sockets=[listener])


def _wait_for_demo(backend: Backend, demo: subprocess.Popen[bytes]) -> None:
    """Leave calls waiting at the open port until the demo's model exists, unless other jobs could hold that up."""
    jobs = JobStore(backend)
    others = (job for status in ACTIVE for job in jobs.newest(None, 2, status=status) if job["model"] != "demo")
    if not any(others):
        while demo.poll() is None and not backend.catalog.numbers("demo"):
            time.sleep(0.1)


def load_app() -> ASGIApp:
    """Return what each HTTP process runs."""
    keep_freed_memory()
    configure_logging((settings := Settings()).log_format)
    if multiprocessing.parent_process() is not None:
        # Left alone, it would outlive a supervisor that was killed, and keep the port.
        follow_parent(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with loading():
        from nearplane_service.api.service import Service
        from nearplane_service.app import create_app

        return create_app(Service(settings))


def _bind(settings: Settings) -> socket.socket:
    """Open the port. That comes first, so that one in use is reported before any other process starts."""
    host, port = settings.listen_host, settings.listen_port
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NearplaneError("cannot_listen", f"can't listen on {host}, port {port}: {error.strerror}") from error


@contextmanager
def _kept_worker() -> Iterator[None]:
    stopping = threading.Event()

    def keep() -> None:
        while not stopping.is_set():
            worker = _start_follower("nearplane_service", "worker", "--attached")
            while worker.poll() is None and not stopping.wait(0.2):
                pass
            _end_follower(worker, 15)
            if not stopping.wait(1):
                logger.warning("the worker ended with status %d; starting another", worker.returncode)

    keeper = threading.Thread(target=keep, name="worker-keeper")
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()


def _start_follower(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Run a module that calls `follow_parent`. Closing its standard input ends it.

    It has a process group of its own, so that Ctrl-C reaches only the parent, which then ends it in good order.
    """
    return subprocess.Popen([sys.executable, "-m", module, *arguments], stdin=subprocess.PIPE, process_group=0)


def _end_follower(process: subprocess.Popen[bytes], patience: float) -> None:
    try:
        # It closes the standard input, and then waits.
        process.communicate(timeout=patience)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
