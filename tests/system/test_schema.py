"""Schemathesis makes up calls from the OpenAPI document, both valid and not."""

import subprocess
import sys
from pathlib import Path

import pytest

from in_process import InProcess
from live import PATIENCE, QUICK, XOR, Server

pytestmark = pytest.mark.lengthy

# Most calls go to a model that exists, which the first round never deletes.
CONFIGURATION = """
hooks = "files"

[dictionaries]
names = { values = ["xor"] }
versions = { values = ["1", "latest"] }

[parameters]
"path.name" = { dictionary = "names", probability = 0.8 }
"path.version" = { dictionary = "versions", probability = 0.8 }
"query.wait" = 0
"""

# Schemathesis's own bytes are never a table, and its validator breaks on them in some of the forms that it makes up.
FILES = r"""
import schemathesis
from hypothesis import strategies as st

schemathesis.openapi.format("binary", st.just("a,b,label\n0,0,0\n1,1,0\n0,1,1\n1,0,1\n") | st.text())
"""

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_call_gives_a_5xx_or_an_answer_outside_the_schema(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    (tmp_path / "files.py").write_text(FILES)
    with InProcess(tmp_path) as server:
        server.train("xor", XOR | QUICK)
    with Server(tmp_path, job_time_limit=2) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--no-color"]
        command += ["--checks", CHECKS, "--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "0"]
        # A stream of events stays open for as long as its job runs.
        command += ["--exclude-operation-id", "follow_job", "--suppress-health-check", "all"]
        command += ["--request-timeout", str(PATIENCE)]
        for methods in ("--exclude-method", "--include-method"):
            run = subprocess.run([*command, methods, "DELETE"], cwd=tmp_path, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout + run.stderr
        assert server.metrics()["nearplane_requests_total", "GET", "/v2/models/{name}", "200"] > 1
        assert "Traceback" not in server.log
