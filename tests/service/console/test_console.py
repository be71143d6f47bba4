import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from in_process import InProcess
from instruments import AXIS, jcamp, oil, save, scans, zipped
from live import QUICK, XOR, environment, eventually, slow

pytestmark = pytest.mark.lengthy

MARKUP = "<img src=x onerror=alert(1)>"
# Plotly's own tags and templates, and what a shell would expand.
AWKWARD = "<b>it's</b> $(id) %{x}"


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


def drop(page, name, text):
    files = page.evaluate_handle(
        "([name, text]) => { const files = new DataTransfer(); files.items.add(new File([text], name)); return files }",
        [name, text],
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def card(page, name):
    return page.get_by_role("region", name=name)


def figure(page, name):
    return page.get_by_role("figure", name=name)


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
    with page.expect_request("**/train") as sent:
        button(page, "Train").click()
    assert sent.value.post_data_json["group"] == "batch"
    page.wait_for_url("**/console-lines/overview?version=1")


def look_at_the_plots(page, version):
    for key, title in (("validation", "Validation data"), ("train", "Training rows")):
        expect(card(page, title)).to_contain_text(f"{100 * version['metrics'][key]['accuracy']:.3g}")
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
    expect(card(page, "Result").get_by_role("definition").first).to_have_text(MARKUP)
    expect(card(page, "Result")).not_to_contain_text("None of these")
    assert_shown_as_text(page, figure(page, "Distances"))
    assert_shown_as_text(page, figure(page, "Contributions"))
    assert len(set(traces(page, "Distances")[0]["marker"]["color"])) == 2
    answer = json.loads(run_copied_line(page, folder))
    assert (answer["predictions"][0]["class"], answer["warnings"]) == (MARKUP, [])

    page.get_by_role("radio", name="Drop a file").check()
    name, rows = 'it\'s; "new", $HOME.csv', f"{AWKWARD},{MARKUP}\n1,1\n1,-1\n900,5\n"
    drop(page, name, rows)
    expect(card(page, "Results")).to_contain_text("3 rows")
    expect(card(page, "Results").get_by_role("row").last).to_contain_text("none of these")
    button(page, "Explain row 3").click()
    expect(card(page, "Row 3")).to_contain_text("None of these")
    results = download(page, "Download CSV").read_text()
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
    page.get_by_label("Method", exact=True).select_option("auto")
    page.get_by_label("Effort").select_option(label="fast")
    button(page, "Train").click()
    page.wait_for_url("**/overview?version=2")
    expect(card(page, "Search")).to_contain_text("fast")
    assert served() == 2

    link(page, "Versions").click()
    expect(card(page, "Side by side").get_by_role("row", name="Method")).to_contain_text("paperflats")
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
    page.wait_for_url("**/overview?version=3")
    link(page, "Units").click()
    expect(page.get_by_role("main")).to_contain_text("no sample of its training rows")

    link(page, "Versions").click()
    confirm(page, "Delete the model", "Delete")
    page.wait_for_url("**/#/models")
    assert server.http.get("/api/v1/models/console-lines").status_code == 404

    # Another model starts from an empty form, and the console's uploads don't pile up.
    page.goto(f"{server.url}/#/train?name=another")
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    eventually(lambda: not {"Console Lines.csv", "held.csv"} & {d["filename"] for d in server.get("datasets")["items"]})


def test_the_regions_that_are_drawn_are_those_that_the_service_gives(server, visit):
    random = np.random.default_rng(0)
    labels = np.arange(90) % 3
    rows = random.normal(size=(90, 2)) @ [[3, 1], [0, 1]] + np.array([[0, 0], [4, 0], [1, 4]])[labels]
    recipes = {
        "console-delta": {"method": "paper", "params": {"units_per_class": 2, "epochs": 30, "readout": "delta"}},
        "console-quantile": {"method": "planes", "params": {"scaling": "quantile"}},
        "console-refined": {"method": "flats", "params": {"whitening": 0.8, "refine_steps": 10}},
        "console-derivative": {"method": "flats", "params": {"row_transform": "derivative", "dimension": 0}},
        "console-bent-line": {"method": "auto", "params": {"scaling": "bent", "line": True}},
        "console-weighted": {"method": "auto", "params": {"scaling": "weighted_quantile", "effort": "fast"}},
        "console-blend": {"method": "blend", "params": {"view_weights": {"landmarks": 30, "ramps_line": 10}}},
        "console-blend-delta": {"method": "blend", "params": {"view_weights": {"landmarks": 30}, "readout": "delta"}},
    }
    page = visit(server)
    for name, recipe in recipes.items():
        server.train(name, {"rows": rows.tolist(), "labels": labels.tolist()} | recipe)
        page.goto(f"{server.url}/#/models/{name}/units")
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        regions = traces(page, "decision regions")[0]
        drawn = np.array(regions["z"])[::7, ::7].ravel().tolist()
        grid = [[x, y] for y in regions["y"][::7] for x in regions["x"][::7]]
        assert len(set(drawn)) == 3, name
        assert drawn == server.classes(name, grid, outputs="class"), name


RECOMPUTE = """async ([path, rows]) => {
  const base = document.querySelector("script[type=module]").src;
  const { measurer, preprocess } = await import(new URL("plots/geometry.js", base));
  const { viewSquares } = await import(new URL("plots/views.js", base));
  const model = await (await fetch(path)).json();
  const [squares, measures] = [viewSquares(model), model.items.map((unit) => measurer(unit, model.views))];
  return rows.map((row) => measures.map((measure) => measure(preprocess(row, model.preprocessing), squares(row))));
}"""


@pytest.mark.parametrize("transform", ["none", "derivative"])
def test_the_browser_recomputes_a_blends_distances_from_its_units_alone(server, visit, transform):
    random = np.random.default_rng(0)
    values = random.normal(size=(120, 2)).round(1)
    rows = [[x, None if at % 8 == 0 else y] for at, (x, y) in enumerate(values.tolist())]
    labels = ["abc"[int(x > 0) + int(y > 0)] for x, y in values]
    weights = {"line": 1, "weighted_landmarks": 2, "ramps_line": 3, "ramps_landmarks": 4}
    params = {"effort": "fast", "views": 5, "view_weights": weights, "row_transform": transform}
    name = f"console-views-{transform}"
    server.train(name, {"rows": rows, "labels": labels, "method": "blend", "params": params})
    probes = [*rows[:20], *(5 * random.normal(size=(20, 2))).tolist()]
    recomputed = visit(server).evaluate(RECOMPUTE, [f"api/v1/models/{name}/versions/1/units", probes])
    served = [prediction["distances"] for prediction in server.classify(name, probes)["predictions"]]
    np.testing.assert_allclose(recomputed, served, rtol=1e-8)


def test_units_are_not_drawn_where_many_rows_become_one_point(server, visit):
    rows = np.random.default_rng(0).normal(size=(80, 2))
    data = {"rows": rows.tolist(), "labels": (np.abs(rows[:, 0]) > 0.7).tolist(), "method": "flats"}
    page = visit(server)
    for at, (params, drawn) in enumerate([({"line": True}, False), ({"scaling": "bent"}, False), ({}, True)]):
        server.train(f"console-drawn-{at}", data | {"params": params})
        page.goto(f"{server.url}/#/models/console-drawn-{at}/units")
        expect(page.get_by_role("heading", name=f"console-drawn-{at}")).to_be_visible()
        symbols = [trace.get("marker", {}).get("symbol") for trace in traces(page, "decision regions")]
        assert ("star" in symbols) == drawn, params


def test_a_blend_is_preselected_and_says_that_it_may_hold_rows(server, visit):
    page = visit(server, "train?name=console-irises")
    button(page, "Fisher's irises").click()
    caution = card(page, "Training").get_by_text("A blend may hold training rows")
    expect(caution).to_be_visible()
    page.get_by_text("Method and parameters").click()
    page.get_by_label("Method", exact=True).select_option("auto")
    expect(caution).to_be_hidden()
    expect(page.get_by_label("Row transform").locator("option:checked")).to_have_text("Searched")
    with page.expect_request("**/train") as sent:
        page.get_by_label("Effort").select_option(label="fast")
        button(page, "Train").click()
    assert sent.value.post_data_json["params"] == {"effort": "fast"}
    page.wait_for_url("**/overview?version=1")
    expect(card(page, "Method")).to_contain_text("flats, set by auto")

    link(page, "Train a new version").click()
    page.get_by_label("Method", exact=True).select_option("blend")
    page.get_by_text("View weights", exact=True).click()
    page.get_by_label("Landmarks", exact=True).fill("2.5")
    button(page, "Train").click()
    page.wait_for_url("**/overview?version=2")
    assert server.get("models/console-irises/versions/2")["params"]["view_weights"] == {"landmarks": 2.5}
    expect(card(page, "Views").get_by_role("row", name="landmarks")).to_contain_text("2.5")
    expect(card(page, "Learning curves")).to_contain_text("flats alone")
    expect(card(page, "Method")).not_to_contain_text("set by auto")
    card(page, "Search").get_by_text(re.compile(r"\d+ candidates")).click()
    expect(card(page, "Search").get_by_role("row", name="landmarks")).to_contain_text("chosen")

    with page.expect_response("**/units?*") as fetched:
        link(page, "Units").click()
    assert "views" not in fetched.value.json()
    expect(card(page, "Units")).to_contain_text("setosa")

    link(page, "Versions").click()
    button(page, "Export: version 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("may hold training rows")
    assert "header" in np.load(download(page, "Export"))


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


def test_faults_are_explained_where_they_arise_and_fit_a_narrow_window(server, visit, errors):
    page = visit(server, "models/console-absent")
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_role("main")).to_contain_text(re.compile("Not found.*console-absent"))

    link(page, "Train").click()
    drop(page, "doubt.csv", "a;b;kind\n1,234;2,345;x\n3,456;4,567;x\n")
    expect(page.get_by_role("alert")).to_contain_text("decimal")
    page.get_by_label("Decimal mark").select_option(label="comma")
    button(page, "Read again").click()
    expect(page.get_by_role("cell", name="1.234")).to_be_visible()
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("class")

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

        link(page, "Versions").click()
        confirm(page, "Pin: version 1", "Pin")
        enter("only read and classify", "write-key")
        expect(button(page, "Unpin: version 1")).to_be_visible()
        button(page, "Forget the key").click()
        expect(page.get_by_role("dialog")).to_contain_text("needs a key")
        page.close()
    assert {re.search(r"status of (\d+)", error)[1] for error in errors} == {"401", "403"}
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


def test_a_file_on_another_grid_can_be_resampled(server, visit, errors):
    server.train(
        "console-axis", {"rows": XOR["rows"], "labels": XOR["labels"], "feature_names": ["400", "402"]} | QUICK
    )
    page = visit(server, "models/console-axis")
    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "other.csv", "399 nm,401 nm,403 nm\n0,0,0\n1,1,1\n")
    expect(page.get_by_role("alert")).to_contain_text("resample")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Spectra on another grid").select_option("true")
    button(page, "Apply").click()
    expect(card(page, "Results")).to_contain_text("2 rows")
    expect(page.get_by_role("main")).to_contain_text("were interpolated")
    assert "status of 422" in errors.pop()


