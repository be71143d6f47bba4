"""Finding the jobs that nothing would ever run, as an error in DBOS's own tables has ended or stuck their workflow."""

import logging
from functools import partial

from dbos import DBOS

from nearplane_service.jobs.queue import Queue, job_of, turn_of
from nearplane_service.jobs.store import JobStore
from nearplane_service.platform.logs import fields

logger = logging.getLogger(__name__)

UNDER_WAY = ["ENQUEUED", "DELAYED", "PENDING"]
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

list_workflows = partial(DBOS.list_workflows, load_input=False, load_output=False)


class Rescuer:
    """Every worker has one, and they may all act at once."""

    def __init__(self, worker: str, jobs: JobStore, queue: Queue, most_attempts: int) -> None:
        self._worker = worker
        self._jobs = jobs
        self._queue = queue
        self._most_attempts = most_attempts
        self._idle: set[str] = set()
        self.running: set[str] = set()
        """The workflows whose code this worker is in."""

    def rescue(self) -> None:
        self._end_stuck_workflows()
        # The jobs first: each had a workflow by the time that it could be seen.
        active = self._jobs.active()
        if active:
            self._queue_again(active, {job_of(workflow.workflow_id) for workflow in list_workflows(status=UNDER_WAY)})

    def _end_stuck_workflows(self) -> None:
        """One whose end DBOS failed to record stays pending, and fills this worker's only place."""
        pending = list_workflows(executor_id=self._worker, status="PENDING")
        idle = {workflow.workflow_id for workflow in pending} - self.running
        for workflow in idle & self._idle:
            DBOS.cancel_workflow(workflow)
        self._idle = idle

    def _queue_again(self, active: dict[str, int], under_way: set[str]) -> None:
        for job in active.keys() - under_way:
            workflows = list_workflows(workflow_id_prefix=job)
            if any(workflow.status in UNDER_WAY for workflow in workflows):
                continue
            last = max((workflow.workflow_id for workflow in workflows), key=turn_of, default=job)
            attempts = active[job]
            if attempts + 1 >= self._most_attempts:
                detail = f"the job broke off {attempts + 1} times, at last in the queue's tables; see the worker's log"
                if self._jobs.give_up(job, attempts, detail):
                    logger.warning("job %s: failed, as its workflow has ended", job, extra=fields(job=job))
            elif self._jobs.retry(job, attempts, partial(self._queue.add_again, last, setbacks=attempts)):
                logger.warning("job %s: queued again, as its workflow has ended", job, extra=fields(job=job))
