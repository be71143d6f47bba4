"""The Train page."""

import re

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from browsing import (
    AWKWARD,
    MARKUP,
    assert_shown_as_text,
    button,
    card,
    chosen,
    download,
    drop,
    drop_from_disk,
    figure,
    link,
    request_to_train,
    run_copied_line,
    traces,
)
from instruments import AXIS, jcamp, oil, save, scans, zipped
from live import eventually

pytestmark = pytest.mark.lengthy


def test_the_default_is_a_blend_and_its_parameters_come_from_the_api(server, visit):
    page = visit(server, "train?name=console-irises")
    button(page, "Fisher's irises").click()
    assert request_to_train(page)["method"] == "auto"
    page.get_by_text("Method and parameters").click()
    expect(chosen(page, "Scaling")).to_have_text("Searched")
    page.get_by_label("Effort").select_option(label="fast")
    page.get_by_text("View weights", exact=True).click()
    page.locator("details details").get_by_label("Landmarks", exact=True).fill("2.5")
    button(page, "Train").click()
    page.wait_for_url("**/overview?version=1")
    choices = server.get("models/console-irises/versions/1")["provenance"]["choices"]
    assert choices["params"] == {"effort": "fast", "view_weights": {"landmarks": 2.5}}
    expect(card(page, "Method")).to_contain_text("landmarks 2.5")
    expect(card(page, "Learning curves")).to_contain_text("flats alone")
    expect(card(page, "Method")).not_to_contain_text("set by auto")
    card(page, "Search").get_by_text(re.compile(r"\d+ candidates")).click()
    expect(card(page, "Search").get_by_role("row", name="landmarks")).to_contain_text("chosen")

    with page.expect_response("**/units?*") as fetched:
        link(page, "Units").click()
    assert "views" not in fetched.value.json()
    expect(card(page, "Units")).to_contain_text("setosa")

    link(page, "Versions").click()
    assert "header" in np.load(download(page, "Export: version 1"))
    assert onnx.load(download(page, "ONNX: version 1"), "protobuf").graph.input[0].name == "rows"


def test_a_folder_of_spectra_trains_and_several_files_are_classified(server, visit, tmp_path):
    new = {"a.jdx": jcamp(oil("corn", 50)), "b.jdx": jcamp(oil("olive", 51))}
    lines = (f"{name},{name.split('/')[1]} oil,s{at // 2}\n" for at, name in enumerate(scans()))
    labels = "Spectrum,kind,sample\n" + "".join(lines)
    save(scans() | new | {"labels.csv": labels.encode(), "new.zip": zipped(new)}, tmp_path)
    page = visit(server, "train")
    drop_from_disk(page, tmp_path / "new.zip")
    expect(card(page, "Columns")).to_contain_text("Choose the column to predict")
    page.reload()
    (tmp_path / "empty").mkdir()
    drop_from_disk(page, tmp_path / "empty")
    expect(page.locator("#toast")).to_contain_text("The folder is empty")
    (tmp_path / "scans" / ".DS_Store").write_bytes(b"\0")
    drop_from_disk(page, tmp_path / "scans")
    expect(card(page, "12 files")).to_contain_text("12 rows, 53 columns")
    expect(card(page, "12 files")).to_contain_text("y: absorbance")
    page.get_by_label("Labels file").first.set_input_files(tmp_path / "labels.csv")
    expect(card(page, "12 files")).to_contain_text("12 rows, 55 columns")
    expect(chosen(page, "Label")).to_have_text("kind")
    expect(figure(page, "Spectra as read").locator(".ytitle")).to_have_text("absorbance")
    page.get_by_label("Group", exact=True).select_option("sample")
    button(page, "Train").click()
    page.wait_for_url("**/scans/overview?version=1")

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop_from_disk(page, *(tmp_path / name for name in new))
    button(page, "Explain b.jdx").click()
    expect(card(page, "b.jdx")).to_contain_text("olive oil")
    assert len(traces(page, "Reasons")[0]["x"]) == len(AXIS)
    expect(card(page, "Results for 2 files").get_by_role("row", name="b.jdx")).to_contain_text("olive oil")
    run_copied_line(page, tmp_path)
    assert (tmp_path / "scans-results.csv").read_text().splitlines()[1].startswith("1,a.jdx,corn oil,")
    drop_from_disk(page, tmp_path / "new.zip")
    expect(card(page, "Results for new.zip").get_by_role("row", name="a.jdx")).to_contain_text("corn oil")


