"""What would make a model look accurate and be worthless: ids, timestamps, repeat scans and copies of the label."""

import re
from collections.abc import Collection

import numpy as np

from nearplane.data import Feature, Floats, Indices, LabelledRows, varying_features
from nearplane.errors import Notice
from nearplane.groups import MOST_SCANS, join_groups, measure
from nearplane_service.platform.errors import quote
from nearplane_service.tables.cells.values import NO_VALUE, Ids
from nearplane_service.tables.names import (
    mentions_time,
    names_a_batch,
    names_a_row,
    names_a_sample,
    names_a_time,
    names_an_id,
)
from nearplane_service.tables.roles.advice import counts_up, is_nearly_unique
from nearplane_service.tables.roles.choice import Like

_ALIKE = 0.25
"""The share of rows, beyond chance, whose nearest must be a supposed repeat."""

_FEWEST_NAMED, _FEWEST_SAMPLES, _FEWEST_COMPARED, _MOST_COMPARED = 4, 8, 24, 600
_MARKED_SCAN = re.compile(r"(?<![a-z])(?:rep(?:eat|l|licate)?|scan|meas(?:urement)?|shot)[ _#-]?(?:\d+|[a-z]\b)")
_LAST_COUNTER = re.compile(r"(?:[ _.#-]+[a-z]?\d+|[ _-]+[a-z]| ?\(\d+\)|(?<=\d)(?:[a-z]|r\d+))$")
_ENDINGS = re.compile(r"(?:\.[a-z][a-z\d]{1,4})+$")
_SERIAL = re.compile(r"(?![<>≤≥(\[]|[\d.]+ ?(?:-|–|to) ?[\d.]+$|[\d.]+ ).*\d.*")
"""Such as S01, but not a range or an amount."""

_LEAST_SERIAL, _FEWEST_COINCIDENCES = 1000, 7

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:Z|[A-Z]{3,4}|[+-]\d\d(?::?\d\d)?)?"
_YEAR = r"(?:19|20)\d\d"
_DAY = (
    rf"{_YEAR}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.]{_YEAR}|[0-3]?\d/[0-3]?\d/\d\d"
    rf"|[0-3]?\d[- ]{_MONTH}[- ](?:{_YEAR}|\d\d)|{_MONTH} [0-3]?\d,? {_YEAR}"
)
_DATE = re.compile(
    rf"(?:[a-z]{{3}},? )?(?:{_DAY})(?:,?[ T_]{_TIME})?|\d\d[-.]\d\d[-.]\d\d {_TIME}|{_YEAR}\d{{4}}[T_-]\d{{4,6}}Z?",
    re.I,
)
_TIME_OF_DAY = re.compile(_TIME, re.I)

_YEAR_SECONDS = 365 * 86_400
_TICKS = (1, 1e3, 1e6, 1e9)
_CALENDARS = (
    *((6e8 * ticks, 4e9 * ticks) for ticks in _TICKS),  # Unix
    (33_000, 73_000),  # spreadsheets
    (727_000, 767_000),  # MATLAB
    (2_447_000, 2_488_000),  # Julian days
    *((1990 * 10**digits, 2100 * 10**digits) for digits in (4, 8, 10)),  # 20240501, perhaps with the time
)
_FEWEST_READINGS = 8
_MOST_SLOTS = 48
"""Times of day that recur, such as shifts or half hours, are categories."""

_MOST_SORTED_CELLS = 1_000_000
_TELLING, _STRONG = 0.08, 0.2
"""Shares of the changes of class that chance would give. With two even classes, they mean 98% and 95% right."""

_MOST_STRONG = 3
"""Where more columns than this are strong, or most are, the task is merely easy."""


def _are_alike(data: LabelledRows, at: int, sets: Floats) -> bool:
    """Tell whether a row's nearest in its class, by the other columns, is in its set far more often than by chance."""
    some, sets = data.take(np.arange(min(len(sets), _MOST_COMPARED))), sets[:_MOST_COMPARED]
    rivals = (some.targets[:, None] == some.targets) & ~np.eye(len(sets), dtype=bool)
    if len(rows := np.flatnonzero(rivals.sum(axis=1) >= 5)) < _FEWEST_COMPARED:
        return False
    chance = ((rivals & (sets[:, None] == sets)).sum(axis=1)[rows] / rivals.sum(axis=1)[rows]).mean()
    # Two standard errors more, so that a few rows prove nothing.
    needed = chance + _ALIKE * (1 - chance) + 2 * np.sqrt(2 * chance * (1 - chance) / len(rows))
    squares = (np.square(points).sum(axis=1) - 2 * points[rows] @ points.T for points in measure(some, but=at))
    nearest = (np.where(rivals[rows], each, np.inf).argmin(axis=1) for each in squares)
    return any(np.mean(sets[each] == sets[rows]) > needed for each in nearest)