def drop_from_disk(page, *paths):
    """As from a file manager, which is the only way to drop a folder."""
    page.locator(".drop").scroll_into_view_if_needed()
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})


def test_a_folder_of_spectra_trains_and_several_files_are_classified(server, visit, tmp_path):
    new = {"a.jdx": jcamp(oil("corn", 50)), "b.jdx": jcamp(oil("olive", 51))}
    labels = "file,kind\n" + "".join(f"{name},{name.split('/')[1]} oil\n" for name in scans())
    save(scans() | new | {"labels.csv": labels.encode(), "new.zip": zipped(new)}, tmp_path)
    page = visit(server, "train")
    drop_from_disk(page, tmp_path / "scans")
    expect(card(page, "12 files")).to_contain_text("12 rows, 53 columns")
    expect(card(page, "12 files")).to_contain_text("y: absorbance")
    page.get_by_label("Labels file").set_input_files(tmp_path / "labels.csv")
    expect(card(page, "12 files")).to_contain_text("12 rows, 54 columns")
    button(page, "Train").click()
    page.wait_for_url("**/scans/overview?version=1")

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    page.locator(".drop input").set_input_files([tmp_path / name for name in new])
    expect(card(page, "Results for 2 files").get_by_role("row", name="b.jdx")).to_contain_text("olive oil")
    run_copied_line(page, tmp_path)
    assert (tmp_path / "scans-results.csv").read_text().splitlines()[1].startswith("a.jdx,corn oil,")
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
    assert traces(page, "Spectra after")[0]["x"][0] == 1010
    errors[:] = [error for error in errors if "status of 422" not in error]

    page.get_by_label("Task").select_option("one_class")
    page.get_by_label("Class to learn").select_option(MARKUP)
    button(page, "Train").click()
    page.wait_for_url("**/authentic/overview?version=1")
    expect(card(page, "Method")).to_contain_text("snv → cut (1010..1080)")
    expect(card(page, "Cross-validation")).to_contain_text("100% specificity")
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("accuracy|curve", re.IGNORECASE))
    assert_shown_as_text(page, figure(page, "Distances by class"))
    page.get_by_role("radio", name="alpha 0.1").check()
    limit = server.get("models/authentic/versions/1")["metrics"]["cross_validation"]["levels"][-1]["limit"]
    eventually(lambda: traces(page, "Distances by class")[-1]["x"] == [limit, limit])

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "new.csv", oils({"corn": "corn"}))
    expect(card(page, "Results")).to_contain_text("20 rows, of which 20 are rejected")
    expect(card(page, "Row 1")).to_contain_text("Rejected: not")
    expect(page.get_by_role("main")).not_to_contain_text("Probability")
    link(page, "Versions").click()
    expect(card(page, "Side by side")).to_contain_text("specificity")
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


