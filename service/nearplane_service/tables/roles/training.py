"""A training table read into features, rows and classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearplane.data import Feature, Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane.steps.axis import find_axes
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.cells.codes import NO_VALUE, Codes
from nearplane_service.tables.cells.columns import TypedColumns, type_columns
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.cells.values import read_categories
from nearplane_service.tables.examples import Examples, inline_row
from nearplane_service.tables.roles import review
from nearplane_service.tables.roles.choice import Roles, assign_roles
from nearplane_service.tables.roles.unlabelled import review_unlabelled
from nearplane_service.tables.table import Block, gather_cells


@dataclass(frozen=True)
class TrainingTable:
    data: LabelledRows
    label: str | None
    warnings: list[Notice]


def read_training_table(examples: Examples, roles: Roles, limits: Limits) -> TrainingTable:
    table = examples.table
    assigned = assign_roles(table, roles, labels_apart=examples.labels is not None)
    special = assigned.special
    labels = Labels(table.notation)
    partitions: dict[str, Codes[str]] = {role: Codes() for role in special if role != "label"}
    if examples.labels is not None:
        labels.extend(examples.labels, inline_row)
    if examples.groups is not None:
        cells = gather_cells([examples.groups], len(examples.groups), 1)
        partitions["group"] = Codes()
        partitions["group"].extend(read_categories(Block(cells, ["groups"], 0), 0, table.notation))

    def visit(block: Block) -> None:
        for position, role in enumerate(special):
            if role == "label":
                labels.extend(block.cells[:, position].tolist(), block.row)
            else:
                partitions[role].extend(read_categories(block, position, table.notation))

    typed = type_columns(table, assigned.features, assigned.categorical, list(special.values()), visit)
    for axis in find_axes([feature.name for feature in typed.features]):
        review.refuse_header_among(typed.rows, axis)
    label = table.names[special["label"]] if "label" in special else None
    own = roles.own if label is None and examples.labels is None else None
    classes, targets = labels.as_new_classes(label) if own is None else ((own,), np.zeros(len(typed.rows), np.intp))
    if excess := limits.excess("max_classes", len(classes)):
        raise InvalidInput("too_many_classes", f"the labels name {len(classes):,} classes, {excess}; check `label`")

    warnings = [*table.warnings, *(review.index_notice(table.names[column]) for column in assigned.indexes)]
    insisted = {table.names[column] for column in assigned.categorical}
    features, rows = _leave_out_ids(typed, insisted, warnings)
    _refuse_many_categories(features, limits)
    warnings += [*review.review_features(features, rows), *review.review_classes(classes, len(rows), label)]
    warnings += [] if own is None else review_unlabelled(table, features, insisted, own)
    labelled = keep_labelled(targets, warnings)
    numbered = {role: _number_sets(codes, role, labelled) for role, codes in partitions.items()}
    data = LabelledRows(
        features, rows[labelled], classes, targets[labelled], numbered.get("group"), numbered.get("subclass")
    )
    return TrainingTable(data, label, warnings)


def keep_labelled(targets: Indices, warnings: list[Notice]) -> Indices | slice:
    """The rows that have a label. Those left out are counted in a warning."""
    unlabelled = np.flatnonzero(targets == NO_VALUE)
    if not len(unlabelled):
        return slice(None)
    detail = f"left out {count(len(unlabelled), 'row')} with no label"
    warnings.append(Notice("unlabelled_rows", detail, row=int(unlabelled[0]) + 1))
    return np.flatnonzero(targets != NO_VALUE)


def _leave_out_ids(
    typed: TypedColumns, insisted: set[str], warnings: list[Notice]
) -> tuple[tuple[Feature, ...], Floats]:
    ids = [
        feature.name
        for feature, values in zip(typed.features, typed.rows.T, strict=True)
        if feature.name not in insisted and review.is_id(feature, values)
    ]
    warnings += [*map(review.id_notice, ids), *(notice for notice in typed.warnings if notice.column not in ids)]
    if not ids:
        return typed.features, typed.rows
    kept = [at for at, feature in enumerate(typed.features) if feature.name not in ids]
    if not kept:
        raise InvalidInput(
            "no_features", f"no feature is left: {enumerate_some(ids)} holds different text in nearly every row"
        )
    return tuple(typed.features[at] for at in kept), typed.rows.take(kept, axis=1)


def _refuse_many_categories(features: Sequence[Feature], limits: Limits) -> None:
    """Each category becomes a column of its own."""
    for feature in features:
        if excess := limits.excess("max_categories", number := len(feature.categories or ())):
            raise InvalidInput(
                "too_many_categories",
                f"column {quote(feature.name)} has {number:,} categories, {excess}; `ignore` it, or `group` by it",
            )
    width = sum(len(feature.categories or "1") for feature in features)
    if excess := limits.excess("max_columns", width):
        raise InvalidInput("too_many_columns", f"with one for each category, there are {width:,} columns, {excess}")


def _number_sets(codes: Codes[str], role: str, labelled: Indices | slice) -> Indices:
    numbers = codes.recode(range(len(codes.values)))
    lacking = np.arange(len(numbers))[labelled][numbers[labelled] == NO_VALUE]
    if len(lacking):
        raise InvalidInput(f"missing_{role}", f"row {lacking[0] + 1} has no {role}; every labelled row needs one")
    return numbers[labelled]
