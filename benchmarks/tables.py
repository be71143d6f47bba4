"""Large and wide CSV files through HTTP: how time and memory grow, and reading beside pandas."""

import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

from service import nearplane

SIZES = (100_000, 1_000_000)


def write_table(path: Path, rows: int, columns: int) -> Path:
    """Three overlapping classes, with six decimals a value."""
    rng = np.random.default_rng(0)
    centers = rng.normal(scale=0.3, size=(3, columns))
    with path.open("w") as file:
        file.write(",".join([*(f"x{column}" for column in range(columns)), "label"]) + "\n")
        for start in range(0, rows, 50_000):
            labels = rng.integers(3, size=min(50_000, rows - start))
            values = centers[labels] + rng.normal(size=(len(labels), columns))
            np.savetxt(file, np.column_stack([values, labels]), fmt=["%.6f"] * columns + ["%d"], delimiter=",")
    return path


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def watching(client: httpx.Client, server: psutil.Process) -> Iterator[dict[str, float]]:
    """The HTTP process's peak memory, and its slowest answer to a health check."""
    worst = {"memory": 0.0, "health": 0.0}
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            worst["memory"] = max(worst["memory"], server.memory_info().rss)
            worst["health"] = max(worst["health"], seconds(lambda: client.get("/healthz")))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield worst
    finally:
        done.set()
        watcher.join()


def train(client: httpx.Client, path: Path) -> None:
    with path.open("rb") as file:
        job = client.post("/api/v1/models/large/train?wait=600", files={"file": file}).raise_for_status().json()
    if job["status"] != "succeeded":
        raise SystemExit(f"the job did not succeed: {job}")


def classify(client: httpx.Client, path: Path, rows: int) -> None:
    with (
        path.open("rb") as file,
        client.stream(
            "POST", "/api/v1/models/large/classify", files={"file": file}, headers={"Accept": "text/csv"}
        ) as answer,
    ):
        lines = sum(chunk.count(b"\n") for chunk in answer.raise_for_status().iter_bytes())
    if lines != rows + 1:
        raise SystemExit(f"{lines - 1} predictions for {rows} rows")


def upload(client: httpx.Client, path: Path) -> None:
    with path.open("rb") as file:
        client.post("/api/v1/datasets", files={"file": file}).raise_for_status()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, nearplane() as (client, server):
        wide = write_table(Path(folder, "wide.csv"), 200, 10_000)
        upload(client, wide)
        rounds = [(seconds(lambda: upload(client, wide)), seconds(lambda: pd.read_csv(wide))) for _ in range(5)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"200 × 10,000: upload and read {ours:.2f} s, pandas.read_csv {theirs:.2f} s: {ours / theirs:.2f} times")

        print("| rows | file | train | classify | HTTP process, peak | slowest health check |")
        times = []
        for rows in SIZES:
            path = write_table(Path(folder, "long.csv"), rows, 50)
            with watching(client, server) as worst:
                times.append((seconds(lambda: train(client, path)), seconds(lambda: classify(client, path, rows))))  # noqa: B023
            print(
                f"| {rows:,} | {path.stat().st_size / 1e6:.0f} MB | {times[-1][0]:.1f} s | {times[-1][1]:.1f} s "
                f"| {worst['memory'] / 1e6:.0f} MB | {worst['health'] * 1000:.0f} ms |"
            )
        small, large = times
        print(f"growth: train {large[0] / small[0]:.1f} times, classify {large[1] / small[1]:.1f} times")


if __name__ == "__main__":
    main()
