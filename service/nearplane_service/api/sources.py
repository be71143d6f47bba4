"""The forms that labelled data takes in a JSON body: rows inline, or a stored data set."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Self, TypeVar

from fastapi import Request
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.api.bodies import JsonBody, Rows, Values, read_json_bytes
from nearplane_service.api.context import Service
from nearplane_service.tables.examples import Inline, Source, Upload

Result = TypeVar("Result")


class _NotFetched(NearplaneError):
    """A body may be parsed in a process that has no database, which asks for a data set by raising its id."""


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

    def source(self, stored: dict[str, Upload], label: str | None, groups: Values | None = None) -> Source:
        if self.rows is None:
            assert self.dataset is not None
            if self.dataset not in stored:
                raise _NotFetched("not_fetched", self.dataset)
            return stored[self.dataset]
        # Unlike a file's, the last column of inline rows is not taken for the label unasked.
        if self.labels is None and label is None:
            raise InvalidInput("no_labels", "labels is required beside rows, unless label names one of their columns")
        return Inline(self.rows, self.labels, self.feature_names, groups)


@asynccontextmanager
async def work_on_data(
    service: Service, request: Request, task: Callable[[bytes, dict[str, Upload]], Result]
) -> AsyncIterator[tuple[Result, dict[str, Upload]]]:
    """Run a task on the JSON body and the data sets that it names, whose files last until the block ends."""
    body = await read_json_bytes(request, service.settings)
    stored: dict[str, Upload] = {}
    with ExitStack() as files:
        while True:
            try:
                result = await service.work(request, partial(task, body, stored), [body, *stored.values()])
                break
            except _NotFetched as wanted:
                file = files.enter_context(tempfile.TemporaryFile())
                stored[wanted.detail] = await run_in_threadpool(service.datasets.fetch, wanted.detail, file)
        yield result, stored
