"""A model's pages Overview, Units, Review and Transfer."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from browsing import AWKWARD, MARKUP, assert_shown_as_text, button, card, choose, confirm, field, figure, link, traces
from live import PATIENCE, QUICK
from two_instruments import AWAY, HOME, KINDS, away, names, samples, scan


def test_the_origin_names_the_group_and_notes_are_edited_as_text(server, visit):
    lines = (f"s{row // 3},{row % 5},{row % 7},x,{row // 3 % 2}\n" for row in range(36))
    file = ("<b>may.csv", "sample,a,b,note,kind\n" + "".join(lines))
    fields = {"method": "planes", "ignore": "note", "tags": '{"a=b": "c"}', "keep_data": True}
    server.post(
        "models/origin/train", files={"file": file, "validation_file": file}, data=fields, params={"wait": PATIENCE}
    )
    page = visit(server, "models/origin/overview")
    group = "Groupsample · 12 groups, with repeats found by an id column"
    for text in ("<b>may.csv · 36 rows", group, "Ignorednote", "Validation data", "Rows kept"):
        expect(card(page, "Origin")).to_contain_text(text)

    button(page, "Edit the notes").click()
    page.get_by_label("Description").fill("<img src=x onerror=alert(1)>")
    button(page, "Save").click()
    expect(card(page, "Notes").locator("dl")).to_contain_text("<img src=x")
    assert server.get("models/origin/versions/1")["tags"] == {"a=b": "c"}

    button(page, "Edit the notes").click()
    page.get_by_label("Tags").fill("=nameless")
    button(page, "Save").click()
    expect(card(page, "Notes")).to_contain_text("needs a name")
    page.get_by_label("Tags").fill("site = north\n\nrule=a=b")
    button(page, "Save").click()
    expect(card(page, "Notes").locator("dl")).to_contain_text("sitenorth")
    assert server.get("models/origin/versions/1")["tags"] == {"site": "north", "rule": "a=b"}

    button(page, "Edit the notes").click()
    server.http.patch("/api/v1/models/origin/versions/1", json={"description": "Theirs"})
    button(page, "Save").click()
    expect(card(page, "Notes").get_by_role("alert")).to_contain_text("Someone else")
    expect(card(page, "Notes").locator("dl")).to_contain_text("Theirs")
    page.get_by_label("Tags").fill("site=south")
    button(page, "Save").click()
    expect(card(page, "Notes").locator("dl")).to_have_text("DescriptionTheirssitesouth")


def test_a_rare_class_leads_the_scores_and_a_policy_is_kept_with_a_click(server, visit):
    labels = np.where(np.arange(320) % 20, "good", "faulty")
    rows = np.random.default_rng(0).normal(size=(320, 3)) + (labels == "faulty")[:, None]
    server.train("rare", {"rows": rows.tolist(), "labels": labels.tolist(), "params": {"effort": "fast", "views": 1}})
    scores = server.get("models/rare/versions/1")["metrics"]["cross_validation"]
    page = visit(server, "models/rare")
    leading = card(page, "Cross-validation").locator("p:has(strong)")
    expect(leading).to_contain_text([f"{scores['balanced_accuracy']:.1%} balanced accuracy", "recall of “faulty”"])
    expect(card(page, "Cross-validation")).to_contain_text("Always naming “good” scores 95.0%")
    rare = next(one for one in scores["per_class"] if one["class"] == "faulty")
    expect(card(page, "Cross-validation")).to_contain_text(f"average precision {rare['average_precision']:.3f}")

    page.get_by_role("radiogroup", name="Alpha").get_by_role("radio", name="0.1", exact=True).check()
    confirm(page, "Keep this policy", "Change")
    expect(card(page, "Policy")).to_contain_text("decided by alpha 0.1 ")
    assert server.get("models/rare/versions/1")["policy"] == {"alpha": 0.1, "min_probability": 0.5}
    link(page, "Try it").click()
    button(page, "Try typical values").click()
    expect(card(page, "Result").get_by_role("status").first).to_contain_text("Accepted as goodDecided by alpha 0.1 ")


def test_scores_are_rounded_as_in_the_report(server, visit):
    shares = [0.9625, 0.0625, 0.9635, 0.8125, *np.random.default_rng(0).integers(4000, size=200) / 4001]
    write = """async shares => {
      const { fixed, percent } = await import("./static/console/format.js");
      return shares.map((share) => [percent(share), fixed(share)]);
    }"""
    shares = [share for share in shares if share < 0.999] + [1]
    assert visit(server).evaluate(write, shares) == [[f"{share:.1%}", f"{share:.3f}"] for share in shares]


def test_the_regions_are_the_grid_of_the_service_and_short_names_stay_upright(server, visit):
    labels = np.arange(100) % 10
    rows = np.random.default_rng(0).normal(labels[:, None], 0.1, (100, 2))
    server.train("letters", QUICK | {"rows": rows.tolist(), "labels": ["NZABCDEFGH"[label] for label in labels]})
    page = visit(server, "models/letters")
    heading = figure(page, "Confusion matrix").get_by_role("columnheader", name="N").locator("bdi")
    expect(heading).to_have_css("writing-mode", "horizontal-tb")
    link(page, "Units").click()
    regions = server.get("models/letters/versions/1/regions")
    shade, *lines = traces(page, "decision regions")
    assert (shade["z"], len(lines)) == (regions["classes"], len(regions["units"]) + 2)
    field(page, "Up").select_option(label="Z")
    expect(figure(page, "Distance to one class")).to_contain_text("Distance to Z")


def test_suspects_are_listed_and_a_spectrum_is_weighed_along_its_axis(server, visit):
    random, axis, kinds = np.random.default_rng(0), np.arange(900, 1020, 2), np.arange(90) % 2
    rows = random.normal(size=(90, 1)) + random.normal(0, 0.05, (90, 60))
    rows += np.outer(kinds, np.exp(-np.square((axis - 980) / 8)))
    kinds[30] = 1
    data = {"rows": rows.tolist(), "labels": [(AWKWARD, MARKUP)[kind] for kind in kinds]}
    server.train("review", data | {"feature_names": [str(place) for place in axis], "method": "flats", "params": {}})
    page = visit(server, "models/review")
    link(page, "Review").click()
    expect(card(page, "Rows to check")).to_contain_text("1 label in doubt")
    first = card(page, "Rows to check").get_by_role("row").nth(1)
    expect(first.get_by_role("cell").first).to_have_text("31")
    assert_shown_as_text(page, first)
    line, _ = traces(page, "Importance along the axis")
    assert 970 <= line["x"][np.argmax(line["y"])] <= 990


def test_a_transfer_shows_its_agreement_and_its_spectra_and_claims_no_score(server, visit, errors):
    def table(rows, axis, cups):
        return pd.DataFrame(rows, columns=names(axis)).assign(cup=cups).to_csv(index=False)

    kinds, heights = samples(60, 0)
    rows = {"rows": scan(heights).tolist(), "labels": KINDS[kinds].tolist(), "feature_names": names(HOME)}
    server.train("bench", rows | {"method": "flats", "params": {"units_per_class": 1, "dimension": 6}})
    cups, second = list("abcdefghijkl"), "The same samples on the second instrument"
    page = visit(server, "models/bench/transfer")
    choose(field(page, "Scans from this model's instrument"), "first.csv", table(scan(heights[:12]), HOME, cups))
    choose(field(page, second), "second.csv", table(away(heights[:12])[::-1], AWAY, cups[::-1]))
    field(page, "Column that pairs them").fill("cup")
    button(page, "Transfer").click()
    page.wait_for_url("**/bench-2/overview?version=1")

    agreement = server.get("models/bench-2/versions/1")["transfer"]["agreement"]
    expect(card(page, "Transfer")).to_contain_text(f"Agreement{agreement['after']:.1%}")
    expect(card(page, "Policy")).to_contain_text("Only 12 samples stand behind this")
    expect(card(page, "Transfer")).to_contain_text("12 pairs, matched by cup")
    before, after = (traces(page, f"Spectra {side}") for side in ("before", "after"))
    assert [before[0]["x"], before[12]["x"], after[12]["x"]] == [HOME.tolist(), sorted(AWAY), HOME.tolist()]
    assert np.abs(np.subtract(after[12]["y"], after[0]["y"])).max() < 0.05
    link(page, "test it on labelled spectra").click()
    expect(card(page, "Versions")).to_contain_text("transferred, and not scored")
    link(page, "Review").click()
    for title in ("Rows to check", "Importance"):
        expect(card(page, title)).to_contain_text("not recorded")
        assert "status of 404" in errors.pop()
