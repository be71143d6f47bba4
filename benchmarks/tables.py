"""Large and wide files through HTTP: how time and memory grow, and speed beside pyarrow and pandas. Needs curl."""

import argparse
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from pyarrow import csv, parquet

from service import KEY, nearplane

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


def post(url: str, path: Path, answer: Path) -> None:
    """By curl, as httpx would take a good part of the time itself."""
    headers = ["-H", f"Authorization: Bearer {KEY}", "-H", "Accept: text/csv"]
    subprocess.run(["curl", "-fsS", "--noproxy", "*", *headers, "-F", f"file=@{path}", "-o", answer, url], check=True)


def beside_pyarrow(client: httpx.Client, folder: Path, rows: int, rounds: int) -> None:
    """pyarrow only reads the file and writes an answer that it is given, on one thread."""
    train(client, write_table(folder / "train.csv", 5000, 50))
    path, answer = write_table(folder / "rows.csv", rows, 50), folder / "answer.csv"
    one_thread = csv.ReadOptions(use_threads=False)
    parquet.write_table(csv.read_csv(path), path.with_suffix(".parquet"))
    url = str(client.base_url.join("/api/v1/models/large/classify"))
    post(url, path, answer)
    predictions = csv.read_csv(answer)
    if len(predictions) != rows:
        raise SystemExit(f"{len(predictions)} predictions for {rows} rows")

    def copy() -> None:
        csv.read_csv(path, one_thread)
        csv.write_csv(predictions, folder / "copy.csv")

    works = [copy, *(partial(post, url, path.with_suffix(suffix), answer) for suffix in (".csv", ".parquet"))]
    theirs, *ours = map(statistics.median, zip(*[list(map(seconds, works)) for _ in range(rounds)], strict=True))
    for name, own in zip(("CSV", "Parquet"), ours, strict=True):
        print(f"{rows:,} × 50, {name} to CSV: {own:.2f} s, pyarrow on CSV {theirs:.2f} s: {own / theirs:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000, help="of the file that is classified beside pyarrow")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--no-growth", action="store_true", help="leave out training on long files, which takes minutes"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, nearplane() as (client, server):
        beside_pyarrow(client, Path(folder), options.rows, options.rounds)
        wide = write_table(Path(folder, "wide.csv"), 200, 10_000)
        upload(client, wide)
        rounds = [
            (seconds(lambda: upload(client, wide)), seconds(lambda: pd.read_csv(wide))) for _ in range(options.rounds)
        ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"200 × 10,000: upload and read {ours:.2f} s, pandas.read_csv {theirs:.2f} s: {ours / theirs:.2f} times")
        if options.no_growth:
            return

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
