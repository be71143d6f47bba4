"""A look at a data set's spectra, before and after a preprocessing chain."""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import Field

from nearplane.data import Floats, at_most, rank_within_classes
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.params import parse_params
from nearplane.steps.axis import read_axis
from nearplane.steps.chain import Chain, find_spectrum, fit_chain
from nearplane.steps.step import apply_steps
from nearplane_service.api import bodies
from nearplane_service.api.context import TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.datasets import DatasetId
from nearplane_service.api.routes.review import ColumnRoles, work_on_datasets
from nearplane_service.jobs.kinds.train.spec import DATA
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import parse_body
from nearplane_service.schemas.answers import Curves, Spectra
from nearplane_service.tables.examples import Upload

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

_MOST_FITTED = 2000
_MOST_ROWS = 60
_MOST_VALUES = 100_000


class SpectraRequest(ColumnRoles):
    preprocess: list[dict[str, Any]] = Field([])


@router.post("/{id}/spectra", response_model=Spectra, openapi_extra=request_body({bodies.JSON: SpectraRequest}))
async def preview_spectra(service: TheService, request: Request, dataset: DatasetId) -> Spectra:
    """Up to 60 rows, taken evenly from the classes. Gaps are filled with the column's median."""
    bodies.refuse_unknown_query(request)
    return await work_on_datasets(service, request, {DATA: dataset}, _preview)


def _preview(body: IO[bytes], uploads: Mapping[str, Upload], limits: Limits) -> Spectra:
    asked = parse_body(SpectraRequest, body, limits)
    requests = parse_params("auto", {"preprocess": asked.preprocess}).preprocess
    data = asked.read(uploads, limits, params={"preprocess": asked.preprocess}).data
    if len(data.rows) == 0:
        raise InvalidInput("no_rows", "no row has a label; check `label`")
    numeric = np.array([feature.categories is None for feature in data.features])
    names = [feature.name for feature in data.features if feature.categories is None]
    some = at_most(data.rows, _MOST_FITTED)
    fill = np.nanmedian(np.where(np.isnan(some).all(axis=0), 0.0, some), axis=0)
    numbers = np.where(np.isnan(data.rows), fill, data.rows)[:, numeric]
    by_class, turns = rank_within_classes(np.random.default_rng(0).permutation(len(numbers)), data.targets)
    shown = np.sort(by_class[np.argsort(turns, kind="stable")[: min(_MOST_ROWS, 1 + _MOST_VALUES // len(numeric))]])

    steps, layout = find_spectrum(read_axis(names))
    before = Chain(tuple(steps), layout)
    after = fit_chain(requests, names, at_most(numbers, _MOST_FITTED)) if requests else before
    Encoding(data.features, np.ones_like(numeric), fill, after.steps).check_rows(data.rows)
    return Spectra(
        classes=list(data.classes),
        labels=[data.classes[target] for target in data.targets[shown]],
        before=_draw(before, numbers[shown]),
        after=_draw(after, numbers[shown]),
    )


def _draw(chain: Chain, numbers: Floats) -> Curves:
    places, bounds = chain.layout
    axis, rows = places[: bounds[-1]], apply_steps(chain.steps, numbers)[:, : bounds[-1]]
    return Curves(axis=None if np.isnan(axis).any() else axis.tolist(), bounds=list(bounds), rows=rows.tolist())
