"""Load from wrk, over 16 connections."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import httpx

_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  io.stderr:write(string.format("[%d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(99), failed))
end
"""


class Result(NamedTuple):
    rate: float
    p99_ms: float
    requests: float


@dataclass(frozen=True)
class Call:
    url: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    def send(self) -> httpx.Response:
        return httpx.post(
            self.url, content=self.body, headers=self.headers, timeout=60, trust_env=False
        ).raise_for_status()

    def load(self, seconds: int) -> Result:
        headers = [part for name, value in self.headers.items() for part in ("--header", f"{name}: {value}")]
        command = [
            "wrk",
            "-t1",
            "-c16",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "--script",
            "post.lua",
            *headers,
            self.url,
        ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "body").write_bytes(self.body)
            Path(folder, "post.lua").write_text(_SCRIPT)
            run = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        requests, microseconds, p99, failed = json.loads(run.stderr)
        if failed:
            raise SystemExit(f"{failed} calls of {self.url} failed")
        return Result(1e6 * requests / microseconds, p99 / 1000, requests)


def alternate(measures: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, Result]:
    """Each in turn, round after round, so that a slow spell of the machine falls on all. Gives the medians."""
    results = [[measure() for measure in measures.values()] for _ in range(rounds)]
    return {
        name: Result(*map(statistics.median, zip(*own, strict=True)))
        for name, own in zip(measures, zip(*results, strict=True), strict=True)
    }
