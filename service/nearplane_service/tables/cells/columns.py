"""Columns read into features and their values, when no model has yet said what they are."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from nearplane.data import Feature, Floats
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import quote
from nearplane_service.tables.cells.codes import NO_VALUE, Codes
from nearplane_service.tables.cells.gaps import Gaps
from nearplane_service.tables.cells.kinds import Survey
from nearplane_service.tables.cells.values import read_categories, read_numbers
from nearplane_service.tables.notation import spells_number
from nearplane_service.tables.table import Block, Table


@dataclass(frozen=True)
class TypedColumns:
    features: tuple[Feature, ...]
    rows: Floats
    warnings: list[Notice]


def type_columns(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    others: Sequence[int] = (),
    visit: Callable[[Block], object] = lambda _: None,
    label: int | None = None,
) -> TypedColumns:
    """Reads the table twice, unless it holds nothing but numbers. `visit` gets the `others` in the first pass.

    `label` is a column that is likely to become the label, where one word among a few numbers is no fault.
    """
    survey, gaps = Survey(len(columns), table.notation), Gaps(table.reading, table.notation)
    plain: list[Floats] | None = None if set(columns) & set(categorical) else []
    height = 0
    for block in table.blocks([*columns, *others]):
        values = survey.add(gaps.as_numbers(block.select(range(len(columns)))))
        if values is None:
            plain = None
        elif plain is not None:
            plain.append(values)
        visit(block.select(range(len(columns), len(block.names))))
        height += len(block.cells)

    features = [Feature(table.names[column]) for column in columns]
    rows = np.empty((height, len(columns)))
    if plain is not None:
        # Unlike np.concatenate, this frees each part as it goes, and never holds the table twice.
        while plain:
            part = plain.pop()
            rows[height - len(part) : height] = part
            height -= len(part)
        return TypedColumns(tuple(features), rows, gaps.warnings)

    chosen = [
        at for at, column in enumerate(columns) if column in categorical or survey.is_categorical(at, column == label)
    ]
    warnings = list(gaps.warnings)
    for at, categories in _read_again(table, columns, chosen, rows, gaps).items():
        features[at] = Feature(features[at].name, categories)
        if columns[at] not in categorical:
            warnings += _review_categories(features[at].name, categories, survey.is_mixed(at))
    return TypedColumns(tuple(features), rows, warnings)


def _read_again(
    table: Table, columns: Sequence[int], chosen: Sequence[int], rows: Floats, gaps: Gaps
) -> dict[int, tuple[str, ...]]:
    """Fill `rows`, and return the sorted categories of the chosen positions."""
    coded: dict[int, Codes[str]] = {at: Codes() for at in chosen}
    numeric = [at for at in range(len(columns)) if at not in coded]
    for block in table.blocks(columns):
        rows[block.start : block.start + len(block.cells), numeric] = read_numbers(
            gaps.as_numbers(block.select(numeric)), table.notation
        )
        for at, codes in coded.items():
            codes.extend(read_categories(gaps.as_categories(block.select([at])), 0, table.notation))
    categories = {}
    for at, codes in coded.items():
        ranks = {category: rank for rank, category in enumerate(sorted(codes.values))}
        indices = codes.recode([ranks[category] for category in codes.values])
        rows[:, at] = np.where(indices == NO_VALUE, np.nan, indices)
        categories[at] = tuple(ranks)
    return categories


def _review_categories(name: str, categories: Sequence[str], mixed: bool) -> list[Notice]:
    numbers = [category for category in categories if spells_number(category)]
    if not numbers:
        return []
    if len(numbers) == len(categories) and not all(map(str.isdigit, numbers)):
        raise InvalidInput(
            "not_a_number",
            f"column {quote(name)} holds numbers as text, such as {quote(numbers[0])}; "
            "send them without quotes, or name the column in `categorical`",
        )
    cause = "mixes words with numbers" if mixed else "holds text that spells numbers"
    detail = f"column {quote(name)} {cause}, such as {quote(numbers[0])}; each is read as a category"
    return [Notice("numbers_as_categories", detail, column=name)]