def oils(kinds):
    """Twenty spectra of each kind, under its name in `kinds`."""
    rows = [[*oil(kind, seed), name] for kind, name in kinds.items() for seed in range(20)]
    return "\n".join(",".join(map(str, row)) for row in [[*AXIS, "kind"], *rows])


def test_a_chain_is_built_on_the_spectra_and_one_class_accepts_and_rejects(server, visit, errors):
    page, table = visit(server, "train"), oils({"olive": MARKUP, "corn": AWKWARD})
    drop(page, "authentic.csv", table)
    assert_shown_as_text(page, card(page, "Spectra"))
    area = figure(page, "Spectra as read").locator(".nsewdrag")
    area.hover(position={"x": 30, "y": 60})
    page.mouse.down()
    page.mouse.move(area.bounding_box()["x"] + 300, area.bounding_box()["y"] + 60, steps=3)
    page.mouse.up()
    expect(page.get_by_label("Ranges")).to_have_value(re.compile(r"10\d\d\.\.10\d\d"))
    page.get_by_label("Ranges").fill("1 to 2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("finds no column from 1 to 2")
    assert "status of 422" in errors[-1]
    page.get_by_label("Ranges").fill("1010..1080")
    for step in ("msc", "snv"):
        page.get_by_label("Step to add").select_option(step)
        button(page, "Add step").click()
    button(page, "Remove: msc").click()
    button(page, "Earlier: snv").click()
    eventually(lambda: traces(page, "Spectra after")[0]["x"][0] == 1010)
    errors[:] = [error for error in errors if "status of 422" not in error]

    page.get_by_label("Task").select_option("one_class")
    page.get_by_label("Class to learn").select_option(MARKUP)
    button(page, "Train").click()
    page.wait_for_url("**/authentic/overview?version=1")
    expect(card(page, "Method")).to_contain_text("snv → cut (1010..1080)")
    expect(card(page, "Cross-validation")).to_contain_text("100.0% specificity")
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("accuracy|curve", re.IGNORECASE))
    expect(card(page, "Policy")).to_contain_text("decided by alpha 0.05.")
    page.get_by_role("radio", name="0.1", exact=True).check()
    expect(card(page, "Policy").locator("tr.marked td").first).to_have_text("0.1")
    limits = {one["alpha"]: one["limit"] for one in server.get("models/authentic/versions/1/acceptance")["limits"]}
    eventually(lambda: traces(page, "Rows against the limit")[-1]["x"][0] == limits[0.1])
    marks = {trace["name"]: len(trace["x"]) for trace in traces(page, "Rows against the limit")[:-1]}
    assert marks == {"Own rows": 20, "Other material": 20}
    assert "snv → cut (1010..1080)" in server.http.get("/api/v1/models/authentic/versions/1/report").text

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "new.csv", oils({"corn": "corn"}))
    expect(card(page, "Results")).to_contain_text(re.compile("decided by alpha 0.05.*rejected 20"))
    expect(card(page, "Row 2")).to_contain_text("Rejected: not")
    expect(page.get_by_role("main")).not_to_contain_text("Probability")
    link(page, "Versions").click()
    expect(card(page, "Versions")).to_contain_text("specificityAt alpha 0.05.")
    expect(page.get_by_role("main")).not_to_contain_text("accuracy")


def test_spectra_with_no_label_train_one_class(server, visit):
    page = visit(server, "train")
    drop(page, "good.csv", re.sub(",[a-z]+$", "", oils({"olive": "olive"}), flags=re.MULTILINE))
    assert len(traces(page, "Spectra as read")[0]["x"]) == len(AXIS) + 1
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose a label")
    page.get_by_label("Task").select_option("one_class")
    button(page, "Train").click()
    expect(card(page, "Cross-validation")).to_contain_text("No other class")
    assert len(server.get("models/good/versions/1")["features"]) == len(AXIS)
