"""Workers of two ages on one queue. The newer is a copy of the service with one more file."""

import io
import os
import shutil
import threading
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa

import nearplane_service
from live import QUICK, XOR, Process, Server, eventually
from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.kind import Failed
from nearplane_service.jobs.store import JobStore
from nearplane_service.jobs.submit import NewJob, Submitter
from nearplane_service.jobs.supervisor import Supervisor
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.settings import Settings

pytestmark = pytest.mark.lengthy

SHOUT = """
import sqlalchemy as sa

from nearplane_service.jobs.kind import JobSpec, Kind
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.storage import Folder

SHOUTS = Folder("shouts", sa.select("shouts/" + jobs.c.id))


class Shout(JobSpec):
    parts: list[str]
    times: int


def run(spec, job):
    with job.open_upload("text") as file:
        text = file.read().upper() * spec.times
    job.storage.write(SHOUTS.key(job.id), text)
    return len(text) // spec.times


def publish(length, claim, backend, connection):
    return {"label": f"{length} letters"}


KIND = Kind("shouting", Shout, run, publish, folders=[SHOUTS])
"""

LEFT = "waiting for a newer worker"
TRAINING = QUICK | {"seed": 0, "parts": {"data": None}}
UNKNOWN = {
    "colour": TRAINING | {"colour": "red"},
    "guess": TRAINING | {"method": "guess"},
    "luck": TRAINING | {"params": {"luck": 1}},
    "cubic": TRAINING | {"params": {"scaling": "cubic"}},
    "upside_down": TRAINING | {"parts": {"data": {"upside_down": True}}},
    "labels": TRAINING | {"parts": {"data": None, "labels": None}},
}


@pytest.fixture
def backend(stores):
    opened = Backend(Settings(**stores.settings))
    yield opened
    opened.database.engine.dispose()


def submit(backend, kind, spec, **uploads):
    """As a newer API would."""
    files = {part: io.BytesIO(content) for part, content in uploads.items()}
    return Submitter(backend, 100).submit(NewJob(kind, "newer", spec, "fingerprint"), files)


def attempts(backend, job):
    with backend.database.read() as connection:
        return connection.scalar(sa.select(jobs.c.attempts).where(jobs.c.id == job))


def test_a_job_with_anything_unknown_waits_uncounted_and_holds_up_no_other(tmp_path, stores, backend):
    rows = msgspec.json.encode(XOR)
    with Server(tmp_path, job_attempts=1, **stores.settings) as server:
        left = {word: submit(backend, "train", spec, data=rows) for word, spec in UNKNOWN.items()}
        assert server.wait(submit(backend, "train", TRAINING, data=rows))["version"] == 1
        for word, job in left.items():
            eventually(lambda job=job: f"job {job}: left" in server.log)
            found = server.get(f"jobs/{job}")
            assert (found["status"], found["stage"], attempts(backend, job)) == ("queued", LEFT, 0)
            (line,) = [line for line in server.log.splitlines() if f"job {job}: left" in line]
            assert word in line
            assert server.post(f"jobs/{job}/cancel").json()["status"] == "cancelled"
        assert not stores.files("uploads")


@pytest.mark.parametrize("new_stores", ["sqlite"], indirect=True)
def test_a_new_kind_is_one_file_and_its_job_waits_for_a_worker_that_has_it(tmp_path, stores, backend, monkeypatch):
    package = tmp_path / "newer" / "nearplane_service"
    shutil.copytree(Path(nearplane_service.__file__).parent, package)
    (package / "jobs" / "kinds" / "shout.py").write_text(SHOUT)
    with Server(tmp_path, job_attempts=1, **stores.settings) as server:
        job = submit(backend, "shout", {"parts": ["text"], "times": 2}, text=b"hey")
        eventually(lambda: server.get(f"jobs/{job}")["stage"] == LEFT)
        assert server.train("older", XOR | QUICK)["version"] == 1

        monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
        with Process(package.parent, "worker", job_attempts=1, cleanup_age=2, **stores.settings):
            done = server.wait(job)
            assert (done["status"], done["label"], attempts(backend, job)) == ("succeeded", "3 letters", 1)

            stores.put("shouts/left-by-a-crash")
            eventually(lambda: stores.files("shouts") == [job] and not stores.files("uploads"))
            assert backend.storage.read(f"shouts/{job}") == b"HEYHEY"

            broken = submit(backend, "shout", {"parts": ["text"], "times": 0}, text=b"hey")
            assert server.wait(broken)["error"]["code"] == "shouting_failed"


def test_a_failure_after_a_takeover_is_neither_recorded_nor_logged_as_the_jobs(backend, stores, caplog):
    caplog.set_level("INFO", "nearplane_service.jobs.supervisor")
    prepare_stores(settings := Settings(**stores.settings))
    store, job = JobStore(backend), submit(backend, "train", TRAINING, data=b"")
    lapsed, held = store.claim(job), store.claim(job)
    for claim, status, event in (
        (lapsed, "running", "cancelled, or taken over by another worker"),
        (held, "failed", "failed: data_lost"),
    ):
        Supervisor(claim, backend, settings, threading.Event()).record(Failed("data_lost", "gone"))
        assert (store.get(job)["status"], caplog.messages[-1]) == (status, f"job {job}: {event}")