def join_scans(data: LabelledRows, ids: Ids | None) -> LabelledRows:
    """Join the rows of a class whose ids differ only in a scan's number, as s18_rep1.csv and s18_rep2.csv do.

    A bare number at the end may as well count samples, so it must leave several small groups for each class.
    """
    if ids is None or len(data.rows) == 0:
        return data
    names = [_ENDINGS.sub("", text.rpartition("/")[2].casefold()) for text in ids.texts]
    classes = np.count_nonzero(np.bincount(data.targets))
    several = max(_FEWEST_SAMPLES, 3 * classes, len(data.rows) / MOST_SCANS)
    for pattern, fewest in ((_MARKED_SCAN, classes + 1), (_LAST_COUNTER, several if data.groups is None else np.inf)):
        stems = np.unique([pattern.sub("", name) for name in names], return_inverse=True)[1]
        if len(set(names)) > stems.max(initial=0) + 1:
            codes = np.where(ids.codes == NO_VALUE, NO_VALUE, stems[ids.codes] * len(data.classes) + data.targets)
            if (samples := number_groups(codes)).max() + 1 >= fewest:
                return join_groups(data, [("names", samples)])
    return data


def names_repeats(data: LabelledRows, at: int, feature: Feature, values: Floats) -> bool:
    """Tell whether rows that share a value are one sample's. A real category has few values, or mixes classes."""
    known, name, texts = ~np.isnan(values), feature.name, feature.categories
    given, targets = values[known], data.targets[known]
    levels = np.unique(given)
    if 2 * len(given) < len(values) or (levels % 1).any() or not _FEWEST_NAMED <= len(levels) < 0.9 * len(given):
        return False
    is_serial, are_many = all(map(_SERIAL.fullmatch, texts or ())), len(levels) >= _FEWEST_SAMPLES
    if is_serial and are_many and names_a_sample(name):
        return True
    classes = int(np.count_nonzero(np.bincount(targets)))
    is_named = classes > 1 and (names_an_id(name) or (are_many and names_a_batch(name)))
    could_be = are_many and max(2 * classes, len(given) / MOST_SCANS) <= len(levels)
    if not (is_named or (could_be and (texts or np.mean(np.diff(levels) == 1) >= 0.8))):
        return False
    _, first, sets, sizes = np.unique(given, return_index=True, return_inverse=True, return_counts=True)
    if len(levels) <= classes or not _keeps_to_one_class(sets, targets):
        return False
    is_regular = np.count_nonzero(np.diff(sets)) < 1.1 * len(levels) and np.bincount(sizes).max() >= 0.8 * len(sizes)
    if texts is None:
        # A measurement that settles the class does so by a few thresholds.
        is_erratic = np.count_nonzero(np.diff(targets[first])) >= max(2 * classes, len(levels) / 4)
        return bool(is_named or is_erratic or (is_regular and _are_alike(data, at, values)))
    is_plain = (is_serial or is_regular) if classes > 1 else is_serial and is_regular
    return bool(is_named or is_plain or _are_alike(data, at, values))


def _keeps_to_one_class(sets: Indices, targets: Indices) -> bool:
    """Tell whether rows of a set disagree at most a tenth as often as any two rows do."""
    order = np.lexsort((np.random.default_rng(0).random(len(sets)), sets))
    disagree = np.diff(targets[order])[np.diff(sets[order]) == 0] != 0
    chance = 1 - np.square(np.bincount(targets) / len(targets)).sum()
    return bool(chance == 0 or (chance * len(disagree) >= 4 and disagree.mean() <= 0.1 * chance))


