"""The worker: a DBOS executor whose one workflow sees a job to its end."""

import logging
import os
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import msgspec
import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend
from nearplane_service.jobs import queue
from nearplane_service.jobs.janitor import prune_jobs, sweep
from nearplane_service.jobs.kind import JobSpec, find_kinds
from nearplane_service.jobs.store import JobStore
from nearplane_service.jobs.stranded import ENDED, Rescuer, list_workflows
from nearplane_service.jobs.supervisor import Interrupted, Supervisor, warm_up
from nearplane_service.platform.database.connection import Database, limit_idling
from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.logs import fields
from nearplane_service.platform.processes import own_folder, remove_abandoned
from nearplane_service.platform.settings import Settings

logger = logging.getLogger(__name__)

_RESCUE_EVERY = 3.0


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._backend = Backend(settings, settings.background_timeout)
        self._heartbeat = self._backend.heartbeat
        self._jobs = JobStore(self._backend)
        self._queue = queue.Queue(self._backend.database.engine)
        self._kinds = find_kinds()
        self._id = uuid.uuid4().hex
        self._rescuer = Rescuer(self._id, self._jobs, self._queue, settings.job_attempts)
        self._busy = threading.Lock()
        self.stopping = threading.Event()

    def run(self) -> NoReturn:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())
        own_folder()
        warm_up(module for kind in self._kinds.values() for module in kind.preload)
        with suppress(DiskFull):
            self._backend.database.keep_reserve()
        self._heartbeat.beat(self._id)
        self._launch()
        logger.info("worker %s is waiting for jobs, in process %d", self._id, os.getpid())
        self._repeat("clean-up", self._tidy, self._settings.cleanup_age / 6)
        self._repeat("search for stranded jobs", self._rescuer.rescue, _RESCUE_EVERY)
        if days := self._settings.job_retention_days:
            every = min(60, self._settings.cleanup_age / 6, 1 + days * 86_400)
            self._repeat("removal of old jobs", partial(prune_jobs, self._backend, days), every)
        self._keep_beating()
        self._stop()

    def _keep_beating(self) -> None:
        timeout = self._settings.worker_timeout
        last_beat, trusted_from = time.monotonic(), 0.0
        while not self.stopping.is_set():
            try:
                self._heartbeat.beat(self._id)
                # After an outage of the database, every worker looks dead until it has had time to beat again.
                if time.monotonic() - last_beat > timeout / 2:
                    trusted_from = time.monotonic() + timeout
                last_beat = time.monotonic()
                if last_beat >= trusted_from:
                    self._recover_for_the_dead()
            except (Unavailable, sa.exc.SQLAlchemyError) as error:
                logger.warning("no heartbeat: %s", error)
            self.stopping.wait(min(1.0, timeout / 5))

    def _repeat(self, title: str, work: Callable[[], None], seconds: float) -> None:
        def keep() -> None:
            while not self.stopping.wait(seconds):
                try:
                    work()
                except Exception as error:
                    logger.warning("the %s was put off: %s", title, str(error).partition("\n")[0])

        threading.Thread(target=keep, name=title, daemon=True).start()

    def _tidy(self) -> None:
        sweep(self._backend, self._kinds.values(), self._settings.cleanup_age)
        self._backend.database.keep_reserve()
        # The jobs table has all that is worth keeping of a workflow that has ended.
        DBOS.delete_workflows([workflow.workflow_id for workflow in list_workflows(status=ENDED, limit=10_000)])

    def _launch(self) -> None:
        config: DBOSConfig = {
            "name": queue.APPLICATION,
            "application_version": queue.APPLICATION_VERSION,
            "executor_id": self._id,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
            # Nothing here sends messages, and a pooler can't listen for them.
            "use_listen_notify": False,
        }
        if self._backend.database.is_sqlite:
            config |= {"system_database_url": self._settings.database, "sys_db_pool_size": 5}
        else:
            config["system_database_engine"] = engine = Database(
                self._settings.database, self._settings.background_timeout
            ).engine
            sa.event.listen(engine, "begin", limit_idling)
        DBOS(config=config)

        @DBOS.step(name=queue.STEP)
        def attempt(job: str) -> None:
            self._rescuer.running.add(running := DBOS.workflow_id or job)
            try:
                self._see_through(job)
            finally:
                self._rescuer.running.discard(running)

        # The jobs table counts the attempts instead, since it can leave out those that a deploy ended.
        @DBOS.workflow(name=queue.WORKFLOW, max_recovery_attempts=None)
        def workflow(job: str) -> None:
            attempt(job)

        DBOS.launch()
        DBOS.register_queue(
            queue.QUEUE, worker_concurrency=queue.JOBS_AT_ONCE, polling_interval_sec=0.1, on_conflict="always_update"
        )

    def _see_through(self, job: str) -> None:
        """Return only once the job has ended or is queued again: DBOS never repeats a step that returned or raised."""
        while not self.stopping.is_set():
            with self._busy:
                try:
                    self._take_or_leave(job)
                    return
                except Interrupted:
                    break
                except Unavailable as error:
                    logger.warning("job %s: waiting, as %s", job, error.detail)
                except Exception:
                    logger.exception("job %s: the attempt broke off, and will be repeated", job)
            self.stopping.wait(1)
        threading.Event().wait()

    def _take_or_leave(self, job: str) -> None:
        if (stored := self._jobs.stored_spec(job)) is None:
            return
        try:
            spec = self._read_spec(*stored)
        except (NearplaneError, ValueError, msgspec.ValidationError) as unknown:
            if self._jobs.leave(job, partial(self._queue.add_again, DBOS.workflow_id or job)):
                logger.warning("job %s: left for a newer worker: %s", job, unknown, extra=fields(job=job))
        else:
            self._attempt(job, spec)

    def _read_spec(self, kind: str, stored: object) -> JobSpec:
        """The API that stored it found no fault in it, so any fault here is something that this worker lacks."""
        if kind not in self._kinds:
            raise ValueError(f"there is no kind {kind}")
        spec: JobSpec = msgspec.convert(stored, self._kinds[kind].spec)
        spec.check()
        return spec

    def _attempt(self, job: str, spec: JobSpec) -> None:
        if (claim := self._jobs.claim(job)) is None:
            return
        if claim.attempt > (most := self._settings.job_attempts):
            activity = self._kinds[claim.kind].activity
            detail = f"the job's worker died or broke off {most} times while {activity}; see the worker's log"
            self._jobs.fail(claim, "worker_lost", detail)
            return
        try:
            Supervisor(claim, self._backend, self._settings, self.stopping).run(spec)
        except Interrupted:
            self._jobs.release(claim)
            raise

    def _recover_for_the_dead(self) -> None:
        for worker in self._heartbeat.dead():
            for job in _held_by(worker):
                self._jobs.note_lost_worker(job)
            for handle in DBOS.recover_workflows([worker]):
                logger.info("job %s: queued again, as worker %s is gone", queue.job_of(handle.workflow_id), worker)
            # DBOS logs a recovery that fails, and goes on.
            if not _held_by(worker):
                self._heartbeat.forget(worker)

    def _stop(self) -> NoReturn:
        self._busy.acquire(timeout=5)
        DBOS.destroy()
        try:
            self._heartbeat.retire(self._id)
        finally:
            logger.info("worker %s has stopped", self._id)
            shutil.rmtree(own_folder(), ignore_errors=True)
            remove_abandoned()
            # An ordinary exit would wait for the steps that are parked in _see_through.
            os._exit(0)


def _held_by(worker: str) -> list[str]:
    pending = list_workflows(executor_id=worker, status="PENDING")
    return [queue.job_of(workflow.workflow_id) for workflow in pending]
