"""The README against a real server, the reference and the links. tests/system/test_wheel.py runs the guides."""

import json
import re
import runpy

import pytest

from manual import PROJECT, is_shown, prose, reading

pytestmark = pytest.mark.lengthy

PAGES = [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]


def test_the_readme(tmp_path):
    with reading(PROJECT, tmp_path) as reader:
        # The first call comes as soon as the service answers at all, and must find the demo.
        classified, trained = map(json.loads, reader.follow("README.md"))
        (prediction,) = classified["predictions"]
        assert prediction["distances"][prediction["unit"]] == min(prediction["distances"])
        assert classified["unit_classes"][prediction["unit"]] == prediction["class"]
        assert (trained["status"], trained["serving"]) == ("succeeded", True)


def test_shown_output_may_differ_only_in_spacing_decimals_and_what_it_leaves_out():
    printed = "rows  120\nolive,accepted,0.53\ncorn,rejected,1e-05\n"
    assert is_shown("rows 120\n…\ncorn,…,0.002", printed)
    assert not any(is_shown(shown, printed) for shown in ("rows 121", "corn,accepted", "corn\nolive"))


def test_the_reference_is_up_to_date():
    folder = PROJECT / "docs" / "reference"
    pages = runpy.run_path(folder / "generate.py")["write_pages"]()
    assert {path.name for path in folder.glob("*.md")} == {*pages, "distances.md"}
    stale = [name for name, text in pages.items() if (folder / name).read_text("utf-8") != text]
    assert not stale, "run `make reference`"


def assert_leads_somewhere(source, target, anchor):
    assert target.exists(), (source, target)
    if anchor:
        headings = re.findall("^#+ (.*)", prose(target.read_text("utf-8")), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert anchor in slugs, (source, target, anchor)


def test_every_link_between_pages_leads_somewhere():
    for page in [*PAGES, PROJECT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page.read_text("utf-8"))):
            assert_leads_somewhere(page, page.parent / path if path else page, anchor)


def test_every_page_that_the_source_names_exists():
    patterns = ("core/**/*.py", "service/**/*.py", "service/**/*.js", "service/**/*.html", "benchmarks/*.py")
    sources = [path for pattern in (*patterns, "service/**/*.yaml", "*.yml") for path in PROJECT.glob(pattern)]
    for source in sources:
        for path, anchor in re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", source.read_text("utf-8")):
            assert_leads_somewhere(source, PROJECT / path, anchor)


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", PAGES[0].read_text("utf-8"))
    assert {PROJECT / path for path in linked} >= set(PAGES[1:])