def is_timestamp(feature: Feature, values: Floats) -> bool:
    """Tell whether `values`, which vary and have none missing, say when each row was measured.

    Order alone proves nothing, as a file may be sorted by a measurement.
    """
    if (texts := feature.categories) is not None:
        if all(map(_DATE.fullmatch, texts)):
            return True
        recurs = np.count_nonzero(np.diff(values)) >= len(texts) and len(texts) <= _MOST_SLOTS
        return len(texts) >= _FEWEST_READINGS and not recurs and all(map(_TIME_OF_DAY.fullmatch, texts))
    low, high = values.min(), values.max()
    if mentions_time(feature.name) and any(first <= low and high <= last for first, last in _CALENDARS):
        return True
    is_recent = any(
        1.2e9 <= low / ticks < high / ticks <= min(2.2e9, low / ticks + 2 * _YEAR_SECONDS) for ticks in _TICKS
    )
    if not (is_recent or names_a_time(feature.name)) or len(np.unique(values)) < _FEWEST_READINGS:
        return False
    steps = np.sign(np.diff(values))
    is_in_order = abs(steps.sum()) >= 0.9 * np.count_nonzero(steps)
    return bool(is_in_order or (is_recent and not (values % 1).any()))


def find_leaks(data: LabelledRows, insisted: Collection[str], like: Like) -> dict[int, str]:
    """Give the kind of each column to leave unused, by its position.

    What an earlier version found stands, though these rows may be too few to show it.
    """
    varying = np.flatnonzero(varying_features(data)).tolist()
    found = {at: _judge(data, at) for at in varying if data.features[at].name not in insisted}
    for at, feature in enumerate(data.features):
        if feature.name in like.unused and feature.name not in insisted:
            found[at] = "repeats" if feature.name == like.group else found.get(at) or "earlier"
    kinds = {at: kind for at, kind in sorted(found.items()) if kind}
    return {} if kinds.keys() >= set(varying) else kinds


def _judge(data: LabelledRows, at: int) -> str | None:
    feature, values = data.features[at], data.rows[:, at]
    given = values[~np.isnan(values)]
    if len(given) and is_timestamp(feature, given):
        return "timestamp"
    if (given[:100] % 1).any():
        return None
    if names_repeats(data, at, feature, values):
        return "repeats"
    if not is_nearly_unique(len(np.unique(given)), len(given)):
        return None
    return "id" if names_a_row(feature.name) or (feature.categories is None and _are_serials(given)) else None


def _are_serials(values: Floats) -> bool:
    """Tell whether long whole numbers lie so close together that measurements would have coincided, yet none do."""
    low, high = np.quantile(values, [0.25, 0.75])
    coincidences = len(values) ** 2 / (8 * (high - low + 1))
    is_distinct = len(np.unique(values)) == len(values)
    return bool(values.min() >= _LEAST_SERIAL and coincidences >= _FEWEST_COINCIDENCES and is_distinct)


def explain_leak(data: LabelledRows, at: int, kind: str, like: Like) -> Notice:
    name, values = data.features[at].name, data.rows[:, at]
    code, finding = {
        "group": ("group_found", "seems to name repeat scans, so it is the `group`, and is unused as a feature"),
        "repeats": ("id_column", "seems to name repeat scans, and is left unused"),
        "id": ("row_number_column" if counts_up(values[:, None]) else "id_column", "is an id, and is left unused"),
        "timestamp": ("clock_column", "looks like a timestamp, which says nothing of later rows, and is left unused"),
        "earlier": ("unused_column", f"is left unused, as in version {like.version}"),
    }[kind]
    other = ", and for other groups set `group`" * (kind == "group")
    return Notice(
        code, f"column {quote(name)} {finding}; to use it, choose it as one of the `features`{other}", column=name
    )


def number_groups(codes: Indices) -> Indices:
    """Number the groups in order of appearance, as named ones are. A row without a value is a group of its own."""
    codes = np.where(codes == NO_VALUE, -1 - np.arange(len(codes)), codes)
    _, first, sets = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[sets]


def are_repeats(data: LabelledRows, ids: Ids) -> bool:
    """Tell whether a column that is no feature names repeat scans."""
    feature, values = Feature(ids.column, tuple(ids.texts)), np.where(ids.codes == NO_VALUE, np.nan, ids.codes)
    return names_repeats(data, -1, feature, values)


def warn_of_telling(data: LabelledRows) -> list[Notice]:
    """Warn of columns that alone predict the label, which only the user can judge.

    Sorted by such a column, the class changes hardly more often than it must. A group counts once.
    """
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
    names = [data.features[at].name for at in np.flatnonzero(shares <= _TELLING)]
    detail = (
        "column {} alone predicts the label; if it is derived from the label, or isn't known when a row is classified, "
        "leave it out (`ignore`)"
    )
    return [Notice("predicts_label", detail.format(quote(name)), column=name) for name in names]
