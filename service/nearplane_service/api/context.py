"""What the routes work with, and the parameters that they share."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, Field

from nearplane_service.api.metrics import Metrics
from nearplane_service.api.shortcut import Shortcuts
from nearplane_service.backend import Backend
from nearplane_service.inference.classifier import Classifier
from nearplane_service.inference.placement import Runner
from nearplane_service.inference.results import Counts
from nearplane_service.jobs.store import JobStore
from nearplane_service.jobs.submit import Submitter
from nearplane_service.monitoring.recorder import Recorder
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.single_flight import SingleFlight
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.cache import ModelCache
from nearplane_service.registry.served import Served
from nearplane_service.schemas.options import MODEL_NAME, REFERENCE

Item = TypeVar("Item")


class Service(Backend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.cache = ModelCache(self.catalog, self.storage, settings.cache_bytes, settings.store_timeout)
        self.jobs = JobStore(self)
        self.submitter = Submitter(self, settings.max_queued_jobs)
        self.metrics = Metrics(self)
        self.recorder = Recorder(self, settings, self.metrics.count_logged)
        preload = ["nearplane_service.app", "nearplane_service.cli", "nearplane_service.tables.formats.parquet"]
        self.runner = Runner(Isolation(settings, preload))
        self.classifier = Classifier(self.runner, settings, self._note_answer)
        self.shortcuts = Shortcuts()
        self._probes = SingleFlight[None]("probe")
        self.draining = False

    async def served(self, name: str, reference: str | None) -> Served:
        return self.cache.peek(name, reference) or await self.cache.wait_for(name, reference)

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


async def _get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_get_service)]

_REFERENCE = "A version's number, an alias, or `latest`."

Name = Annotated[
    str, Path(pattern=MODEL_NAME, description="The model's name.", openapi_examples={"xor": {"value": "xor"}})
]
Reference = Annotated[
    str, Path(pattern=REFERENCE, description=_REFERENCE, openapi_examples={"latest": {"value": "latest"}})
]
OptionalReference = Annotated[
    str | None,
    Query(pattern=REFERENCE, description=f"{_REFERENCE} By default, the alias `default`, or else the newest."),
]
Compatible = Annotated[
    bool,
    Query(description="Refuse, with a 409, to give callers a version with other features or classes than they have."),
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]

_CURSOR = "The `next_cursor` of the page before."
NumberCursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$", description=_CURSOR)]
NameCursor = Annotated[str | None, Query(pattern=MODEL_NAME, description=_CURSOR)]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


def paginate(fetch: Callable[[int], Sequence[dict[str, Any]]], limit: int, key: str) -> dict[str, Any]:
    """`fetch` gets one item more than fits, to show whether another page follows."""
    items = fetch(limit + 1)
    return {"items": items[:limit], "next_cursor": str(items[limit - 1][key]) if len(items) > limit else None}
