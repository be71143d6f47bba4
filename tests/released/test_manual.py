"""A program that follows the last release's manual keeps working.

The examples that need Docker, other machines or the benchmarks are left out. tests/core runs the formulas of method.md.
"""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from instruments import AXIS, oil, save, scans, spc, zipped
from manual import PROJECT, prose, read_pages, reading
from nearplane_service.cli import app
from nearplane_service.platform.settings import Settings

pytestmark = pytest.mark.lengthy

MANUAL = Path(__file__).with_name("0.2.0") / "manual.zip"


@pytest.fixture(scope="module")
def root():
    with zipfile.ZipFile(MANUAL) as archive:
        yield zipfile.Path(archive)


@pytest.fixture(scope="module")
def text(root):
    return "\n".join(map(prose, read_pages(root).values()))


def assert_offered(named, offered):
    """A name may go only with a line in the changelog."""
    assert len(named) > 10
    changes = (PROJECT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert not {name for name in named - offered if not re.search(rf"`[^`\s]*{re.escape(name)}`", changes)}


def test_its_routes_are_offered(text, server):
    paths = server.http.get("/openapi.json").json()["paths"]
    # The manual leaves out the start of a path where the page implies it.
    offered = {
        (method.upper(), path[start.start() :])
        for path, methods in paths.items()
        for method in methods
        for start in re.finditer("/", path)
    }
    named = set(re.findall(r"`(GET|POST|PUT|PATCH|DELETE) …?(/[^`?]*)", text))
    assert_offered(set(map(" ".join, named)), set(map(" ".join, offered)))


def test_its_commands_and_flags_are_offered(text):
    def offered_by(command):
        for parameter in command.params:
            yield from (*parameter.opts, *parameter.secondary_opts)
        for name, below in getattr(command, "commands", {}).items():
            yield from (name, *offered_by(below))

    of_other_programs = {"--build-arg", "--evidently", "--peers", "--random-labels"}
    named = {*re.findall(r"`nearplane ([a-z]+)", text), *re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)}
    assert_offered(named - of_other_programs, set(offered_by(typer.main.get_command(app))))


def test_its_settings_are_offered(text):
    first_cells = " ".join(re.findall(r"^\| (`[A-Z][^/|\n]*) \|", text, re.MULTILINE))
    assert_offered(set(re.findall("`([A-Z_]+)`", first_cells)), set(map(str.upper, Settings.model_fields)))


def test_its_codes_fields_and_metrics_are_still_spelt_so_in_the_source(text):
    source = "\n".join(
        path.read_text("utf-8") for part in ("core", "service") for path in PROJECT.glob(f"{part}/**/*.py")
    )
    of_other_programs = {"blend_distance", "jar_id", "max_connections", "pg_restore", "shift_jis", "to_json"}
    put_together = {"version_novel_rows", "version_novelty_checks", "version_predictions"}
    named = {name.removesuffix("_total") for name in re.findall("`([a-z]+(?:_[a-z]+)+)`", text)}
    offered = {word.removeprefix("nearplane_").removesuffix("_total") for word in re.findall(r"\w+", source)}
    assert_offered(named - of_other_programs - put_together, offered)


@pytest.fixture(scope="module")
def reader(root, tmp_path_factory):
    with reading(root, tmp_path_factory.mktemp("released-manual")) as reader:
        yield reader


def oils(first, axis=AXIS):
    """Gives a table of 16 spectra, from 400 to 700, with their sample, board and species."""
    kinds = ["olive", "corn"] * 8
    spectra = [oil(kind, first + at, axis) for at, kind in enumerate(kinds)]
    table = pd.DataFrame(spectra, columns=[f"{3 * place - 2600:g}" for place in axis])
    return table.assign(sample=[f"s{at}" for at in range(16)], board=[f"b{at // 2}" for at in range(16)], species=kinds)


def predicted(path):
    return pd.read_csv(path)["predicted_class"].tolist()


