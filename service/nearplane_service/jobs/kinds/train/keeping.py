"""Keeping a job's rows, and joining new ones to those that an earlier version kept."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import compress
from typing import IO

import numpy as np

from nearplane.checks import find_target
from nearplane.data import Label
from nearplane.errors import InvalidInput, Notice
from nearplane.params import OneClassParams
from nearplane.spelling import Vocabulary
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, TrainSpec
from nearplane_service.platform.errors import count, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.cells.values import Codes, Ids, MissingValues
from nearplane_service.tables.examples import Source, Upload, open_examples
from nearplane_service.tables.formats.parquet import ParquetTable
from nearplane_service.tables.kept import (
    PREDICTION_ID,
    Column,
    KeptRows,
    Layout,
    as_objects,
    free_name,
    join,
    load_kept,
    read_columns,
    read_texts,
)
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.matching.labelled import find_label
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.roles.choice import Roles, unlabelled_notice
from nearplane_service.tables.roles.training import Origins, TrainingTable, read_training_table, read_weights
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table


def read_keeping(
    spec: TrainSpec,
    sources: Mapping[str, Source],
    roles: Roles,
    limits: Limits,
    byte_limit: int | None,
    keep: IO[bytes] | None,
) -> TrainingTable:
    """Read the training table, and write its rows to `keep`. An extension is trained on just what is written."""
    if not (extension := spec.extend):
        with open_examples(sources[DATA], limits, byte_limit=byte_limit) as sent:
            table = read_training_table(sent, roles, limits)
            if keep:
                _gather_rows(sent, table, spec, _find_own(table, spec)).write(keep)
        return table

    earlier = sources[KEPT]
    assert isinstance(earlier, Upload)
    kept, owner = load_kept(earlier.file), f"version {spec.like and spec.like.version}"
    needed = np.array(extension.needed) if any(extension.needed) else np.ones(len(extension.needed), dtype=bool)
    signature = Signature(owner, extension.features, needed, extension.columns, extension.label, extension.reading)
    with open_examples(sources[DATA], limits, signature, byte_limit) as new:
        joined, warnings = _join_rows(kept, new, signature, spec)
    layout, before = joined.layout, len(kept.labels)
    with nullcontext(keep) if keep else tempfile.TemporaryFile() as file:
        joined.write(file)
        logged = _find_prediction_ids(layout.added)
        ids = joined.columns[logged] if logged else None
        del kept, joined
        stored = ParquetTable(file, limits, byte_limit)
        # Only some rows have these ids, so they must not pass for the table's own.
        stored.names = [name for name in stored.names if name != logged]
        stored.added_columns = [stored.names.index(name) for name in layout.added if name != logged]
        label, group, weight = map(layout.roles.get, ("label", "group", "weight"))
        try:
            table = read_training_table(stored, replace(roles, label=label, group=group, weight=weight), limits)
        except InvalidInput as error:
            counting = f" (the {count(before, 'row')} of {owner} come first)" * ("row " in error.detail)
            raise InvalidInput(error.code, error.detail + counting) from None
    # Later files are read as the last one was, and Parquet has nothing to say of that.
    reading = new.reading if new.reading and new.reading.format != "parquet" else extension.reading or new.reading
    if reading and (first := extension.reading) and (first.x_unit or first.y_unit):
        reading = replace(reading, x_unit=first.x_unit, y_unit=first.y_unit, y_scale=first.y_scale)
    special = {
        role: name for role, name in table.special.items() if role not in layout.roles or name not in layout.added
    }
    if ids is not None:
        table = replace(table, origins=_name_rows(table.origins, ids))
    return replace(
        table, warnings=[*warnings, *table.warnings], special=special, reading=reading, cut=table.cut or new.cut
    )


def _find_prediction_ids(added: Sequence[str]) -> str | None:
    return next((name for name in added if name.rstrip("_") == PREDICTION_ID), None)


def _name_rows(origins: Origins, ids: Column) -> Origins:
    """Give each row that came from the log its prediction's id."""
    codes = Codes[str]()
    codes.extend(ids[number - 1] or origins.id(row) for row, number in enumerate(origins.numbers.tolist()))
    return replace(origins, ids=Ids.of(codes, origins.ids.column if origins.ids else PREDICTION_ID))


