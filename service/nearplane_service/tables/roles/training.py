"""A training table read into features, rows, classes and weights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Feature, Flags, Floats, Indices, LabelledRows, pool_rare_categories
from nearplane.errors import InvalidInput, Notice
from nearplane.groups import join_groups
from nearplane.steps.axis import find_axes, read_axis
from nearplane.steps.chain import find_spectrum
from nearplane_service.platform.errors import count, enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.cells.columns import TypedColumns, type_columns
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.cells.values import NO_VALUE, Codes, Ids, read_categories, read_ids, read_numbers
from nearplane_service.tables.joined import FILE
from nearplane_service.tables.names import names_a_batch, names_a_row, names_an_id
from nearplane_service.tables.notation import Notation
from nearplane_service.tables.roles import advice
from nearplane_service.tables.roles.choice import Assigned, Roles, assign_roles, warn_of_unlabelled
from nearplane_service.tables.roles.leaks import (
    are_repeats,
    find_leaks,
    join_scans,
    leave_unused,
    number_groups,
    warn_of_leaks,
)
from nearplane_service.tables.table import Block, Table


@dataclass(frozen=True)
class Origins:
    """`numbers` (rows,) count from 1 among the rows that were sent. `lines` (rows,) are in the file or the sheet."""

    numbers: Indices
    lines: Indices | None = None
    ids: Ids | None = None

    def id(self, row: int) -> str | None:
        """Give the id of the training row at this position."""
        return None if self.ids is None or (code := self.ids.codes[row]) == NO_VALUE else self.ids.texts[code]

    def take(self, chosen: Indices | slice) -> "Origins":
        lines = None if self.lines is None else self.lines[chosen]
        return Origins(self.numbers[chosen], lines, self.ids and replace(self.ids, codes=self.ids.codes[chosen]))


@dataclass(frozen=True)
class TrainingTable:
    """`special` has the column of each role but that of a feature. `groups` are the names of those in `data`."""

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


def read_training_table(table: Table, roles: Roles, limits: Limits) -> TrainingTable:
    assigned = assign_roles(table, roles)
    special = assigned.special
    labels = Labels(table.notation)
    partitions = defaultdict[str, Codes[str]](Codes)
    weights: list[Floats] = []
    lines: list[Indices] = []

    def take(role: str, column: Block) -> None:
        if role == "label":
            labels.extend(column.cells[:, 0].tolist(), column.row)
        elif role == "weight":
            weights.append(read_weights(column, table.notation))
        else:
            partitions[role].extend(read_categories(column, 0, table.notation))

    def visit(block: Block) -> None:
        if block.lines is not None and table.reading and table.reading.format in ("csv", "workbook", "jsonl", "arff"):
            lines.append(np.asarray(block.lines, dtype=np.intp))
        for position, role in enumerate(special):
            take(role, block.select([position]))

    for role, column in table.beside.items():
        take(role, column)
    typed = type_columns(table, assigned.features, assigned.categorical, list(special.values()), visit)
    for axis in find_axes([feature.name for feature in typed.features]):
        advice.refuse_header_among(typed.rows, axis)
    label = table.names[special["label"]] if "label" in special else None
    own = roles.own if label is None and "label" not in table.beside else None
    warnings = [*table.warnings, *(advice.index_notice(table.names[column]) for column in assigned.indexes)]
    warnings += assigned.warnings
    insisted = {table.names[column] for column in assigned.categorical}
    features, rows, ids = _leave_out_ids(typed, {*insisted, *(roles.like.unused if roles.like else ())}, warnings)
    ids = ids or _find_ids(table, assigned) or (Ids.of(partitions["group"], "group") if "group" in partitions else None)
    if own is not None:
        labels.extend([own] * len(rows), str)
    summaries = advice.leave_out_summaries(labels, ids, warnings) if table.reading else None
    classes, targets = labels.as_new_classes(label) if own is None else labels.as_classes_of([own])
    if excess := limits.excess("max_classes", len(classes)):
        raise InvalidInput("too_many_classes", f"the labels name {len(classes):,} classes, {excess}; check `label`")
    of_classes = advice.warn_of_classes(classes, len(rows), label)
    kept, scaled = keep_labelled(targets, warnings, summaries), None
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
    origins = Origins(np.arange(1, len(rows) + 1), np.concatenate(lines) if lines else None, ids)
    found = TrainingTable(
        data,
        warnings,
        origins.take(kept),
        columns=[name for at, name in enumerate(table.names) if at not in table.added_columns],
        special={role: table.names[column] for role, column in special.items()},
        groups=partitions["group"].values if "group" in partitions else (),
        reading=table.reading,
        cut=table.cut,
    )
    samples = _find_samples(table, assigned, origins.ids) if roles.find_groups else None
    samples = samples and replace(samples, codes=samples.codes[kept])
    found = _stop_leaks(found, {table.names[at] for at in assigned.named}, samples, roles)
    data, pooled = pool_rare_categories(found.data, limits.max_categories)
    if excess := limits.excess("max_columns", width := sum(len(each.categories or "1") for each in data.features)):
        raise InvalidInput("too_many_columns", f"with one for each category, there are {width:,} columns, {excess}")
    warnings = [*found.warnings, *pooled, *advice.warn_of_features(data.features, data.rows), *of_classes]
    warnings += [] if own is None else warn_of_unlabelled(table, data.features, insisted, own)
    warnings += [] if roles.like is None else advice.warn_of_repeat(roles.like, data, bool(weights))
    return replace(found, data=data, warnings=[*warn_of_leaks(data), *warnings])


def _stop_leaks(table: TrainingTable, insisted: set[str], ids: Ids | None, roles: Roles) -> TrainingTable:
    """Leave leaking columns unused, and find the group.

    `ids` are of a column that is no feature, as one from `labels_file`, and may be the group too.
    """
    data = table.data
    leaks = find_leaks(data, insisted, roles.like, roles.find_groups)
    samples = [Ids.of_feature(data.features[at], data.rows[:, at]) for at in leaks.samples]
    named = None if leaks.id is None else Ids.of_feature(data.features[leaks.id], data.rows[:, leaks.id])
    unused = {data.features[at].name for at in leaks.unused}
    warnings = [*leaks.warnings, *(warning for warning in table.warnings if warning.column not in unused)]
    if ids and ((roles.like and roles.like.group == ids.column) or are_repeats(data, ids)):
        if not samples and data.groups is None:
            detail = f"column {quote(ids.column)} seems to name repeat scans, so it is the `group`"
            warnings.insert(0, Notice("group_found", f"{detail}; if not, turn `find_groups` off", column=ids.column))
        samples.append(ids)
    if samples and data.groups is None:
        table = replace(table, special=table.special | {"group": samples[0].column}, groups=samples[0].texts)
    data = join_groups(data, [("column", number_groups(each)) for each in samples])
    known = table.origins.ids or named
    data = join_scans(data, known) if roles.find_groups else data
    # A given group stands in for an id only where the rows have none of their own.
    shown = named if named and known and known.column == "group" else known
    table = replace(table, origins=replace(table.origins, ids=shown))
    numeric = [feature.name for feature in data.features if feature.categories is None]
    along_rows = roles.filtered or (roles.chained and np.isnan(find_spectrum(read_axis(numeric))[1].places).all())
    return replace(table, data=leave_unused(data, leaks.unused, bool(along_rows)), warnings=warnings)


def _find_ids(table: Table, assigned: Assigned) -> Ids | None:
    """Find the rows' ids among the columns that have no part in training."""
    taken = {*assigned.features, *assigned.special.values()}
    named = [at for at, name in enumerate(table.names) if at not in taken and names_a_row(name)]
    # A file's name tells its spectra apart, but not its table's rows.
    found = sorted(named, key=lambda at: at in table.added_columns) or assigned.indexes
    return read_ids(table, found[0]) if found else None


