"""What a user should know about the data that a model was trained on, and the gross outliers in it."""

from collections.abc import Iterator

import numpy as np

from nearplane.data import Flags, Floats, Indices, LabelledRows, at_most
from nearplane.errors import Notice
from nearplane.groups import add_groups, digest_rows
from nearplane.model import Model
from nearplane.params import Params
from nearplane.training.problem import name_some
from nearplane.training.scaling import fit_encoding
from nearplane.training.validation import FEWEST_FOLDS
from nearplane.units import Hyperplanes

_FEWEST_IDS = 20
_MOST_JOINED = 100_000

_MOST_SHARE = 0.02
_LEAST_GAP, _MOST_GAP = 4.0, 100.0
_MOST_NAMED = 5
_LEFT_OUT, _USED = "the row was left out of the fit and of its scores", "the paper's rule has used it all the same"


def check_validation(data: LabelledRows, held: LabelledRows, used: Flags, find_groups: bool) -> Iterator[Notice]:
    """Warns of validation rows that are training rows, or repeat scans of those.

    Coarse values recur by chance, as often among new rows as among the training rows themselves.
    """
    known, sizes = np.unique(digest_rows(data.rows, used), return_counts=True)
    copies, count = int(np.isin(digest_rows(held.rows, used), known).sum()), len(held.rows)
    chance = sizes[sizes > 1].sum() / len(data.rows)
    spread = np.sqrt(chance * (1 - chance) * (1 / count + 2 / len(data.rows)))
    detail = f"validation data: {{}} of its {count} rows are {{}}, so its score flatters the model"
    if copies > count * (chance + 3 * spread) + max(2, count / 50):
        yield Notice("training_rows", detail.format(copies, "training rows too"))
    elif find_groups and len(data.rows) + count <= _MOST_JOINED:
        both = LabelledRows(held.features, np.r_[data.rows, held.rows], held.classes, np.r_[data.targets, held.targets])
        groups = add_groups(both).groups
        if groups is not None and (repeats := np.isin(groups[-count:], groups[:-count]).sum()) > max(2, count / 10):
            yield Notice("shared_groups", detail.format(repeats, "repeat scans of training rows"))


def check_features(data: LabelledRows, model: Model) -> Iterator[Notice]:
    names = np.array([feature.name for feature in data.features], dtype=object)
    constant = ~model.used & model.encoding.reached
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


def check_rows(data: LabelledRows, duplicates: Indices) -> Iterator[Notice]:
    sizes = np.bincount(data.targets, minlength=len(data.classes))
    if empty := [data.classes[target] for target in np.flatnonzero(sizes == 0)]:
        yield Notice("empty_classes", f"a class with no rows is never predicted: {name_some(empty)}")
    if small := [data.classes[target] for target in np.flatnonzero((sizes > 0) & (sizes < FEWEST_FOLDS))]:
        yield Notice(
            "small_classes", f"a class with fewer than {FEWEST_FOLDS} rows is poorly learnt: {name_some(small)}"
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


def check_units(model: Model) -> Iterator[Notice]:
    if isinstance(model.units, Hyperplanes):
        columns = int(model.units.weights.any(axis=0).sum())
        if loose := int(((model.support > 0) & (model.support < columns)).sum()):
            yield Notice(
                "underdetermined",
                f"{loose} of the {len(model.units)} hyperplanes represent fewer rows than there are "
                f'columns ({columns}), so they may fit those rows and no new ones; the method "flats" '
                "needs fewer rows",
            )


def screen_rows(data: LabelledRows, params: Params, searched: Indices | None = None) -> tuple[Indices, list[Notice]]:
    """Refuses rows that `preprocess` can't take. Of those `searched`, or all, gives the ordinary ones and warnings."""
    looked_at = np.ones(len(data.features), dtype=bool)
    if params.preprocess:
        encoding = fit_encoding(data, params)
        encoding.check_rows(data.rows)
        looked_at = encoding.reached
    outliers, features = _find_outliers(some := data if searched is None else data.take(searched), looked_at)
    rows, notices = outliers if searched is None else searched[outliers], []
    outcome = _USED if params.method == "paper" else _LEFT_OUT
    for row, feature in zip(rows[:_MOST_NAMED].tolist(), features.tolist(), strict=False):
        name, among = data.features[feature].name, f" (one of {len(rows)} such rows)" if len(rows) > 1 else ""
        detail = (
            f"row {row + 1} has {data.rows[row, feature]:g} for {name!r}, far beyond the column's other values"
            f"{among}; {outcome}. Check it for a slip, a bad scan or a wrong label"
        )
        notices.append(Notice("gross_outlier", detail, row + 1, name))
    return np.delete(np.arange(len(some.rows)), outliers), notices


def _find_outliers(data: LabelledRows, looked_at: Flags) -> tuple[Indices, Indices]:
    """Gives the rows with a value so far out that it would set its column's scale, and the feature of each one's worst.

    They are at most 2% of the rows, or 3. Rows that are half of their class or more are what that class looks like.
    """
    count = len(data.rows)
    most = min(max(3, int(_MOST_SHARE * count)), count // 4)
    sizes = np.bincount(data.targets)
    gaps, features = np.zeros(count), np.zeros(count, dtype=np.intp)
    for index, feature in enumerate(data.features if most else ()):
        if feature.categories is None and looked_at[index]:
            rows, gap = _stand_apart(data.rows[:, index], most)
            rows = rows[(2 * np.bincount(data.targets[rows], minlength=len(sizes)) < sizes)[data.targets[rows]]]
            rows = rows[gaps[rows] < gap]
            gaps[rows], features[rows] = gap, index
    rows = np.flatnonzero(gaps)
    rows = np.sort(rows[np.argsort(-gaps[rows], kind="stable")[:most]])
    return rows, features[rows]


def _stand_apart(column: Floats, most: int) -> tuple[Indices, float]:
    """Up to `most` values that lie many times as far from the median as any other, and how many times.

    A long tail has wide gaps by nature, so the gap must be as wide as the rest reach beyond their typical value.
    So must it be where the values are few.
    """
    known = np.flatnonzero(~np.isnan(column))
    values, most = column[known], min(most, len(known) // 4)
    if most == 0:
        return known[:0], 0.0
    away = np.abs(values - np.median(at_most(values, 10_000)))
    top = np.argpartition(away, -most - 1)[-most - 1 :]
    top = top[np.argsort(-away[top])]
    top = top[away[top] > 0]
    gaps = away[top[:-1]] / np.maximum(away[top[1:]], 1e-200)
    if not (gaps > _LEAST_GAP).any():
        return known[:0], 0.0
    tails = away[top[1:]] / max(np.median(away[away > 0]), 1e-200)
    wide = np.flatnonzero(gaps > np.clip(tails, _LEAST_GAP, _MOST_GAP) + 1000 / np.count_nonzero(away) ** 2)
    return (known[top[: wide[-1] + 1]], float(gaps[wide].max())) if len(wide) else (known[:0], 0.0)