@pytest.mark.system
class TestExamples:
    def test_the_readme(self, reader):
        _, demo, own, over_http, paper = reader.examples("README.md")
        assert json.loads(reader.shell(demo))["predictions"][0]["class"] == "versicolor"
        assert reader.shell(own).splitlines()[-179].startswith("predicted_class,")
        assert json.loads(reader.shell(over_http))["status"] == "succeeded"
        answers = reader.shell(paper)
        assert json.loads(answers[json.JSONDecoder().raw_decode(answers)[1] :])["predictions"][0]["class"] == 1

    def test_the_page_on_the_api(self, reader):
        train, score, pin, move = reader.examples("docs/api.md")
        for name, first in (("train", 0), ("test", 20)):
            oils(first).drop(columns=["sample", "board"]).to_csv(reader.folder / f"{name}.csv", index=False)
        (year := oils(40)).to_csv(reader.folder / "year.csv", index=False)
        assert json.loads(reader.shell(train))["status"] == "succeeded"

        submit, fetch = score.splitlines()
        reader.shell(fetch.replace("ID", json.loads(reader.shell(submit))["id"]))
        answers = pd.read_parquet(reader.folder / "answers.parquet")
        assert answers[["sample", "predicted_class"]].values.tolist() == year[["sample", "species"]].values.tolist()

        reader.shell("nearplane train sonar test.csv --method flats")
        assert json.loads(reader.shell(pin))["version"] == 2
        assert json.loads(reader.shell(move))["version"] == 3

    def test_the_pages_on_the_commands_and_on_tables(self, reader):
        from_a_table, from_files = reader.examples("docs/client.md")
        transposed, to_csv, resampled, from_scans = reader.examples("docs/tables.md")
        folder, old, new = reader.folder, oils(0), oils(20)
        old.to_excel(folder / "spectra.xlsx", index=False)
        old.drop(columns="board").set_index("sample").T.rename_axis("sample").to_csv(folder / "spectra.csv")
        new.to_csv(folder / "new.csv", index=False)
        new.to_excel(folder / "new.xlsx", index=False)
        oils(20, np.linspace(990, 1110, 81)).to_csv(folder / "other-instrument.csv", index=False)

        assert "wood" in reader.shell(from_a_table).splitlines()[-1]
        assert predicted(folder / "results.csv") == new["species"].tolist()
        assert json.loads(reader.shell(transposed))["status"] == "succeeded"
        reader.shell("rm results.csv", to_csv)
        assert predicted(folder / "results.csv") == new["species"].tolist()
        assert [row["class"] for row in json.loads(reader.shell(resampled))["predictions"]] == new["species"].tolist()

        kinds = {f"{kind}{at}": kind for kind in ("olive", "corn") for at in range(6)}
        floats = {name: oil(kind, at).astype("<f4").tobytes() for at, (name, kind) in enumerate(kinds.items())}
        flat = {f"flat/{name}.spc": spc([(-128, values)], len(AXIS)) for name, values in floats.items()}
        held_out = {name.replace("scans", "held-out"): content for name, content in scans(2, 60).items()}
        labels = "file,kind\n" + "".join(f"{name},{kind}\n" for name, kind in kinds.items())
        save(flat | held_out | {"labels.csv": labels.encode(), "scans.zip": zipped(flat)}, folder)
        assert [line.split(",")[1] for line in reader.shell(from_files).splitlines()[-2:]] == ["corn", "olive"]
        assert json.loads(reader.shell(from_scans).splitlines()[-1])["status"] == "succeeded"

    def test_the_page_on_spectra(self, reader):
        trained, judged, claimed = map(reader.shell, reader.examples("docs/spectra.md"))
        assert "sensitivity" in trained
        assert ["rejected" in line for line in judged.splitlines()[1:]] == [True, False]
        assert [line.split(",")[-2] for line in claimed.splitlines()[-3:]] == ["claim_accepted", "false", "true"]

    def test_the_page_on_validation(self, reader):
        promoting, comparing = reader.examples("docs/validation.md")
        for name, first in (("more", 0), ("held-out", 20)):
            oils(first).drop(columns=["sample", "board"]).to_csv(reader.folder / f"{name}.csv", index=False)
        # The page needs a model with one version, and other pages have trained theirs by that name.
        reader.shell("nearplane train lots more.csv --method flats", promoting.replace("oils", "lots"))
        assert reader.server.get("models/lots")["aliases"] == {"default": 2}
        assert json.loads(reader.shell(comparing.replace("oils", "lots")))["candidate"]["rows"] == 16

    def test_the_pages_on_provenance_drift_and_monitoring(self, reader):
        reader.shell("head -101 table.csv > may.csv; sed 2,101d table.csv > june.csv; head -41 table.csv > new.csv")
        assert "178 rows" in reader.shell(reader.examples("docs/provenance.md")[0])
        assert json.loads(reader.shell(reader.examples("docs/drift.md")[0]).splitlines()[-1])["drifted"]
        reader.shell(reader.examples("docs/monitoring.md")[0])
        assert reader.server.get("models/line/feedback")["rows"] == 40

    def test_the_python_examples(self, reader):
        printed = reader.first_lines("client", "estimator", "serving", "onnx")
        assert printed == ["[0, 0]", "[0 0]", "[b'versicolor']", "[0, 0]"]