def _find_samples(table: Table, assigned: Assigned, known: Ids | None) -> Ids | None:
    """Give a column that has no part in training, and might name samples. A file may hold any number of them."""
    taken = {*assigned.features, *assigned.special.values()}
    for at, name in enumerate(table.names):
        if at not in taken and name != FILE and (names_an_id(name) or names_a_batch(name)):
            return known if known and known.column == name else read_ids(table, at)
    return None


def keep_labelled(targets: Indices, warnings: list[Notice], summaries: Flags | None = None) -> Indices | slice:
    """Give the rows that have a label. Those left out are counted in a warning, but for the `summaries`."""
    lacking = targets == NO_VALUE
    if len(unlabelled := np.flatnonzero(lacking if summaries is None else lacking & ~summaries)):
        detail = f"left out {count(len(unlabelled), 'row')} with no label"
        warnings.append(Notice("unlabelled_rows", detail, row=int(unlabelled[0]) + 1))
    return np.flatnonzero(~lacking) if lacking.any() else slice(None)


def _leave_out_ids(
    typed: TypedColumns, insisted: set[str], warnings: list[Notice]
) -> tuple[tuple[Feature, ...], Floats, Ids | None]:
    """Give the features and rows without columns of ids, and the first such column."""
    ids = [
        feature.name
        for feature, values in zip(typed.features, typed.rows.T, strict=True)
        if feature.name not in insisted and advice.is_id(feature, values)
    ]
    warnings += [*map(advice.id_notice, ids), *(notice for notice in typed.warnings if notice.column not in ids)]
    if not ids:
        return typed.features, typed.rows, None
    kept = [at for at, feature in enumerate(typed.features) if feature.name not in ids]
    if not kept:
        raise InvalidInput(
            "no_features", f"no feature is left: {enumerate_some(ids)} holds different text in nearly every row"
        )
    first = next(at for at, feature in enumerate(typed.features) if feature.name in ids)
    texts = Ids.of_feature(typed.features[first], typed.rows[:, first])
    return tuple(typed.features[at] for at in kept), typed.rows.take(kept, axis=1), texts


