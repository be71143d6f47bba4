"""Columns read into features and their values, when no model has yet said what they are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from nearplane.data import LARGEST_VALUE, Feature, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.cells.values import (
    BELOW_LIMIT,
    NO_VALUE,
    Codes,
    MissingValues,
    read_categories,
    read_column,
    read_plain_numbers,
)
from nearplane_service.tables.notation import is_dressed_number, is_missing, limit_of, spells_number, unit_of
from nearplane_service.tables.table import Block, Table

_FEW_LEVELS = 10


@dataclass(frozen=True)
class TypedColumns:
    features: tuple[Feature, ...]
    rows: Floats
    warnings: list[Notice]
    faults: dict[str, str]


def type_columns(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    others: Sequence[int] = (),
    visit: Callable[[Block], object] = lambda _: None,
    label: int | None = None,
    lenient: bool = False,
) -> TypedColumns:
    """Read the columns as numbers, and then once more those that hold categories. `visit` gets the `others`, once.

    `label` is a column that is likely to become the label, where one word among a few numbers is no fault.
    With `lenient`, a column that would be refused is read as categories, and `faults` has the refusal by its name.
    """
    categorical = {*categorical, *table.category_columns}
    insisted = {at for at, column in enumerate(columns) if column in categorical}
    missing = MissingValues(table.reading, table.notation)
    survey = _Survey(table, columns, others, visit, missing)
    rows, warnings = survey.rows, list(missing.warnings)
    worded = insisted | {at for at in survey.refusals if survey.is_categorical(at, columns[at] == label)}
    faults = {at: error for at, error in survey.refusals.items() if at not in worded}
    if faults and not lenient:
        raise next(iter(faults.values()))

    coded: dict[int, Codes[str]] = {at: Codes() for at in sorted({*worded, *faults})}
    for block in table.blocks([columns[at] for at in coded]) if coded else ():
        for place, (at, codes) in enumerate(coded.items()):
            cells = missing.as_categories(block.select([place]))
            try:
                codes.extend(read_categories(cells, 0, table.notation))
            except InvalidInput as error:
                faults.setdefault(at, error)
                codes.extend(None if cell is None else str(cell) for cell in cells.cells[:, 0])

    features = [Feature(table.names[column]) for column in columns]
    for at, codes in coded.items():
        ranks = {category: rank for rank, category in enumerate(sorted(codes.values))}
        features[at] = Feature(features[at].name, tuple(ranks))
        try:
            if at not in insisted and at not in faults:
                warnings += _warn_of_categories(features[at].name, list(ranks), not np.isnan(rows[:, at]).all())
        except InvalidInput as error:
            faults[at] = error
        indices = codes.recode([ranks[category] for category in codes.values])
        rows[:, at] = np.where(indices == NO_VALUE, np.nan, indices)
    if faults and not lenient:
        raise next(iter(faults.values()))
    details = {features[at].name: fault.detail for at, fault in faults.items()}
    return TypedColumns(tuple(features), rows, warnings, details)


class _Survey:
    """One pass over the columns. `rows` has their numbers, and `refusals` the first fault of each that has more."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[int],
        others: Sequence[int],
        visit: Callable[[Block], object],
        missing: MissingValues,
    ) -> None:
        self._notation = table.notation
        self._words: dict[int, Counter[str]] = defaultdict(Counter)
        self.refusals: dict[int, InvalidInput] = {}
        parts, places = [], range(len(columns))
        numeric = places if set(columns).isdisjoint(others) else ()
        for block, numbers in table.quick_blocks([*columns, *others], numeric):
            parts.append(
                self._read(missing.as_numbers(block.select(places))) if numbers is None else missing.blank(numbers)
            )
            visit(block.select(range(len(columns), len(block.names))))
        self.rows = np.empty((end := sum(map(len, parts)), len(columns)))
        # Unlike np.concatenate, this frees each part as it goes, and never holds the table twice.
        while parts:
            part = parts.pop()
            self.rows[end - len(part) : end] = part
            end -= len(part)

    def _read(self, block: Block) -> Floats:
        if (values := read_plain_numbers(block.cells, self._notation)) is not None:
            return values
        values = np.empty(block.cells.shape)
        for at in range(len(block.names)):
            try:
                if at not in self.refusals:
                    values[:, at] = read_column(block, at, self._notation)
                    continue
            except InvalidInput as error:
                # Its traceback would hold on to the block.
                self.refusals[at] = error.with_traceback(None)
            values[:, at] = self._count_words(at, block.cells[:, at].tolist())
        return values

    def _count_words(self, at: int, cells: list[object]) -> list[float]:
        """Count the cells that are no numbers, and give the numbers, with NaN for the rest."""
        read = self._notation.number if self._notation.typed else cache(self._notation.number)
        numbers = list(map(read, cells))
        pairs = zip(cells, numbers, strict=True)
        self._words[at].update(str(cell) for cell, number in pairs if number is None and not is_missing(cell))
        # A number out of range only has to count as one.
        return [np.nan if number is None else number if abs(number) <= LARGEST_VALUE else np.inf for number in numbers]

    def is_categorical(self, at: int, may_be_label: bool) -> bool:
        """Tell whether a column with a refusal holds categories. If it holds numbers, the refusal stands."""
        values, texts = self.rows[:, at][~np.isnan(self.rows[:, at])], self._words[at]
        if self._notation.typed:
            return not len(values)
        words = {text: times for text, times in texts.items() if not is_dressed_number(text)}
        word_count = sum(words.values())
        number_count = len(values) + texts.total() - word_count
        has_few_levels = len(texts) + len(np.unique(values)) <= _FEW_LEVELS
        # Many values with one unit, such as `2.5 kg`, are numbers. A few, such as `2 doors` and `4 doors`, are not.
        units = set(map(unit_of, words))
        if not words or (len(units) == 1 and None not in units and not (has_few_levels or may_be_label)):
            return False
        # Levels such as 2, 3, 4 and "5more" are few in all, and the words are no accident.
        return word_count > number_count or (
            has_few_levels and (may_be_label or word_count >= max(3, number_count / 8))
        )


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
    many = len(numbers) > _FEW_LEVELS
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
