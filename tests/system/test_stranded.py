"""Whatever goes wrong in DBOS's own tables, each job ends."""

import psycopg
import pytest

from live import A_MOMENT, QUICK, XOR, Server, eventually, slow

BROKEN = "Exception encountered in background workflow"


@pytest.fixture(scope="module")
def url(postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET lock_timeout = '1s'")
    return url


@pytest.fixture(scope="module")
def impatient(url, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), database_url=url, worker_timeout=600) as server:
        server.worker()
        yield server


def execute(url, statement, *values):
    with psycopg.connect(url) as connection:
        return connection.execute(statement, values).rowcount


def test_a_job_runs_whose_workflow_was_dropped_or_failed_and_one_that_is_invalid_fails(impatient, url):
    blocker = impatient.submit("blocker", slow())
    impatient.until_training(blocker)
    dropped, failed, invalid = (impatient.submit("again", XOR | QUICK) for _ in range(3))
    change = (
        "UPDATE dbos.workflow_status SET status = %s, executor_id = (SELECT id FROM workers) WHERE workflow_uuid = %s"
    )
    assert execute(url, change, "PENDING", dropped) == execute(url, change, "ERROR", failed) == 1
    execute(url, "UPDATE jobs SET recipe = '{}' WHERE id = %s", invalid)
    eventually(lambda: f"job {dropped}: queued again" in impatient.log)
    impatient.post(f"jobs/{blocker}/cancel")
    assert {impatient.wait(job)["version"] for job in (dropped, failed)} == {1, 2}
    assert impatient.wait(invalid)["error"]["code"] == "invalid_job"
    assert impatient.log.count(f"job {blocker}: training") == 1
    eventually(lambda: not execute(url, "SELECT 1 FROM dbos.workflow_status"))


def test_a_workflow_whose_end_was_not_recorded_blocks_nothing_and_goes(impatient, url):
    job = impatient.submit("blocking", A_MOMENT)
    child = impatient.child(job)
    child.suspend()
    with psycopg.connect(url) as connection:
        connection.execute("SET lock_timeout = 0")
        connection.execute("LOCK TABLE dbos.workflow_status IN EXCLUSIVE MODE")
        child.resume()
        assert impatient.wait(job)["version"] == 1
        eventually(lambda: BROKEN in impatient.log)
    assert impatient.train("blocking", XOR | QUICK)["version"] == 2
    eventually(lambda: not execute(url, "SELECT 1 FROM dbos.workflow_status"))
