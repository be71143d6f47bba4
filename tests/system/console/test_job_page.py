"""A job's page."""

from playwright.sync_api import expect

from browsing import button, card, drop, link, traces
from live import eventually, slow


def test_a_job_is_followed_live_and_can_be_cancelled(server, visit):
    job = server.submit("console-slow", slow())
    try:
        page = visit(server, "jobs")
        link(page, job[:8]).click()
        first = len(traces(page, "Loss by epoch")[0]["x"])
        eventually(lambda: len(traces(page, "Loss by epoch")[0]["x"]) > first)
        assert page.get_by_role("progressbar").evaluate("bar => bar.value") > 0
        button(page, "Cancel the job").click()
        expect(card(page, "Progress")).to_contain_text("was cancelled")
        assert server.get(f"jobs/{job}")["status"] == "cancelled"
    finally:
        server.post(f"jobs/{job}/cancel")


def test_a_change_that_shows_only_as_the_job_ends_can_be_insisted_on(server, visit, xor):
    export = server.http.get(f"/api/v1/models/{xor}/versions/1/export").content
    page = visit(server, "train?name=console-late")

    def overtake(route):
        ahead = server.submit("console-slow", slow())
        try:
            answer = route.fetch()
            server.post("models/console-late/versions", files={"file": export}).raise_for_status()
        finally:
            server.post(f"jobs/{ahead}/cancel")
        page.route("**/train", lambda insisting: insisting.fulfill(json={"id": ahead}))
        route.fulfill(response=answer)

    page.route("**/train?*", overtake, times=1)
    drop(page, "other.csv", "c,kind\n" + "".join(f"{row % 2 + row / 50},{'xy'[row % 2]}\n" for row in range(24)))
    button(page, "Train").click()
    expect(card(page, "Progress")).to_contain_text("Nothing was changed")
    assert server.get("models/console-late")["serving_version"] == 1
    with page.expect_request("**/console-late/train") as insisted:
        button(page, "Train anyway").click()
    expect(card(page, "Progress")).to_contain_text("was cancelled")
    assert server.get(f"datasets/{insisted.value.post_data_json['dataset']}")["rows"] == 24
