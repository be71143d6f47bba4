"""The page “Review”."""

import numpy as np
from playwright.sync_api import expect

from browsing import AWKWARD, MARKUP, assert_shown_as_text, card, link, traces
from live import XOR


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
    (line,) = traces(page, "Importance along the axis")
    assert 970 <= line["x"][np.argmax(line["y"])] <= 990


def test_a_version_without_the_records_says_so(server, visit, errors):
    server.train("no-review", XOR | {"method": "flats", "params": {}})
    page = visit(server, "models/no-review/review")
    for title in ("Rows to check", "Importance"):
        expect(card(page, title)).to_contain_text("not recorded")
        assert "status of 404" in errors.pop()
