"""Which of a table's columns each of a model's features is read from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.errors import InvalidInput, Notice
from nearplane.steps.axis import Axis, find_axes
from nearplane_service.platform.errors import enumerate_some
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.options import Reading
from nearplane_service.tables.signature import Signature

_NOTICEABLE_SHARE_OF_A_STEP = 0.05


@dataclass(frozen=True)
class Sources:
    """Each used feature lies a share `weights` of the way from its column in `left` to that in `right`."""

    left: Indices
    right: Indices
    weights: Floats
    warnings: Sequence[Notice] = ()


def match_columns(names: Sequence[str], signature: Signature, reading: Reading | None, resample: bool) -> Sources:
    """By name, and where that fails, by place on the axis."""
    features = [feature.name for feature in signature.features]
    index, exact = ColumnIndex(names), set(features)
    left = np.full(len(features), -1)
    for position in np.flatnonzero(signature.used):
        column = index.find(features[position])
        # Features `a` and `A` can't both be read from a column `a`.
        if column is not None and (names[column] == features[position] or names[column] not in exact):
            left[position] = column
    right, weights, warnings = left.copy(), np.zeros(len(left)), []

    wanted, hint = signature.axis, ""
    if wanted is not None and (left[at := wanted.columns] < 0).any():
        axes = find_axes(names, but={names[column] for column in np.delete(left, at) if column >= 0})
        found = _match_axis(axes, wanted, signature.owner, resample) if axes else ""
        if isinstance(found, str):
            hint = found
        else:
            left[at], right[at], weights[at] = found.left, found.right, found.weights
            warnings = list(found.warnings)

    used = signature.used
    if absent := [features[position] for position in np.flatnonzero(used & (left < 0))]:
        if not hint and len(absent) == used.sum() and reading is not None and reading.header:
            hint = "; if that row is data, set `header` to false, or if it is a title, `skip_rows`"
            hint += "; to match by position, do both" if find_axes(names) else ""
        raise InvalidInput(
            "missing_column",
            f"{signature.owner} needs {enumerate_some(absent)}; the data has {enumerate_some(names)}{hint}",
        )
    return Sources(left[used], right[used], weights[used], warnings)


def _match_axis(axes: list[Axis], wanted: Axis, owner: str, resample: bool) -> Sources | str:
    """Or else why not, as the end of a message."""
    fitting = [axis for axis in axes if axis.admits(wanted.unit)]
    reaching = [axis for axis in fitting if axis.reaches(wanted.places).all()]
    if len(reaching) > 1:
        raise InvalidInput("ambiguous_column", f"{owner} could read the data's {reaching[0]}, or its {reaching[1]}")
    axis = (reaching or fitting or axes)[0]
    if (columns := axis.match(wanted)) is not None:
        offsets = np.abs(axis.places[np.isin(axis.columns, columns)] - wanted.places)
        notice = Notice(
            "axis_rounded", f"columns were matched to those of {owner} that lie up to {offsets.max():g} off"
        )
        noticeable = (offsets > _NOTICEABLE_SHARE_OF_A_STEP * wanted.steps).any()
        return Sources(columns, columns, np.zeros(len(columns)), [notice] if noticeable else [])
    if resample and reaching:
        notice = Notice("resampled", f"the data's {axis} were interpolated onto the {wanted} of {owner}")
        return Sources(*axis.interpolate(wanted.places), [notice])

    if reaching:
        remedy = "set `resample` to interpolate it when you classify or evaluate"
    elif fitting:
        beyond = [f"{place:g}" for place in wanted.places[~axis.reaches(wanted.places)]]
        remedy = f"`resample` reaches one step from a column, and so not {enumerate_some(beyond, 3)}"
    else:
        remedy = "`resample` converts no units"
    return f"; its axis has {axis}, and the model's {wanted}; {remedy}"