def _find_own(table: TrainingTable, spec: TrainSpec) -> Label | None:
    params = spec.parse_params()
    return table.data.classes[find_target(table.data, params)] if isinstance(params, OneClassParams) else None


def _gather_rows(table: Table, trained: TrainingTable, spec: TrainSpec, own: Label | None) -> KeptRows:
    """Return every row and column, also those that training left out."""
    data, special = trained.data, trained.special
    places = {name: at for at, name in enumerate(table.names)}
    kinds: dict[int, bool | None] = {at: None for name, at in places.items() if name != trained.label}
    kinds |= {places[each.name]: each.categories is None for each in data.features if each.categories != ()}
    kinds |= {places[special["weight"]]: True} if "weight" in special else {}
    read = read_columns(table, MissingValues(table.reading, table.notation), kinds)
    columns = {table.names[at]: read[at] for at in sorted(read)}
    added = [table.names[at] for at in (*table.added_columns, *table.index_columns) if at in read]
    added = [name for name in added if all(name != feature.name for feature in data.features)]

    label = places[trained.label] if trained.label is not None else None
    height = len(next(iter(read.values())))
    # A group that was found is found again.
    roles = {role: special[role] for role in ("label", "weight", *["group"] * bool(spec.group)) if role in special}
    for role, values in _read_beside(table, label, data.classes, height, own).items():
        if role not in roles:
            roles[role] = free_name(role, columns)
            added.append(roles[role])
        columns[roles[role]] = values
    return KeptRows(columns, Layout(roles, added, own))


def _join_rows(kept: KeptRows, table: Table, signature: Signature, spec: TrainSpec) -> tuple[KeptRows, list[Notice]]:
    """Append the new rows, matching the used features as evaluate does. Either side may lack other columns."""
    roles, added = dict(kept.layout.roles), list(kept.layout.added)
    reader, gaps = FeatureReader(table, signature), MissingValues(table.reading or signature.reading, table.notation)
    own = kept.layout.own if spec.method == "one_class" else None
    asked = None if own is not None and spec.label == signature.label else spec.label
    label = None if "label" in table.beside else find_label(table, reader, asked, signature, own)
    sources = _match_columns(kept, table, reader, signature, label)
    aside = {*table.added_columns, *table.index_columns}
    added += [name for name, at in sources.items() if at in aside and name not in kept.columns]
    names = list({**kept.columns, **sources})
    for role, name in (("group", spec.group), ("weight", spec.weight)):
        if name:
            roles[role] = names[ColumnIndex(names).require(name, role)]

    unused = spec.like.unused if spec.like else ()
    kinds = {feature.name: feature.categories is None for feature in signature.features if feature.name not in unused}
    kinds |= {roles["weight"]: True} if "weight" in roles else {}
    read = read_columns(table, gaps, {at: kinds.get(name) for name, at in sources.items()})
    old, new = dict(kept.columns), {name: read[at] for name, at in sources.items() if at in read}
    for feature in signature.features:
        if feature.categories and feature.name in new and kinds.get(feature.name) is False:
            new[feature.name] = _respell(new[feature.name], feature.categories)
    heights = len(kept.labels), len(read[reader.columns[0]])
    classes = sorted(set(kept.labels.tolist()) - {None})
    for role, values in _read_beside(table, label, classes, heights[1], own).items():
        if role not in roles:
            roles[role] = free_name(role, names)
            added.append(roles[role])
        new[roles[role]] = values

    warnings = [*reader.general_warnings, *gaps.warnings]
    if (logged := _find_prediction_ids(added)) and logged in old and logged in new:
        warnings += _drop_learnt(old, new, logged, roles["label"], signature.owner)
        heights = heights[0], len(new[logged])
    warnings += _fill_roles(old, new, heights, roles) if heights[1] else ()
    if own is not None and label is None and table.reading is not None:
        warnings.append(unlabelled_notice(own))
    columns = {
        name: join([side.get(name, np.full(height, np.nan)) for side, height in zip((old, new), heights, strict=True)])
        for name in old | new
    }
    if label is not None and spec.label not in (None, signature.label) and table.names[label] not in columns:
        columns[table.names[label]] = columns.pop(roles["label"])
        added, roles["label"] = [name for name in added if name != roles["label"]], table.names[label]
    return KeptRows(columns, Layout(roles, added, kept.layout.own)), warnings


