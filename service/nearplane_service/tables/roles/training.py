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
from nearplane_service.tables.options import Reading
from nearplane_service.tables.roles import review
from nearplane_service.tables.roles.choice import Assigned, Roles, assign_roles
from nearplane_service.tables.roles.naming import names_an_id
from nearplane_service.tables.roles.origins import Ids, Origins, read_ids
from nearplane_service.tables.roles.unlabelled import review_unlabelled
from nearplane_service.tables.roles.weights import keep_weighted, read_weights, scale_weights
from nearplane_service.tables.table import Block, Table, gather_cells


@dataclass(frozen=True)
class TrainingTable:
    """`special` has the column of each role but that of a feature. `groups` are the names that `data` numbers."""

    data: LabelledRows
    warnings: list[Notice]
    origins: Origins
    columns: list[str]
    special: dict[str, str]
    groups: Sequence[str]
    reading: Reading | None
    cut: bool

    @property
    def label(self) -> str | None:
        return self.special.get("label")

    @property
    def ignored(self) -> list[str]:
        taken = {*self.special.values(), *(feature.name for feature in self.data.features)}
        return [name for name in self.columns if name not in taken]


def read_training_table(examples: Examples, roles: Roles, limits: Limits) -> TrainingTable:
    table = examples.table
    assigned = assign_roles(table, roles, labels_apart=examples.labels is not None)
    special = assigned.special
    labels = Labels(table.notation)
    partitions: dict[str, Codes[str]] = {role: Codes() for role in special if role in ("group", "subclass")}
    weights: list[Floats] = []
    lines: list[Indices] = []
    if examples.labels is not None:
        labels.extend(examples.labels, inline_row)
    if examples.groups is not None:
        partitions["group"] = read_groups(examples.groups, table)
    if examples.weights is not None:
        weights.append(read_weights(_as_block(examples.weights, "weights"), table.notation))

    def visit(block: Block) -> None:
        if block.lines is not None and table.reading and table.reading.format in ("csv", "workbook", "jsonl"):
            lines.append(np.asarray(block.lines, dtype=np.intp))
        for position, role in enumerate(special):
            if role == "label":
                labels.extend(block.cells[:, position].tolist(), block.row)
            elif role == "weight":
                weights.append(read_weights(block.select([position]), table.notation))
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
    warnings += assigned.warnings
    insisted = {table.names[column] for column in assigned.categorical}
    features, rows, ids = _leave_out_ids(typed, insisted, warnings)
    _refuse_many_categories(features, limits)
    warnings += [*review.review_features(features, rows), *review.review_classes(classes, len(rows), label)]
    warnings += [] if own is None else review_unlabelled(table, features, insisted, own)
    kept, scaled = keep_labelled(targets, warnings), None
    if weights:
        given = np.concatenate(weights)
        kept = np.flatnonzero(keep_weighted(given, targets != NO_VALUE, warnings))
        scaled = scale_weights(given[kept])
        left, targets[kept] = np.unique(targets[kept], return_inverse=True)
        classes = tuple(classes[target] for target in left)
    numbered = {role: number_sets(codes, role, kept) for role, codes in partitions.items()}
    data = LabelledRows(
        features, rows[kept], classes, targets[kept], numbered.get("group"), numbered.get("subclass"), scaled
    )
    ids = ids or _find_ids(table, assigned) or (Ids.of(partitions["group"]) if "group" in partitions else None)
    origins = Origins(np.arange(1, len(rows) + 1), np.concatenate(lines) if lines else None, ids)
    warnings += [] if roles.like is None else review.review_repeat(roles.like, data, bool(weights))
    return TrainingTable(
        data,
        warnings,
        origins.take(kept),
        columns=[name for at, name in enumerate(table.names) if at not in table.added_columns],
        special={role: table.names[column] for role, column in special.items()},
        groups=partitions["group"].values if "group" in partitions else (),
        reading=table.reading,
        cut=table.cut,
    )


def read_groups(values: Sequence[object], table: Table) -> Codes[str]:
    """Those that came beside the rows."""
    codes: Codes[str] = Codes()
    codes.extend(read_categories(_as_block(values, "groups"), 0, table.notation))
    return codes


def _as_block(values: Sequence[object], name: str) -> Block:
    return Block(gather_cells([values], len(values), 1), [name], 0)


def _find_ids(table: Table, assigned: Assigned) -> Ids | None:
    """Among the columns that have no part in training."""
    taken = {*assigned.features, *assigned.special.values()}
    named = [at for at, name in enumerate(table.names) if at not in taken and names_an_id(name)]
    # A file's name tells its spectra apart, but not its table's rows.
    found = sorted(named, key=lambda at: at in table.added_columns) or assigned.indexes
    return read_ids(table, found[0]) if found else None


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
) -> tuple[tuple[Feature, ...], Floats, Ids | None]:
    """Also returns the first of them."""
    ids = [
        feature.name
        for feature, values in zip(typed.features, typed.rows.T, strict=True)
        if feature.name not in insisted and review.is_id(feature, values)
    ]
    warnings += [*map(review.id_notice, ids), *(notice for notice in typed.warnings if notice.column not in ids)]
    if not ids:
        return typed.features, typed.rows, None
    kept = [at for at, feature in enumerate(typed.features) if feature.name not in ids]
    if not kept:
        raise InvalidInput(
            "no_features", f"no feature is left: {enumerate_some(ids)} holds different text in nearly every row"
        )
    first = next(at for at, feature in enumerate(typed.features) if feature.name in ids)
    codes = np.nan_to_num(typed.rows[:, first], nan=NO_VALUE).astype(np.intp)
    texts = typed.features[first].categories or ()
    return tuple(typed.features[at] for at in kept), typed.rows.take(kept, axis=1), Ids(texts, codes)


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


def number_sets(codes: Codes[str], role: str, labelled: Indices | slice) -> Indices:
    numbers = codes.recode(range(len(codes.values)))
    lacking = np.arange(len(numbers))[labelled][numbers[labelled] == NO_VALUE]
    if len(lacking):
        raise InvalidInput(f"missing_{role}", f"row {lacking[0] + 1} has no {role}; every labelled row needs one")
    return numbers[labelled]
