"""The service in threads of the test's own process, which starts in a fraction of the time of `live.Server`.

It has the real app behind uvicorn on loopback, real stores, and a real child for each job. It lacks the command line,
signals and DBOS's hand-over of jobs, and its log is plain messages, mixed with those of any other in this process.
"""

import io
import logging
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial

import pytest
import sqlalchemy as sa
import uvicorn

from live import UNHURRIED, Calls, child_in, eventually
from nearplane_service.api.connections import TimeoutProtocol
from nearplane_service.api.service import Service
from nearplane_service.app import create_app
from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.supervisor import Interrupted, Supervisor, warm_up
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.settings import Settings

_A_DAY = 86_400
"""The worker's timeout, since it gives only one heartbeat."""


@cache
def start_forkserver():
    """A process has only one, whose first user decides what it imports, so this one has what any child needs."""
    # Each child runs the main script's imports again.
    warm_up("pytest", "nearplane_service.app")


class InProcess(Calls):
    def __init__(self, folder, **settings):
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("NEARPLANE_")]:
                patch.delenv(name)
            self._settings = Settings(**UNHURRIED | {"home": folder / "home", "worker_timeout": _A_DAY} | settings)
        # A job's child lacks the AWS_* variables that are set once the forkserver runs, and would look for the real S3.
        assert self._settings.no_worker or not self._settings.storage.startswith("s3://"), "use a real worker"
        self.home = self._settings.home
        self._api_key = settings.get("api_key")

    def __enter__(self):
        start_forkserver()
        prepare_stores(self._settings)
        with ExitStack() as running:
            self._log = running.enter_context(_recorded_log())
            self.service = Service(self._settings)
            running.callback(self.service.database.engine.dispose)
            if not self._settings.no_worker:
                running.enter_context(_running_jobs(self.service))
            self.connect(running.enter_context(_serving(self.service)), self._api_key)
            running.callback(self.http.close)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    @property
    def log(self):
        return self._log.getvalue()

    def child(self, job, attempt=0):
        return child_in(lambda: self.log, job, attempt)


@contextmanager
def _recorded_log():
    handler = logging.StreamHandler(io.StringIO())
    logging.getLogger("nearplane_service").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield handler.stream
    finally:
        logging.root.removeHandler(handler)


@contextmanager
def _in_a_thread(work, stop):
    """What the work raises comes out at the end."""
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(work)
        try:
            yield outcome
        finally:
            stop()
            outcome.result()


@contextmanager
def _serving(service):
    http = partial(TimeoutProtocol, service.settings.client_timeout)
    server = uvicorn.Server(
        uvicorn.Config(create_app(service), http=http, lifespan="on", ws="none", log_config=None, access_log=False)
    )

    def stop():
        service.draining = server.should_exit = True

    with socket.create_server(("127.0.0.1", 0)) as listener, _in_a_thread(lambda: server.run([listener]), stop) as run:
        eventually(lambda: server.started or run.done())
        yield listener.getsockname()[1]


@contextmanager
def _running_jobs(service):
    """Oldest first, as a worker does. DBOS has one executor a process, so it can't serve several databases here."""
    backend, written, stopping = Backend(service.settings), threading.Event(), threading.Event()
    supervisor = Supervisor(backend, service.settings, stopping)

    def oldest():
        # The API's commit is announced before it is made, and taking the write lock waits for it.
        with backend.database.write() as connection:
            return connection.scalar(sa.select(jobs.c.id).where(jobs.c.status == "queued").order_by(jobs.c.number))

    def work():
        with suppress(Interrupted):
            while not stopping.is_set():
                if (job := oldest()) is None:
                    written.wait()
                    written.clear()
                else:
                    supervisor.attempt(job)

    def stop():
        stopping.set()
        written.set()

    sa.event.listen(service.database.engine, "commit", lambda _: written.set())
    backend.heartbeat.beat("in-process")
    with _in_a_thread(work, stop):
        yield
    backend.database.engine.dispose()