def _respell(texts: Column, categories: Sequence[str]) -> Column:
    """Give each text as the category that classify would take it for, if there is one."""
    known = Vocabulary(categories)
    spelt = {text: categories[at] for text in set(texts) - {None} if (at := known.find(text)) is not None}
    return as_objects([spelt.get(text, text) for text in texts])


def _drop_learnt(old: dict[str, Column], new: dict[str, Column], ids: str, label: str, owner: str) -> Iterator[Notice]:
    """Take the logged rows that are kept already out of the new ones, but for their labels, which may be corrected."""
    places = {given: row for row, given in enumerate(old[ids].tolist()) if given}
    rows = np.array([places.get(given, -1) for given in new[ids].tolist()])
    if (learnt := rows >= 0).any():
        corrected = int(np.sum(old[label][rows[learnt]] != new[label][learnt]))
        old[label][rows[learnt]] = new[label][learnt]
        new.update({name: values[~learnt] for name, values in new.items()})
        detail = f"added {count(len(new[ids]), 'logged row')} to the {learnt.sum():,} that {owner} has learnt"
        yield Notice("learnt_rows", detail + f", and corrected {count(corrected, 'label')} of those" * bool(corrected))


def _match_columns(
    kept: KeptRows, table: Table, reader: FeatureReader, signature: Signature, label: int | None
) -> dict[str, int]:
    """Return the new table's column for each name that the joined one will have, if it has one."""
    sources = dict(
        zip(compress((each.name for each in signature.features), signature.used), reader.columns, strict=True)
    )
    taken, index = {label, *sources.values()}, ColumnIndex(table.names)
    for name in kept.columns:
        with suppress(InvalidInput):
            if name not in sources and name != kept.layout.roles["label"]:
                at = index.find(name) if table.named else reader.find_column(name, "column")
                if at is not None and at not in taken:
                    sources[name] = at
                    taken.add(at)
    others = {name: at for at, name in enumerate(table.names) if at not in taken and name not in kept.columns}
    return sources | (others if table.named else {})


def _fill_roles(
    old: dict[str, Column], new: dict[str, Column], heights: tuple[int, int], roles: Mapping[str, str]
) -> Iterator[Notice]:
    """Give groups and weights to a side that has none at all, as logged rows have none, and warn of it."""
    for side, other, word, start, height in ((old, new, "kept", 0, heights[0]), (new, old, "new", *heights)):
        if (name := roles.get("group")) and _is_empty(side.get(name)):
            side[name] = as_objects([f"row {start + row + 1}" for row in range(height)])
            yield Notice("no_groups", f"the {word} rows have no {quote(name)}, so only found repeats are grouped")
        if (name := roles.get("weight")) and _is_empty(side.get(name)) and not _is_empty(other.get(name)):
            side[name] = np.full(height, mean := np.nanmean(other[name]) if other[name].dtype != object else 1.0)
            yield Notice("no_weights", f"the {word} rows have no {quote(name)}, so each has the mean weight, {mean:g}")


def _is_empty(column: Column | None) -> bool:
    return column is None or bool(np.isnan(column).all() if column.dtype != object else {*column} == {None})


def _read_beside(
    table: Table, label: int | None, classes: Sequence[Label], height: int, own: Label | None
) -> dict[str, Column]:
    """Return the labels, wherever they are, and the groups and weights that came beside the rows."""
    labels, beside = Labels(table.notation), table.beside
    if label is None and "label" not in beside:
        labels.extend([own] * height, str)
    else:
        for block in [beside["label"]] if label is None else table.blocks([label]):
            labels.extend(block.cells[:, 0].tolist(), block.row)
    classes, targets = labels.as_classes_of(classes)
    found = {"label": as_objects([*classes, None])[targets]}
    if "group" in beside:
        found["group"] = read_texts(beside["group"], table)
    if "weight" in beside:
        found["weight"] = read_weights(beside["weight"], table.notation)
    return found
