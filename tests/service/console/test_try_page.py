"""The page “Try it”."""

import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from browsing import AWKWARD, MARKUP, button, card, drop, link
from in_process import InProcess
from live import QUICK, XOR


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
