from live import QUICK, XOR, Server, assert_problem, eventually, slow


def test_jobs_go_once_they_have_ended_for_long_enough_and_their_versions_stay(tmp_path):
    with Server(tmp_path, job_retention_days=2 / 86_400, cleanup_age=6) as server:
        key = {"Idempotency-Key": "once"}
        ended = server.train("kept", XOR | QUICK, headers=key)["id"]
        running, queued, cancelled = (server.submit("kept", slow()) for _ in range(3))
        server.child(running).suspend()
        server.post(f"jobs/{cancelled}/cancel").raise_for_status()
        eventually(lambda: [job["id"] for job in server.get("jobs")["items"]] == [queued, running])
        assert_problem(server.http.get(f"/api/v1/jobs/{ended}"), 404, "unknown_job")
        assert server.classes("kept", XOR["rows"]) == XOR["labels"]
        assert server.submit("kept", XOR | QUICK, headers=key) != ended
