"""How training grows with rows and columns, what a second thread gains, and how fast models predict beside an SVC."""

import itertools
import multiprocessing
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from nearplane import NearestPlaneClassifier
from nearplane.params import parse_params
from nearplane.training import train

MEGABYTE = 1e6
METHODS = ("blend", "auto")


def make_table(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Five classes of four overlapping clusters each."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(20, width)) * 3 / np.sqrt(width)
    clusters, rows = np.arange(count) % 20, random.normal(size=(count, width))
    for cluster, center in enumerate(centers):
        rows[cluster::20] += center
    return rows, clusters % 5


def train_once(method: str, count: int, width: int) -> tuple[float, float]:
    """Seconds, and the peak memory of the whole process in bytes."""
    rows, labels = make_table(count, width)
    started = time.perf_counter()
    NearestPlaneClassifier(method).fit(rows, labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak


def measure_growth(method: str) -> None:
    seconds = {}
    for count, width in ((100_000, 50), (1_000_000, 50), (200, 10_000)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds[count], peak = pool.submit(train_once, method, count, width).result()
        size = 8 * count * width
        print(f"{method}, {count:,} × {width:,}: {seconds[count]:.1f} s, peak {peak / MEGABYTE:,.0f} MB", end="")
        print(f" for {size / MEGABYTE:,.0f} MB of data")
    print(f"ten times the rows take {seconds[1_000_000] / seconds[100_000]:.1f} times as long")


def measure_threads(method: str) -> None:
    # Imported here, to keep pandas out of the processes whose memory is measured.
    from public_data import list_sets, read_set

    for group in (list_sets(["field"]), ["satimage", "letter"]):
        seconds = np.zeros(2)
        for data, threads in itertools.product(map(read_set, group), (1, 2)):
            started = time.perf_counter()
            train(data, parse_params(method, {}), threads=threads)
            seconds[threads - 1] += time.perf_counter() - started
        print(f"{method}, {len(group)} sets: two threads take {seconds[1] / seconds[0]:.2f} of {seconds[0]:.1f} s")


def measure_prediction() -> None:
    from peers import make_peer
    from public_data import outer_folds, read_set

    training, test = next(outer_folds(read_set("letter")))
    rates = {}
    for name in ("svc", *METHODS):
        classifier = make_peer(name, 16) if name == "svc" else NearestPlaneClassifier(name)
        predict = classifier.fit(training.rows, training.targets).predict
        rates[name] = len(test.rows) / np.median(timeit.repeat(lambda run=predict: run(test.rows), number=1, repeat=5))
        print(f"letter, {name}: {rates[name]:,.0f} rows a second, {rates[name] / rates['svc']:.1f} times the SVC's")


if __name__ == "__main__":
    with threadpool_limits(1):
        for method in METHODS:
            measure_growth(method)
            measure_threads(method)
        measure_prediction()
