"""The lower bounds in pyproject.toml are true. The test downloads those releases, unless uv has them in its cache."""

import io
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from live import QUICK, XOR, Server

PROJECT = Path(__file__).parents[2]


def test_the_lowest_allowed_versions_train_and_classify_on_postgresql(tmp_path, monkeypatch, postgres):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    install = ["pip", "install", "--python", venv, "--resolution", "lowest-direct", "--editable", PROJECT]
    subprocess.run([*uv, *install], check=True)

    with Server(tmp_path, command=venv / "bin/nearplane", database_url=postgres.create_database()) as server:
        server.train("xor", XOR | QUICK)
        assert server.classes("xor", XOR["rows"]) == XOR["labels"]
        pq.write_table(pa.table({"a": [0, 0], "b": [0, 1]}), file := io.BytesIO())
        answer = server.post("models/xor/classify", files={"file": file.getvalue()}).raise_for_status()
        assert [prediction["class"] for prediction in answer.json()["predictions"]] == [0, 1]
