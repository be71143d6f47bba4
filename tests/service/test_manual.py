"""The examples in the README and the docs, run against a real server."""

import json
import re

import pytest

from manual import PROJECT, prose, reading

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with reading(PROJECT, tmp_path_factory.mktemp("manual")) as reader:
        yield reader


def test_the_readme(reader):
    setup, demo, own, over_http, paper = reader.examples("README.md")
    assert setup.startswith("make run")
    assert json.loads(reader.shell(demo))["predictions"][0]["class"] == "versicolor"
    header, *lines = reader.shell(own).splitlines()[-179:]
    assert (header.split(",")[0], len(lines)) == ("predicted_class", 178)
    assert json.loads(reader.shell(over_http))["status"] == "succeeded"
    versions = json.loads(reader.shell("curl localhost:8000/api/v1/models/mine/versions"))["items"]
    assert [version["method"] for version in versions] == ["blend", "blend"]
    answers = reader.shell(paper)
    job, end = json.JSONDecoder().raw_decode(answers)
    assert (job["status"], json.loads(answers[end:])["predictions"][0]["class"]) == ("succeeded", 1)


def test_the_page_on_spectra(reader):
    trained, judged, claimed = (reader.shell(text) for text in reader.examples("docs/spectra.md"))
    assert "sensitivity" in trained
    assert ["rejected" in line for line in judged.splitlines()[1:]] == [True, False]
    assert [line.split(",")[-2] for line in claimed.splitlines()[-3:]] == ["claim_accepted", "false", "true"]


def test_the_page_on_verdicts(reader):
    judged, weighed = (reader.shell(text) for text in reader.examples("docs/verdicts.md"))
    assert [line.split(",")[:2] for line in judged.splitlines()[-2:]] == [["0", "accepted"], ["1", "rejected"]]
    assert "now decides at alpha 0.05 and min_probability 0.9" in weighed
    assert re.findall(r"in force +(\S+) +(\S+)", weighed) == [("0.01", "0.5"), ("0.05", "0.9")]


def test_the_page_on_provenance(reader):
    split = "head -101 table.csv > may.csv; sed 2,101d table.csv > june.csv"
    assert "178 rows" in reader.shell(split, reader.examples("docs/provenance.md")[0])


def test_the_page_on_validation(reader):
    held, released = map(reader.shell, reader.examples("docs/validation.md"))
    assert set(reader.examples("docs/validation.md", "text")[0].splitlines()) < set(held.splitlines())
    assert held.endswith("Not released.\n")
    assert all(words in released for words in ("Version 3 of wine is served", "alias.set", "Wrote wine-3.html"))


def test_the_page_on_monitoring(reader):
    printed = reader.shell(reader.examples("docs/monitoring.md")[0])
    shown = reader.examples("docs/monitoring.md", "text")[0].splitlines()
    assert set(shown) <= set(printed.splitlines())
    assert all(words in printed for words in ("Drifted", "live scores"))


def test_the_python_examples(reader):
    printed = reader.first_lines("client", "estimator", "serving", "onnx")
    assert printed == ["[0, 0]", "[0 0]", "[b'versicolor']", "['0' '0']"]


def test_every_link_between_pages_leads_somewhere():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]:
        text = page.read_text(encoding="utf-8")
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(text)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, path, anchor)
