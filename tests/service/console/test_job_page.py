"""A job's page."""

from playwright.sync_api import expect

from browsing import button, card, link, traces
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
