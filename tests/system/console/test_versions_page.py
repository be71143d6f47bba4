"""Changing what is served, while others do so too."""

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import button, card, confirm, drop, figure, link
from live import QUICK, XOR, slow

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def add(server, xor):
    export = server.http.get(f"/api/v1/models/{xor}/versions/1/export").content

    def add_versions(name, count=1):
        for _ in range(count):
            server.post(f"models/{name}/versions", files={"file": export}).raise_for_status()

    return add_versions


def test_questions_and_reports_state_what_is_true_now(server, visit, add):
    path = "/api/v1/models/elsewhere"
    add("elsewhere", 3)
    server.http.put(f"{path}/aliases/default", json={"version": 1})
    server.http.put(f"{path}/aliases/stable", json={"version": 2})
    page = visit(server, "models/elsewhere/versions?version=stable")
    dialog, toast = page.get_by_role("dialog"), page.locator("#toast")
    confirm(page, "Remove the alias stable", "Remove")
    page.wait_for_url("**/elsewhere/versions")
    expect(button(page, "Remove the alias stable")).to_have_count(0)

    button(page, "Alias: version 3").click()
    dialog.get_by_label("Alias").fill("default")
    button(dialog, "Set the alias").click()
    expect(dialog).to_contain_text("Now they get version 1.")
    button(dialog, "Cancel").click()

    add("elsewhere")
    button(page, "Unpin: version 1").click()
    expect(dialog).to_contain_text("now version 4")
    add("elsewhere")
    button(dialog, "Unpin").click()
    expect(dialog).to_contain_text("now version 5")
    assert server.get("models/elsewhere")["serving_version"] == 1
    button(dialog, "Unpin").click()
    expect(toast).to_have_text("Version 5 of elsewhere is served.")

    expect(button(page, "Pin: version 5")).to_be_visible()
    button(page, "Delete: version 5").click()
    expect(dialog).to_contain_text("version 4 will take its place")
    for version in range(1, 5):
        server.http.delete(f"{path}/versions/{version}")
    button(dialog, "Delete").click()
    expect(dialog).to_contain_text("only version")
    expect(dialog.get_by_label("Also delete its kept rows")).not_to_be_checked()
    button(dialog, "Delete").click()
    page.wait_for_url("**/#/models")


