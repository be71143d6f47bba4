"""A training table read into features, rows and classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearplane.data import Feature, Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane_service.errors import count, quote
from nearplane_service.tables.codes import NO_VALUE, Codes
from nearplane_service.tables.examples import Examples, inline_row
from nearplane_service.tables.kinds import Survey
from nearplane_service.tables.labels import Labels
from nearplane_service.tables.roles import Roles, assign_roles
from nearplane_service.tables.table import Block, Table, gather_cells
from nearplane_service.tables.values import read_categories, read_numbers, spells_number


@dataclass(frozen=True)
class TrainingTable:
    data: LabelledRows
    label: str | None
    warnings: list[Notice]


def read_training_table(examples: Examples, roles: Roles) -> TrainingTable:
    table = examples.table
    columns, special = assign_roles(table.names, roles, labels_apart=examples.labels is not None)
    labels = Labels(table.typed)
    partitions: dict[str, Codes[str]] = {role: Codes() for role in special if role != "label"}
    if examples.labels is not None:
        labels.extend(examples.labels, inline_row)
    if examples.groups is not None:
        cells = gather_cells([examples.groups], len(examples.groups), 1)
        partitions["group"] = Codes()
        partitions["group"].extend(read_categories(Block(cells, ["groups"], 0), 0))

    survey = Survey(len(columns), table.typed)
    plain: list[Floats | None] = []
    for block in table.blocks([*columns, *special.values()]):
        plain.append(survey.add(block.select(range(len(columns)))))
        for position, role in enumerate(special, len(columns)):
            if role == "label":
                labels.extend(block.cells[:, position].tolist(), block.row)
            else:
                partitions[role].extend(read_categories(block, position))
    classes, targets = labels.as_new_classes()

    features, rows = _read_features(table, columns, survey, plain, len(targets))
    warnings = _warn_of_numbers_in_categories(features, survey)
    labelled = keep_labelled(targets, warnings)
    numbered = {role: _number_sets(codes, role, labelled) for role, codes in partitions.items()}
    data = LabelledRows(
        features, rows[labelled], classes, targets[labelled], numbered.get("group"), numbered.get("subclass")
    )
    return TrainingTable(data, table.names[special["label"]] if "label" in special else None, warnings)


def keep_labelled(targets: Indices, warnings: list[Notice]) -> Indices | slice:
    """The rows that have a label. Those left out are counted in a warning."""
    unlabelled = np.flatnonzero(targets == NO_VALUE)
    if not len(unlabelled):
        return slice(None)
    detail = f"left out {count(len(unlabelled), 'row')} with no label"
    warnings.append(Notice("unlabelled_rows", detail, row=int(unlabelled[0]) + 1))
    return np.flatnonzero(targets != NO_VALUE)


def _read_features(
    table: Table, columns: Sequence[int], survey: Survey, plain: list[Floats | None], height: int
) -> tuple[tuple[Feature, ...], Floats]:
    """Reads the table a second time, unless the first pass found nothing but numbers."""
    names = [table.names[column] for column in columns]
    if all(values is not None for values in plain):
        return tuple(map(Feature, names)), np.concatenate([values for values in plain if values is not None])
    plain.clear()

    categories: dict[int, Codes[str]] = {
        position: Codes() for position in range(len(columns)) if survey.is_categorical(position)
    }
    numeric = [position for position in range(len(columns)) if position not in categories]
    rows = np.empty((height, len(columns)))
    for block in table.blocks(columns):
        rows[block.start : block.start + len(block.cells), numeric] = read_numbers(block.select(numeric), table.typed)
        for position, codes in categories.items():
            codes.extend(read_categories(block, position))

    features = [Feature(name) for name in names]
    for position, codes in categories.items():
        ranks = {category: rank for rank, category in enumerate(sorted(codes.values))}
        indices = codes.recode([ranks[category] for category in codes.values])
        rows[:, position] = np.where(indices == NO_VALUE, np.nan, indices)
        features[position] = Feature(names[position], tuple(ranks))
    return tuple(features), rows


def _warn_of_numbers_in_categories(features: Sequence[Feature], survey: Survey) -> list[Notice]:
    warnings = []
    for position, feature in enumerate(features):
        numbers = [category for category in feature.categories or () if spells_number(category)]
        if not numbers:
            continue
        if len(numbers) == len(feature.categories or ()) and not all(map(str.isdigit, numbers)):
            raise InvalidInput(
                "not_a_number",
                f"column {quote(feature.name)} holds numbers as text, such as {quote(numbers[0])}; "
                "send them without quotes",
            )
        cause = "mixes words with numbers" if survey.is_mixed(position) else "holds text that spells numbers"
        detail = f"column {quote(feature.name)} {cause}, such as {quote(numbers[0])}; each is read as a category"
        warnings.append(Notice("numbers_as_categories", detail, column=feature.name))
    return warnings


def _number_sets(codes: Codes[str], role: str, labelled: Indices | slice) -> Indices:
    numbers = codes.recode(range(len(codes.values)))
    lacking = np.arange(len(numbers))[labelled][numbers[labelled] == NO_VALUE]
    if len(lacking):
        raise InvalidInput(f"missing_{role}", f"row {lacking[0] + 1} has no {role}; every labelled row needs one")
    return numbers[labelled]
