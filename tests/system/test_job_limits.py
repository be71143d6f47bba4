import json

from in_process import InProcess
from live import QUICK, XOR, Server, assert_problem, slow


def test_a_job_has_a_time_limit_and_a_full_queue_gives_429(tmp_path):
    with Server(tmp_path, job_time_limit=2, max_queued_jobs=1) as server:
        running = server.submit("limited", slow())
        server.until_training(running)
        queued = server.submit("limited", XOR | QUICK)
        refused = server.post("models/limited/train", XOR | QUICK)
        assert_problem(refused, 429, "queue_full", "NEARPLANE_MAX_QUEUED_JOBS")
        assert "retry-after" in refused.headers
        assert server.wait(running)["error"]["code"] == "time_limit"
        assert server.wait(queued)["version"] == 1
        assert {line.get("job") for line in map(json.loads, server.log.splitlines())} == {None, running, queued}


def test_a_job_has_a_memory_limit(tmp_path):
    with InProcess(tmp_path, job_memory_limit=10_000_000) as server:
        error = server.wait(server.submit("limited", slow()))["error"]
        assert error["code"] == "memory_limit"
        assert "NEARPLANE_JOB_MEMORY_LIMIT" in error["detail"]
