import json

from live import QUICK, XOR, assert_problem, eventually, is_gone, slow


def read_events(server, job):
    with server.http.stream("GET", f"/api/v1/jobs/{job}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for line in response.iter_lines():
            if line.startswith("event: "):
                event = line.removeprefix("event: ")
            elif line.startswith("data: "):
                yield event, json.loads(line.removeprefix("data: "))


def test_events_carry_progress_and_the_learning_curve(server):
    job = server.submit("followed", slow(epochs=20_000))
    events = list(read_events(server, job))
    progress = [data["progress"] for event, data in events if event == "progress"]
    assert progress == sorted(progress)
    assert any(0 < fraction < 1 for fraction in progress)
    epochs = [data["epoch"] for event, data in events if event == "point"]
    assert epochs == sorted(set(epochs))
    assert epochs[-1] == 20_000
    assert events[-1] == ("end", server.get(f"jobs/{job}"))

    replayed = [data for event, data in read_events(server, job) if event == "point"]
    assert replayed == server.get("models/followed/versions/1/history")["items"]


def test_cancelling_stops_a_running_and_a_queued_job(server, xor):
    running = server.submit("cancelled", slow())
    queued = server.submit("cancelled", XOR | QUICK)
    server.until_training(running)
    assert server.get(f"jobs/{running}", wait=0.2)["status"] == "running"
    assert server.classes(xor, [[0, 1]]) == [1]
    assert [job["id"] for job in server.get("jobs", model="cancelled", status="queued")["items"]] == [queued]

    child = server.child(running)
    for job in (queued, running, running):
        assert server.post(f"jobs/{job}/cancel").json()["status"] == "cancelled"
    eventually(lambda: is_gone(child))
    assert not list((server.home / "storage" / "uploads").iterdir())

    finished = server.train("cancelled", XOR | QUICK)
    assert finished["version"] == 1
    assert_problem(server.post(f"jobs/{finished['id']}/cancel"), 409, "job_finished", "succeeded")

    page = server.get("jobs", model="cancelled", limit=2)
    rest = server.get("jobs", model="cancelled", cursor=page["next_cursor"])
    assert [job["id"] for job in page["items"] + rest["items"]] == [finished["id"], queued, running]


def test_an_unknown_job_is_a_404(server):
    assert_problem(server.http.get("/api/v1/jobs/none"), 404, "unknown_job", "none")
    assert_problem(server.http.get("/api/v1/jobs/none/events"), 404, "unknown_job")
    assert_problem(server.post("jobs/none/cancel"), 404, "unknown_job")
    assert_problem(server.http.get("/api/v1/jobs?status=done"), 422, "invalid_request", "succeeded")
