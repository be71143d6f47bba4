"""Which of a table's columns each of a model's features is read from: by name, by place, or by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from nearplane.data import Floats, Indices
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary, as_text
from nearplane.steps.axis import Axis, find_axes
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.notation import is_missing
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table

_NOTICEABLE_SHARE_OF_A_STEP = 0.05

_JUDGED_ROWS = 200
_PLACEHOLDERS = {0, -1}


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


def match_columns(names: Sequence[str], signature: Signature, reading: Reading | None) -> Sources:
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
        found = _match_axis(axes, wanted, signature) if axes else ""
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


def _match_axis(axes: list[Axis], wanted: Axis, signature: Signature) -> Sources | str:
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
    if signature.resample and reaching:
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


def name_by_position(table: Table, signature: Signature) -> tuple[list[str], list[Notice]]:
    width = len(table.names)
    names = signature.names_by_position(width)
    if names is None or (signature.resample and len(names) < width):
        raise InvalidInput(
            "wrong_width",
            f"the file has no header and {count(width, 'column')}; {signature.owner} expects {len(signature.features)}"
            + ("; `resample` needs a header that gives each column's place" if signature.resample else "")
            + ("; if that column is one sample, set `transpose`" if width == 1 and table.reading else ""),
        )
    if len(names) < width:
        _refuse_ids(table, signature)
        detail = f"the file has no header: the first {len(names)} of its {width} columns were read as the features"
        return names, [Notice("matched_by_position", detail)]
    return names, _warn_of_labels(table, signature, names)


def _refuse_ids(table: Table, signature: Signature) -> None:
    """In the first of too many columns, unless the one after the features has classes."""
    feature, cells = signature.features[0], _first_cells(table, 0)
    after = _first_cells(table, len(signature.features))
    if len(cells) < 3 or not signature.used[0] or _has_class(after, table, signature):
        return
    numbers = [number for cell in cells if (number := table.notation.number(cell)) is not None]
    whole = len(numbers) == len(cells) and not any(number % 1 for number in numbers)
    counts = whole and all(right - left == 1 for left, right in pairwise(numbers))
    # Whole numbers that all differ may be measurements too, so the classes must stand one column too far right.
    later = _first_cells(table, len(signature.features) + 1) if len(table.names) > len(signature.features) + 1 else []
    shifts = whole and len(set(numbers)) == len(numbers) and _has_class(later, table, signature)
    if counts or shifts or (not numbers and feature.categories is None and len(set(cells)) > 2):
        detail = (
            f"without a header, column 1 would be the feature {quote(feature.name)}, but it "
            f"{'counts' if counts else 'seems to name'} the rows, and the file has more columns than {signature.owner} "
            f"has features; {_remedy(signature)}"
        )
        raise InvalidInput("ambiguous_column", detail)


def _warn_of_labels(table: Table, signature: Signature, names: list[str]) -> list[Notice]:
    """Where the label stood in training, numbers that are no classes are rather a feature's."""
    if signature.label not in names or not signature.classes:
        return []
    column, notation = names.index(signature.label), table.notation
    cells = _first_cells(table, column)
    if not cells or _has_class(cells, table, signature):
        return []
    numbers = [number for cell in cells if (number := notation.number(cell)) is not None]
    whole = all(number % 1 == 0 for number in numbers)
    categories = all(as_text(cell) in signature.categories for cell in cells)
    if (len(numbers) < len(cells) and not categories) or (column == 0 and whole):
        return []
    shown = enumerate_some(list(dict.fromkeys(cells)), 3)
    doubt = (
        f"without a header, column {column + 1} would be the label {quote(signature.label)}, but its "
        f"{shown} are none of the classes {enumerate_some(signature.classes, 3)}"
    )
    remedy = _remedy(signature)
    repeating = len(set(numbers)) <= max(1, len(numbers) // 2)
    if numbers and whole and repeating and (type(signature.classes[0]) is int or set(numbers) <= _PLACEHOLDERS):
        return [Notice("matched_by_position", f"{doubt}; if it is a feature, {remedy}")]
    raise InvalidInput("ambiguous_column", f"{doubt}; {remedy}")


def _first_cells(table: Table, column: int) -> list[object]:
    return [cell for cell in next(table.blocks([column])).cells[:_JUDGED_ROWS, 0].tolist() if not is_missing(cell)]


def _has_class(cells: list[object], table: Table, signature: Signature) -> bool:
    classes = Vocabulary([as_text(label) for label in signature.classes])
    return any(classes.find(cell, table.notation.plain) is not None for cell in cells)


def _remedy(signature: Signature) -> str:
    return f"name the columns in a header, or leave only the features: {enumerate_some(signature.known_orders()[0])}"
