"""Fitting the steps that a user asked for, one after the other."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from pydantic import Field, WithJsonSchema

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.steps.axis import read_axis
from nearplane.steps.cut import Cut
from nearplane.steps.spectral import Layout, Request
from nearplane.steps.step import Step, apply_steps, step_kinds

MOST_STEPS = 20
_JUMP = 3


def request_kinds() -> list[type[Request]]:
    step_kinds()
    return sorted(Request.__subclasses__(), key=lambda kind: kind.__name__)


if TYPE_CHECKING:
    AnyRequest = Request
else:
    # Written out in place, so that a method's schema refers to nothing outside itself.
    _SCHEMA = WithJsonSchema({"oneOf": [kind.model_json_schema() for kind in request_kinds()]})
    AnyRequest = Annotated[reduce(or_, request_kinds()), Field(discriminator="step"), _SCHEMA]


class Chain(NamedTuple):
    """The steps, and how the columns lie after them."""

    steps: tuple[Step, ...]
    layout: Layout


def fit_chain(requests: Sequence[Request], names: Sequence[str], numbers: Floats | None) -> Chain:
    """`numbers` are (rows, columns) training rows with no gaps. Those that a step refuses have no say in the next.

    With None, each step is fitted to a stand-in, which shows whether it applies and how the columns will lie.
    """
    if not requests:
        return Chain((), Layout(np.full(len(names), np.nan), (0, len(names))))
    steps, layout = find_spectrum(read_axis(names))
    rows = None if numbers is None else apply_steps(steps, numbers)
    for place, request in enumerate(requests, 1):
        start = f'preprocess step {place}, "{request.step}",'
        try:
            if not names:
                raise ValueError("needs numeric features, and the data has none")
            step = request.fit(np.arange(len(layout.places), dtype=np.float64)[None] if rows is None else rows, layout)
            step.width(len(layout.places))
        except ValueError as error:
            raise InvalidInput("invalid_parameter", f"{start} {error}") from None
        if rows is not None:
            rows = step.apply(rows)
            if len(rows := rows[np.isfinite(rows).all(axis=1)]) == 0:
                raise InvalidInput("invalid_value", f"{start} can't take {step.refuses}, which every row has")
        steps.append(step)
        layout = step.lay_out(layout) if isinstance(step, Cut) else layout
    return Chain(tuple(steps), layout)


def find_spectrum(places: Floats) -> tuple[list[Step], Layout]:
    """Where most names are places, those columns are the spectrum, and move to the front. Else all columns are.

    A piece ends where the axis jumps, as between two ranges or two detectors.
    """
    named = ~np.isnan(places)
    if 2 * named.sum() <= len(places):
        return [], Layout(np.full(len(places), np.nan), (0, len(places)))
    order, gaps = np.argsort(~named, kind="stable"), np.abs(np.diff(places[named]))
    jumps = np.flatnonzero(gaps[1:-1] > _JUMP * np.maximum(gaps[:-2], gaps[2:])) + 2
    layout = Layout(places[order], (0, *jumps.tolist(), int(named.sum())))
    return [Cut.keeping(len(order), order)] if (np.diff(order) < 0).any() else [], layout
