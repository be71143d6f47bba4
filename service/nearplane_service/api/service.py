"""The parts of one HTTP process, which the routes work with."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from starlette.concurrency import run_in_threadpool

from nearplane_service.api.metrics import Metrics
from nearplane_service.backend import Backend
from nearplane_service.inference.classifier import Classifier
from nearplane_service.inference.results import Counts
from nearplane_service.jobs.store import JobStore
from nearplane_service.monitoring.recorder import Recorder
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.processes import SingleFlight
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.cache import ModelCache
from nearplane_service.registry.served import Served

Result = TypeVar("Result")
More = TypeVarTuple("More")


class Service(Backend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.cache = ModelCache(self.catalog, self.storage, settings.cache_bytes, settings.store_timeout)
        self.jobs = JobStore(self)
        self.metrics = Metrics(self)
        self.recorder = Recorder(self, settings, self.metrics.count_logged)
        preload = ["nearplane_service.app", "nearplane_service.cli", "nearplane_service.tables.formats.parquet"]
        self.runner = Isolation(settings, preload)
        self.classifier = Classifier(self.runner, settings, self._note_answer)
        self._probes = SingleFlight[None]("probe")
        self.draining = False

    async def served(self, name: str, reference: str | None) -> Served:
        return self.cache.peek(name, reference) or await self.cache.wait_for(name, reference)

    async def change(self, make: Callable[[str, *More], Result], name: str, *more: *More) -> Result:
        """Make a change to a model. This process's answers reflect it before it is reported."""
        result = await run_in_threadpool(make, name, *more)
        await run_in_threadpool(self.cache.refresh, [name])
        return result

    async def answers(self, store: Database | Storage, seconds: float) -> bool:
        try:
            await asyncio.wait_for(asyncio.wrap_future(self._probes.start(store, store.probe)), seconds)
        except (TimeoutError, Unavailable):
            return False
        return True

    def _note_answer(self, served: Served, counts: Counts) -> None:
        self.metrics.count_predictions(served, counts)
        if counts.logged is not None:
            self.recorder.add(served, counts.logged)
