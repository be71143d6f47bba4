"""A table read as the features of a model, whose columns are found by name, by place on the axis, or by position."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from nearplane.data import UNSEEN, Flags, Floats, Indices
from nearplane.errors import InvalidInput, Notice
from nearplane.spelling import Vocabulary, as_text
from nearplane.steps.axis import Axis, find_axes
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.cells.values import MissingValues, read_known_categories
from nearplane_service.tables.names import ColumnIndex, loosely
from nearplane_service.tables.notation import is_missing
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Block, Cells, Table, block_height, spread
from nearplane_service.tables.units import LARGEST_FRACTION, RATIOS, level_of

MOST_WARNINGS = 100

_NOTICEABLE_SHARE_OF_A_STEP = 0.05

_JUDGED_ROWS = 200
_PLACEHOLDERS = {0, -1}

_Sources = tuple[Indices, Floats | None]
"""The column of each used feature, or else the few that it is interpolated from, with their weights."""


@dataclass(frozen=True)
class Batch:
    """Rows for a model. `block` has the cells of its used features, followed by any other columns asked for.

    The cells of numeric features may be None. `odd` (rows, used features) marks the values that are missing, or are a
    category never seen.
    """

    rows: Floats
    block: Block
    odd: Flags
    missing: Flags

    def others(self) -> Cells:
        return self.block.cells[:, self.odd.shape[1] :]

    def take(self, rows: slice) -> "Batch":
        return Batch(self.rows[rows], self.block.take(rows), self.odd[rows], self.missing[rows])

    def notices(self) -> Iterator[Notice]:
        block = self.block
        for row, column in np.argwhere(self.odd).tolist():
            if self.missing[row, column]:
                code, problem = "missing_value", "the value is missing, and was filled in"
            else:
                code = "unseen_category"
                problem = f"{quote(block.cells[row, column])} was never seen, and counts as none of the categories"
            name = block.names[column]
            yield Notice(code, f"{block.row(row)}, column {quote(name)}: {problem}", block.start + row + 1, name)


class FeatureReader:
    """Turns one table into rows for a model, and gathers the warnings."""

    def __init__(self, table: Table, signature: Signature) -> None:
        self._table = table
        self._missing = MissingValues(table.reading or signature.reading, table.notation)
        self._signature, self._features = signature, signature.features
        self._positions: list[int] = np.flatnonzero(signature.used).tolist()
        self._names, doubts = (table.names, []) if table.named else _name_by_position(table, signature)
        self.general_warnings = [*table.warnings, *doubts]
        sources, weights = _match_columns(self._names, signature, table.reading, self.general_warnings)
        self.columns: list[int] = (sources if weights is None else np.unique(sources)).tolist()
        self._resampling = None if weights is None else (np.searchsorted(self.columns, sources), weights)
        self._categories = {
            at: Vocabulary(categories)
            for at, position in enumerate(self._positions)
            if (categories := self._features[position].categories) is not None
        }
        worded = set(sources[list(self._categories)].ravel().tolist())
        self._numeric = [at for at, column in enumerate(self.columns) if column not in worded]
        self._listed: list[Notice] = []
        self._unlisted = 0

    def find_column(self, name: str, role: str) -> int:
        """A column that has no header goes by `column_N`, or else by the name that it had in training."""
        table = self._table
        if not table.named and name not in table.names and (column := ColumnIndex(self._names).find(name)) is not None:
            return column
        return ColumnIndex(table.names).require(name, role)

    def batches(self, others: Sequence[int] = ()) -> Iterator[Batch]:
        for block, values in self._blocks([*self.columns, *others]):
            batch = self._read(block, values)
            if block.start == 0 and self._table.reading:
                self.general_warnings += _check_scale(batch.rows, self._signature)
            if odd := int(np.count_nonzero(batch.odd)):
                room = min(odd, MOST_WARNINGS - len(self._listed))
                self._listed += islice(batch.notices(), room)
                self._unlisted += odd - room
            yield batch

    def _blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Floats]]:
        """Give blocks with a column for each used feature and then the others, and the numeric features' values."""
        width, quick = len(self.columns), self._numeric if len(set(columns)) == len(columns) else []
        for block, numbers in self._table.quick_blocks(columns, quick):
            block = replace(block, names=[*(self._names[column] for column in self.columns), *block.names[width:]])
            if numbers is None:
                numbers = self._missing.read_numbers(block.select(self._numeric))
            else:
                numbers = self._missing.blank(numbers)
            values = spread(numbers, self._numeric, width, np.nan)
            if self._resampling is None:
                yield block, values
                continue
            # A coarse grid's columns each serve many features, so its rows are widened a few at a time.
            neighbours, weights = self._resampling
            layout, height = [*neighbours[:, 0].tolist(), *range(width, len(columns))], block_height(len(weights))
            for rows in (slice(start, start + height) for start in range(0, len(values), height)):
                yield block.take(rows).select(layout), (values[rows][:, neighbours] * weights).sum(axis=2)

    @property
    def warnings(self) -> list[Notice]:
        """Give the warnings, which are complete once all the batches have been read."""
        detail = f"{self._unlisted:,} more missing values or unseen categories are not listed"
        return [*self.general_warnings, *self._listed, *([Notice("more_warnings", detail)] if self._unlisted else [])]

    def _read(self, block: Block, values: Floats) -> Batch:
        names = [self._features[position].name for position in self._positions]
        block = replace(block, names=[*names, *block.names[len(names) :]])
        unseen = np.zeros(values.shape, dtype=bool)
        for column, known in self._categories.items():
            cells = self._missing.as_categories(block.select([column]))
            values[:, column] = read_known_categories(cells, 0, self._table.notation, known)
            unseen[:, column] = values[:, column] == UNSEEN
        missing = np.isnan(values)
        if missing.any() and len(empty := np.flatnonzero(missing.all(axis=1))):
            raise InvalidInput("empty_row", f"{block.row(int(empty[0]))} has every feature missing")
        return Batch(spread(values, self._positions, len(self._features), np.nan), block, missing | unseen, missing)


