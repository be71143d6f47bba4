"""Finding the rows with a value so far out, as after a slipped decimal point, that it would set its column's scale."""

from dataclasses import dataclass

import numpy as np

from nearplane.data import Flags, Floats, Indices, LabelledRows
from nearplane.errors import Notice
from nearplane.sampling import at_most

_MOST_SHARE = 0.02
_LEAST_GAP, _MOST_GAP = 4.0, 100.0
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Outliers:
    """Rows in order, and for each the feature of its worst value."""

    rows: Indices
    features: Indices

    def others(self, count: int) -> Indices:
        return np.delete(np.arange(count), self.rows)

    def notices(self, data: LabelledRows, outcome: str, positions: Indices | None = None) -> list[Notice]:
        """`positions` are those of the searched rows in `data`, unless they were all."""
        rows, notices = self.rows if positions is None else positions[self.rows], []
        for row, feature in zip(rows[:_MOST_NAMED].tolist(), self.features.tolist(), strict=False):
            name, among = data.features[feature].name, f" (one of {len(rows)} such rows)" if len(rows) > 1 else ""
            detail = (
                f"row {row + 1} has {data.rows[row, feature]:g} for {name!r}, far beyond the column's other values"
                f"{among}; {outcome}. Check it for a slip, a bad scan or a wrong label"
            )
            notices.append(Notice("gross_outlier", detail, row + 1, name))
        return notices


def find_outliers(data: LabelledRows, looked_at: Flags) -> Outliers:
    """At most 2% of the rows, or 3. Rows that are half of their class or more are what that class looks like."""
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
    return Outliers(rows, features[rows])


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
