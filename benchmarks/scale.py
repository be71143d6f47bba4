"""How training grows with rows and columns, what a second thread gains, and how fast models predict beside an SVC."""

import io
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


def make_table(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Five classes of four overlapping clusters each."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(20, width)) * 3 / np.sqrt(width)
    clusters, rows = np.arange(count) % 20, random.normal(size=(count, width))
    for cluster, center in enumerate(centers):
        rows[cluster::20] += center
    return rows, clusters % 5


def train_once(count: int, width: int) -> tuple[float, float, int]:
    """Gives the CPU seconds, and the bytes of the whole process's peak memory and of the export."""
    rows, labels = make_table(count, width)
    started = time.process_time()
    NearestPlaneClassifier().fit(rows, labels).save(export := io.BytesIO())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time() - started, peak, export.tell()


def measure_growth() -> None:
    for count, width in ((100_000, 50), (1_000_000, 50), (2000, 2000), (200, 10_000)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak, export = pool.submit(train_once, count, width).result()
        sizes = f"peak {peak / MEGABYTE:,.0f} MB, export {export / MEGABYTE:.1f} MB"
        print(f"{count:,} × {width:,} ({8 * count * width / MEGABYTE:,.0f} MB): {seconds:.1f} s, {sizes}")


def measure_threads() -> None:
    # Imported here, to keep pandas out of the processes whose memory is measured.
    from public_data import list_sets, read_set

    for group in (list_sets(["field"]), ["satimage", "letter"]):
        seconds = np.zeros(2)
        for data, threads in itertools.product(map(read_set, group), (1, 2)):
            started = time.perf_counter()
            train(data, parse_params("auto", {}), threads=threads)
            seconds[threads - 1] += time.perf_counter() - started
        print(f"{len(group)} sets: two threads take {seconds[1] / seconds[0]:.2f} of {seconds[0]:.1f} s")


def measure_prediction() -> None:
    from peers import make_peer
    from public_data import outer_folds, read_set

    training, test = next(outer_folds(read_set("letter")))
    rates = {}
    for name in ("svc", "auto"):
        classifier = make_peer(name, 16) if name == "svc" else NearestPlaneClassifier(name)
        predict = classifier.fit(training.rows, training.targets).predict
        rates[name] = len(test.rows) / np.median(timeit.repeat(lambda run=predict: run(test.rows), number=1, repeat=5))
        print(f"letter, {name}: {rates[name]:,.0f} rows a second, {rates[name] / rates['svc']:.1f} times the SVC's")


if __name__ == "__main__":
    with threadpool_limits(1):
        measure_growth()
        measure_threads()
        measure_prediction()
