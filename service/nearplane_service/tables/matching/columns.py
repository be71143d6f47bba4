"""Which of a table's columns each of a model's features is read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
class Resampling:
    """Each of `features`, counted among the used ones, is the sum of its row of `weights` times its `neighbours`.

    Those count among `columns`.
    """

    features: Indices
    columns: Indices
    neighbours: Indices
    weights: Floats


@dataclass(frozen=True)
class Sources:
    """The column of each used feature. A resampled one has its nearest."""

    columns: Indices
    warnings: Sequence[Notice] = ()
    resampling: Resampling | None = None


def match_columns(names: Sequence[str], signature: Signature, reading: Reading | None, resample: bool) -> Sources:
    """By name, and where that fails, by place on the axis."""
    features = [feature.name for feature in signature.features]
    index, exact = ColumnIndex(names), set(features)
    columns = np.full(len(features), -1)
    for position in np.flatnonzero(signature.used):
        column = index.find(features[position])
        # Features `a` and `A` can't both be read from a column `a`.
        if column is not None and (names[column] == features[position] or names[column] not in exact):
            columns[position] = column

    wanted, hint, sources = signature.axis, "", Sources(columns)
    if wanted is not None and (columns[at := wanted.columns] < 0).any():
        axes = find_axes(names, but={names[column] for column in np.delete(columns, at) if column >= 0})
        found = _match_axis(axes, wanted, signature, resample) if axes else ""
        if isinstance(found, str):
            hint = found
        else:
            columns[at], sources = found.columns, found

    used = signature.used
    if absent := [features[position] for position in np.flatnonzero(used & (columns < 0))]:
        if not hint and len(absent) == used.sum() and reading is not None and reading.header:
            hint = _explain_other_names(names, signature, reading)
        raise InvalidInput(
            "missing_column",
            f"{signature.owner} needs {enumerate_some(absent)}; the data has {enumerate_some(names)}{hint}",
        )
    return replace(sources, columns=columns[used])


def _explain_other_names(names: Sequence[str], signature: Signature, reading: Reading) -> str:
    """With `header` false alone, a row of wavelengths would be classified."""
    hint = "" if find_axes(names) else "; if that row is data, set `header` to false, or if it is a title, `skip_rows`"
    if reading.format not in ("csv", "workbook") or reading.transpose:
        return hint
    above = reading.skipped_rows + (reading.header_rows or 1)
    if len(names) in map(len, signature.known_orders()):
        return f"{hint}; to match by position, set both `header` to false and `skip_rows` to {above}"
    if len(names) == 1:
        return f"; if that column is one sample, set `transpose`, and `skip_rows` to {above}"
    return hint


def _match_axis(axes: list[Axis], wanted: Axis, signature: Signature, resample: bool) -> Sources | str:
    """Or else why not, as the end of a message."""
    owner = signature.owner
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
        return Sources(columns, [notice] if noticeable else [])
    if resample and reaching:
        notice = Notice("resampled", f"the data's {axis} were interpolated onto the {wanted} of {owner}")
        neighbours, weights = axis.interpolate(wanted.places)
        nearest = neighbours[np.arange(len(weights)), weights.argmax(axis=1)]
        features = np.searchsorted(np.flatnonzero(signature.used), wanted.columns)
        return Sources(nearest, [notice], Resampling(features, *np.unique(neighbours, return_inverse=True), weights))

    if reaching:
        remedy = "set `resample` to interpolate it when you classify or evaluate"
    elif fitting:
        beyond = [f"{place:g}" for place in wanted.places[~axis.reaches(wanted.places)]]
        remedy = f"`resample` reaches one step from a column, and so not {enumerate_some(beyond, 3)}"
    else:
        remedy = "`resample` converts no units"
    return f"; its axis has {axis}, and the model's {wanted}; {remedy}"
