"""The page “Try it”."""

import codecs
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import AWKWARD, MARKUP, button, card, download, drop, link, table, traces
from in_process import InProcess
from live import QUICK, XOR

pytestmark = pytest.mark.lengthy


def test_a_file_on_another_grid_can_be_resampled(server, visit, errors):
    server.train(
        "console-axis", {"rows": XOR["rows"], "labels": XOR["labels"], "feature_names": ["400", "402"]} | QUICK
    )
    page = visit(server, "models/console-axis")
    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "other.csv", "399 nm,401 nm,403 nm\n0,0,0\n1,1,1\n")
    expect(page.get_by_role("alert")).to_contain_text("“Spectra on another grid”")
    page.get_by_label("Spectra on another grid").select_option("true")
    expect(card(page, "Results")).to_contain_text("2 rows")
    expect(page.get_by_role("main")).to_contain_text("were interpolated")
    assert "status of 422" in errors.pop()


def test_a_file_is_checked_for_drift(server, visit):
    names = [*map(str, range(400, 430)), MARKUP]
    old, new = (pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 31)), columns=names) for seed in (0, 1))
    server.train("console-drift", {"rows": old.to_dict("records"), "labels": [0, 1] * 40} | QUICK)
    page = visit(server, "models/console-drift/try")
    page.get_by_role("radio", name="Check for drift").check()
    drop(zone := page.locator(".drop:visible"), "same.csv", new.to_csv(index=False), itself=True)
    expect(card(page, "Drift in")).to_contain_text("No drift found")
    new[[MARKUP, "410"]] += [4, 3]
    drop(zone, "moved.csv", new.to_csv(index=False), itself=True)
    expect(card(page, "Drift in").locator("tr:has(.badge) td:first-child")).to_have_text(
        [f"{MARKUP} moved", "410 moved"]
    )
    assert traces(page, "Shift along the axis")[1]["x"] == [410]


def test_a_claim_gets_one_verdict(server, visit):
    noise = np.random.default_rng(0).normal(0, 0.1, (400, 2))
    rows = (noise + np.repeat([[2, 5], [5, 2]], 200, axis=0)).tolist()
    data = {"rows": rows, "labels": [MARKUP] * 200 + [AWKWARD] * 200, "feature_names": ["a", "b"]}
    server.train("console-claims", data | {"method": "flats"})
    page = visit(server, "models/console-claims/try")
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "lots.csv", f"a,b,said\n2,5,{MARKUP}\n2,5,{AWKWARD}\n5,2,{AWKWARD}\n")
    page.get_by_text("How typical it is").click()
    each = table(page, "Each class's p-value").locator("tbody tr")
    expect(each).to_contain_text([MARKUP, AWKWARD])
    expect(each.locator("td:last-child")).to_have_text(["typical", "atypical"])
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Claimed class", exact=True).select_option(MARKUP)
    verdicts = card(page, "Results").locator("td .badge")
    expect(verdicts).to_have_text(["accepted", "accepted", "rejected"])
    page.get_by_label("Column of claims").fill("said")
    button(page, "Apply").click()
    expect(verdicts).to_have_text(["accepted", "rejected", "accepted"])
    expect(card(page, "Results").locator("tbody tr").nth(1)).to_contain_text(f"nearest: {MARKUP}")
    marks = {trace["name"]: len(trace["x"]) for trace in traces(page, "Rows against the limit")[:-1]}
    assert marks == {"accepted": 2, "rejected": 1}
    expect(card(page, "Row 3").locator(".verdict")).to_contain_text(f"Rejected: not {AWKWARD}")
    expect(card(page, "Row 3")).not_to_contain_text("Probability")

    page.get_by_role("radio", name="Type a row").check()
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Claimed class", exact=True).select_option(AWKWARD)
    paste(page, page.get_by_role("textbox").first, "2;5")
    expect(card(page, "Result").locator(".verdict")).to_contain_text(f"Rejected: not {AWKWARD}")


def test_a_version_of_the_first_release_is_tried_without_class_p_values(tmp_path, visit, errors):
    shutil.unpack_archive(Path(__file__).parents[2] / "service" / "homes" / "0.1.0.zip", tmp_path)
    with InProcess(tmp_path) as server:
        page = visit(server, "models/kept/try")
        button(page, "Try typical values").click()
        expect(card(page, "Result")).to_contain_text("Novelty p-value")
        expect(card(page, "Result")).not_to_contain_text("How typical")
        assert "status of 422" in errors.pop()
        page.close()


