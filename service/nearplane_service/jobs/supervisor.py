"""One attempt at a job: claim it, start its child process, relay its progress, and record how it ended."""

import json
import logging
import multiprocessing
import multiprocessing.forkserver
import pkgutil
import signal
import threading
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import msgspec
import psutil

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import JobSpec, Kind, Outdated, RunningJob, Update, find_kinds
from nearplane_service.jobs.store import Claim, JobStore
from nearplane_service.platform.errors import Conflict, Unavailable, quote
from nearplane_service.platform.keys import Key, caller
from nearplane_service.platform.logs import configure_logging, fields
from nearplane_service.platform.processes import become_background_child
from nearplane_service.platform.settings import Settings

logger = logging.getLogger(__name__)

_REPORT_EVERY = 0.1
_MOST_POINTS = 1000

_CRASH_GRACE = 2.0
"""When a whole service is stopped or killed, the child may go first. That must not fail its job."""


class Failed(NearplaneError):
    """An error that only a job can end with."""


Outcome = object
"""The result of the kind's `run`, a NearplaneError, or None where the claim has lapsed."""


class Interrupted(Exception):
    """The worker is stopping, and the job is left for the next one."""


def warm_up(*more_modules: str) -> None:
    """Start the process that children are forked from, with their slow imports done. That saves a job seconds."""
    slow = [kind.run.partition(":")[0] for kind in find_kinds().values()]
    multiprocessing.set_forkserver_preload([__name__, *slow, "pyarrow.parquet", *more_modules])
    multiprocessing.forkserver.ensure_running()


class Supervisor:
    """It outlasts an outage of the database: the child works on, and the outcome waits to be recorded."""

    def __init__(self, backend: Backend, settings: Settings, stopping: threading.Event) -> None:
        self._backend = backend
        self._jobs = JobStore(backend)
        self._settings = settings
        self._stopping = stopping

    def attempt(self, job: str) -> None:
        """Run a job until it has ended, or another worker has taken it over."""
        while (claim := self._jobs.claim(job)) is not None:
            try:
                return self.record(claim, self._run(claim))
            except Outdated:
                self._jobs.release(claim)
            except Interrupted:
                self._jobs.release(claim)
                raise
        return None

    def _run(self, claim: Claim) -> Outcome:
        if claim.attempt > (most := self._settings.job_attempts):
            return Failed("worker_lost", f"the job's worker died or broke off {most} times; see its log")
        if (kind := find_kinds().get(claim.kind)) is None:
            return Failed("invalid_job", f"this release lacks the stored job's kind, {quote(claim.kind)}")
        try:
            spec = msgspec.convert(json.loads(claim.spec), kind.spec)
        except (ValueError, msgspec.ValidationError) as fault:
            return Failed("invalid_job", f"the stored job can't be read ({fault}); send it again")
        try:
            spec = kind.refresh(self._backend.database, claim.model, spec) if kind.refresh else spec
        except InvalidInput as refusal:
            return refusal

        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_run_child, args=(claim.job, claim.kind, spec, self._settings, theirs))
        with theirs:
            child.start()
        _log(claim, f"{kind.activity} {claim.model} in process {child.pid}")
        listener = _Listener(ours)
        listener.start()
        try:
            return self._supervise(claim, child, listener)
        finally:
            child.kill()
            child.join()
            child.close()

    def _supervise(self, claim: Claim, child: BaseProcess, listener: "_Listener") -> Outcome:
        start, reported = time.monotonic(), None
        while True:
            listener.join(_REPORT_EVERY)
            if not listener.is_alive():
                return listener.outcome or self._explain_crash(child, find_kinds()[claim.kind])
            if self._stopping.is_set():
                raise Interrupted
            latest, news = listener.latest, {}
            if failure := self._check_limits(child, time.monotonic() - start, latest.stage):
                return failure
            if latest is not reported:
                news = {"progress": latest.progress, "stage": latest.stage, "curve": listener.points}
            with suppress(Unavailable):
                if not self._jobs.report(claim, **news):
                    return None
                reported = latest

    def _check_limits(self, child: BaseProcess, seconds: float, stage: str) -> Failed | None:
        most_seconds, most_bytes = self._settings.job_time_limit, self._settings.job_memory_limit
        if seconds > most_seconds:
            detail = f"the job was still {stage} after {most_seconds:g} s (NEARPLANE_JOB_TIME_LIMIT)"
            return Failed("time_limit", detail)
        with suppress(psutil.Error):
            if psutil.Process(child.pid).memory_info().rss > most_bytes:
                detail = f"the job took over {most_bytes:,} bytes (NEARPLANE_JOB_MEMORY_LIMIT)"
                return Failed("memory_limit", detail)
        return None

    def _explain_crash(self, child: BaseProcess, kind: Kind) -> Failed:
        if self._stopping.wait(_CRASH_GRACE):
            raise Interrupted
        if (code := child.exitcode) is None or code >= 0:
            cause = f"ended with status {code}; see the worker's log"
        else:
            hint = ", which is how the system ends a process when memory runs out" if -code == signal.SIGKILL else ""
            cause = f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"
        return Failed(kind.crash_code, f"the {kind.activity} process {cause}")

    def record(self, claim: Claim, outcome: Outcome) -> None:
        """End the job, if the claim still holds, as soon as the database allows."""
        caller.set(Key(claim.actor, "write"))
        while True:
            try:
                return _log(claim, self._end(claim, outcome))
            except Conflict as refusal:
                outcome = refusal
            except Unavailable:
                if self._stopping.wait(1):
                    raise Interrupted from None

    def _end(self, claim: Claim, outcome: Outcome) -> str:
        if isinstance(outcome, NearplaneError):
            if self._jobs.fail(claim, outcome.code, outcome.detail):
                return f"failed: {outcome.code}"
        elif outcome and self._jobs.succeed(
            claim, partial(find_kinds()[claim.kind].publish, outcome, claim, self._backend)
        ):
            return "succeeded"
        return "cancelled, or taken over by another worker"


def _log(claim: Claim, event: str) -> None:
    logger.info("job %s: %s", claim.job, event, extra=fields(job=claim.job, model=claim.model))


class _Listener(threading.Thread):
    """Keeps the latest of what the child has said, so that the child never waits for the database."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(name="child-listener", daemon=True)
        self._pipe = pipe
        self.latest = Update(0.0, "starting")
        self.points: list[dict[str, Any]] = []
        self.outcome: Outcome = None

    def run(self) -> None:
        with self._pipe, suppress(EOFError, OSError):
            while isinstance(message := self._pipe.recv(), Update):
                if message.point is not None:
                    kept = self.points if len(self.points) < _MOST_POINTS else self.points[::2]
                    self.points = [*kept, message.point]
                self.latest = message
            self.outcome = message


def _run_child(job: str, kind_name: str, spec: JobSpec, settings: Settings, pipe: Connection) -> None:
    """Do the job's work, in a process that never touches the database."""
    become_background_child()
    kind = find_kinds()[kind_name]
    try:
        pipe.send(pkgutil.resolve_name(kind.run)(spec, RunningJob(job, settings, pipe.send)))
    except NearplaneError as error:
        pipe.send(error)
    except MemoryError:
        pipe.send(Failed("out_of_memory", f"{kind.activity} ran out of memory; {kind.memory_advice}"))
    except Exception as error:
        configure_logging(settings.log_format)
        logger.exception("job %s: %s broke off", job, kind.activity, extra=fields(job=job))
        pipe.send(Failed("internal_error", f"{kind.activity} stopped on {type(error).__name__}: {error}"))
