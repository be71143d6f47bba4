"""What training would make of a data set's columns, without training."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import IO, TypeVar

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from nearplane.data import UNLABELLED, Label
from nearplane_service.api import bodies
from nearplane_service.api.context import Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.datasets import DatasetId
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody, parse_body
from nearplane_service.registry.report import WarningItem
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import TrainingTable, read_training_table

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

Result = TypeVar("Result")


class ColumnRoles(JsonBody):
    """Each field means what it does to train `one_class`, so the rows need no labels."""

    label: str | None = None
    group: str | None = None
    weight: str | None = None
    features: list[str] = Field([])
    ignore: list[str] = Field([])
    categorical: list[str] = Field([])

    def read(self, upload: Upload, limits: Limits) -> TrainingTable:
        categorical = [*self.categorical, *upload.options.categorical]
        roles = Roles(
            self.label, self.ignore, self.features, categorical, self.group, own=UNLABELLED, weight=self.weight
        )
        with open_examples(upload, limits) as examples:
            return read_training_table(examples, roles, limits)


class ClassRows(BaseModel):
    class_: Label = Field(serialization_alias="class")
    rows: int


class Review(BaseModel):
    classes: list[ClassRows]
    features: list[str]
    warnings: list[WarningItem]


async def work_on_dataset(
    service: Service, request: Request, dataset: str, task: Callable[[IO[bytes], Upload, Limits], Result]
) -> Result:
    """The task gets the JSON body and the data set."""
    bodies.choose_media_type(request, bodies.JSON)
    bodies.refuse_unknown_query(request)
    with await bodies.read_body(request, service.settings) as body, tempfile.TemporaryFile() as file:
        upload = await run_in_threadpool(service.datasets.fetch, dataset, file)
        work = partial(task, body, upload, service.settings)
        return await service.runner.run(work, place_for_reading(body, upload), request.is_disconnected)


@router.post("/{id}/review", response_model=Review, openapi_extra=request_body({bodies.JSON: ColumnRoles}))
async def review_dataset(service: TheService, request: Request, dataset: DatasetId) -> Review:
    """Read the data set as training would, with its refusals and its warnings about the columns."""
    return await work_on_dataset(service, request, dataset, _review)


def _review(body: IO[bytes], upload: Upload, limits: Limits) -> Review:
    table = parse_body(ColumnRoles, body, limits).read(upload, limits)
    data = table.data
    counts = np.bincount(data.targets, minlength=len(data.classes)).tolist()
    return Review(
        classes=[ClassRows(class_=label, rows=rows) for label, rows in zip(data.classes, counts, strict=True)],
        features=[feature.name for feature in data.features],
        warnings=[WarningItem(**asdict(warning)) for warning in table.warnings],
    )
