"""The training worker: a DBOS executor whose one workflow sees a job to its end."""

import logging
import os
import signal
import threading
import uuid
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from nearplane_service.backend import Backend
from nearplane_service.errors import Unavailable
from nearplane_service.jobs import queue
from nearplane_service.jobs.attempt import Interrupted, run_attempt, warm_up
from nearplane_service.jobs.heartbeat import Heartbeat
from nearplane_service.jobs.ledger import Claim
from nearplane_service.settings import Settings

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._backend = Backend(settings)
        self._heartbeat = Heartbeat(self._backend.database, settings.worker_timeout)
        self._id = uuid.uuid4().hex
        self._slots = threading.Semaphore(settings.worker_jobs)
        self.stopping = threading.Event()

    def run(self) -> NoReturn:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())
        warm_up()
        self._heartbeat.beat(self._id)
        self._launch()
        logger.info("worker %s is waiting for jobs, in process %d", self._id, os.getpid())
        while not self.stopping.is_set():
            try:
                self._heartbeat.beat(self._id)
                self._recover_for_the_dead()
            except Unavailable as error:
                logger.warning("no heartbeat: %s", error.detail)
            self.stopping.wait(min(1.0, self._settings.worker_timeout / 5))
        self._stop()

    def _launch(self) -> None:
        config: DBOSConfig = {
            "name": queue.APPLICATION,
            "application_version": queue.APPLICATION_VERSION,
            "executor_id": self._id,
            "system_database_url": self._settings.database,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
        DBOS(config=config)

        @DBOS.step(name="attempt")
        def attempt(job: str) -> None:
            self._see_through(job)

        # The jobs table counts the attempts instead, since it can leave out those that a deploy ended.
        @DBOS.workflow(name=queue.WORKFLOW, max_recovery_attempts=None)
        def train(job: str) -> None:
            attempt(job)

        DBOS.launch()
        DBOS.register_queue(
            queue.QUEUE,
            worker_concurrency=self._settings.worker_jobs,
            polling_interval_sec=0.1,
            on_conflict="always_update",
        )

    def _see_through(self, job: str) -> None:
        """Return only once the job has ended, as DBOS never runs a step again that returned or raised."""
        while not self.stopping.is_set():
            with self._slots:
                try:
                    if claim := self._backend.ledger.claim(job):
                        self._attempt(claim)
                    return
                except Interrupted:
                    break
                except Exception:
                    logger.exception("job %s: the attempt broke off, and will be repeated", job)
            self.stopping.wait(1)
        threading.Event().wait()

    def _attempt(self, claim: Claim) -> None:
        ledger, most = self._backend.ledger, self._settings.job_attempts
        if claim.attempt > most:
            detail = f"the job's worker died or broke off {most} times while training; see the worker's log"
            ledger.fail(claim, "worker_lost", detail)
            return
        try:
            run_attempt(claim, ledger, self._settings, self.stopping)
        except Interrupted:
            ledger.release(claim)
            raise

    def _recover_for_the_dead(self) -> None:
        for worker in self._heartbeat.dead():
            for handle in DBOS.recover_workflows([worker]):
                logger.info("job %s: queued again, as worker %s is gone", handle.workflow_id, worker)
            # DBOS logs a recovery that fails, and goes on.
            if not DBOS.list_workflows(executor_id=worker, status="PENDING", load_input=False, load_output=False):
                self._heartbeat.forget(worker)

    def _stop(self) -> NoReturn:
        for _ in range(self._settings.worker_jobs):
            self._slots.acquire(timeout=5)
        DBOS.destroy()
        try:
            self._heartbeat.retire(self._id)
        finally:
            logger.info("worker %s has stopped", self._id)
            # An ordinary exit would wait for the steps that are parked in _see_through.
            os._exit(0)
