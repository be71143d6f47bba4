import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from live import PATIENCE, lacking


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright keeps an event loop running in this thread."""
    # The shell has no windows to draw, and takes a fraction of the time.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if chromium is None:
        lacking("chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=1000 * PATIENCE)


@pytest.fixture
def errors():
    """What the browser complained of. A test takes out those that it expects."""
    return []


@pytest.fixture
def visit(browser, errors):
    """Opens the console. The test then fails on any error, any alert, and any request to another host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")
    context.set_default_timeout(1000 * PATIENCE)

    def open_page(server, address=""):
        def watch(request):
            if not request.url.removeprefix("blob:").startswith((f"{server.url}/", "data:")):
                errors.append(f"a request to {request.url}")

        def dismiss(dialog):
            errors.append(f"an alert: {dialog.message}")
            dialog.dismiss()

        page = context.new_page()
        page.on(
            "console",
            lambda message: message.type == "error" and errors.append(f"{message.text} {message.location['url']}"),
        )
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", watch)
        page.on("dialog", dismiss)
        page.goto(f"{server.url}/#/{address}")
        return page

    yield open_page
    context.close()
    assert errors == []
