"""The worker: a DBOS executor whose workflow sees a job to its end. It also posts the webhooks.

DBOS hands each job to one worker, in order, and puts back those of a worker that it is told has died. The rest is
here, because the library has no heartbeat and no garbage collection, and its timeouts and cancellation can't end a
process. The workflow has no step: an attempt is safe to repeat, and the job's row is its only checkpoint.
"""

import logging
import os
import shutil
import signal
import threading
import time
import uuid
from contextlib import suppress
from typing import Any, NoReturn

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from nearplane_service import legacy
from nearplane_service.backend import Backend
from nearplane_service.jobs.janitor import prune_jobs, sweep
from nearplane_service.jobs.store import (
    ACTIVE_JOBS,
    APPLICATION,
    APPLICATION_VERSION,
    QUEUE,
    WORKFLOW,
    JobStore,
    enqueue_options,
)
from nearplane_service.jobs.supervisor import Interrupted, Supervisor, warm_up
from nearplane_service.jobs.webhooks import WEBHOOKS, Webhooks
from nearplane_service.platform.database.connection import Database, limit_idling
from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.logs import fields
from nearplane_service.platform.processes import own_folder, remove_abandoned, repeat
from nearplane_service.platform.settings import Settings

logger = logging.getLogger(__name__)

_CHECK_EVERY = 3.0
_UNDER_WAY = ["ENQUEUED", "DELAYED", "PENDING"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.stopping = threading.Event()
        self._settings = settings
        self._backend = Backend(settings, settings.background_timeout)
        self._heartbeat = self._backend.heartbeat
        self._jobs = JobStore(self._backend)
        self._supervisor = Supervisor(self._backend, settings, self.stopping)
        self._id = uuid.uuid4().hex
        self._busy = threading.Lock()
        self._running: str | None = None
        self._dropped: set[str] = set()

    def run(self) -> NoReturn:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())
        own_folder()
        warm_up()
        with suppress(DiskFull):
            self._backend.database.keep_reserve()
        self._heartbeat.beat(self._id)
        self._launch()
        logger.info("worker %s is waiting for jobs, in process %d", self._id, os.getpid())
        repeat("clean-up", self._tidy, self._settings.cleanup_age / 6, self.stopping)
        repeat("check of the queue", self._check_queue, _CHECK_EVERY, self.stopping)
        self._keep_beating()
        self._stop()

    def _launch(self) -> None:
        config: DBOSConfig = {
            "name": APPLICATION,
            "application_version": APPLICATION_VERSION,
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

        # The jobs table counts the attempts instead, since it can leave out those that a deploy ended.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def workflow(job: str) -> None:
            self._running = DBOS.workflow_id
            self._see_through(job)
            self._running = None

        self._webhooks = Webhooks(self._backend.database, self._settings)
        DBOS.launch()
        DBOS.register_queue(WEBHOOKS, worker_concurrency=8, on_conflict="always_update")
        DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=0.1, on_conflict="always_update")

    def _see_through(self, job: str) -> None:
        """Return only once the job has ended or has another worker: DBOS never repeats what returned or raised."""
        while not self.stopping.is_set():
            with self._busy:
                try:
                    self._supervisor.attempt(job)
                    return
                except Interrupted:
                    break
                except Unavailable as error:
                    logger.warning("job %s: waiting, as %s", job, error.detail)
                except Exception:
                    logger.exception("job %s: the attempt broke off, and will be repeated", job)
            self.stopping.wait(1)
        threading.Event().wait()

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

    def _recover_for_the_dead(self) -> None:
        for worker in self._heartbeat.dead():
            for workflow in _held_by(worker):
                self._jobs.note_lost_worker(legacy.job_of_workflow(workflow))
            for handle in DBOS.recover_workflows([worker]):
                _log_requeue(handle.workflow_id, f"worker {worker} is gone")
            # DBOS logs a recovery that fails, and goes on.
            if not _held_by(worker):
                self._heartbeat.forget(worker)

    def _check_queue(self) -> None:
        """Delete the workflows that have ended, and queue each job or webhook that nothing would ever run."""
        # DBOS drops a workflow when a statement of its own fails. One that is starting or ending looks the same, once.
        earlier, self._dropped = self._dropped, _held_by(self._id, queue_name=QUEUE) - {self._running}
        for workflow in self._dropped & earlier:
            DBOS.resume_workflow(workflow)
            self._dropped.remove(workflow)
            _log_requeue(workflow, "the queue had dropped it")
        if ended := _find_workflows(status=_ENDED, limit=1000):
            DBOS.delete_workflows(list(ended))
        # The jobs come first, as each had a workflow by the time that it could be seen.
        active = set(self._backend.database.values(ACTIVE_JOBS))
        for job in active - set(map(legacy.job_of_workflow, _find_workflows(status=_UNDER_WAY))):
            DBOS.enqueue_workflow_with_options(enqueue_options(job), job)
        self._webhooks.enqueue(_find_workflows(status=_UNDER_WAY, queue_name=WEBHOOKS))

    def _tidy(self) -> None:
        if days := self._settings.job_retention_days:
            prune_jobs(self._backend, days)
        sweep(self._backend, self._settings.cleanup_age)
        self._backend.database.keep_reserve()

    def _stop(self) -> NoReturn:
        self._busy.acquire(timeout=5)
        DBOS.destroy()
        try:
            self._heartbeat.retire(self._id)
        finally:
            logger.info("worker %s has stopped", self._id)
            shutil.rmtree(own_folder(), ignore_errors=True)
            remove_abandoned()
            # An ordinary exit would wait for the workflow that is parked in _see_through.
            os._exit(0)


def _find_workflows(**filters: Any) -> set[str]:
    return {workflow.workflow_id for workflow in DBOS.list_workflows(load_input=False, load_output=False, **filters)}


def _held_by(worker: str, **filters: Any) -> set[str]:
    return _find_workflows(executor_id=worker, status="PENDING", **filters)


def _log_requeue(workflow: str, reason: str) -> None:
    job = legacy.job_of_workflow(workflow)
    logger.info("job %s: queued again, as %s", job, reason, extra=fields(job=job))
