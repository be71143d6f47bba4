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
from nearplane_service.tables.roles import advice, leaks
from nearplane_service.tables.roles.choice import Like, Roles, assign_roles, warn_of_unlabelled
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
        return Origins(self.numbers[chosen], lines, self.ids and self.ids.take(chosen))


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
    spare = sorted({*range(len(table.names))} - {*assigned.features, *special.values()})
    groups = Ids.of(partitions["group"], "group") if "group" in partitions else None
    ids = ids or _find_ids(table, spare, assigned.indexes) or groups
    if own is not None:
        labels.extend([own] * len(rows), str)
    summaries = advice.leave_out_summaries(labels, ids, warnings) if table.reading else None
    classes, targets = labels.as_new_classes(label) if own is None else labels.as_classes_of([own])
    if excess := limits.excess("max_classes", len(classes)):
        raise InvalidInput("too_many_classes", f"the labels name {len(classes):,} classes, {excess}; check `label`")
    of_classes = advice.warn_of_classes(classes, len(rows), label)
    kept, scaled = keep_labelled(targets, warnings, summaries), None
    if weights:
        kept, scaled = _weigh(np.concatenate(weights), targets != NO_VALUE, warnings)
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
        groups=groups.texts if groups else (),
        reading=table.reading,
        cut=table.cut,
    )
    samples = _find_samples(table, spare, ids) if roles.find_groups else None
    found = _stop_leaks(found, {table.names[at] for at in assigned.named}, samples and samples.take(kept), roles)
    data, pooled = pool_rare_categories(found.data, limits.max_categories)
    if excess := limits.excess("max_columns", width := sum(len(each.categories or "1") for each in data.features)):
        raise InvalidInput("too_many_columns", f"with one for each category, there are {width:,} columns, {excess}")
    warnings = [*found.warnings, *pooled, *advice.warn_of_features(data.features, data.rows), *of_classes]
    warnings += [] if own is None else warn_of_unlabelled(table, data.features, insisted, own)
    warnings += [] if roles.like is None else advice.warn_of_repeat(roles.like, data, bool(weights))
    return replace(found, data=data, warnings=[*leaks.warn_of_telling(data), *warnings])


def _stop_leaks(table: TrainingTable, insisted: set[str], ids: Ids | None, roles: Roles) -> TrainingTable:
    """Leave leaking columns unused, and find the group.

    `ids` are of a column that is no feature, as one from `labels_file`, and may be the group too.
    """
    data, like = table.data, roles.like or Like(0)
    kinds = leaks.find_leaks(data, insisted, like)
    named = {at: Ids.of_feature(data.features[at], data.rows[:, at]) for at in kinds if kinds[at] in ("repeats", "id")}
    repeats = [at for at in named if kinds[at] == "repeats"]
    # Of samples within patients, the patients must stay together.
    repeats.sort(key=lambda at: (named[at].column != like.group, leaks.number_groups(named[at].codes).max()))
    finest = [named[at] for at in named if at not in repeats] or [named[at] for at in repeats]
    samples = [named[at] for at in repeats] if roles.find_groups else []
    if samples and data.groups is None:
        kinds[repeats[0]] = "group"
    unused = {data.features[at].name for at in kinds}
    warnings = [leaks.explain_leak(data, at, kind, like) for at, kind in kinds.items()]
    warnings += [warning for warning in table.warnings if warning.column not in unused]
    if ids and (like.group == ids.column or leaks.are_repeats(data, ids)):
        if not samples and data.groups is None:
            detail = f"column {quote(ids.column)} seems to name repeat scans, so it is the `group`"
            warnings.insert(0, Notice("group_found", f"{detail}; if not, turn `find_groups` off", column=ids.column))
        samples.append(ids)
    if samples and data.groups is None:
        table = replace(table, special=table.special | {"group": samples[0].column}, groups=samples[0].texts)
    data = join_groups(data, [("column", leaks.number_groups(each.codes)) for each in samples])
    known = table.origins.ids or (finest[-1] if finest else None)
    data = leaks.join_scans(data, known) if roles.find_groups else data
    # A given group stands in for an id only where the rows have none of their own.
    origins = replace(table.origins, ids=finest[-1] if finest and known and known.column == "group" else known)
    return replace(table, data=_leave_unused(data, list(kinds), roles), warnings=warnings, origins=origins)


def _leave_unused(data: LabelledRows, unused: list[int], roles: Roles) -> LabelledRows:
    """Empty those columns in place, so the model keeps no id. They stay features, and arrays keep their width.

    Where steps run along the rows, a number would bear on its neighbours even so. It becomes a category with no values.
    """
    numeric = [feature.name for feature in data.features if feature.categories is None]
    along_rows = roles.filtered or (roles.chained and np.isnan(find_spectrum(read_axis(numeric))[1].places).all())
    data.rows[:, unused] = np.nan
    features = tuple(
        Feature(feature.name, ()) if at in unused and (along_rows or feature.categories is not None) else feature
        for at, feature in enumerate(data.features)
    )
    return replace(data, features=features, unused=tuple(unused))


def _find_ids(table: Table, spare: list[int], indexes: list[int]) -> Ids | None:
    """Find the rows' ids among the `spare` columns, which have no part in training."""
    named = [at for at in spare if names_a_row(table.names[at])]
    # A file's name tells its spectra apart, but not its table's rows.
    found = sorted(named, key=lambda at: at in table.added_columns) or indexes
    return read_ids(table, found[0]) if found else None


def _find_samples(table: Table, spare: list[int], known: Ids | None) -> Ids | None:
    """Give a `spare` column that might name samples. A file may hold any number of them."""
    for at in spare:
        if (name := table.names[at]) != FILE and (names_an_id(name) or names_a_batch(name)):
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


def _weigh(weights: Floats, labelled: Flags, warnings: list[Notice]) -> tuple[Indices, Floats | None]:
    """Give the labelled rows that have weight, and their weights as `LabelledRows` has them. The rest get a warning."""
    if len(lacking := np.flatnonzero(labelled & np.isnan(weights))):
        detail = f"row {lacking[0] + 1} has no weight; every labelled row needs one, and 0 leaves it out"
        raise InvalidInput("missing_weight", detail)
    if not (largest := weights[labelled].max()):
        raise InvalidInput("invalid_weight", "every weight is 0, which leaves no row to train on")
    kept: Flags = labelled & (weights / largest > 0)
    if len(weightless := np.flatnonzero(labelled & ~kept)):
        detail = f"left out {count(len(weightless), 'row')} with the weight 0"
        warnings.append(Notice("weightless_rows", detail, row=int(weightless[0]) + 1))
    weights = weights[kept]
    return np.flatnonzero(kept), None if weights.min() == weights.max() else weights / weights.mean()
