"""`serve --demo`: train on Fisher's irises, once, and say that all is ready when the service answers.

It is a process of its own, so that the HTTP process needn't import scikit-learn for the data.
"""

import json
import os
import time

import httpx

from nearplane_service.backend import Backend
from nearplane_service.jobs.kinds.train.request import check_training
from nearplane_service.jobs.store import ACTIVE, JobStore
from nearplane_service.platform.processes import follow_parent
from nearplane_service.platform.settings import Settings
from nearplane_service.schemas.options import TrainOptions
from nearplane_service.tables.examples import Inline

NAME = "demo"
FEATURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
FLOWER = [6.0, 2.8, 4.4, 1.3]


def _submit(jobs: JobStore, settings: Settings) -> str:
    from sklearn.datasets import load_iris

    iris = load_iris()
    rows = Inline(iris.data.tolist(), iris.target_names[iris.target].tolist(), FEATURES)
    return jobs.submit(check_training(NAME, TrainOptions(), None, None, settings, data=rows), {})


def _curl_line(settings: Settings) -> str:
    variable = "NEARPLANE_READ_KEY" if settings.read_key and not settings.api_key else "NEARPLANE_API_KEY"
    key = f' -H "Authorization: Bearer ${variable}"' if settings.has_key else ""
    body = json.dumps({"rows": [dict(zip(FEATURES, FLOWER, strict=True))]})
    return f"curl {settings.url}/api/v1/models/{NAME}/classify{key} -H 'Content-Type: application/json' -d '{body}'"


def _let_the_worker_start(backend: Backend) -> None:
    """Wait for the worker's line in the log, which follows its first heartbeat and would push the message up."""
    while not backend.heartbeat.alive(here=True):
        time.sleep(0.1)
    time.sleep(0.5)


def main() -> None:
    follow_parent(lambda: os._exit(0))
    settings = Settings()
    backend = Backend(settings)
    jobs = JobStore(backend)
    if not backend.catalog.numbers(NAME):
        pending = [job["id"] for job in jobs.newest(None, 1, model=NAME, kind="train") if job["status"] in ACTIVE]
        job = pending[0] if pending else _submit(jobs, settings)
        while (found := jobs.get(job))["status"] in ACTIVE:
            time.sleep(0.1)
        if found["status"] != "succeeded":
            print(f"The demo's job ended as {found['status']}: see {settings.url}/api/v1/jobs/{job}", flush=True)
            return
    elif not settings.no_worker:
        _let_the_worker_start(backend)
    # The port is open already, so the call waits there until the service has started.
    httpx.get(f"{settings.url}/healthz", timeout=None, trust_env=False)
    print(
        f"\nNearplane is ready at {settings.url}\nClassify an iris with the model {NAME}:\n\n{_curl_line(settings)}\n",
        flush=True,
    )


if __name__ == "__main__":
    main()
