"""What each release stored must open, whole, in every later one."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from live import XOR, Server, assert_problem
from nearplane_service.cli import app
from released.comparison import assert_same

pytestmark = pytest.mark.lengthy

HOMES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.stem)
def test_a_released_home_opens_and_answers_as_it_did(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Server(tmp_path) as server:

        def classify(name, **options):
            return server.classify(name, expected["rows"], outputs=expected["outputs"], **options)

        for answer in expected["answers"]:
            for row in answer["predictions"]:
                if answer["method"] == "one_class" and row["novelty"]["novel"]:
                    row |= {"class": None, "probabilities": None}
            assert_same(classify("kept", version=answer["version"]), answer)
            decided = server.classify("kept", expected["rows"], version=answer["version"])
            assert decided["policy"] == {"alpha": 0.01, "min_probability": 0.5}
            rejected = [row["verdict"] == "rejected" for row in decided["predictions"]]
            assert rejected == [row["novelty"]["novel"] for row in answer["predictions"]]
            for part in ("history", "units", "sample"):
                assert "items" in server.get(f"models/kept/versions/{answer['version']}/{part}")
            path = f"/api/v1/models/kept/versions/{answer['version']}"
            report = server.http.get(f"{path}/report").raise_for_status()
            if archive.stem == "0.1.0":
                assert "not recorded" in report.text
                assert server.http.get(path).json()["provenance"] is None
                for part in ("rows", "importance"):
                    assert_problem(server.http.get(f"{path}/{part}"), 404, "not_recorded", "was not recorded")
        if archive.stem != "0.1.0":
            # Its log has only three rows.
            expected["records"]["models/watched/drift"]["warnings"].append({"code": "few_samples"})
            for path, answer in expected["records"].items():
                assert_same(server.get(path), answer)
            traffic = server.get("models/watched/traffic")["items"]
            assert [(sum(item["verdicts"].values()), item["verdicts"]["rejected"]) for item in traffic] == [
                (item["rows"], item["novel"]) for item in traffic
            ]
            assert traffic
            server.train("watched", {"rows": expected["rows"], "labels": ["x", "y", "x"], "extend": 1})
            assert server.get("models/watched/versions/2")["rows"] == 43
        said = CliRunner().invoke(app, ["describe", "kept", "--url", server.url]).stdout
        assert "no rows" not in said
        assert "not recorded" in said or archive.stem != "0.1.0"
        assert server.wait(expected["queued"])["status"] == "succeeded"
        assert server.classes("queued", XOR["rows"]) == XOR["labels"]

        newer = server.train("kept", {"dataset": expected["dataset"], "method": "flats"})
        assert newer["version"] == len(expected["answers"]) + 1
        assert (newer["serving"], classify("kept")["version"]) == (False, 3)
        alike = server.train("kept", {"dataset": expected["dataset"], "like": 4})["version"]
        searched = server.get(f"models/kept/versions/{alike}")
        assert (searched["method"], searched["params"]["effort"]) == ("blend", "fast")

        imported = server.post("models/copy/versions", files={"file": (tmp_path / "export.npz").read_bytes()})
        assert imported.status_code == 201, imported.text
        assert_same(classify("copy")["predictions"], expected["answers"][2]["predictions"])
