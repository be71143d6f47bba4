"""From end to end, and what every page shares."""

import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import (
    AWKWARD,
    MARKUP,
    assert_shown_as_text,
    button,
    card,
    confirm,
    download,
    drop,
    figure,
    link,
    run_copied_line,
    table,
    traces,
)
from in_process import InProcess
from live import QUICK, XOR, eventually

pytestmark = pytest.mark.lengthy


def crossing_lines():
    """Rising rows are of the class MARKUP. `batch` is a group, and `noise` is to be left out."""
    random = np.random.default_rng(0)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";")
    writer.writerow(["kind", MARKUP, AWKWARD, "noise", "batch"])
    for row, x in enumerate(random.uniform(-2, 2, 80)):
        label, slope = (MARKUP, 1) if row % 2 else (AWKWARD, -1)
        writer.writerow([label, f"{x:.3f}", f"{slope * x + random.normal(0, 0.05):.3f}", row % 7, f"b{row // 8}"])
    return text.getvalue()


def train_from_a_file(page):
    drop(page, "Console Lines.csv", crossing_lines())
    reading = card(page, "Console Lines.csv")
    expect(reading).to_contain_text("80 rows, 5 columns")
    expect(reading).to_contain_text("separated by semicolons")
    assert_shown_as_text(page, reading)
    page.get_by_label("Label", exact=True).select_option(label="kind")
    page.get_by_label("Group", exact=True).select_option(label="batch")
    page.get_by_role("checkbox", name="noise").uncheck()
    expect(page.get_by_label("Method", exact=True)).to_be_hidden()
    page.get_by_text("Method and parameters").click()
    page.get_by_label("Method", exact=True).select_option("paper")
    page.get_by_label("Units per class").fill("1")
    page.get_by_label("Epochs").fill("200")
    validation = {"name": "held.csv", "mimeType": "text/csv", "buffer": crossing_lines().encode()}
    page.get_by_label("Validation file").set_input_files(validation)
    with page.expect_request("**/train?*") as sent:
        button(page, "Train").click()
    assert sent.value.post_data_json["group"] == "batch"
    page.wait_for_url("**/console-lines/overview?version=1")


def look_at_the_plots(page, version):
    for key, title in (("validation", "Validation data"), ("train", "Training rows")):
        expect(card(page, title)).to_contain_text(f"{version['metrics'][key]['accuracy']:.1%}")
    assert_shown_as_text(page, figure(page, "Confusion matrix"))
    assert [trace["x"][-1] for trace in traces(page, "Accuracy by epoch")] == [200, 200]

    link(page, "Units").click()
    assert_shown_as_text(page, figure(page, "Distance to one class"))
    assert len(traces(page, "Distance to one class")[-1]["x"]) == 80
    plane = figure(page, "decision regions")
    assert_shown_as_text(page, plane)
    plane.scroll_into_view_if_needed()
    plane.locator(".point").nth(1).hover(force=True)
    expect(plane.locator(".hovertext")).to_contain_text(re.compile(f"{re.escape(MARKUP)}|{re.escape(AWKWARD)}"))

    trained = traces(page, "decision regions")[:2]
    page.get_by_role("slider", name="Epoch").press("Home")
    expect(card(page, "Decision regions")).to_contain_text("Epoch 0")
    eventually(lambda: all(now != then for now, then in zip(traces(page, "decision regions"), trained, strict=False)))
    expect(card(page, "Units").get_by_role("cell", name="40", exact=True)).to_have_count(2)


def classify_a_row_and_a_file(page, folder):
    link(page, "Try it").click()
    page.get_by_label(MARKUP).fill("1.5")
    page.get_by_label(AWKWARD).fill("1.5")
    page.keyboard.press("Enter")
    expect(card(page, "Result").locator(".verdict strong")).to_have_text(f"Accepted as {MARKUP}")
    assert_shown_as_text(page, table(page, "Distances"))
    assert_shown_as_text(page, table(page, "Reasons"))
    bars = table(page, "Distances").locator(".bar")
    near, far = bars.evaluate_all("bars => bars.map((bar) => [bar.offsetWidth, bar.style.color])")
    assert near[0] < far[0]
    assert near[1] != far[1]
    answer = json.loads(run_copied_line(page, folder))
    assert (answer["predictions"][0]["class"], answer["warnings"]) == (MARKUP, [])

    page.get_by_role("radio", name="Drop a file").check()
    name, rows = 'it\'s; "new", $HOME.csv', f"{AWKWARD},{MARKUP}\n1,1\n1,-1\n900,5\n"
    drop(page, name, rows)
    expect(card(page, "Results")).to_contain_text("3 rows")
    expect(card(page, "Results").get_by_role("row").last).to_contain_text("none of these")
    expect(card(page, "Row 4")).to_contain_text("Rejected: none of these")
    expect(card(page, "Row 4")).not_to_contain_text("Probability")
    assert_shown_as_text(page, table(page, "Contributions"))
    results = download(page, "Download CSV").read_text("utf-8-sig")
    assert [row["predicted_class"] for row in csv.DictReader(io.StringIO(results))][:2] == [MARKUP, AWKWARD]
    (folder / name).write_text(rows)
    run_copied_line(page, folder)
    assert (folder / "console-lines-results.csv").read_text() == results


