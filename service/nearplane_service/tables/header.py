"""Finding where a grid's table starts, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from nearplane.errors import Notice
from nearplane_service.errors import Unreadable, quote
from nearplane_service.tables.layout import Layout
from nearplane_service.tables.names import loosely
from nearplane_service.tables.notation import either_number, is_missing

Row = list[str]

_JUDGED_COLUMNS = 200
_JUDGED_ROWS = 100


@dataclass(frozen=True)
class Start:
    """`skipped` rows of title come before the table. `warning` is for a guess that may be wrong."""

    skipped: int
    header: bool
    warning: Notice | None = None


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def find_start(rows: Sequence[Row], header: bool | None, layout: Layout | None = None) -> Start:
    """`rows` are the first that aren't empty, and `header` is what the user said."""
    if layout is not None and header is not False:
        wanted = {loosely(feature.name) for feature in layout.features}
        for skipped, row in enumerate(rows[:_JUDGED_ROWS]):
            if _names_most(row, wanted, layout):
                return Start(skipped, True)

    width = usual_width(rows)
    # A title leaves most cells empty, or has fewer. So may a row of data, but not above a header.
    first_full = next((index for index, row in enumerate(rows) if len(row) >= width and _filled(row) * 2 > width), 0)
    if first_full and header is not False:
        start = _judge(rows[first_full:], first_full, layout)
        if start.header:
            return start
    titles = 0
    while titles < first_full and width > 1 and _filled(rows[titles]) == 1 and _is_word("".join(rows[titles])):
        titles += 1
    return _judge(rows[titles:], titles, layout) if header is None else Start(titles, header)


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and either_number(cell) is None


def _names_most(row: Row, wanted: set[str | float], layout: Layout) -> bool:
    """Whether a row names the model's features. Numbers can match a name by chance, so they must nearly all."""
    found = wanted.intersection(map(loosely, row))
    needed = int(layout.used.sum())
    if any(isinstance(name, str) for name in found):
        return len(found) * 2 > needed
    return len(found) >= max(2, 0.9 * needed)


def _judge(rows: Sequence[Row], skipped: int, layout: Layout | None) -> Start:
    width = max(len(rows[0]), usual_width(rows))
    chosen = [*range(min(width - 1, _JUDGED_COLUMNS)), width - 1]
    first, *body = (
        [row[column].strip() if column < len(row) else "" for column in chosen] for row in rows[:_JUDGED_ROWS]
    )
    if layout is not None and (len(body) < 10 or not any(map(_is_word, first))):
        return Start(skipped, not _fits(rows[0], layout))
    if not body:
        return Start(skipped, all(either_number(cell) is None for cell in first))

    columns = list(zip(*body, strict=True))
    numeric = [index for index, cells in enumerate(columns) if _is_numeric(cells)]
    texts = [index for index in range(len(chosen)) if index not in numeric and first[index]]
    if not numeric:
        recurring = sum(first[index] in columns[index] for index in texts)
        return Start(skipped, recurring * 2 < len(texts) or not texts)

    words = [first[index] for index in numeric if _is_word(first[index])]
    numbered = [index for index in numeric if either_number(first[index]) is not None]
    if len(words) >= len(numbered) and words:
        return Start(skipped, True)
    names = _numbers(first, numbered)
    if words:
        if not _is_ordered(names) and not all(name.is_integer() and name >= 100 for name in names):
            raise Unreadable(
                "ambiguous_header",
                f"the first row has {quote(words[0])} above numbers, but numbers elsewhere; "
                "set `header` to true if it names the columns, or mend that cell",
            )
        return Start(skipped, True)

    # Names that are numbers, such as wavelengths, run in order, and are unlike the values below them.
    ordered = len(names) >= 3 and _is_ordered(names)
    ordered = ordered and sum(_is_ordered(_numbers(row, numbered)) for row in body) * 2 < len(body)
    distant = sum(_is_distant(name, columns[index]) for name, index in zip(names, numbered, strict=True)) * 2
    foreign = len(body) >= 3 and distant > len(numbered)
    lone = any(_stands_alone(first[index], columns[index]) for index in texts)
    apart = foreign and bool(texts) and all(first[index] not in columns[index] for index in texts)
    if (
        (ordered and (len(names) >= 8 or _is_even(names)))
        or (apart and len(names) >= 2)
        or ordered + foreign + lone >= 2
    ):
        return Start(skipped, True)
    doubt = Notice(
        "header_unsure", "the first row is unlike the rest, but was read as data; if it is names, set `header`"
    )
    return Start(skipped, False, doubt if foreign or lone else None)


def _fits(row: Row, layout: Layout) -> bool:
    """Whether a row can be data for the model, which tells more than the few rows below it could."""
    names = layout.names_by_position(len(row)) or []
    numeric = {feature.name for feature in layout.features if feature.categories is None}
    numbers = [cell for cell, name in zip(row, names, strict=False) if name in numeric]
    if numbers:
        return not all(map(_is_word, numbers)) and sum(map(_is_word, numbers)) * 2 <= len(numbers)
    categories = {category for feature in layout.features for category in feature.categories or ()}
    return any(cell.strip() in categories or not _is_word(cell) for cell in row if cell.strip())


def _is_numeric(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return sum(either_number(cell) is not None for cell in present) * 2 >= max(1, len(present))


def _numbers(row: Row, columns: Sequence[int]) -> list[float]:
    return [value for column in columns if (value := either_number(row[column])) is not None]


def _is_ordered(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _is_even(values: Sequence[float]) -> bool:
    steps = [b - a for a, b in pairwise(values)]
    step = median(steps)
    return (len(values) >= 4 or values[:3] == [0, 1, 2]) and all(abs(s - step) <= 0.02 * abs(step) for s in steps)


def _is_distant(value: float, cells: Sequence[str]) -> bool:
    below = _numbers(list(cells), range(len(cells)))
    span = max(below) - min(below)
    return not min(below) - 3 * span <= value <= max(below) + 3 * span


def _stands_alone(cell: str, below: Sequence[str]) -> bool:
    """A word that never comes again, above words that do."""
    return _is_word(cell) and cell not in below and len(set(below)) * 2 <= len(below)
