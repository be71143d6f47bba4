"""How fast the default model predicts beside an SVC, and how training grows with rows and columns. One thread."""

import multiprocessing
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from nearplane import NearestPlaneClassifier

MEGABYTE = 1e6


def make_table(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Five classes of four overlapping clusters each."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(20, width)) * 3 / np.sqrt(width)
    clusters, rows = np.arange(count) % 20, random.normal(size=(count, width))
    for cluster, center in enumerate(centers):
        rows[cluster::20] += center
    return rows, clusters % 5


def train_once(count: int, width: int) -> tuple[float, float]:
    """Seconds, and the peak memory of the whole process in bytes."""
    rows, labels = make_table(count, width)
    started = time.perf_counter()
    NearestPlaneClassifier().fit(rows, labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak


def measure_growth() -> None:
    seconds = {}
    for count, width in ((100_000, 50), (1_000_000, 50), (200, 10_000)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds[count], peak = pool.submit(train_once, count, width).result()
        size = 8 * count * width
        print(f"{count:,} × {width:,}: {seconds[count]:.1f} s, peak {peak / MEGABYTE:,.0f} MB", end="")
        print(f" for {size / MEGABYTE:,.0f} MB of data")
    print(f"ten times the rows take {seconds[1_000_000] / seconds[100_000]:.1f} times as long")


def measure_prediction() -> None:
    # Imported here, to keep pandas out of the processes whose memory is measured.
    from peers import make_peer
    from public_data import outer_folds, read_set

    training, test = next(outer_folds(read_set("letter")))
    rates = {}
    for name, classifier in {"nearplane": NearestPlaneClassifier(), "svc": make_peer("svc", 16)}.items():
        predict = classifier.fit(training.rows, training.targets).predict
        rates[name] = len(test.rows) / np.median(timeit.repeat(lambda run=predict: run(test.rows), number=1, repeat=5))
        print(f"letter, {name}: {rates[name]:,.0f} rows a second")
    print(f"nearplane predicts {rates['nearplane'] / rates['svc']:.1f} times as fast")


if __name__ == "__main__":
    with threadpool_limits(1):
        measure_growth()
        measure_prediction()
