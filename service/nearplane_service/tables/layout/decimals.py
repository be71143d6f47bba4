"""Finding a file's decimal mark."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.tables.notation import is_number_with
from nearplane_service.tables.options import Decimal

_JUDGED_CELLS = 20_000
_USUAL_WITH: dict[str | None, Decimal] = {",": ".", ";": ","}
_OTHER: dict[Decimal, Decimal] = {".": ",", ",": "."}


def detect_decimal(rows: Iterable[Sequence[str]], delimiter: str | None, hint: Decimal | None) -> Decimal | None:
    """The mark that the cells show, or None if nothing speaks against a plain point.

    `hint` is the mark of a model's training file. It settles the likes of 1,234 only where the delimiter agrees.
    """
    shown: Counter[Decimal] = Counter()
    either: dict[Decimal, list[str]] = {".": [], ",": []}
    for cell in islice(_marked_cells(rows), _JUDGED_CELLS):
        point, comma = is_number_with(cell, "."), is_number_with(cell, ",")
        if point and comma:
            either["." if "." in cell else ","].append(cell)
        elif point or comma:
            shown["." if point else ","] += 1

    usual = _USUAL_WITH.get(delimiter)
    if shown:
        mark, times = shown.most_common(1)[0]
        # A few odd cells, perhaps of text, must not turn the fractions of a whole file into thousands.
        if usual == _OTHER[mark] and len(either[_OTHER[mark]]) > times:
            raise _refuse(either[_OTHER[mark]][0])
        return mark
    if either[","]:
        if hint is None or hint != (usual or ","):
            raise _refuse(either[","][0])
        return hint
    if either["."] and hint == "," and usual != ".":
        raise _refuse(either["."][0])
    return None


def _marked_cells(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in rows:
        if "," in (text := "".join(row)) or "." in text:
            yield from (cell.strip() for cell in row if "," in cell or "." in cell)


def _refuse(cell: str) -> Unreadable:
    mark: Decimal = "," if "," in cell else "."
    return Unreadable(
        "ambiguous_decimal",
        f"{quote(cell)} could be {cell.replace(mark, '.')} or {cell.replace(mark, '')}; "
        f"set `decimal` to '{mark}' for the first or '{_OTHER[mark]}' for the second",
    )
