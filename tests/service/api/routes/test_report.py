import io
import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from live import assert_problem
from nearplane.archive import read_archive, write_archive

MARKUP = '"></svg><script>alert(1)</script>{{ 7*7 }}&amp;'


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert (response.status_code, response.headers["content-type"]) == (200, "text/html; charset=utf-8")
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(response.text)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self.text += " " * (tag in ("td", "th"))

    def handle_data(self, data):
        self.text += data


def report(server, name):
    return Page(server.http.get(f"/api/v1/models/{name}/versions/latest/report"))


def table(seed):
    """The first sample has the wrong label."""
    random, kinds = np.random.default_rng(seed), np.arange(120) // 2 % 2
    labels = np.where((kinds == 0) ^ (np.arange(120) < 2), f"label {MARKUP}", "plain")
    columns = {f"group {MARKUP}": [f"jar {seed}-{at // 2}{MARKUP}" for at in range(120)]}
    columns |= {f"feature {MARKUP}": random.normal(kinds, 0.1), "noise": random.normal(size=120), "kind": labels}
    return pd.DataFrame(columns).to_csv(index=False).encode()


@pytest.fixture(scope="module")
def version(server):
    files = {"file": ("home/ann/a <b>&.csv", table(0)), "validation_file": ("held.csv", table(1))}
    fields = {"group": f"group {MARKUP}", "description": f"said {MARKUP}", "tags": json.dumps({MARKUP: MARKUP})}
    params = json.dumps({"units_per_class": 1, "dimension": 0, "class_weight": {f"label {MARKUP}": 2}})
    server.train("audited", files=files, data=fields | {"method": "flats", "params": params})
    return server.get("models/audited/versions/1")


def test_it_has_the_record_and_users_text_stays_text(server, version):
    page = report(server, "audited")
    assert page.tags >= {"svg", "polyline", "rect", "circle"}
    assert not page.tags & {"script", "link", "img", "b"}
    assert not page.attributes & {"src", "href"}
    for kind in ("label", "feature", "said"):
        assert f"{kind} {MARKUP}" in page.text
    scores, origin = version["metrics"]["cross_validation"], version["provenance"]
    lax = next(of for of in scores["policies"] if (of["alpha"], of["min_probability"]) == (0.05, 0.5))
    for expected in (
        "Cross-validation 120 {:.1%} {:.1%} to {:.1%}".format(scores["accuracy"], *scores["accuracy_interval"]),
        scores["obtained"],
        f"Group group {MARKUP}, 60 groups",
        "File a <b>&.csv",
        origin["hash"],
        origin["validation"]["hash"],
        f"Validation data 0.01 0.5 {version['metrics']['validation']['verdicts']['accepted']:.1%}",
        "0.05 0.5 {accepted:.1%} {unclear:.1%} {rejected:.1%}".format(**lax),
        "in force, too few samples 0.01 0.5",
        "60 samples are too few to check this alpha",
        "accepted when claimed as",
        f"jar 0-7{MARKUP}, plain: ",
        "held out together. The interval allows for its 60 groups.",
        f"feature {MARKUP} {version['importance'][0]:.1%}",
        f"1 2 jar 0-0{MARKUP} label plain label {MARKUP}",
        f"numpy {np.__version__}",
    ):
        assert expected in page.text
    assert "not recorded" not in page.text


def test_an_import_is_said_to_be_one_whatever_it_states(server, version):
    model, text = read_archive(io.BytesIO(server.http.get("/api/v1/models/audited/versions/1/export").content))
    about = json.loads(text)
    about["report"] |= {"search": {"candidates": 3}, "importance": [0, 0]}
    about["report"]["calibration"] = {"novelty": {"held_out": MARKUP, "rates": [MARKUP, None, {"alpha": []}]}}
    about["report"]["metrics"]["validation"] |= {"confusion": {"classes": [1], "counts": [[0, 0], []]}}
    write_archive(file := io.BytesIO(), model, json.dumps(about).encode())
    assert server.post("models/audited-copy/versions", files={"file": file.getvalue()}).status_code == 201
    page = report(server, "audited-copy")
    assert "as its file states them" in page.text
    assert "jar 0-0" not in page.text


def test_one_class_on_spectra_and_many_classes(server):
    random = np.random.default_rng(0)
    names = [f"{place} nm" for place in range(400, 700, 10)]
    spectra = random.normal(size=(40, 30)).cumsum(axis=1).tolist()
    server.train("audited-one", {"rows": spectra, "feature_names": names, "method": "one_class"})
    level = server.get("models/audited-one/versions/1")["metrics"]["cross_validation"]["levels"][1]
    text = report(server, "audited-one").text
    assert f"in force 0.05 0.5 {level['sensitivity']:.1%} 0.0%" in text
    assert "judged 40 rows. Outliers:" in text

    labels = np.arange(180) % 30
    rows = random.normal(labels[:, None], 2, (180, 30)).tolist()
    points = {"method": "flats", "params": {"units_per_class": 1, "dimension": 0}}
    server.train("audited-many", points | {"rows": rows, "labels": labels.tolist(), "feature_names": names})
    text = report(server, "audited-many").text
    assert "The commonest mistakes" in text
    assert "400 472.5 545 617.5 690" in text
    assert_problem(server.http.get("/api/v1/models/audited-many/versions/2/report"), 404, "unknown_version")
