"""The examples in the README and the docs, run as they stand but for the port."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from instruments import jcamp, oil, save, scans
from live import Server, eventually

pytestmark = pytest.mark.lengthy

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    load_wine(as_frame=True).frame.to_csv(folder / "table.csv", index=False)
    save(scans(25) | {"new/a.jdx": jcamp(oil("corn", 90)), "new/b.jdx": jcamp(oil("olive", 91))}, folder)
    with Server(folder, "--demo") as server:
        eventually(lambda: server.http.get("/v2/models/demo/ready").status_code == 200)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = os.environ | {"PATH": path, "NEARPLANE_URL": server.url, "no_proxy": "*"}

        def run(program, text):
            text = text.replace("localhost:8000", server.url.removeprefix("http://"))
            done = subprocess.run([*program, text], cwd=folder, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        yield run


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readme(run):
    setup, demo, own, over_http, paper = examples("README.md", "sh")
    assert setup.startswith("make run")
    shell = ["sh", "-ec"]
    assert json.loads(run(shell, demo))["predictions"][0]["class"] == "versicolor"
    header, *lines = run(shell, own).splitlines()[-179:]
    assert (header.split(",")[0], len(lines)) == ("predicted_class", 178)
    assert json.loads(run(shell, over_http))["status"] == "succeeded"
    versions = json.loads(run(shell, "curl localhost:8000/api/v1/models/mine/versions"))["items"]
    assert [version["method"] for version in versions] == ["blend", "blend"]
    answers = run(shell, paper)
    job, end = json.JSONDecoder().raw_decode(answers)
    assert (job["status"], json.loads(answers[end:])["predictions"][0]["class"]) == ("succeeded", 1)


def test_the_page_on_spectra(run):
    trained, judged, claimed = (run(["sh", "-ec"], text) for text in examples("docs/spectra.md", "sh"))
    assert "sensitivity" in trained
    assert ["rejected" in line for line in judged.splitlines()[1:]] == [True, False]
    assert [line.split(",")[-2] for line in claimed.splitlines()[-3:]] == ["claim_accepted", "false", "true"]


def test_the_page_on_provenance(run):
    split = "head -101 table.csv > may.csv; sed 2,101d table.csv > june.csv\n"
    assert "178 rows" in run(["sh", "-ec"], split + examples("docs/provenance.md", "sh")[0])


def test_the_page_on_drift(run):
    printed = run(["sh", "-ec"], "head -41 table.csv > new.csv\n" + examples("docs/drift.md", "sh")[0])
    assert "Features that moved" in printed
    assert json.loads(printed.splitlines()[-1])["drifted"]


def test_the_page_on_monitoring(run):
    printed = run(["sh", "-ec"], "head -41 table.csv > new.csv\n" + examples("docs/monitoring.md", "sh")[0])
    assert all(words in printed for words in ("Drifted", "Took 40 labels", "live scores", "has 40 rows"))


@pytest.mark.parametrize(
    ("page", "printed"),
    [("client", "[0, 0]"), ("estimator", "[0 0]"), ("serving", "[b'versicolor']"), ("onnx", "[0, 0]")],
)
def test_the_first_python_example_of_a_page(run, page, printed):
    assert run([sys.executable, "-c"], examples(f"docs/{page}.md", "python")[0]).splitlines()[0] == printed


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub("```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, path, anchor)
