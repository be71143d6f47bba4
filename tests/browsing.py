"""What a user does in the console, and where they look."""

import json
import subprocess

from playwright.sync_api import expect

from live import environment

MARKUP = "<img src=x onerror=alert(1)>"
# Plotly's own tags and templates, and what a shell would expand.
AWKWARD = "<b>it's</b> $(id) %{x}"


def drop(place, name, text, itself=False):
    """On a page's drop zone, or on the place itself."""
    target = place if itself else place.locator(".drop")
    files = target.page.evaluate_handle(
        "([name, text]) => { const files = new DataTransfer(); files.items.add(new File([text], name)); return files }",
        [name, text],
    )
    target.dispatch_event("drop", {"dataTransfer": files})


def choose(field, name, content):
    field.set_input_files(
        {"name": name, "mimeType": "", "buffer": content if type(content) is bytes else content.encode()}
    )


def request_to_train(page, exists=False):
    """What the button would send, to a model that `exists` or a new one. It is answered here, so nothing is trained."""
    # With this status the page stays, and the browser logs no error.
    page.route("**/train*", lambda route: route.fulfill(status=304), times=1)
    with page.expect_response("**/train*") as answered:
        button(page, "Train").click()
        if exists:
            button(page.get_by_role("dialog"), "Train").click()
    expect(button(page, "Train")).not_to_have_attribute("aria-busy", "true")
    return answered.value.request.post_data_json


def drop_from_disk(page, *paths):
    """As from a file manager, which is the only way to drop a folder."""
    page.locator(".drop").scroll_into_view_if_needed()
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def chosen(page, label):
    return field(page, label).locator("option:checked")


def card(page, name):
    return page.get_by_role("region", name=name)


def figure(page, name):
    return page.get_by_role("figure", name=name)


def table(page, name):
    return page.get_by_role("group", name=name, exact=True)


def traces(page, name):
    """As JSON text, which crosses from the browser far faster than a grid of separate values."""
    return json.loads(figure(page, name).locator(".js-plotly-plot").evaluate("plot => JSON.stringify(plot.data)"))


def confirm(page, name, verb):
    button(page, name).click()
    button(page.get_by_role("dialog"), verb).click()


def assert_shown_as_text(page, place):
    for text in (MARKUP, AWKWARD):
        expect(place).to_contain_text(text)
    assert page.locator("main img").count() == 0


def download(page, name):
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.path()


def run_copied_line(page, folder, **settings):
    button(page, "Copy").click()
    expect(page.locator("#toast")).to_have_text("Copied.")
    line = page.evaluate("navigator.clipboard.readText()")
    variables = environment(**settings) | {"no_proxy": "*"}
    return subprocess.run(line, shell=True, cwd=folder, env=variables, capture_output=True, check=True).stdout
