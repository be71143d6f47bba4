"""Telling a column that says when a row was measured. New rows come later, so what it teaches is of no use."""

import re

import numpy as np

from nearplane.data import Feature, Floats
from nearplane_service.tables.naming import mentions_time, names_a_clock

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


def is_clock(feature: Feature, values: Floats) -> bool:
    """`values` have no gaps, and vary. Order alone proves nothing, as a file may be sorted by a measurement."""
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
    if not (is_recent or names_a_clock(feature.name)) or len(np.unique(values)) < _FEWEST_READINGS:
        return False
    steps = np.sign(np.diff(values))
    is_in_order = abs(steps.sum()) >= 0.9 * np.count_nonzero(steps)
    return bool(is_in_order or (is_recent and not (values % 1).any()))
