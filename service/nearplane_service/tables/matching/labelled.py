"""Labelled data read against a model, for evaluate and for validation."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Label, LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.cells.values import read_codes, read_ids
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.names import names_a_row
from nearplane_service.tables.roles.advice import leave_out_summaries, refuse_header_among
from nearplane_service.tables.roles.choice import holds_labels, unlabelled_notice
from nearplane_service.tables.roles.leaks import join_scans
from nearplane_service.tables.roles.training import keep_labelled, number_sets
from nearplane_service.tables.signature import Signature
from nearplane_service.tables.table import Table


@dataclass(frozen=True)
class LabelledTable:
    """`groups` are the names that `data` numbers. `label`, `group` and `ignored` are names of columns."""

    data: LabelledRows
    warnings: list[Notice]
    reading: Reading | None
    label: str | None
    group: str | None
    groups: Sequence[str]
    ignored: list[str]


def read_labelled_table(
    table: Table,
    label: str | None,
    signature: Signature,
    known: Sequence[Label],
    limits: Limits,
    own: Label | None = None,
    group: str | None = None,
    insists: bool = False,
    find_groups: bool = False,
) -> LabelledTable:
    """Read rows and their labels against a model.

    `label` names the column of labels, where they are not apart. `own` is the class of a one-class model.

    The column `group` counts if the table has it, and no labelled row lacks a value in it. If the caller `insists`,
    anything else is refused. With `find_groups`, scans that are named as repeats join the groups.
    """
    reader, labels, parts = FeatureReader(table, signature), Labels(table.notation), []
    if given := table.beside.get("label"):
        labels.extend(given.cells[:, 0].tolist(), given.row)
    column = None if given else find_label(table, reader, label, signature, own)
    for batch in reader.batches([] if column is None else [column]):
        refuse_header_among(batch.rows, signature.axis, batch.block.start)
        parts.append(batch.rows)
        if column is not None:
            labels.extend(batch.block.cells[:, -1].tolist(), batch.block.row)

    warnings = reader.warnings
    if own is not None and column is None and not given:
        labels.extend([own] * sum(map(len, parts)), str)
        warnings.append(unlabelled_notice(own))
    summaries = leave_out_summaries(labels, None, warnings, known) if table.reading else None
    classes, targets = labels.as_classes_of(known)
    if unknown := classes[len(known) :]:
        if excess := limits.excess("max_classes", len(unknown)):
            raise InvalidInput("too_many_classes", f"the labels name {len(unknown):,} unknown classes, {excess}")
        detail = f"{signature.owner} has no class {enumerate_some(unknown)}; those rows count as wrong"
        if own is None:
            warnings.insert(0, Notice("unknown_class", detail))
    if own is not None and known.index(own) not in targets:
        warnings.append(Notice("only_strangers", f"no row has the class {quote(own)}, so all should be rejected"))
    labelled = keep_labelled(targets, warnings, summaries)
    data = LabelledRows(signature.features, np.concatenate(parts)[labelled], classes, targets[labelled])
    taken, groups = {column, *reader.columns, *table.added_columns}, list[str]()
    if apart := table.beside.get("group"):
        data = replace(data, groups=number_sets(read_codes([apart], table.notation), "group", labelled))
    elif group is not None:
        with nullcontext() if insists else suppress(InvalidInput):
            codes = read_codes(table.blocks([at := reader.find_column(group, "group")]), table.notation)
            data, groups = replace(data, groups=number_sets(codes, "group", labelled)), codes.values
            taken.add(at)
    named = [at for at, name in enumerate(table.names) if names_a_row(name) and at not in (column, *reader.columns)]
    if find_groups and named and (ids := read_ids(table, named[0])):
        data = join_scans(data, ids.take(labelled))
    ignored = [name for at, name in enumerate(table.names) if at not in taken]
    label = None if column is None else table.names[column]
    return LabelledTable(data, warnings, table.reading, label, group if groups else None, groups, ignored)


def find_label(
    table: Table, reader: FeatureReader, label: str | None, signature: Signature, own: Label | None
) -> int | None:
    """Give the label's column: by default the one that training took, or else the last.

    Rows for one class may have none.
    """
    column, named = len(table.names) - 1, False
    try:
        if (name := label or signature.label) is not None:
            column = reader.find_column(name, "label")
            # A loose file's `folder` is there, but empty.
            named = column not in table.added_columns
    except InvalidInput:
        if label is not None:
            raise
    may_have_none = label is None and not named
    if own is not None and may_have_none and (column in reader.columns or not holds_labels(table, column, own)):
        return None
    if column in reader.columns:
        raise InvalidInput(
            "no_labels",
            f"the column {quote(table.names[column])} is a feature, not the label; name the labels with `label`",
        )
    return column