LONG = "Concentration of dissolved organic carbon, "
WINES = f"Probe;{LONG}top;{LONG}bottom;Boden;Sorte\n" + "".join(
    f"P{row};{5 + 6 * (row % 2)},{row:02};{row % 7},5;"
    f'"{"Löss; tief" if row % 3 else "Ton"}";{"Müller" if row % 2 else "Rosé"}\n'
    for row in range(240)
)


@pytest.fixture(scope="module")
def wines(server):
    for _ in range(2):
        server.train("console-wines", files={"file": ("wines.csv", WINES)}, data={"method": "flats"})
    return "models/console-wines/try"


def paste(page, field, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    field.clear()
    field.press("Control+V")


def test_a_pasted_row_is_read_as_the_table_was_and_its_result_goes_with_an_edit(server, visit, wines):
    page = visit(server, wines)
    top, answer = page.get_by_label(f"{LONG}top"), card(page, "Result").locator(".verdict .chip")
    paste(page, top, 'P3;11,03;3,5;"Löss; tief";Müller\r\n')
    expect(answer).to_have_text("Müller")
    expect(top).to_have_value("11,03")
    expect(page.get_by_label("Boden")).to_have_value("Löss; tief")
    assert top.evaluate("({labels: [label]}) => label.scrollWidth <= label.clientWidth")
    names = table(page, "Reasons").locator("td:first-child").all_inner_texts()
    assert set(names) == {f"{LONG}top", f"{LONG}bottom", "Boden"}

    paste(page, top, "5,100")
    expect(card(page, "Result")).to_have_count(0)
    button(page, "Classify").click()
    expect(answer).to_have_text("Rosé")
    page.get_by_label("Version", exact=True).select_option("1")
    expect(card(page, "The same from a terminal")).to_contain_text("version=1")
    expect(top).to_have_value("5,1")


def test_a_number_in_doubt_is_never_guessed(server, visit, errors, xor):
    page = visit(server, f"models/{xor}/try")
    first, second = page.get_by_role("textbox").nth(0), page.get_by_role("textbox").nth(1)
    for typo in ("1..0", "5.0.1", "1 2"):
        second.fill(typo)
        expect(card(page, "A row")).to_contain_text("Type a number, or leave it empty.")
        second.fill("1.234,5")
        expect(card(page, "A row")).not_to_contain_text("Type a number")
    second.fill("1")
    paste(page, first, "5,100")
    button(page, "Classify").click()
    expect(page.get_by_role("alert")).to_contain_text("“Decimal mark”")
    assert "status of 4" in errors.pop()
    page.get_by_label("Decimal mark").first.select_option(label="point")
    expect(first).to_have_value("5100")
    second.fill("<1")
    button(page, "Classify").click()
    expect(page.get_by_role("alert")).to_contain_text("Go to “Values such as <0.01”")
    assert "status of 422" in errors.pop()


def test_each_answer_names_its_row_and_its_sample(server, visit, wines):
    page = visit(server, wines)
    page.get_by_role("radio", name="Drop a file").check()
    header = WINES.splitlines()[0].removesuffix(";Sorte")
    drop(page, "new.csv", f"{header}\nÉ1;5,3;3,5;Ton\n;;;\n\nÉ2;11,3;3,5;Ton\nÉ3;900;3,5;Ton\n")
    results = card(page, "Results")
    expect(results.locator("tbody tr")).to_contain_text(["2É1acceptedRosé", "5É2acceptedMüller", "6É3rejected"])
    expect(results.locator(".legend")).to_have_text(["accepted 2rejected 1", "Rosé 1Müller 1"])
    saved = download(page, "Download CSV").read_bytes()
    assert saved.startswith(codecs.BOM_UTF8)
    assert pd.read_csv(io.BytesIO(saved)).iloc[:2, :3].to_dict("list") == {
        "row": [2, 5],
        "Probe": ["É1", "É2"],
        "predicted_class": ["Rosé", "Müller"],
    }
