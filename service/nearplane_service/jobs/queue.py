"""The DBOS queue on which the API and the workers meet. Queued jobs carry its names, so they never change."""

import sqlalchemy as sa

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
        # Imported here, so that a replica that only classifies starts sooner and stays smaller.
        from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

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

    def add_again(self, workflow: str, connection: sa.Connection) -> None:
        """At the back, after a pause. Repeating the call adds nothing, as DBOS takes an id only once."""
        job, _, turn = workflow.partition(".")
        following = f"{job}.{int(turn or 0) + 1}"
        self._client.enqueue_in_transaction(
            connection, {**self._options, "workflow_id": following, "delay_seconds": _REQUEUE_DELAY}, job
        )


def job_of(workflow: str) -> str:
    return workflow.partition(".")[0]