def number_sets(codes: Codes[str], role: str, labelled: Indices | slice) -> Indices:
    numbers = codes.recode(range(len(codes.values)))
    lacking = np.arange(len(numbers))[labelled][numbers[labelled] == NO_VALUE]
    if len(lacking):
        raise InvalidInput("missing_group", f"row {lacking[0] + 1} has no {role}; every labelled row needs one")
    return numbers[labelled]


def read_weights(block: Block, notation: Notation) -> Floats:
    """Read the weights in a block of one column. A missing weight is NaN."""
    try:
        weights = read_numbers(block, notation)[:, 0]
    except InvalidInput as error:
        raise InvalidInput("invalid_weight", f"{error.detail.partition(';')[0]}, so it can't be a weight") from None
    if len(negative := np.flatnonzero(weights < 0)):
        place = f"{block.row(negative[0])}, column {quote(block.names[0])}"
        raise InvalidInput("invalid_weight", f"{place}: the weight {weights[negative[0]]:g} is below 0")
    return weights


def keep_weighted(weights: Floats, labelled: Flags, warnings: list[Notice]) -> Flags:
    """Give the labelled rows that have weight. Those left out are counted in a warning."""
    if len(lacking := np.flatnonzero(labelled & np.isnan(weights))):
        detail = f"row {lacking[0] + 1} has no weight; every labelled row needs one, and 0 leaves it out"
        raise InvalidInput("missing_weight", detail)
    if not (largest := weights[labelled].max()):
        raise InvalidInput("invalid_weight", "every weight is 0, which leaves no row to train on")
    kept: Flags = labelled & (weights / largest > 0)
    if len(weightless := np.flatnonzero(labelled & ~kept)):
        detail = f"left out {count(len(weightless), 'row')} with the weight 0"
        warnings.append(Notice("weightless_rows", detail, row=int(weightless[0]) + 1))
    return kept


def scale_weights(weights: Floats) -> Floats | None:
    """Give the weights as `LabelledRows` has them."""
    return None if weights.min() == weights.max() else weights / weights.mean()