def test_from_an_upload_to_a_rollback(server, visit, tmp_path):
    def served():
        return server.classify("console-lines", [[1, 1]])["version"]

    page = visit(server, "train")
    train_from_a_file(page)
    version = server.get("models/console-lines/versions/1")
    assert [feature["name"] for feature in version["features"]] == [MARKUP, AWKWARD]
    assert (version["label"], version["method"], version["params"]["epochs"]) == ("kind", "paper", 200)
    look_at_the_plots(page, version)
    classify_a_row_and_a_file(page, tmp_path)

    # The form has kept the file and its columns.
    link(page, "Train a new version").click()
    page.get_by_text("Method and parameters").click()
    page.get_by_label("Method", exact=True).select_option("auto")
    page.get_by_label("Effort").select_option(label="fast")
    confirm(page, "Train", "Train")
    page.wait_for_url("**/overview?version=2")
    expect(card(page, "Search")).to_contain_text("fast")
    assert served() == 2

    link(page, "Versions").click()
    expect(card(page, "Side by side").get_by_role("row", name="Method")).to_contain_text("paperblend")
    differing = card(page, "Side by side").locator("tr.marked td:first-child").all_inner_texts()
    assert {"Method", "Label", "Features"} & set(differing) == {"Method"}
    confirm(page, "Roll back: version 1", "Roll back")
    expect(button(page, "Unpin: version 1")).to_be_visible()
    assert served() == 1
    confirm(page, "Promote: version 2", "Promote")
    expect(button(page, "Unpin: version 2")).to_be_visible()
    assert served() == 2

    exported = download(page, "Export: version 1")
    confirm(page, "Delete: version 1", "Delete")
    expect(link(page, "Version 1")).to_have_count(0)
    page.get_by_label("Import").set_input_files(exported)
    button(page.get_by_role("dialog"), "Import").click()
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 is pinned, and stays served.")
    button(page.get_by_role("dialog"), "Import").click()
    page.wait_for_url("**/overview?version=3")
    # Until the new page is drawn, the tabs are still those of version 2.
    expect(link(page, "Units")).to_have_attribute("href", "#/models/console-lines/units?version=3")
    link(page, "Units").click()
    expect(page.get_by_role("main")).to_contain_text("no sample of its training rows")

    link(page, "Versions").click()
    button(page, "Delete the model").click()
    page.get_by_label("Also delete its kept rows").check()
    with page.expect_request("**/console-lines?purge=true"):
        button(page.get_by_role("dialog"), "Delete").click()
    page.wait_for_url("**/#/models")
    assert server.http.get("/api/v1/models/console-lines").status_code == 404
    link(page, "Audit").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Model deletedconsole-lines")

    # Another model starts from an empty form, and the console's uploads don't pile up.
    page.goto(f"{server.url}/#/train?name=another")
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    eventually(lambda: not {"Console Lines.csv", "held.csv"} & {d["filename"] for d in server.get("datasets")["items"]})


def test_faults_are_explained_where_they_arise_and_fit_a_narrow_window(server, visit, errors):
    page = visit(server, "models/console-absent")
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_role("main")).to_contain_text(re.compile("Not found.*console-absent"))

    link(page, "Train").click()
    drop(page, "doubt.csv", "a;b;kind\n1,234;2,345;x\n3,456;4,567;x\n")
    expect(page.get_by_role("alert")).to_contain_text("set decimal to ','")
    button(page, "Go to “Decimal mark”").click()
    expect(page.get_by_label("Decimal mark")).to_be_focused()
    page.get_by_label("Decimal mark").select_option(label="comma")
    expect(page.get_by_role("cell", name="1.234")).to_be_visible()
    page.get_by_label("Model name").fill("My Model")
    expect(card(page, "Training")).to_contain_text("Try “my-model”")
    page.get_by_label("Model name").fill("my-model")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("class")

    drop(card(page, "doubt.csv"), "doubt.csv", "a;b;kind\n1,189;2.5;x\n3,456.5;4.5;y\n", itself=True)
    expect(page.get_by_role("cell", name="1189", exact=True)).to_be_visible()

    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert {re.search(r"status of (\d+)", error)[1] for error in errors} == {"400", "404", "422"}
    errors.clear()


def test_the_key_is_asked_for_and_stays_out_of_the_copied_line(visit, errors, tmp_path):
    def enter(reason, key):
        expect(page.get_by_role("dialog")).to_contain_text(reason)
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    with InProcess(tmp_path, api_key="write-key", read_key="read-key") as server:
        server.train("xor", XOR | QUICK)
        page = visit(server, "models/xor/try")
        enter("needs a key", "guess")
        enter("not one of this service's keys", "read-key")
        button(page, "Try typical values").click()
        assert json.loads(run_copied_line(page, tmp_path, api_key="read-key"))["model"] == "xor"
        assert "read-key" not in page.content()
        link(page, "Review").click()
        expect(card(page, "Rows to check")).to_contain_text("takes a key that may write")
        expect(card(page, "Importance")).to_contain_text("not recorded")

        link(page, "Versions").click()
        confirm(page, "Pin: version 1", "Pin")
        enter("key that may write", "writ-key")
        expect(page.get_by_role("dialog")).to_contain_text("not one of this service's keys")
        button(page, "Cancel").click()
        expect(page.locator("#toast")).to_have_text("That is not one of this service's keys.")
        page.reload()
        confirm(page, "Pin: version 1", "Pin")
        enter("key that may write", "write-key")
        expect(button(page, "Unpin: version 1")).to_be_visible()
        button(page, "Forget the key").click()
        expect(page.get_by_role("dialog")).to_contain_text("needs a key")
        page.close()
    assert {re.search(r"status of (\d+)", error)[1] for error in errors} == {"401", "403", "404"}
    errors.clear()


def test_the_page_may_load_only_its_own_scripts(server):
    policy = server.http.get("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "connect-src 'self'"} <= set(policy)


def test_serving_the_console_imports_neither_plotly_nor_the_client():
    code = (
        "import sys, fastapi, nearplane_service.cli, nearplane_service.serve, nearplane_service.app as app;"
        "app.add_console(fastapi.FastAPI()); print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"plotly", "httpx", "rich", "nearplane_service.client"}
