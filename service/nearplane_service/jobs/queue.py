"""The DBOS queue on which the API and the workers meet. Queued jobs carry its names, so they never change."""

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

APPLICATION = "nearplane"
QUEUE = "training"
WORKFLOW = "train"
STEP = "attempt"

APPLICATION_VERSION = "1"
"""DBOS's default is a hash of the code, with which an upgrade would strand the jobs that are pending."""

JOBS_AT_ONCE = 1
"""For each worker."""

_REQUEUE_DELAY = 2.0


class Queue:
    """A job's first workflow has the job's id. Each time that it is queued again, one follows: `ID.1`, `ID.2`."""

    def __init__(self, engine: sa.Engine) -> None:
        self._options = EnqueueOptions(queue_name=QUEUE, workflow_name=WORKFLOW, app_version=APPLICATION_VERSION)
        self._client = DBOSClient(
            system_database_engine=engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def add(self, job: str, connection: sa.Connection) -> None:
        self._client.enqueue_in_transaction(connection, {**self._options, "workflow_id": job}, job)

    def add_again(self, workflow: str, connection: sa.Connection, setbacks: int = 0) -> None:
        """At the back, after a pause that each setback doubles. A repeat adds nothing: DBOS takes an id only once."""
        job = job_of(workflow)
        following = f"{job}.{turn_of(workflow) + 1}"
        delay = _REQUEUE_DELAY * 2 ** min(setbacks, 5)
        self._client.enqueue_in_transaction(
            connection, {**self._options, "workflow_id": following, "delay_seconds": delay}, job
        )


def job_of(workflow: str) -> str:
    return workflow.partition(".")[0]


def turn_of(workflow: str) -> int:
    return int(workflow.partition(".")[2] or 0)