def _check_scale(rows: Floats, signature: Signature) -> list[Notice]:
    """Check a file that may state no unit for percent in place of fractions of 1, or the reverse."""
    axis, typical = signature.axis, signature.typical
    if axis is None or typical is None:
        return []
    given, learnt = level_of(rows[:_JUDGED_ROWS, axis.columns]), level_of(typical[axis.columns])
    low, high = sorted((given, learnt))
    if not (0 < low <= LARGEST_FRACTION < high < 150 and 30 < high / low < 300):
        return []
    detail = f"the spectra reach {given:.3g}, and those of {signature.owner} {learnt:.3g}"
    if given > learnt and signature.units["y"] in RATIOS and signature.scale == "fraction":
        raise InvalidInput("mixed_scales", f"{detail}; divide percentages by 100")
    return [Notice("scale_differs", f"{detail}; if one is in percent, send them on the scale that it learnt")]


def _match_columns(
    names: Sequence[str], signature: Signature, reading: Reading | None, warnings: list[Notice]
) -> _Sources:
    """Find each used feature's column by name, and where that fails, by place on the axis."""
    features, used, wanted = [feature.name for feature in signature.features], signature.used, signature.axis
    index, times = ColumnIndex(names), Counter(() if set(features) <= set(names) else map(loosely, features))
    columns = np.full(len(features), -1)
    for position in np.flatnonzero(used):
        column = index.find(name := features[position])
        # Features `a` and `A` can't both be read from a column `a`.
        if column is not None and (names[column] == name or times[loosely(name)] == 1):
            columns[position] = column

    def refuse(hint: str = "") -> InvalidInput:
        absent = enumerate_some([features[position] for position in np.flatnonzero(used & (columns < 0))])
        detail = f"{signature.owner} needs {absent}; the data has {enumerate_some(names)}{hint}"
        return InvalidInput("missing_column", detail)

    shares = None
    if wanted is not None and (columns[at := wanted.columns] < 0).any():
        axes = find_axes(names, but={names[column] for column in np.delete(columns, at) if column >= 0})
        if axes:
            found, shares = _match_axis(axes, wanted, signature, warnings, refuse)
            columns[at] = found.reshape(len(at), -1)[:, 0]
    if (columns[used] < 0).any():
        raise refuse(_explain_other_names(names, signature, reading) if (columns < 0).all() else "")
    if shares is None:
        return columns[used], None
    size = shares.shape[1]
    neighbours, weights = np.repeat(columns[:, None], size, axis=1), np.tile(np.eye(1, size), (len(columns), 1))
    neighbours[at], weights[at] = found, shares
    return neighbours[used], weights[used]


def _explain_other_names(names: Sequence[str], signature: Signature, reading: Reading | None) -> str:
    """Say how to read a file with other names. With `header` false alone, a row of wavelengths would be classified."""
    if reading is None or not reading.header or reading.format not in ("csv", "workbook") or reading.transpose:
        return ""
    above = reading.skipped_rows + (reading.header_rows or 1)
    if len(names) == 1 < len(signature.features):
        return f"; if that column is one sample, set `transpose`, and `skip_rows` to {above}"
    hint = "" if find_axes(names) else "; if that row is data, set `header` to false, or if it is a title, `skip_rows`"
    fits = len(names) in map(len, signature.known_orders())
    return hint + f"; to match by position, set both `header` to false and `skip_rows` to {above}" * fits


