import json
import threading

import pytest
import sqlalchemy as sa

from in_process import InProcess
from live import QUICK, XOR
from nearplane.errors import NearplaneError
from nearplane_service.jobs.supervisor import Supervisor
from nearplane_service.platform.database.schema import jobs

SPEC = QUICK | {"seed": 0, "parts": {"data": None}}


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("idle"), no_worker=True) as server:
        yield server


@pytest.fixture
def supervisor(idle):
    return Supervisor(idle.service, idle.service.settings, threading.Event())


@pytest.mark.parametrize(
    ("kind", "spec", "code", "word"),
    [
        ("shout", json.dumps(SPEC), "invalid_job", "'shout'"),
        ("train", json.dumps(SPEC | {"colour": "red"}), "invalid_job", "colour"),
        ("train", json.dumps(SPEC | {"seed": "seven"}), "invalid_job", "seed"),
        ("train", json.dumps(SPEC | {"parts": 3}), "invalid_job", "parts"),
        ("score", json.dumps(SPEC), "invalid_job", "can't be read"),
        ("train", "[]", "invalid_job", "object"),
        ("train", '{"method":', "invalid_job", "can't be read"),
        ("train", json.dumps(SPEC | {"params": {"luck": 1}}), "unknown_parameter", "luck"),
    ],
)
def test_a_stored_job_that_cannot_be_run_fails_at_its_first_attempt(idle, supervisor, kind, spec, code, word):
    job = idle.submit("damaged", XOR | QUICK)
    with idle.service.database.write() as connection:
        connection.execute(jobs.update().where(jobs.c.id == job).values(kind=kind, recipe=sa.literal(spec, sa.Text)))
    supervisor.attempt(job)
    found = idle.get(f"jobs/{job}")
    assert (found["status"], found["error"]["code"]) == ("failed", code)
    assert word in found["error"]["detail"]
    assert job in [item["id"] for item in idle.get("jobs")["items"]]


def test_a_failure_after_a_takeover_is_neither_recorded_nor_logged_as_the_jobs(idle, supervisor):
    store, job = idle.service.jobs, idle.submit("taken", XOR | QUICK)
    lapsed, held = store.claim(job), store.claim(job)
    for claim, status, event in (
        (lapsed, "running", "cancelled, or taken over by another worker"),
        (held, "failed", "failed: data_lost"),
    ):
        supervisor.record(claim, NearplaneError("data_lost", "gone"))
        assert (store.get(job)["status"], idle.log.splitlines()[-1]) == (status, f"job {job}: {event}")
