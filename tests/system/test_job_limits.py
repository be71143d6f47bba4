import json

from in_process import InProcess
from live import QUICK, XOR, Server, assert_problem, eventually, slow, with_timeout
from stores import Embedded


@with_timeout(2)
def test_a_job_has_a_time_limit_and_a_full_queue_gives_429(tmp_path, timeout):
    with Server(tmp_path / str(timeout), job_time_limit=timeout, max_queued_jobs=1) as server:
        running = server.submit("limited", slow())
        server.child(running)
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


@with_timeout(2)
def test_ended_jobs_and_stray_files_go_once_they_are_old_enough_and_versions_stay(tmp_path, timeout):
    stores = Embedded(tmp_path / str(timeout))
    with Server(tmp_path, job_retention_days=timeout / 86_400, cleanup_age=timeout, **stores.settings) as server:
        key = {"Idempotency-Key": "once"}
        ended = server.train("kept", XOR | QUICK, headers=key)["id"]
        stores.put(f"models/{ended}.left-by-a-crash")
        running, queued, cancelled = (server.submit("kept", slow()) for _ in range(3))
        server.child(running).suspend()
        server.post(f"jobs/{cancelled}/cancel").raise_for_status()
        eventually(lambda: [job["id"] for job in server.get("jobs")["items"]] == [queued, running])
        eventually(lambda: f"{ended}.left-by-a-crash" not in stores.files("models"))
        assert_problem(server.http.get(f"/api/v1/jobs/{ended}"), 404, "unknown_job")
        assert server.classes("kept", XOR["rows"]) == XOR["labels"]
        assert server.submit("kept", XOR | QUICK, headers=key) != ended
