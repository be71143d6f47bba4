"""Prometheus metrics. Those of requests are summed over the HTTP processes; those of jobs come from the database."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from nearplane.spelling import as_text
from nearplane_service.backend import Backend
from nearplane_service.inference.results import Counts
from nearplane_service.platform.database.schema import jobs
from nearplane_service.platform.errors import Unavailable
from nearplane_service.registry.served import Served

_REQUEST_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_JOB_BUCKETS = (1, 5, 15, 60, 300, 900, 3600)


class Metrics:
    def __init__(self, backend: Backend) -> None:
        self._registry = CollectorRegistry()
        self._backend = backend
        # With this variable, which `serve` sets for several processes, the library counts in files that all can read.
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if shared:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        own = None if shared else self._registry

        requests = Counter("nearplane_requests", "HTTP requests.", ["method", "route", "status"], registry=own)
        seconds = Histogram(
            "nearplane_request_seconds", "Time to answer.", ["method", "route"], buckets=_REQUEST_BUCKETS, registry=own
        )
        self._logged = Counter("nearplane_logged_rows", "Rows written to the prediction log.", ["model"], registry=own)
        self._dropped = Counter("nearplane_log_dropped_rows", "Rows that the log lost.", ["model"], registry=own)
        # Finding a labelled series costs several times as much as adding to it.
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._predictions = _by_model_and_version("predictions", "Rows classified.", own, "class")
        self._verdicts = _by_model_and_version("verdicts", "Rows answered with a verdict.", own, "verdict")
        self._checked = _by_model_and_version("novelty_checks", "Rows whose novelty was asked for.", own)
        self._novel = _by_model_and_version("novel_rows", "Rows answered as none of the classes.", own)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._seconds(method, route).observe(seconds)

    def count_predictions(self, served: Served, counts: Counts) -> None:
        name, version, classes = served.stored.model, served.stored.version, served.model.classes
        for target, rows in counts.targets.items():
            self._predictions(rows, name, version, "" if target < 0 else as_text(classes[target]))
        for verdict, rows in counts.verdicts.items():
            self._verdicts(rows, name, version, verdict)
        if counts.checked:
            self._checked(counts.checked, name, version)
            self._novel(counts.novel, name, version)

    def count_logged(self, name: str, written: int, dropped: int) -> None:
        self._logged.labels(name).inc(written)
        self._dropped.labels(name).inc(dropped)

    def render(self, with_jobs: bool) -> bytes:
        """Without jobs, the database isn't asked, and counts as down."""
        found: list[Metric] = []
        with suppress(Unavailable):
            found = list(self._ask_database()) if with_jobs else []
        up = GaugeMetricFamily("nearplane_database_up", "Whether the database answers.", bool(found))
        return generate_latest(SimpleNamespace(collect=lambda: [up, *found, *self._registry.collect()]))

    def _ask_database(self) -> Iterator[Metric]:
        within = [sa.func.count().filter(jobs.c.seconds <= bound) for bound in _JOB_BUCKETS]
        query = sa.select(
            jobs.c.status, sa.func.count(), sa.func.sum(jobs.c.seconds), *within, sa.func.count(jobs.c.seconds)
        )
        with self._backend.database.read() as connection:
            rows = connection.execute(query.group_by(jobs.c.status)).all()
        counts = {row[0]: row[1] for row in rows}
        yield GaugeMetricFamily("nearplane_queue_depth", "Jobs that wait.", counts.get("queued", 0))
        yield GaugeMetricFamily("nearplane_jobs_running", "Jobs that run.", counts.get("running", 0))
        yield GaugeMetricFamily("nearplane_live_workers", "Workers that are alive.", self._backend.heartbeat.alive())
        times = HistogramMetricFamily("nearplane_job_seconds", "From a job's start to its end.", labels=["status"])
        bounds = [*(str(float(bound)) for bound in _JOB_BUCKETS), "+Inf"]
        for status, _, total, *buckets in rows:
            if total is not None:
                times.add_metric([status], list(zip(bounds, buckets, strict=True)), total)
        yield times


def _by_model_and_version(
    name: str, description: str, registry: CollectorRegistry | None, *labels: str
) -> Callable[..., None]:
    """Two counters as one, since a new label on the first would end the series that users have."""
    whole = Counter(f"nearplane_{name}", description, ["model", *labels], registry=registry)
    split = Counter(f"nearplane_version_{name}", description, ["model", "version", *labels], registry=registry)

    @cache
    def find(model: str, version: int, *values: str) -> tuple[Counter, Counter]:
        return whole.labels(model, *values), split.labels(model, version, *values)

    def add(rows: int, *values: str | int) -> None:
        series = find(*values)
        if rows:
            series[0].inc(rows)
            series[1].inc(rows)

    return add
