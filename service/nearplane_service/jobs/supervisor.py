"""One attempt at a job: start its child process, relay its progress, and record how it ended."""

import logging
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import Advanced, Failed, JobSpec, RunningJob, Succeeded, load_kind
from nearplane_service.jobs.store import Claim, JobStore
from nearplane_service.platform.errors import Conflict, Unavailable
from nearplane_service.platform.logs import configure_logging, fields
from nearplane_service.platform.processes import follow_parent, give_way
from nearplane_service.platform.settings import Settings

logger = logging.getLogger(__name__)

_REPORT_EVERY = 0.1
_MOST_POINTS = 1000

_CRASH_GRACE = 2.0
"""When a whole service is stopped or killed, the child may go first. That must not fail its job."""


class Interrupted(Exception):
    """The worker is stopping, and the job is left for the next one."""


class _Listener(threading.Thread):
    """Keeps the latest of what the child has said."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(name="child-listener", daemon=True)
        self._pipe = pipe
        self.latest: Advanced | None = None
        self.points: list[dict[str, Any]] = []
        self.outcome: Succeeded | Failed | None = None

    def run(self) -> None:
        with self._pipe, suppress(EOFError, OSError):
            while isinstance(message := self._pipe.recv(), Advanced):
                if message.point is not None:
                    kept = self.points if len(self.points) < _MOST_POINTS else self.points[::2]
                    self.points = [*kept, message.point]
                self.latest = message
            self.outcome = message


def warm_up(modules: Iterable[str]) -> None:
    """Children are forked from a process that has imported these, which saves a job seconds."""
    multiprocessing.set_forkserver_preload([__name__, *modules])
    multiprocessing.forkserver.ensure_running()


class Supervisor:
    """It outlasts an outage of the database: the child works on, and the outcome waits to be recorded."""

    def __init__(self, claim: Claim, backend: Backend, settings: Settings, stopping: threading.Event) -> None:
        self._claim = claim
        self._kind = load_kind(claim.kind)
        self._backend = backend
        self._jobs = JobStore(backend)
        self._settings = settings
        self._stopping = stopping

    def run(self, spec: JobSpec) -> None:
        claim, context = self._claim, multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=run_child, args=(claim.job, claim.kind, spec, self._settings, theirs))
        with theirs:
            child.start()
        self._log(f"{self._kind.activity} {claim.model} in process {child.pid}")
        listener = _Listener(ours)
        listener.start()
        try:
            outcome = self._supervise(child, listener)
        finally:
            child.kill()
            child.join()
            child.close()
        while True:
            try:
                return self.record(outcome)
            except Conflict as refusal:
                outcome = Failed(refusal.code, refusal.detail)
            except Unavailable:
                if self._stopping.wait(1):
                    raise Interrupted from None

    def _supervise(self, child: BaseProcess, listener: _Listener) -> Succeeded | Failed | None:
        """None if the claim lapses first."""
        start, reported = time.monotonic(), None
        while True:
            listener.join(_REPORT_EVERY)
            if not listener.is_alive():
                return listener.outcome or self._explain_crash(child)
            if self._stopping.is_set():
                raise Interrupted
            if failure := self._check_limits(child, time.monotonic() - start, listener.latest):
                return failure
            latest, news = listener.latest, {}
            if latest is not None and latest is not reported:
                news = {"progress": latest.progress, "stage": latest.stage, "curve": listener.points}
            with suppress(Unavailable):
                if not self._jobs.report(self._claim, **news):
                    return None
                reported = latest

    def _check_limits(self, child: BaseProcess, seconds: float, latest: Advanced | None) -> Failed | None:
        most_seconds, most_bytes = self._settings.job_time_limit, self._settings.job_memory_limit
        if seconds > most_seconds:
            stage = latest.stage if latest else "starting"
            return Failed(
                "time_limit", f"the job was still {stage} after {most_seconds:g} s (NEARPLANE_JOB_TIME_LIMIT)"
            )
        with suppress(psutil.Error):
            if psutil.Process(child.pid).memory_info().rss > most_bytes:
                return Failed("memory_limit", f"the job took over {most_bytes:,} bytes (NEARPLANE_JOB_MEMORY_LIMIT)")
        return None

    def _explain_crash(self, child: BaseProcess) -> Failed:
        if self._stopping.wait(_CRASH_GRACE):
            raise Interrupted
        code, activity = child.exitcode, self._kind.activity
        if code is None or code >= 0:
            cause = f"ended with status {code}; see the worker's log"
        else:
            hint = ", which is how the system ends a process when memory runs out" if -code == signal.SIGKILL else ""
            cause = f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"
        return Failed(f"{activity}_crashed", f"the {activity} process {cause}")

    def record(self, outcome: Succeeded | Failed | None) -> None:
        if isinstance(outcome, Failed) and self._jobs.fail(self._claim, outcome.code, outcome.detail):
            self._log(f"failed: {outcome.code}")
        elif isinstance(outcome, Succeeded) and self._jobs.succeed(
            self._claim, partial(self._kind.publish, outcome.result, self._claim, self._backend)
        ):
            self._log("succeeded")
        else:
            self._log("cancelled, or taken over by another worker")

    def _log(self, event: str) -> None:
        claim = self._claim
        logger.info("job %s: %s", claim.job, event, extra=fields(job=claim.job, model=claim.model))


def run_child(job: str, kind_name: str, spec: JobSpec, settings: Settings, pipe: Connection) -> None:
    # Ctrl-C is for the worker, which hands the job back before it ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(lambda: os._exit(1))
    give_way()
    kind = load_kind(kind_name)
    try:
        pipe.send(Succeeded(kind.run(spec, RunningJob(job, settings, pipe.send))))
    except NearplaneError as error:
        pipe.send(Failed(error.code, error.detail))
    except MemoryError:
        pipe.send(Failed("out_of_memory", f"{kind.activity} ran out of memory; {kind.memory_advice}"))
    except Exception as error:
        configure_logging(settings.log_format)
        logging.getLogger(__name__).exception("job %s: %s broke off", job, kind.activity, extra=fields(job=job))
        pipe.send(Failed(f"{kind.activity}_failed", f"{kind.activity} stopped on {type(error).__name__}: {error}"))