def _match_axis(
    axes: list[Axis], wanted: Axis, signature: Signature, warnings: list[Notice], refuse: Callable[[str], Exception]
) -> _Sources:
    """Give the columns at the wanted places. If there are none, `refuse` is told why."""
    owner = signature.owner
    fitting = [axis for axis in axes if axis.admits(wanted.unit)]
    reaching = [axis for axis in fitting if axis.reaches(wanted.places).all()]
    if len(reaching) > 1:
        raise InvalidInput("ambiguous_column", f"{owner} could read the data's {reaching[0]}, or its {reaching[1]}")
    axis = (reaching or fitting or axes)[0]
    if (columns := axis.match(wanted)) is not None:
        offsets = np.abs(axis.places[np.isin(axis.columns, columns)] - wanted.places)
        if (offsets > _NOTICEABLE_SHARE_OF_A_STEP * wanted.steps).any():
            detail = f"columns were matched to those of {owner} that lie up to {offsets.max():g} off"
            warnings.append(Notice("axis_rounded", detail))
        return columns, None
    if signature.resample and reaching:
        warnings.append(Notice("resampled", f"the data's {axis} were interpolated onto the {wanted} of {owner}"))
        return axis.interpolate(wanted.places)
    if reaching:
        remedy = "set `resample` to interpolate it"
    elif fitting:
        beyond = [f"{place:g}" for place in wanted.places[~axis.reaches(wanted.places)]]
        remedy = f"`resample` reaches one step from a column, and so not {enumerate_some(beyond, 3)}"
    else:
        remedy = "`resample` converts no units"
    raise refuse(f"; its axis has {axis}, and the model's {wanted}; {remedy}")


def _name_by_position(table: Table, signature: Signature) -> tuple[list[str], list[Notice]]:
    """Name the columns of a table without a header. Those that were added, such as `file`, keep their names."""
    own = [column for column in range(len(table.names)) if column not in table.added_columns]
    width, orders = len(own), signature.known_orders()
    names = next((order for order in orders if len(order) == width), orders[0] if width > len(orders[0]) else None)
    if names is None or (signature.resample and len(names) < width):
        raise InvalidInput(
            "wrong_width",
            f"the file has no header and {count(width, 'column')}; {signature.owner} expects {len(signature.features)}"
            + ("; `resample` needs a header that gives each column's place" if signature.resample else "")
            + ("; if that column is one sample, set `transpose`" if width == 1 and table.reading else ""),
        )
    named = [*table.names[: own[0]], *names]
    if len(names) == width:
        return named, _warn_of_labels(table, signature, names, own[0])
    firsts = _first_cells(table, own[0])
    differ = len(set(map(as_text, firsts))) == len(firsts) > 1 and signature.categories.isdisjoint(map(as_text, firsts))
    may_be_ids = differ and signature.used[0] and not any((table.notation.number(cell) or 0) % 1 for cell in firsts)
    if may_be_ids and not _has_class(_first_cells(table, len(named)), table, signature):
        detail = f"the file has no header and more columns than {signature.owner} has features"
        raise InvalidInput("ambiguous_column", f"{detail}, and the first may be ids; {_remedy(signature)}")
    detail = f"the file has no header: the first {len(names)} of its {width} columns were read as the features"
    return named, [Notice("matched_by_position", detail)]


def _warn_of_labels(table: Table, signature: Signature, names: list[str], first: int) -> list[Notice]:
    """Check the label's place among the columns from `first` on. Numbers that are no classes are rather a feature's."""
    if signature.label not in names or not signature.classes:
        return []
    column, notation = names.index(signature.label), table.notation
    cells = _first_cells(table, first + column)
    if not cells or _has_class(cells, table, signature):
        return []
    numbers = [number for cell in cells if (number := notation.number(cell)) is not None]
    whole = all(number % 1 == 0 for number in numbers)
    are_other_words = len(numbers) < len(cells) and not signature.categories.issuperset(map(as_text, cells))
    if are_other_words or (column == 0 and whole):
        return []
    detail = (
        f"without a header, column {column + 1} would be the label {quote(signature.label)}, but its "
        f"{enumerate_some(list(dict.fromkeys(cells)), 3)} are none of the classes; {_remedy(signature)}"
    )
    repeating = len(set(numbers)) <= max(1, len(numbers) // 2)
    if numbers and whole and repeating and (type(signature.classes[0]) is int or set(numbers) <= _PLACEHOLDERS):
        return [Notice("matched_by_position", detail)]
    raise InvalidInput("ambiguous_column", detail)


def _first_cells(table: Table, column: int) -> list[object]:
    return [cell for cell in next(table.blocks([column])).cells[:_JUDGED_ROWS, 0].tolist() if not is_missing(cell)]


def _has_class(cells: list[object], table: Table, signature: Signature) -> bool:
    classes = Vocabulary([as_text(label) for label in signature.classes])
    return any(classes.find(cell, table.notation.plain) is not None for cell in cells)


def _remedy(signature: Signature) -> str:
    return f"name the columns in a header, or leave only the features: {enumerate_some(signature.known_orders()[0])}"