def test_a_question_names_its_model_and_goes_with_its_page(server, visit, add):
    add("stays-first", 2)
    add("stays-second", 2)
    page = visit(server, "models/stays-first/versions")
    page.goto(f"{server.url}/#/models/stays-second/versions")
    expect(page.get_by_role("heading", level=1)).to_have_text("stays-second")
    button(page, "Delete: version 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("Delete version 2 of stays-second?")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [server.get(f"models/stays-{name}")["version_count"] for name in ("first", "second")] == [2, 2]

    link(page, "Try it").click()
    expect(button(page, "Classify")).to_be_visible()
    add("stays-first")
    page.evaluate("dispatchEvent(new Event('focus'))")
    button(page, "Bring it up to date").click()
    expect(page.get_by_label("Version", exact=True)).to_have_value("3")


def test_a_held_version_says_why_and_is_promoted_from_its_page(server, visit, add):
    add("held-back")
    server.train("held-back", XOR | QUICK | {"serve": False})
    page = visit(server, "models/held-back/overview?version=2")
    expect(page.get_by_role("main")).to_contain_text("Version 2 is held and not served")
    confirm(page, "Promote", "Promote")
    expect(page.get_by_role("main")).not_to_contain_text("is held")
    assert server.get("models/held-back")["serving_version"] == 2
    link(page, "Versions").click()
    expect(card(page, "Audit").get_by_role("row").nth(1)).to_contain_text("Alias setversion 2")


def test_scores_on_different_data_share_no_line(server, visit, add):
    add("other-data", 2)
    server.train("other-data", XOR | QUICK | {"rows": [[0, 0], [2, 2], [0, 2], [2, 0]]})
    page = visit(server, "models/other-data/versions")
    expect(card(page, "Side by side")).to_contain_text("not comparable")
    lines = card(page, "Side by side").get_by_role("row", name="Training rows")
    scored = [["%" in text for text in lines.nth(at).get_by_role("cell").all_inner_texts()[1:]] for at in (0, 1)]
    assert scored == [[True, True, False], [False, False, True]]
    named = card(page, "Versions").get_by_text("data of version")
    expect(named).to_contain_text(["version 3", "version 1", "version 1"])
    page.get_by_label("Compare version 3").uncheck()
    expect(card(page, "Side by side")).not_to_contain_text("not comparable")

    def score_a_part(route):
        listed = route.fetch().json()
        for version in listed["items"]:
            version["metrics"]["cross_validation"] = version["metrics"]["train"] | {"rows": 2 + version["version"] % 2}
        route.fulfill(json=listed)

    page.route("**/other-data/versions?*", score_a_part)
    page.reload()
    expect(card(page, "Side by side").get_by_role("row", name="Cross-validation")).to_have_count(3)


def test_a_narrow_window_keeps_names_and_buttons_in_view(server, visit):
    name, labels = "n" * 64, np.arange(120) % 20
    rows = np.random.default_rng(0).normal(labels[:, None], 0.1, (120, 2))
    server.train(name, QUICK | {"rows": rows.tolist(), "labels": [f"a long name {label}" for label in labels]})
    page = visit(server, f"models/{name}")
    page.set_viewport_size({"width": 380, "height": 700})
    matrix = figure(page, "Confusion matrix")
    matrix.get_by_role("cell").last.scroll_into_view_if_needed()
    assert matrix.get_by_role("group").evaluate("box => box.scrollLeft") > 0
    expect(matrix.get_by_role("rowheader").last).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    link(page, "Versions").click()
    button(page, "Delete the model").click()
    expect(button(page, "Cancel")).to_be_in_viewport(ratio=1)
    job = server.submit(name, slow())
    page.goto(f"{server.url}/#/jobs")
    expect(page.locator(f"#cancel-{job}")).to_be_in_viewport(ratio=1)
    server.post(f"jobs/{job}/cancel")


def test_a_version_is_tested_on_a_file_and_promoted_only_after_a_second_question(server, visit, errors):
    noise = np.random.default_rng(0).normal(size=(2, 40))
    old, new = ([{"x": at % 2 + part[at] / 99, "noise": part[at], "y": at % 2} for at in range(40)] for part in noise)
    for feature in ("x", "noise"):
        params = {"units_per_class": 1, "dimension": 0}
        server.train("tried", {"rows": old, "label": "y", "features": [feature], "method": "flats", "params": params})
    page = visit(server, "models/tried/versions")
    drop(page, "new.csv", "x,noise,y\n" + "".join("{x},{noise},{y}\n".format(**row) for row in new))
    results = card(page, "Results for new.csv")
    expect(results).to_contain_text("Version 2 is worse than version 1.")
    page.get_by_label("Against").select_option("2")
    page.get_by_label("Test", exact=True).select_option("1")
    expect(results).to_contain_text("Version 1 is better than version 2.")
    expect(card(page, "Version 1")).to_contain_text("95% interval: 91.2% to 100.0%")
    expect(figure(page, "ROC curves")).to_be_visible()

    confirm(page, "Roll back to version 1", "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("drops the features 'noise'")
    assert server.get("models/tried")["serving_version"] == 2
    button(page, "Roll back anyway").click()
    expect(page.locator("#toast")).to_have_text("Version 1 of tried is served.")
    assert "status of 409" in errors.pop()

    with page.expect_popup() as opened:
        link(page, "Validation report").click()
    expect(opened.value.get_by_role("heading", level=1)).to_contain_text("tried, version")
    opened.value.set_viewport_size({"width": 360, "height": 700})
    assert opened.value.evaluate("document.documentElement.scrollWidth") == 360
