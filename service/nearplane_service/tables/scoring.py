"""Labelled data read against a model, to be scored: for evaluate and for validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Feature, Label, LabelledRows
from nearplane.errors import InvalidInput, Notice
from nearplane_service.errors import enumerate_some, quote
from nearplane_service.tables.examples import Examples, inline_row
from nearplane_service.tables.labels import Labels
from nearplane_service.tables.matching import FeatureReader
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.table import Table
from nearplane_service.tables.training import keep_labelled


def read_scored_rows(
    examples: Examples,
    label: str | None,
    features: tuple[Feature, ...],
    used: NDArray[np.bool_],
    known: Sequence[Label],
    owner: str,
) -> tuple[LabelledRows, list[Notice]]:
    """`label` names the column of labels, if they are not apart; by default it is the last."""
    table = examples.table
    reader = FeatureReader(table, features, used, owner)
    labels = Labels(table.typed)
    columns = list(reader.columns)
    if examples.labels is not None:
        labels.extend(examples.labels, inline_row)
    else:
        columns.append(_find_label(table, label, columns))
    parts = []
    for block in table.blocks(columns):
        parts.append(reader.read(block))
        if examples.labels is None:
            labels.extend(block.cells[:, -1].tolist(), block.row)

    classes, targets = labels.as_classes_of(known)
    warnings = reader.warnings
    if unknown := classes[len(known) :]:
        detail = f"{owner} has no class {enumerate_some(unknown)}; those rows count as wrong"
        warnings.append(Notice("unknown_class", detail))
    labelled = keep_labelled(targets, warnings)
    return LabelledRows(features, np.concatenate(parts)[labelled], classes, targets[labelled]), warnings


def _find_label(table: Table, label: str | None, feature_columns: Sequence[int]) -> int:
    column = len(table.names) - 1 if label is None else ColumnIndex(table.names).require(label, "label")
    if column in feature_columns:
        raise InvalidInput(
            "no_labels",
            f"the column {quote(table.names[column])} is a feature, not the label; name the labels with `label`",
        )
    return column
