"""Columns read into features and their values, when no model has yet said what they are."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nearplane.data import Feature, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.cells.values import (
    BELOW_LIMIT,
    NO_VALUE,
    Codes,
    MissingValues,
    read_categories,
    read_plain_numbers,
)
from nearplane_service.tables.notation import Notation, is_dressed_number, is_missing, limit_of, spells_number, unit_of
from nearplane_service.tables.table import Block, Table

FEW_LEVELS = 10


class Survey:
    """Counts the numbers and the words in each column."""

    def __init__(self, width: int, notation: Notation) -> None:
        self._notation = notation
        self._numbers = np.zeros(width, dtype=np.intp)
        self._words = np.zeros(width, dtype=np.intp)
        self._dressed = np.zeros(width, dtype=np.intp)
        self._levels: list[set[object]] = [set() for _ in range(width)]
        self._few_levels = set(range(width))
        self._units: list[set[str | None]] = [set() for _ in range(width)]
        """What follows the number in each word, until a second kind shows. None is for a word of another form."""

    def add(self, block: Block) -> None:
        for column in list(self._few_levels):
            self._levels[column].update(map(str, block.cells[:, column].tolist()))
            if len(self._levels[column]) > FEW_LEVELS:
                self._few_levels.remove(column)
                self._levels[column].clear()
        values = read_plain_numbers(block.cells, self._notation)
        if values is not None:
            self._numbers += np.count_nonzero(~np.isnan(values), axis=0)
            return
        for column, cells in enumerate(block.cells.T):
            if (plain := read_plain_numbers(cells, self._notation)) is not None:
                self._numbers[column] += np.count_nonzero(~np.isnan(plain))
            else:
                self._count(column, cells.tolist())

    def _count(self, column: int, cells: list[object]) -> None:
        numbers = words = dressed = 0
        for cell, times in ((cell, 1) for cell in cells) if self._notation.typed else Counter(cells).items():
            if is_missing(cell):
                continue
            if self._notation.number(cell) is not None:
                numbers += times
            elif not self._notation.typed and is_dressed_number(str(cell)):
                dressed += times
            else:
                words += times
                if len(self._units[column]) < 2:
                    self._units[column].add(unit_of(str(cell)))
        self._numbers[column] += numbers
        self._words[column] += words
        self._dressed[column] += dressed

    def is_mixed(self, column: int) -> bool:
        return bool(self._numbers[column] and self._words[column])

    def is_categorical(self, column: int, may_be_label: bool) -> bool:
        """A column of numbers with stray words counts as numeric, so that reading it names the first word."""
        numbers, words = int(self._numbers[column] + self._dressed[column]), int(self._words[column])
        if not (self._notation.typed or may_be_label) and self._has_measures(column):
            return False
        if self._notation.typed or not (numbers and words):
            return words > 0 and numbers == 0
        # Levels such as 2, 3, 4 and "5more": few in all, and the words are no accident.
        return words > numbers or (column in self._few_levels and (may_be_label or words >= max(3, numbers / 8)))

    def _has_measures(self, column: int) -> bool:
        """Many values with one unit, such as `2.5 kg`. A few, such as `2 doors` and `4 doors`, do as categories."""
        units = self._units[column]
        return len(units) == 1 and None not in units and column not in self._few_levels


@dataclass(frozen=True)
class TypedColumns:
    features: tuple[Feature, ...]
    rows: Floats
    warnings: list[Notice]
    faults: dict[str, str] = field(default_factory=dict)


def type_columns(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    others: Sequence[int] = (),
    visit: Callable[[Block], object] = lambda _: None,
    label: int | None = None,
    lenient: bool = False,
) -> TypedColumns:
    """Reads the table twice, unless it holds nothing but numbers. `visit` gets the `others`, once.

    `label` is a column that is likely to become the label, where one word among a few numbers is no fault.
    With `lenient`, a column that would be refused is read as categories, and `faults` has the refusal by its name.
    """
    categorical = {*categorical, *table.category_columns}
    missing, features = (
        MissingValues(table.reading, table.notation),
        [Feature(table.names[column]) for column in columns],
    )
    if (
        categorical.isdisjoint(columns)
        and (rows := _read_if_numeric(table, columns, others, visit, missing)) is not None
    ):
        return TypedColumns(tuple(features), rows, missing.warnings)

    survey, height = Survey(len(columns), table.notation), 0
    for block in table.blocks([*columns, *others]):
        survey.add(missing.as_numbers(block.select(range(len(columns)))))
        visit(block.select(range(len(columns), len(block.names))))
        height += len(block.cells)
    rows = np.empty((height, len(columns)))
    chosen = [
        at for at, column in enumerate(columns) if column in categorical or survey.is_categorical(at, column == label)
    ]
    warnings = list(missing.warnings)
    faults = _find_faults(table, columns, chosen, missing) if lenient else {}
    for at, categories in _read_again(table, columns, sorted({*chosen, *faults}), rows, missing, faults).items():
        features[at] = Feature(features[at].name, categories)
        if columns[at] in categorical or at in faults:
            continue
        try:
            warnings += _warn_of_categories(features[at].name, categories, survey.is_mixed(at))
        except InvalidInput as error:
            if not lenient:
                raise
            faults[at] = error.detail
    return TypedColumns(tuple(features), rows, warnings, {features[at].name: fault for at, fault in faults.items()})


def _read_if_numeric(
    table: Table,
    columns: Sequence[int],
    others: Sequence[int],
    visit: Callable[[Block], object],
    missing: MissingValues,
) -> Floats | None:
    """None, with nothing visited, unless every cell is a plain number or is missing."""
    parts, beside, places = [], [], range(len(columns))
    for block, numbers in table.quick_blocks([*columns, *others], places if set(columns).isdisjoint(others) else []):
        if numbers is not None:
            parts.append(missing.blank(numbers))
        elif (plain := read_plain_numbers(missing.as_numbers(block.select(places)).cells, table.notation)) is not None:
            parts.append(plain)
        else:
            return None
        beside.append(block.select(range(len(columns), len(block.names))))
    for block in beside:
        visit(block)
    rows = np.empty((end := sum(map(len, parts)), len(columns)))
    # Unlike np.concatenate, this frees each part as it goes, and never holds the table twice.
    while parts:
        part = parts.pop()
        rows[end - len(part) : end] = part
        end -= len(part)
    return rows


def _find_faults(table: Table, columns: Sequence[int], chosen: Sequence[int], missing: MissingValues) -> dict[int, str]:
    faults: dict[int, str] = {}
    worded = set(chosen)
    for block in table.blocks(columns):
        for at in set(range(len(columns))) - faults.keys():
            try:
                if at in worded:
                    read_categories(block, at, table.notation)
                else:
                    missing.read_numbers(block.select([at]))
            except InvalidInput as error:
                faults[at] = error.detail
    return faults


def _as_texts(block: Block) -> Block:
    return replace(block, cells=np.frompyfunc(lambda cell: None if cell is None else str(cell), 1, 1)(block.cells))


def _read_again(
    table: Table,
    columns: Sequence[int],
    chosen: Sequence[int],
    rows: Floats,
    missing: MissingValues,
    faulty: Collection[int],
) -> dict[int, tuple[str, ...]]:
    """Fill `rows`, and return the sorted categories of the chosen positions."""
    coded: dict[int, Codes[str]] = {at: Codes() for at in chosen}
    numeric = [at for at in range(len(columns)) if at not in coded]
    for block in table.blocks(columns):
        rows[block.start : block.start + len(block.cells), numeric] = missing.read_numbers(block.select(numeric))
        for at, codes in coded.items():
            cells = missing.as_categories(block.select([at]))
            codes.extend(read_categories(_as_texts(cells) if at in faulty else cells, 0, table.notation))
    categories = {}
    for at, codes in coded.items():
        ranks = {category: rank for rank, category in enumerate(sorted(codes.values))}
        indices = codes.recode([ranks[category] for category in codes.values])
        rows[:, at] = np.where(indices == NO_VALUE, np.nan, indices)
        categories[at] = tuple(ranks)
    return categories


def _warn_of_categories(name: str, categories: Sequence[str], mixed: bool) -> list[Notice]:
    numbers = [category for category in categories if spells_number(category)]
    if not numbers:
        return []
    if len(numbers) == len(categories) and not all(map(str.isdigit, numbers)):
        raise InvalidInput(
            "not_a_number",
            f"column {quote(name)} holds numbers as text, such as {quote(numbers[0])}; "
            "send them without quotes, or name the column in `categorical`",
        )
    words = [category for category in categories if not spells_number(category)]
    limits = [word for word in words if limit_of(word) is not None]
    remedy = BELOW_LIMIT if limits else f"if {enumerate_some(words, 3)} stands for no value, name it in `missing`"
    # Levels such as <1, 1 and 2 are few, and whole.
    fractions = not all(number.lstrip("-").isdigit() for number in numbers)
    many = len(numbers) > FEW_LEVELS
    measured = (fractions or many or "" in map(limit_of, limits)) if limits else fractions and many
    if mixed and measured and len(words) - len(limits) <= 1:
        raise InvalidInput(
            "not_a_number",
            f"column {quote(name)} holds both numbers and the likes of {quote((limits or words)[0])}; {remedy}; "
            "or to train on each value as a category, name the column in `categorical`",
        )
    cause = "mixes words with numbers" if mixed else "holds text that spells numbers"
    detail = f"column {quote(name)} {cause}, such as {quote(numbers[0])}; each is read as a category"
    detail += f". For a column of numbers, {remedy}" if mixed and (limits or len(words) <= 3) else ""
    return [Notice("numbers_as_categories", detail, column=name)]
