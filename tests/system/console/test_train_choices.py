"""The Train page trains what it shows."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import button, card, choose, chosen, confirm, drop, field, link, request_to_train
from instruments import AXIS, jcamp, oil, zipped
from live import QUICK, XOR

pytestmark = pytest.mark.lengthy

PLOTS = pd.DataFrame(
    {
        "kind": ["ab"[row % 2] for row in range(24)],
        "x": [row % 2 + row % 5 / 10 for row in range(24)],
        "y": [row % 7 / 2 for row in range(24)],
        "site, coded": [row % 3 for row in range(24)],
        "note": ["spilt" if row == 9 else row * 7 % 23 / 4 for row in range(24)],
        "batch": [f"b{row // 4}" for row in range(24)],
        "yield": [row * 5 % 24 + 0.25 for row in range(24)],
    }
)


def test_choices_outlast_another_reading_and_the_sheet_shown_is_the_one_trained(server, visit):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        PLOTS.to_excel(writer, sheet_name="2023", index=False)
        PLOTS[:16].drop(columns="batch").iloc[:, ::-1].to_excel(writer, sheet_name="2024", index=False)
    page = visit(server, "train")
    choose(page.locator(".drop input"), "plots.xlsx", book.getvalue())
    expect(chosen(page, "Label")).to_have_text("None")
    expect(card(page, "Columns")).to_contain_text("“note” is left out")
    expect(card(page, "Columns")).to_contain_text("spilt")
    field(page, "Label").select_option(label="kind")
    field(page, "Group").select_option(label="batch")
    field(page, "Weight").select_option(label="yield")
    field(page, "Columns of categories").select_option(label="site, coded")
    page.get_by_role("checkbox", name="y numbers").uncheck()
    expect(card(page, "Columns")).to_contain_text("Rows by classa 12b 12")

    sheet = field(card(page, "plots.xlsx"), "Sheet")
    expect(sheet.locator("option")).to_have_text(["2023", "2024"])
    sheet.select_option("2024")
    expect(card(page, "Columns")).to_contain_text("has no column “batch”, which was the group")
    expect(card(page, "Columns")).to_contain_text("Rows by classa 8b 8")
    field(page, "Class weight").select_option("costs")
    field(page, "Cost of missing b").fill("5")
    page.get_by_text("Method and parameters").click()
    field(page, "Method").select_option("flats")
    field(page, "Task").select_option("one_class")
    field(page, "Task").select_option("classify")
    button(page, "Train").click()
    page.wait_for_url("**/plots/overview?version=1")
    version = server.get("models/plots/versions/1")
    assert (version["reading"]["sheet"], version["rows"], version["label"]) == ("2024", 16, "kind")
    assert {one["name"]: one["kind"] for one in version["features"]} == {"site, coded": "categorical", "x": "numeric"}
    assert (version["method"], version["params"]["class_weight"]) == ("flats", {"a": 1, "b": 5})


def test_a_stray_word_is_mended_by_the_advice_and_a_bad_label_is_refused_at_once(server, visit, errors):
    page = visit(server, "train")
    drop(page, "stray.csv", PLOTS.drop(columns="batch").to_csv(index=False))
    expect(chosen(page, "Label")).to_have_text("kind")
    field(page, "Label").select_option(label="yield")
    expect(card(page, "Columns").get_by_role("alert")).to_contain_text("looks continuous")
    assert "status of 422" in errors.pop()
    field(page, "Label").select_option(label="kind")

    button(page, "Go to “Words for no value”").click()
    page.keyboard.type("spilt")
    assert request_to_train(page)["ignore"] == []
    expect(page.get_by_role("checkbox", name="note numbers, 1 missing")).to_be_checked()

    held = card(page, "Validation")
    drop(held, "held.csv", "Trial 2\n" + PLOTS[:6].to_csv(index=False, sep=";"))
    expect(held).to_contain_text("6 rows, 7 columns")
    expect(held).to_contain_text("Words for no value: spilt")
    expect(card(page, "stray.csv")).to_contain_text("24 rows")
    sent = request_to_train(page)
    assert server.get(f"datasets/{sent['validation']['dataset']}")["reading"]["delimiter"] == ";"
    button(held, "Remove: held.csv").click()
    assert "validation" not in request_to_train(page)


def test_a_range_is_chosen_and_nothing_carries_over_to_another_file(server, visit):
    server.train("taken", XOR | QUICK)
    wide = pd.DataFrame([[*oil("olive", row)] * 8 for row in range(8)], columns=range(1000, 1000 + 8 * len(AXIS)))
    wide = wide.assign(kind=list("ab") * 4).to_csv(index=False)
    page = visit(server, "train")
    drop(page, "wide.csv", wide)
    field(page, "From column").select_option(label="1340")
    field(page, "To column").select_option(label="1380")
    button(page, "Use only these").click()
    field(page, "From column").select_option(label="1005")
    field(page, "To column").select_option(label="1002")
    button(page, "Add these").click()
    expect(card(page, "Columns")).to_contain_text("1002 to 1005, 1340 to 1380")
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("checkbox", name="1380")).to_be_checked()
    button(page, "Add step").click()
    field(page, "Model name").fill("taken")
    first = request_to_train(page, exists=True)
    assert len(first["ignore"]) == 8 * len(AXIS) - 45
    assert first["params"] == {"preprocess": [{"step": "snv"}]}

    choose(field(page, "Choose another file"), "wide.csv", wide)
    assert request_to_train(page, exists=True) | {"dataset": first["dataset"]} == first
    choose(field(page, "Choose another file"), "other.csv", wide)
    expect(field(page, "Model name")).to_have_value("other")
    sent = request_to_train(page)
    assert (sent["ignore"], sent["params"]) == ([], {})

    field(page, "Model name").fill("taken")
    button(page, "Train").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("replaces version 1 as the served one")
    server.http.put("/api/v1/models/taken/aliases/default", json={"version": 1})
    button(dialog, "Train").click()
    expect(dialog).to_contain_text("changed meanwhile")
    expect(dialog).to_contain_text("Version 1 is pinned")


def test_a_label_in_doubt_is_left_to_the_user(server, visit, errors):
    spectra = {f"{at}.jdx": jcamp(oil("olive", at)) for at in range(8)}
    page = visit(server, "train")
    choose(page.locator(".drop input"), "flat.zip", zipped(spectra))
    lines = (f"{name},s{at // 2}\n" for at, name in enumerate(spectra))
    choose(page.get_by_label("Labels file"), "labels.csv", "file,sample\n" + "".join(lines))
    expect(page.get_by_role("checkbox", name="sample")).to_be_visible()
    expect(chosen(page, "Label")).to_have_text("None")

    days = {f"{'ab'[at // 4]}/day{at % 2}/{name}": text for at, (name, text) in enumerate(spectra.items())}
    choose(field(page, "Choose another file"), "days.zip", zipped(days))
    expect(card(page, "Columns").get_by_role("alert")).to_contain_text("end in the same name")
    field(page, "Label").select_option(label="parent")
    expect(card(page, "Columns")).to_contain_text("Rows by classa 4b 4")
    errors[:] = [error for error in errors if "status of 422" not in error]


def test_only_the_button_trains_and_a_lost_answer_makes_no_second_job(server, visit, errors):
    def lose(route):
        route.fetch()
        route.abort()

    def jobs():
        return [job for job in server.get("jobs")["items"] if job["model"] == "console-once"]

    page = visit(server, "train?name=console-once")
    button(page, "Two crossing lines, by the paper's rule").click()
    page.get_by_role("checkbox", name="x numbers").press("Enter")
    field(page, "Model name").press("Enter")
    expect(card(page, "Columns")).to_contain_text("Rows by class")
    assert jobs() == []

    page.route("**/train*", lose, times=1)
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    assert "ERR_FAILED" in errors.pop()
    server.wait(jobs()[0]["id"])
    confirm(page, "Train", "Train")
    page.wait_for_url("**/console-once/overview?version=1")
    (job,) = jobs()

    link(page, "Jobs").click()
    expect(page.get_by_role("row", name=job["id"][:8])).to_contain_text("served")
    server.http.delete("/api/v1/models/console-once")
    page.reload()
    expect(page.get_by_role("row", name=job["id"][:8])).to_contain_text("since deleted")
    link(page, job["id"][:8]).click()
    expect(card(page, "Progress")).to_contain_text("has since been deleted")


def scans(first):
    """Four of each sample, as they were logged."""
    random = np.random.default_rng(first)
    samples = np.repeat(np.arange(first, first + 12), 4)
    values = np.repeat(random.normal(size=(12, 3)), 4, axis=0) + random.normal(0, 0.01, (48, 3)) + samples[:, None] % 2
    logged = {"sample_id": samples, "timestamp": 1_700_000_000 + 6000 * first + 61 * np.arange(48)}
    return pd.DataFrame(
        logged | dict(zip("xyz", values.T.round(3), strict=True)) | {"kind": np.take(["a", "b"], samples % 2)}
    )


def test_what_was_found_is_shown_and_only_what_is_overruled_changes(server, visit):
    def reviewed():
        sent = request_to_train(page)
        roles = {name: sent[name] for name in ("label", "group", "features", "ignore") if name in sent}
        found = server.post(f"datasets/{sent['dataset']}/review", roles).json()
        return found["group"], [name for name in found["features"] if name not in found["unused"]]

    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        scans(0).to_excel(writer, sheet_name="May", index=False)
        other = scans(20)[:44].rename(columns={"sample_id": "specimen", "timestamp": "logged_at"})
        other.to_excel(writer, sheet_name="June", index=False)
    page = visit(server, "train")
    choose(page.locator(".drop input"), "scans.xlsx", book.getvalue())
    expect(chosen(page, "Group")).to_have_text("sample_id")
    button(page, "None").click()
    expect(card(page, "Columns").get_by_role("alert")).to_have_text("Tick at least one feature.")
    expect(card(page, "Columns")).to_contain_text("0 of 6 columns")
    expect(chosen(page, "Group")).to_have_text("sample_id")
    button(page, "All").click()
    assert reviewed() == ("sample_id", ["x", "y", "z"])
    page.get_by_role("checkbox", name="timestamp numbers unused").check()
    assert reviewed() == ("sample_id", ["timestamp", "x", "y", "z"])

    field(page, "Sheet").select_option("June")
    assert reviewed() == ("specimen", ["x", "y", "z"])
    field(page, "Group").select_option(label="None")
    sent = request_to_train(page)
    assert (sent["group"], sent["find_groups"]) == (None, False)
    expect(chosen(page, "Group")).to_have_text("None")
    expect(page.get_by_role("checkbox", name="specimen")).not_to_be_checked()


def test_a_new_version_begins_with_the_choices_of_the_one_before(server, visit, errors):
    params = '{"dimension": 1, "units_per_class": 1, "class_weight": {"a": 3, "b": 1}}'
    given = {"label": "kind", "ignore": "z", "missing": "lost", "method": "flats", "params": params, "seed": 7}
    server.train("console-like", files={"file": ("week1.csv", scans(0).to_csv(index=False))}, data=given)
    later = scans(20).iloc[:, ::-1].assign(extra=np.arange(48) % 5).astype({"x": object})
    later.loc[3, "x"] = "lost"
    page = visit(server, "models/console-like/versions")
    link(page, "Train a new version").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Train a new version")
    drop(page, "week2.csv", later.to_csv(index=False))
    expect(chosen(page, "Label")).to_have_text("kind")
    expect(chosen(page, "Group")).to_have_text("sample_id")
    expect(card(page, "Columns")).to_contain_text("2 of 7 columns")
    expect(field(page, "Cost of missing a")).to_have_value("3")
    page.get_by_text("Method and parameters").click()
    field(page, "Dimension").clear()
    page.get_by_text("Description and tags").click()
    field(page, "Description").fill("The second week")
    field(page, "Tags").fill("site=north\nrule=a=b")
    confirm(page, "Train", "Train")
    page.wait_for_url("**/console-like/overview?version=2")
    first, second = server.get("models/console-like/versions")["items"]
    assert (second["features"], second["seed"], second["provenance"]["like"]) == (first["features"], 7, 1)
    assert second["provenance"]["choices"]["params"] == {"units_per_class": 1, "class_weight": {"a": 3, "b": 1}}
    assert (second["description"], second["tags"]) == ("The second week", {"site": "north", "rule": "a=b"})

    link(page, "Train a new version").click()
    expect(card(page, "Training")).to_contain_text("It follows version 2.")
    page.get_by_role("checkbox", name="extra").check()
    confirm(page, "Train", "Train")
    expect(page.get_by_role("dialog")).to_contain_text("extra")
    assert "status of 409" in errors.pop()
    button(page.get_by_role("dialog"), "Cancel").click()
    field(page, "Model name").fill("console-unlike")
    sent = request_to_train(page)
    assert ("like" in sent, sent["ignore"]) == (False, ["z"])


def test_rows_are_kept_and_a_later_file_with_a_new_class_is_added_to_them(server, visit):
    page = visit(server, "train?name=console-kept")
    drop(page, "week1.csv", scans(0).to_csv(index=False))
    field(page, "This file's rows").select_option("keep")
    page.get_by_text("Method and parameters").click()
    field(page, "Method").select_option("flats")
    button(page, "Train").click()
    page.wait_for_url("**/console-kept/overview?version=1")

    link(page, "Train a new version").click()
    expect(card(page, "Training")).to_contain_text("It follows version 1.")
    expect(field(page, "This file's rows")).not_to_contain_text("Add them")
    choose(field(page, "Choose another file"), "week2.csv", scans(20)[:12].assign(kind="c").to_csv(index=False))
    expect(chosen(page, "This file's rows")).to_have_text("Choose")
    field(page, "This file's rows").select_option(label="Add them to the 48 rows of version 1")
    expect(card(page, "Columns")).to_contain_text("Rows by classa 24b 24c 12")
    expect(chosen(page, "Group")).to_have_text("sample_id")
    sent = request_to_train(page, exists=True)
    assert server.train("console-kept", sent)["version"] == 2
    version = server.get("models/console-kept/versions/2")
    assert (version["rows"], version["classes"], version["provenance"]["extends"]) == (60, ["a", "b", "c"], 1)
