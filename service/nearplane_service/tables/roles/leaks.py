"""What would let a model score well and be worthless: ids, clocks, repeat scans and copies of the label."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nearplane.data import Feature, Indices, LabelledRows, varying_features
from nearplane.errors import Notice
from nearplane_service.platform.errors import quote
from nearplane_service.tables.cells.codes import NO_VALUE
from nearplane_service.tables.naming import names_an_id
from nearplane_service.tables.roles.choice import Like
from nearplane_service.tables.roles.clocks import is_clock
from nearplane_service.tables.roles.origins import Ids
from nearplane_service.tables.roles.repeats import ALIKE, Likeness, names_repeats
from nearplane_service.tables.roles.review import counts_up, is_nearly_unique

_MOST_SORTED_CELLS = 1_000_000
_TELLING, _STRONG = 0.08, 0.2
"""Shares of the changes of class that chance would give. With two even classes, they mean 98% and 95% right."""

_MOST_STRONG = 3
"""Where more columns than this are strong, or most are, the task is merely easy."""


@dataclass(frozen=True)
class Leaks:
    """The features to leave `unused`, by position, and the one among them that is the `group`.

    `id` is the one that best tells a user which row is which.
    """

    unused: list[int]
    warnings: list[Notice]
    group: int | None = None
    id: int | None = None


def find_leaks(data: LabelledRows, insisted: Collection[str], like: Like | None) -> Leaks:
    """What an earlier version found stands, though these rows may be too few to show it."""
    like, likeness = like or Like(0), Likeness(data.features, data.rows, data.targets)
    varying = np.flatnonzero(varying_features(data)).tolist()
    found = {at: _judge(data, at, likeness) for at in varying if data.features[at].name not in insisted}
    for at, feature in enumerate(data.features):
        if feature.name in like.unused and feature.name not in insisted:
            found[at] = "repeats" if feature.name == like.group else found.get(at) or "earlier"
    kinds = {at: kind for at, kind in sorted(found.items()) if kind}
    if kinds.keys() >= set(varying):
        return Leaks([], [])
    # Of samples within patients, the patients must stay together.
    ids = sorted(
        (at for at, kind in kinds.items() if kind == "repeats"),
        key=lambda at: (data.features[at].name != like.group, len(np.unique(data.rows[:, at], equal_nan=False))),
    )
    group = ids[0] if ids and data.groups is None else None
    warnings = [_explain(data, at, "group" if at == group else kind, like) for at, kind in kinds.items()]
    named = [*ids, *(at for at, kind in kinds.items() if kind == "id")]
    return Leaks(list(kinds), warnings, group, named[-1] if named else None)


def _judge(data: LabelledRows, at: int, likeness: Likeness) -> str | None:
    feature, values = data.features[at], data.rows[:, at]
    given = values[~np.isnan(values)]
    if len(given) and is_clock(feature, given):
        return "clock"
    if (given[:100] % 1).any():
        return None
    if names_repeats(at, feature, values, data.targets, likeness):
        return "repeats"
    return "id" if names_an_id(feature.name) and is_nearly_unique(len(np.unique(given)), len(given)) else None


def _explain(data: LabelledRows, at: int, kind: str, like: Like) -> Notice:
    name, values = data.features[at].name, data.rows[:, at]
    code, finding = {
        "group": ("group_found", "seems to name repeat scans, so it is the `group`, and is unused as a feature"),
        "repeats": ("id_column", "seems to name repeat scans, and is left unused"),
        "id": ("row_number_column" if counts_up(values[:, None]) else "id_column", "is an id, and is left unused"),
        "clock": ("clock_column", "looks like a clock, which says nothing of later rows, and is left unused"),
        "earlier": ("unused_column", f"is left unused, as in version {like.version}"),
    }[kind]
    where = "`features` with the others" if data.features[at].categories is None else "`categorical`"
    other = ", and for other groups set `group`" * (kind == "group")
    return Notice(code, f"column {quote(name)} {finding}; to use it, name it in {where}{other}", column=name)


def number_groups(ids: Ids) -> Indices:
    """In order of appearance, as a named group is. A row without a value is a group of its own."""
    codes = np.where(ids.codes == NO_VALUE, -1 - np.arange(len(ids.codes)), ids.codes)
    _, first, sets = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[sets]


def leave_unused(data: LabelledRows, unused: Collection[int], along_rows: bool) -> LabelledRows:
    """Empties those columns in place, so the model keeps no id. They stay features, and arrays keep their width.

    Where steps run `along_rows`, a number would bear on its neighbours even so. It becomes a category with no values.
    """
    data.rows[:, list(unused)] = np.nan
    features = tuple(
        Feature(feature.name, ()) if at in unused and (along_rows or feature.categories is not None) else feature
        for at, feature in enumerate(data.features)
    )
    return replace(data, features=features, unused=tuple(unused))


def are_repeats(data: LabelledRows, ids: Ids) -> bool:
    """For a column that is no feature."""
    feature, values = Feature(ids.column, tuple(ids.texts)), np.where(ids.codes == NO_VALUE, np.nan, ids.codes)
    return names_repeats(-1, feature, values, data.targets, Likeness(data.features, data.rows, data.targets))


def review_leaks(data: LabelledRows, ids: Ids | None) -> list[Notice]:
    """What only the user can judge."""
    notices = [
        Notice(
            "predicts_label",
            f"column {quote(name)} alone predicts the label; if it is derived from the label, or isn't known when a "
            "row is classified, `ignore` it",
            column=name,
        )
        for name in _find_telling(data)
    ]
    if data.groups is not None:
        return notices
    risk = "so cross-validation may flatter the model"
    if ids is not None and are_repeats(data, ids):
        detail = f"column {quote(ids.column)} seems to name repeat scans, {risk} unless it is the `group`"
        notices.append(Notice("repeat_scans", detail, column=ids.column))
    elif Likeness(data.features, data.rows, data.targets).share_nearest() > ALIKE:
        detail = (
            f"neighbouring rows are much more alike than others of their class, as repeat scans are, {risk}; "
            "give a column that names each sample as `group`"
        )
        notices.append(Notice("repeat_scans", detail))
    return notices


def _find_telling(data: LabelledRows) -> list[str]:
    """Sorted by such a column, the class changes hardly more often than it must. A group counts once."""
    order = np.random.default_rng(0).permutation(len(data.rows))
    if data.groups is not None:
        order = order[np.sort(np.unique(data.groups[order], return_index=True)[1])]
    order = order[: min(5000, max(200, _MOST_SORTED_CELLS // len(data.features)))]
    sizes = np.bincount(targets := data.targets[order])
    needed = np.count_nonzero(sizes) - 1
    by_chance = len(order) - np.square(sizes).sum() / len(order) - needed
    if by_chance < 15:
        return []
    rows = data.rows[order]
    ranked = np.argsort(rows, axis=0, kind="stable")
    changes = np.diff(targets[ranked], axis=0) != 0
    shares = (changes.sum(axis=0) - needed) / by_chance
    for at, feature in enumerate(data.features):
        # Categories have no order, so only the changes within each count.
        if feature.categories and (within := np.diff(np.nan_to_num(rows[ranked[:, at], at], nan=-1)) == 0).mean() > 0.5:
            shares[at] = changes[within, at].mean() * len(order) / by_chance
    if np.count_nonzero(shares <= _STRONG) > min(_MOST_STRONG, len(data.features) / 2):
        return []
    return [data.features[at].name for at in np.flatnonzero(shares <= _TELLING)]
