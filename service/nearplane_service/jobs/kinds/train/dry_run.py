"""What training would make of a data set's columns and spectra, without training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearplane.data import UNLABELLED, Floats, at_most
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.params import parse_params
from nearplane.steps.axis import read_axis
from nearplane.steps.chain import Chain, find_spectrum, fit_chain
from nearplane.steps.step import apply_steps
from nearplane_service.jobs.kinds.train.inputs import choose_rows, read_training
from nearplane_service.jobs.kinds.train.request import BaseVersion, make_spec
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.answers import ColumnAdvice, Curves, Spectra, list_warnings
from nearplane_service.schemas.options import ReviewOptions, SpectraOptions
from nearplane_service.tables.examples import Source
from nearplane_service.tables.roles.training import TrainingTable

_MOST_FITTED = 2000
_MOST_ROWS = 60
_MOST_VALUES = 100_000


def review_columns(options: ReviewOptions, base: BaseVersion | None, limits: Limits, **sources: Source) -> ColumnAdvice:
    table = _read(options.given(), sources, base, limits)
    data = table.data
    counts = np.bincount(data.targets, minlength=len(data.classes)).tolist()
    return ColumnAdvice(
        classes=[{"class": label, "rows": rows} for label, rows in zip(data.classes, counts, strict=True)],
        features=[feature.name for feature in data.features],
        unused=[data.features[at].name for at in data.unused],
        group=table.special.get("group"),
        warnings=list_warnings(table.warnings),
    )


def _read(
    given: Mapping[str, Any], sources: Mapping[str, Source], base: BaseVersion | None, limits: Limits
) -> TrainingTable:
    """Read the data as for `one_class`, so that the rows need no labels."""
    return read_training(make_spec(given, sources, base), sources, UNLABELLED, limits, None, None)


def draw_spectra(options: SpectraOptions, limits: Limits, **sources: Source) -> Spectra:
    """Return some of the rows, before and after a preprocessing chain."""
    params = {"preprocess": options.preprocess}
    requests = parse_params("auto", params).preprocess
    data = _read(options.given() | {"params": params}, sources, None, limits).data
    if len(data.rows) == 0:
        raise InvalidInput("no_rows", "no row has a label; check `label`")
    numeric = np.array([feature.categories is None for feature in data.features])
    names = [feature.name for feature in data.features if feature.categories is None]
    some = at_most(data.rows, _MOST_FITTED)
    fill = np.nanmedian(np.where(np.isnan(some).all(axis=0), 0.0, some), axis=0)
    numbers = np.where(np.isnan(data.rows), fill, data.rows)[:, numeric]
    shown = choose_rows(data.targets, min(_MOST_ROWS, 1 + _MOST_VALUES // len(numeric)))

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
