import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from live import A_MOMENT, PATIENCE, QUICK, XOR, Process, Server, eventually, is_gone, slow, together
from nearplane_service.backend import Backend
from nearplane_service.jobs.janitor import sweep
from nearplane_service.platform.settings import Settings

pytestmark = pytest.mark.lengthy


def test_accepted_jobs_survive_kill_9_of_every_process_even_between_file_and_commit(tmp_path, stores):
    with Server(tmp_path, worker_timeout=3, **stores.settings) as server:
        running = server.submit("survivor", A_MOMENT)
        child = server.child(running)
        child.suspend()
        queued = server.submit("survivor", XOR | QUICK)
        with stores.no_version_can_commit():
            child.resume()
            (uncommitted,) = eventually(lambda: [name for name in stores.files("models") if name.endswith("joblib")])
            server.kill()
        server.start()
        assert {server.wait(job)["version"] for job in (running, queued)} == {1, 2}
        assert server.get("models/survivor")["version_count"] == 2

        stores.put(f"uploads/{queued}.left-by-a-crash")
        sweep(backend := Backend(Settings(**stores.settings)), -60)
        backend.database.engine.dispose()
        assert uncommitted not in stores.files("models")
        assert not stores.files("uploads")
        assert len(stores.files("models")) == 2
        for version in (1, 2):
            assert len(server.classes("survivor", XOR["rows"], version=version)) == 4


def test_stopping_drains_requests_leaves_no_process_and_loses_no_job(tmp_path):
    def body_in_two_parts():
        yield b'{"rows": [[0,'
        sending.set()
        eventually(lambda: held.done())
        yield b" 1]]}"

    with Server(tmp_path, job_attempts=1) as server:
        server.train("paused", XOR | QUICK)
        assert server.http.put("/api/v1/models/paused/aliases/default", json={"version": 1}).status_code == 200
        server.train("paused", XOR | QUICK)
        job = server.submit("paused", slow())
        for number in (signal.SIGTERM, signal.SIGINT):
            with ThreadPoolExecutor() as pool:
                asked, sending = threading.Event(), threading.Event()
                trace = {"trace": lambda event, _, asked=asked: "receive_response" in event and asked.set()}
                held = pool.submit(server.http.get, f"/api/v1/jobs/{job}?wait={PATIENCE}", extensions=trace)
                assert asked.wait(PATIENCE)
                sent = pool.submit(server.post, "models/paused/classify", content=body_in_two_parts())
                sending.wait()
                server.until_training(job)
                started = server.processes()
                assert server.interrupt(number) == 0
                assert held.result().json()["status"] in ("running", "queued")
                assert sent.result().json()["predictions"][0]["class"] == 1
            eventually(lambda started=started: all(map(is_gone, started)))
            server.start()
        server.until_training(job)
        assert server.classify("paused", [[0, 1]])["version"] == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_to_the_main_process_alone_leaves_no_process(tmp_path, number):
    with Server(tmp_path, "--processes", "2") as server:
        server.until_training(server.submit("orphaned", slow()))
        started = server.processes()
        server.root.send_signal(number)
        eventually(lambda: all(map(is_gone, started)))


def test_a_job_fails_if_its_child_is_killed_or_it_keeps_killing_its_worker(tmp_path):
    with Server(tmp_path, job_attempts=2, worker_timeout=3) as server:
        job = server.submit("crashed", slow())
        server.until_training(job)
        server.child(job).kill()
        error = server.wait(job)["error"]
        assert error["code"] == "training_crashed"
        assert "killed by signal 9" in error["detail"]

        job = server.submit("crashed", slow())
        for attempt in range(2):
            child = server.child(job, attempt)
            server.worker().kill()
            eventually(lambda child=child: is_gone(child))
        failed = server.wait(job)
        assert (failed["status"], failed["error"]["code"]) == ("failed", "worker_lost")
        assert server.train("crashed", XOR | QUICK)["version"] == 1


def test_a_job_waits_for_a_worker_and_outlasts_the_api_and_a_worker_that_freezes(tmp_path, scaled):
    first = Process(tmp_path / "first", "worker", **scaled.settings)
    second = Process(tmp_path / "second", "worker", worker_timeout=3, **scaled.settings)
    with Server(tmp_path, "--no-worker", **scaled.settings) as server:
        job = server.submit("apart", A_MOMENT)
        waiting = server.get(f"jobs/{job}")
        assert (waiting["status"], [warning["code"] for warning in waiting["warnings"]]) == ("queued", ["no_worker"])
        with first:
            child = first.child(job)
            child.suspend()
            server.kill()
            first.root.suspend()
            server.start()
            with second:
                assert server.wait(job)["version"] == 1
                assert "queued again" in second.log
                assert second.interrupt(signal.SIGTERM) == 0

            child.resume()
            first.root.resume()
            eventually(lambda: "taken over" in first.log)
            assert server.train("apart", XOR | QUICK)["version"] == 2
        assert server.get("models/apart")["version_count"] == 2


def test_a_dead_workers_job_says_that_it_waits_while_the_other_worker_is_busy(tmp_path):
    """The two also start at once, on an empty SQLite database."""
    server = Server(tmp_path, worker_timeout=5)
    with together(server, lost := Process(tmp_path / "lost", "worker", home=server.home)):
        jobs = [server.submit("stranded", slow()) for _ in range(2)]
        for job in jobs:
            server.until_training(job)
        stranded, other = jobs if jobs[0] in lost.log else reversed(jobs)
        lost.kill()
        eventually(lambda: server.get(f"jobs/{stranded}")["stage"].startswith("waiting for a free worker"))
        server.post(f"jobs/{other}/cancel")
        server.until_training(stranded)
