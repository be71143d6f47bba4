"""What a user should know about the data that a model was trained on."""

from collections.abc import Iterator

import numpy as np

from nearplane.data import Indices, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.training.problem import name_some
from nearplane.training.validation.folds import FOLDS, digest_rows
from nearplane.units import Hyperplanes

_FEWEST_IDS = 20


def review_training(data: LabelledRows, duplicates: Indices, model: Model) -> list[Notice]:
    return [*review_features(data, model), *_review_rows(data, duplicates), *_review_units(model)]


def review_validation(data: LabelledRows, validation: LabelledRows | None, model: Model) -> Iterator[Notice]:
    """Coarse values recur by chance, as often among new rows as among the training rows themselves."""
    if validation is None:
        return
    known, sizes = np.unique(digest_rows(data.rows, model.used), return_counts=True)
    copies, count = int(np.isin(digest_rows(validation.rows, model.used), known).sum()), len(validation.rows)
    chance = sizes[sizes > 1].sum() / len(data.rows)
    spread = np.sqrt(chance * (1 - chance) * (1 / count + 2 / len(data.rows)))
    if copies > count * (chance + 3 * spread) + max(2, count / 50):
        detail = f"validation data: {copies} of its {count} rows are training rows too, so its score flatters the model"
        yield Notice("training_rows", detail)


def review_features(data: LabelledRows, model: Model) -> Iterator[Notice]:
    names = np.array([feature.name for feature in data.features], dtype=object)
    constant = ~model.used & model.preprocessing.encoding.reached
    constant[list(data.unused)] = False
    if unused := names[constant].tolist():
        yield Notice(
            "constant_columns",
            f"left out, since they don't vary over the training rows: {name_some(unused)}",
            column=unused[0] if len(unused) == 1 else None,
        )
    gaps = np.isnan(data.rows).sum(axis=0) * model.used
    if gappy := names[gaps > 0].tolist():
        yield Notice(
            "missing_values",
            f"values are missing in {name_some(gappy)} ({gaps.sum()} in all); a missing number counts as "
            "its column's median, and a missing category as none of the known ones",
            column=gappy[0] if len(gappy) == 1 else None,
        )
    for feature in data.features:
        if (count := len(feature.categories or ())) >= max(_FEWEST_IDS, len(data.rows) / 2):
            yield Notice(
                "many_categories",
                f"{feature.name!r} has {count} categories in {len(data.rows)} rows; ignore it if it is an id",
                column=feature.name,
            )


def _review_rows(data: LabelledRows, duplicates: Indices) -> Iterator[Notice]:
    sizes = np.bincount(data.targets, minlength=len(data.classes))
    if empty := [data.classes[target] for target in np.flatnonzero(sizes == 0)]:
        yield Notice("empty_classes", f"class {name_some(empty)} has no rows, and will never be predicted")
    if small := [data.classes[target] for target in np.flatnonzero((sizes > 0) & (sizes < FOLDS))]:
        yield Notice(
            "small_classes",
            f"class {name_some(small)} has fewer than {FOLDS} rows, which say little about its shape",
        )
    _, first = np.unique(duplicates, return_index=True)
    originals = first[duplicates]
    if len(clashes := np.flatnonzero(data.targets != data.targets[originals])):
        row = int(clashes[0])
        yield Notice(
            "conflicting_rows",
            f"row {row + 1} repeats row {originals[row] + 1} with another class ({len(clashes)} such in "
            "all); no model can get both right",
            row=row + 1,
        )
    if repeats := len(duplicates) - len(first):
        yield Notice(
            "duplicate_rows",
            f"an earlier row is repeated by {repeats} of the {len(duplicates)} rows; all were used, and "
            "copies stay together in cross-validation",
        )


def _review_units(model: Model) -> Iterator[Notice]:
    if isinstance(model.units, Hyperplanes):
        columns = int(model.units.weights.any(axis=0).sum())
        if loose := int(((model.support > 0) & (model.support < columns)).sum()):
            yield Notice(
                "underdetermined",
                f"{loose} of the {len(model.units)} hyperplanes represent fewer rows than there are "
                f'columns ({columns}), so they may fit those rows and no new ones; the method "flats" '
                "needs fewer rows",
            )