def test_claims_are_tested_and_a_chain_draws_no_regions(server, visit):
    noise = np.random.default_rng(0).normal(0, 0.1, (400, 2))
    rows = (noise + np.repeat([[2, 5], [5, 2]], 200, axis=0)).tolist()
    data = {"rows": rows, "labels": [MARKUP] * 200 + [AWKWARD] * 200, "feature_names": ["a", "b"]}
    server.wait(server.submit("claims", data | {"method": "flats", "params": {"preprocess": [{"step": "absorbance"}]}}))
    page = visit(server, "models/claims/units")
    expect(card(page, "Class against class")).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    expect(card(page, "Decision regions")).to_have_count(0)

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "lots.csv", f"a,b,said\n2,5,{MARKUP}\n2,5,{AWKWARD}\n5,2,{AWKWARD}\n")
    each = page.get_by_role("group", name="Each class's p-value").locator("tbody tr")
    expect(each).to_contain_text([MARKUP, AWKWARD])
    expect(each).to_contain_text(["accepted", "rejected"])
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Claimed class", exact=True).select_option(MARKUP)
    button(page, "Apply").click()
    verdicts = card(page, "Results").locator("td .badge")
    expect(verdicts).to_have_text(["accepted", "accepted", "rejected"])
    page.get_by_label("Column of claimed classes").fill("said")
    button(page, "Apply").click()
    expect(verdicts).to_have_text(["accepted", "rejected", "accepted"])


def test_a_version_of_the_first_release_is_tried_without_class_p_values(tmp_path, visit, errors):
    shutil.unpack_archive(Path(__file__).parents[1] / "homes" / "0.1.0.zip", tmp_path)
    with InProcess(tmp_path) as server:
        page = visit(server, "models/kept/try")
        button(page, "Try typical values").click()
        expect(card(page, "Result")).to_contain_text("Novelty p-value")
        expect(card(page, "Result")).not_to_contain_text("Claims")
        assert "status of 422" in errors.pop()
        page.close()
