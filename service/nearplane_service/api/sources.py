"""The forms that labelled data takes in a JSON body: rows inline, or a stored data set."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import IO, Any, NamedTuple, Self, TypeVar

from fastapi import Request
from msgspec import UNSET
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane_service.api.bodies import JSON, choose_media_type, read_body
from nearplane_service.api.context import Service
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import Body, JsonBody, Rows, Values, parse_body
from nearplane_service.tables.examples import Inline, Source, Upload

Asked = TypeVar("Asked", bound="Data")
Result = TypeVar("Result")


class Wanted(NamedTuple):
    """A body may be parsed in a process that has no database, which returns this to ask for data sets.

    A task may return it too, with a `query` for its route to look up before the task runs again.
    """

    datasets: list[str]
    query: Any = None


class Data(JsonBody):
    rows: Rows | None = Field(None, description="Arrays, or objects keyed by column name. `null` is a missing value.")
    labels: Values | None = Field(None, description="One a row: all integers, all booleans or all strings.")
    feature_names: list[str] | None = Field(None, description="The name of each column of the arrays.")
    dataset: str | None = Field(None, description="The `id` of a stored data set, in place of `rows`.")

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.rows is None) == (self.dataset is None):
            raise ValueError("give either rows or dataset")
        if self.dataset is not None and (self.labels is not None or self.feature_names is not None):
            raise ValueError("labels and feature_names go with rows; in a data set, label names the column")
        return self

    def datasets(self) -> list[str]:
        """Its own, and those of the data in its fields."""
        parts = (self, *(value for _, value in self if isinstance(value, Data)))
        return list(dict.fromkeys(part.dataset for part in parts if part.dataset is not None))

    def source(
        self,
        stored: dict[str, Upload],
        label: str | None,
        method: str,
        groups: Values | None = None,
        weights: Values | None = None,
    ) -> Source:
        if self.rows is None:
            assert self.dataset is not None
            return stored[self.dataset]
        # Unlike a file's, the last column of inline rows is not taken for the label unasked.
        if self.labels is None and label is None and method != "one_class":
            raise InvalidInput("no_labels", "labels is required beside rows, unless label names one of their columns")
        return Inline(self.rows, self.labels, self.feature_names, groups, UNSET if weights is None else weights)


async def read_json(service: Service, request: Request, schema: type[Body]) -> Body:
    choose_media_type(request, JSON)
    with await read_body(request, service.settings) as body:
        parse = partial(parse_body, schema, body, service.settings)
        return await service.runner.run(parse, place_for_reading(body), request.is_disconnected)


@asynccontextmanager
async def work_on_data(
    service: Service,
    request: Request,
    schema: type[Asked],
    task: Callable[[Asked, dict[str, Upload]], Result | Wanted],
    look_up: Callable[[Any], list[str]] | None = None,
) -> AsyncIterator[tuple[Result, dict[str, Upload]]]:
    """Run a task on the JSON body and the data sets that it names, whose files last until the block ends.

    `look_up` takes the task's query, and returns any more data sets that it needs.
    """
    stored: dict[str, Upload] = {}
    with ExitStack() as files:
        body = files.enter_context(await read_body(request, service.settings))
        attempt = partial(_attempt, task, schema, body, stored, service.settings)
        while True:
            place = place_for_reading(body, *stored.values())
            outcome = await service.runner.run(attempt, place, request.is_disconnected)
            if not isinstance(outcome, Wanted):
                break
            more = await run_in_threadpool(look_up, outcome.query) if look_up and outcome.query else []
            for dataset in [*outcome.datasets, *more]:
                file = files.enter_context(tempfile.TemporaryFile())
                stored[dataset] = await run_in_threadpool(service.datasets.fetch, dataset, file)
        yield outcome, stored


def _attempt(
    task: Callable[[Asked, dict[str, Upload]], Result | Wanted],
    schema: type[Asked],
    body: IO[bytes],
    stored: dict[str, Upload],
    limits: Limits,
) -> Result | Wanted:
    asked = parse_body(schema, body, limits)
    wanted = [dataset for dataset in asked.datasets() if dataset not in stored]
    return Wanted(wanted) if wanted else task(asked, stored)
