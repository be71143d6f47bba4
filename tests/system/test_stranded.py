"""Errors in DBOS's own tables, which it doesn't try again."""

from contextlib import contextmanager

import psycopg
import pytest

from live import A_MOMENT, QUICK, XOR, Server, eventually

pytestmark = pytest.mark.lengthy

BROKEN = "Exception encountered in background workflow"


@pytest.fixture(scope="module")
def url(postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET lock_timeout = '1s'")
    return url


@pytest.fixture(scope="module")
def impatient(url, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), database_url=url, job_attempts=3) as server:
        server.worker()
        yield server


@contextmanager
def locked(url, table, mode="ACCESS EXCLUSIVE"):
    with psycopg.connect(url) as connection:
        connection.execute("SET lock_timeout = 0")
        connection.execute(f"LOCK TABLE dbos.{table} IN {mode} MODE")
        yield


def status(url, workflow):
    with psycopg.connect(url) as connection:
        query = "SELECT status FROM dbos.workflow_status WHERE workflow_uuid = %s"
        return connection.execute(query, [workflow]).fetchone()[0]


def test_a_job_whose_workflow_ended_in_an_error_runs_again(impatient, url):
    with locked(url, "operation_outputs"):
        job = impatient.submit("again", XOR | QUICK)
        eventually(lambda: status(url, job) == "ERROR")
    assert impatient.get(f"jobs/{job}", wait=40)["version"] == 1


def test_a_job_whose_workflows_keep_ending_so_fails(impatient, url):
    with locked(url, "operation_outputs"):
        failed = impatient.get(f"jobs/{impatient.submit('never', XOR | QUICK)}", wait=60)
    assert (failed["status"], failed["error"]["code"]) == ("failed", "worker_lost")


def test_a_workflow_whose_end_was_not_recorded_does_not_block_its_worker(impatient, url):
    job = impatient.submit("blocking", A_MOMENT)
    child = impatient.child(job)
    child.suspend()
    with locked(url, "workflow_status", "EXCLUSIVE"):
        errors = impatient.log.count(BROKEN)
        child.resume()
        assert impatient.wait(job)["version"] == 1
        eventually(lambda: impatient.log.count(BROKEN) > errors)
    assert status(url, job) == "PENDING"
    assert impatient.get(f"jobs/{impatient.submit('blocking', XOR | QUICK)}", wait=40)["version"] == 2
