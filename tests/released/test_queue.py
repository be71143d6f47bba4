"""The jobs that a release had accepted run in every later one, and their idempotency keys still find them."""

import json
import shutil
from pathlib import Path

import pytest

from in_process import InProcess
from released.write_queue import send


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*/queue.zip")), ids=lambda path: path.parent.name
)
def test_queued_jobs_and_their_keys_carry_over(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    jobs = json.loads((tmp_path / "jobs.json").read_text())
    with InProcess(tmp_path) as server:
        for job in jobs:
            assert server.wait(job["id"])["status"] == "succeeded", job["key"]
        for job in jobs:
            assert send(server, job["key"], job["path"], job["arguments"]) == job["id"]

        weighted = server.get("models/weighted/versions/1")
        assert (weighted["description"], weighted["tags"]) == ("Queued", {"site": "north"})
        assert weighted["provenance"]["weighted"]
        assert weighted["metrics"]["validation"]["rows"] == 24
        assert server.get("models/options/versions/1")["provenance"]["choices"]["weight"] == "w"
        assert server.get("models/base/versions/3")["rows"] == 48
        scored = next(job["id"] for job in jobs if job["key"] == "score")
        assert server.http.get(f"/api/v1/jobs/{scored}/result").text.startswith("lot,predicted_class,")
