import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from live import QUICK, XOR, Process, Server, eventually, is_gone, slow

A_FEW_SECONDS = slow(epochs=40_000)


def test_accepted_jobs_survive_kill_9_of_every_process(tmp_path):
    with Server(tmp_path) as server:
        running = server.submit("survivor", A_FEW_SECONDS)
        server.until_training(running)
        queued = server.submit("survivor", XOR | QUICK)
        server.kill()
        server.start()
        assert {server.wait(job)["version"] for job in (running, queued)} == {1, 2}
        assert server.get("models/survivor")["version_count"] == 2
        assert server.classes("survivor", XOR["rows"]) == XOR["labels"]


def test_a_job_whose_child_crashes_fails_with_a_reason(tmp_path):
    with Server(tmp_path) as server:
        job = server.submit("crashed", slow())
        server.until_training(job)
        server.child(job).send_signal(signal.SIGSEGV)
        failed = server.wait(job)
        assert (failed["status"], failed["error"]["code"]) == ("failed", "training_crashed")
        assert "Segmentation fault" in failed["error"]["detail"]
        assert server.train("crashed", XOR | QUICK)["version"] == 1


@pytest.mark.parametrize(("number", "processes"), [(signal.SIGINT, "1"), (signal.SIGTERM, "1"), (signal.SIGINT, "2")])
def test_stopping_leaves_no_process_and_loses_no_job(tmp_path, number, processes):
    with Server(tmp_path, "--processes", processes, job_attempts=1, worker_timeout=600) as server:
        job = server.submit("paused", slow())
        with ThreadPoolExecutor() as pool:
            held = pool.submit(server.wait, job)
            server.until_training(job)
            started = server.processes()
            assert server.interrupt(number) == 0
            assert held.result()["status"] in ("running", "queued")
        eventually(lambda: all(map(is_gone, started)), seconds=5)
        assert "Traceback" not in server.log

        server.start()
        server.until_training(job)


def test_kill_9_of_the_main_process_alone_leaves_no_process(tmp_path):
    with Server(tmp_path, "--processes", "2") as server:
        server.until_training(server.submit("orphaned", slow()))
        started = server.processes()
        server.root.kill()
        eventually(lambda: all(map(is_gone, started)))


def test_a_dead_worker_is_replaced_and_a_job_that_keeps_killing_it_fails(tmp_path):
    with Server(tmp_path, job_attempts=2) as server:
        job = server.submit("lethal", slow())
        for attempt in range(2):
            child = server.child(job, attempt)
            child.parent().parent().kill()
            eventually(lambda child=child: is_gone(child))
        failed = server.wait(job)
        assert (failed["status"], failed["error"]["code"]) == ("failed", "worker_lost")


def test_a_worker_of_its_own_runs_the_jobs_of_a_server_without_one(tmp_path):
    with Server(tmp_path, "--no-worker") as server:
        job = server.submit("apart", XOR | QUICK)
        assert server.get(f"jobs/{job}", wait=0.5)["status"] == "queued"
        with Process(tmp_path, "worker") as worker:
            assert server.wait(job)["status"] == "succeeded"
            assert worker.interrupt() == 0
        assert server.classes("apart", [[1, 0]]) == [1]
