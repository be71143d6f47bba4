"""The steps that a user can ask for in `preprocess`, and fitting them one after the other."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.format import list_kinds
from nearplane.steps.axis import read_axis
from nearplane.steps.spectral import Cut, Derivative, Msc, Norm, Order, Snv, Spectral, Window
from nearplane.steps.step import Step, apply_steps

MOST_STEPS = 20
_JUMP = 3
_BY_PIECE = ("baseline", "detrend", "savgol")
_Range = Annotated[tuple[float, float], Field(strict=False)]

ROW_TRANSFORMS: dict[str, tuple[Step, ...]] = {"none": (), "snv": (Snv(),), "derivative": (Derivative(),)}
"""`row_transform` is a short way to ask for one more step, over all the numbers."""


class Layout(NamedTuple):
    """Each column's place on the axis, or NaN, and the `bounds` of the spectrum's unbroken pieces."""

    places: Floats
    bounds: tuple[int, ...]

    @property
    def whole(self) -> tuple[int, int]:
        """The bounds for a step that takes all pieces together."""
        return 0, self.bounds[-1]

    def after(self, cut: Cut) -> "Layout":
        """A piece now also ends wherever columns were left out."""
        inside = cut.kept[cut.kept < self.bounds[-1]]
        starts = np.flatnonzero((np.diff(inside) != 1) | np.isin(inside[1:], self.bounds)) + 1
        return Layout(self.places[cut.kept], (0, *starts.tolist(), len(inside)))


class Request(BaseModel):
    """An item of `params.preprocess`. Each subclass is a step that users can ask for."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    step: str

    def fit(self, columns: Floats, layout: Layout, /) -> Step:
        """The step for these training rows. A ValueError, to follow the step's name, says why there is none."""
        kind: type[Spectral] = next(kind for kind in list_kinds(Spectral) if kind.kind == self.step)
        bounds = layout.bounds if self.step in _BY_PIECE else layout.whole
        return kind(**self.model_dump(exclude={"step"}), bounds=bounds)


class AbsorbanceRequest(Request):
    """−log₁₀ of each value, which is a share of 1, or with `percent` of 100. A value of 0 or less is refused."""

    step: Literal["absorbance"]
    percent: bool = False


class BaselineRequest(Request):
    """Subtracts a polynomial that runs under the peaks of each segment. Peaks must point up."""

    step: Literal["baseline"]
    order: Order = 3


class CutRequest(Request):
    """Keeps the columns whose names lie within the ranges, ends included."""

    step: Literal["cut"]
    ranges: tuple[_Range, ...] = Field(strict=False, min_length=1, max_length=100)

    def fit(self, _: Floats, layout: Layout) -> Cut:
        places = layout.places[: layout.bounds[-1]]
        if np.isnan(places).any():
            raise ValueError("needs columns whose names are numbers, such as wavelengths")
        kept = np.arange(len(layout.places)) >= len(places)
        for low, high in map(sorted, self.ranges):
            inside = (low <= layout.places) & (layout.places <= high)
            if not inside.any():
                raise ValueError(
                    f"finds no column from {low:g} to {high:g}; the axis runs from {places.min():g} to {places.max():g}"
                )
            kept |= inside
        return Cut.keeping(len(kept), np.flatnonzero(kept))


class DetrendRequest(Request):
    """Subtracts the polynomial that fits each segment best. Order 1 is a straight line."""

    step: Literal["detrend"]
    order: Order = 1


class MscRequest(Request):
    """Multiplicative scatter correction, against the mean of the training spectra."""

    step: Literal["msc"]

    def fit(self, columns: Floats, layout: Layout) -> Msc:
        return Msc(columns[:, : layout.bounds[-1]].mean(axis=0), bounds=layout.whole)


class NormalizeRequest(Request):
    """Divides each spectrum by its length (`l2`), its area (`l1`) or its largest value (`max`)."""

    step: Literal["normalize"]
    norm: Norm = "l2"


class SavgolRequest(Request):
    """Savitzky-Golay smoothing or derivative of each segment, by a polynomial over an odd `window` of columns."""

    step: Literal["savgol"]
    window: Window = 11
    order: Order = 2
    derivative: Order = 0


class SnvRequest(Request):
    """The standard normal variate, which gives each spectrum mean 0 and deviation 1."""

    step: Literal["snv"]


REQUESTS = Request.__subclasses__()

if TYPE_CHECKING:
    AnyRequest = Request
else:
    # Written out in place, so that a method's schema refers to nothing outside itself.
    _SCHEMA = WithJsonSchema({"oneOf": [kind.model_json_schema() for kind in REQUESTS]})
    AnyRequest = Annotated[reduce(or_, REQUESTS), Field(discriminator="step"), _SCHEMA]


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
        layout = layout.after(step) if isinstance(step, Cut) else layout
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
