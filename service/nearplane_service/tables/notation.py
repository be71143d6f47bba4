"""How a source writes numbers: as JSON values, or as text with a decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from nearplane.data import Floats
from nearplane_service.platform.errors import Unreadable, quote
from nearplane_service.schemas.reading import Decimal

# As spreadsheets export them, in ten languages.
_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOMBRE! #NOM? "
    "#N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM! #VALORE! #RIF! #VALOR! #NÚM! #N/B #DEEL/0! #WAARDE! #VERW! #GETAL! "
    "#¿NOMBRE? #NOME? #NAAM? #DIVISION/0! #SAKNAS! #VÄRDEFEL! #DZIEL/0! #N/D! #ARG! #ADR! #ДЕЛ/0! #Н/Д #ЗНАЧ! #ССЫЛКА! "
    "#ERROR!"
)
FORMULA_ERRORS = frozenset(_ERRORS.split())
MISSING = frozenset({"", "NA", "N/A", "n/a", "?", "nan", "NaN", "NAN", "null", "NULL", *FORMULA_ERRORS})

_JUDGED_CELLS = 20_000
_USUAL_WITH: dict[str | None, Decimal] = {",": ".", ";": ","}
_OTHER: dict[Decimal, Decimal] = {".": ",", ",": "."}


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip() in MISSING)


@dataclass(frozen=True)
class Typed:
    """Cells that are JSON values."""

    typed = True

    def number(self, cell: Any) -> int | float | None:
        """Give None for a cell that is no number."""
        return cell if type(cell) in (int, float) else None

    def numbers(self, cells: list[Any]) -> Floats | None:
        """Read many cells at once, with NaN for the missing. None means that they must be read one by one."""
        kinds = set(map(type, cells))
        if not kinds <= {int, float, type(None)}:
            return None
        try:
            values = np.array(cells, dtype=np.float64)
        except OverflowError:
            return None
        # A NaN that was sent as such is a fault, not a missing value.
        return values if np.isnan(values).sum() == (cells.count(None) if type(None) in kinds else 0) else None

    def plain(self, text: str) -> str:
        """Spell a number with a decimal point and no grouping. Other text stays as it is."""
        return text

    def write(self, value: float) -> object:
        """Give the cell that is read as this number."""
        return value


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    """Give a pattern stricter than float(), which also takes `1_2` and the digits of other scripts."""
    grouped = rf"|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+" if grouping else ""
    digits = rf"(?:[0-9]+{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[+\-−]?(?:(?:{digits})(?:e[+-]?[0-9]+)?|inf(?:inity)?)", re.IGNORECASE)


_SPACING = "\u00a0\u202f\u2009'’"
_PATTERNS = {
    None: _number_pattern(".", ""),
    ".": _number_pattern(".", "," + _SPACING),
    ",": _number_pattern(",", ". " + _SPACING),
}
_TO_PLAIN: dict[Decimal | None, Mapping[int, int | None]] = {
    None: str.maketrans("−", "-"),
    ".": str.maketrans("−", "-", "," + _SPACING),
    ",": str.maketrans("−,", "-.", ". " + _SPACING),
}
_DRESSED = re.compile(r"[$€£¥(]? ?(.*?[0-9]) ?[%$€£¥)]?")
_WITH_ERROR = re.compile(r"\(?(\S+?) *\(?(?:±|\+/?[-−]) *[.,]?[0-9].*|(\S*[.,][0-9]+) ?\([0-9.,]+\)")
_WITH_UNIT = re.compile(r"[+-]?[0-9]+(?:(?:[.,][0-9]+)+ ?| )((?:[°‰*]|[^\W\d])\S{0,7}(?:(?<=/100) \w+)?)")
_BELOW_LIMIT = re.compile(
    r"(?:[<≤＜]=?|below )\s*(?:L\.?L?O?\.?[DQR]\.?|[MIP]?[DRQ]\.?L\.?|NW?G|BG|limit|)[\s:(]*"
    r"(?P<limit>[0-9.,][0-9.,e+-]*)?\)?|b\.?[dq]\.?l\.?|BLO?[DQ]",
    re.IGNORECASE,
)
_IN_PLACE_OF_A_NUMBER = re.compile(r"[<>≤≥]=? ?[0-9.,]+|[nN]\. ?[a-zA-Z]\.?|[-–—.*]+|#[A-Z/0]+[!?]")
_SUMMARY = re.compile(
    r"\b(?:grand |overall |sub)?(?:means?|averages?|avg|median|min(?:imum)?|max(?:imum)?|sum|total[se]?|count|variance"
    r"|r?s\.?d|sem|cv|st(?:an)?d?(?:ard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|std|mittelwert|summe|gesamt|stabw|Ø"
    r"|standardabweichung|moyenne|[ée]cart.type|promedio|m[ée]dia|desviación|desvio|gemiddelde)\b[.: (%)]*",
    re.IGNORECASE,
)
_JSON_NUMBERS = msgspec.json.Decoder(list[float | None])


@dataclass(frozen=True)
class Written:
    """Cells that are text. Thousands may be grouped only if the mark is known, as 1,234 could be either."""

    decimal: Decimal | None
    typed = False

    def number(self, cell: Any) -> float | None:
        cell = cell.strip()
        return float(cell.translate(_TO_PLAIN[self.decimal])) if _PATTERNS[self.decimal].fullmatch(cell) else None

    def numbers(self, cells: list[str]) -> Floats | None:
        values = self._decode(cells)
        if values is None and not MISSING.isdisjoint(cells):
            values = self._decode(["null" if cell in MISSING else cell for cell in cells])
        return values

    def plain(self, text: str) -> str:
        return text.translate(_TO_PLAIN[self.decimal]) if _PATTERNS[self.decimal].fullmatch(text) else text

    def write(self, value: float) -> object:
        return repr(value).replace(".", self.decimal or ".")

    def _decode(self, cells: list[str]) -> Floats | None:
        """Most numbers are written as JSON writes them, and its parser is several times faster than float()."""
        if self.decimal != ",":
            text = ",".join(cells)
        elif "." in (text := ";".join(cells)):
            return None
        else:
            text = text.replace(",", ".").replace(";", ",")
        try:
            values = _JSON_NUMBERS.decode(f"[{text}]")
        except msgspec.DecodeError:
            return None
        return np.array(values, dtype=np.float64) if len(values) == len(cells) else None


Notation = Typed | Written


def spells_number(text: str, decimal: Decimal | None = None) -> bool:
    """Tell whether text is a number with this mark, or else with a decimal point, if any, and no grouping."""
    return _PATTERNS[decimal].fullmatch(text) is not None


def may_be_number(text: str) -> bool:
    """Tell whether text is a number under either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def either_number(text: str) -> float | None:
    """Read a number under any decimal mark, to judge a file's shape before its mark is known."""
    text = text.strip()
    for decimal in (None, ",", "."):
        if _PATTERNS[decimal].fullmatch(text):
            return float(text.translate(_TO_PLAIN[decimal]))
    return None


def is_word(cell: str) -> bool:
    return not is_missing(cell) and either_number(cell) is None


def is_dressed_number(text: str) -> bool:
    """Tell whether text is like 12%, $5, 2.5 ± 0.1 or 2.51(3), or a number with the other decimal mark."""
    bare = (_WITH_ERROR.fullmatch(text.strip()) or _DRESSED.fullmatch(text.strip())) if len(text) < 60 else None
    return bare is not None and may_be_number(bare[1] or bare[2])


def is_summary(text: str) -> bool:
    """Tell whether text is like `Mean` or `Std. dev.`, which may head a row below the samples."""
    return _SUMMARY.fullmatch(text.strip()) is not None


def mentions_summary(text: str) -> bool:
    """Tell whether text is like `Mean (n=30)` or `oak total`."""
    return _SUMMARY.search(text) is not None


def stands_for_number(text: str) -> bool:
    """Tell whether text is like `n.d.`, `-` or `>100`."""
    return bool(_IN_PLACE_OF_A_NUMBER.fullmatch(text)) or limit_of(text) is not None


def limit_of(text: str) -> str | None:
    """Give the `0.01` of `<0.01`. It is empty for `<LOD`, and None for text that is no value below a limit."""
    found = _BELOW_LIMIT.fullmatch(text.strip()) if 1 < len(text) < 40 else None
    return None if found is None or (found["limit"] and not may_be_number(found["limit"])) else found["limit"] or ""


def unit_of(text: str) -> str | None:
    """Give the `kg` of `2.5 kg`. A whole number needs the space, as `12A` is as likely a code."""
    measure = _WITH_UNIT.fullmatch(text.strip())
    return measure[1] if measure else None


def detect_decimal(rows: Iterable[Sequence[str]], delimiter: str | None, hint: Decimal | None) -> Decimal | None:
    """Give the mark that the cells show, or None if nothing speaks against a plain point.

    `hint` is the mark of a model's training file. It settles the likes of 1,234 only where the delimiter agrees.
    """
    shown: Counter[Decimal] = Counter()
    either: dict[Decimal, list[str]] = {".": [], ",": []}
    for cell in islice(_marked_cells(rows), _JUDGED_CELLS):
        point, comma = spells_number(cell, "."), spells_number(cell, ",")
        if point and comma:
            either["." if "." in cell else ","].append(cell)
        elif point or comma:
            shown["." if point else ","] += 1

    usual = _USUAL_WITH.get(delimiter)
    if shown:
        mark, times = shown.most_common(1)[0]
        # A few odd cells, perhaps of text, must not turn the fractions of a whole file into thousands.
        if usual == _OTHER[mark] and len(either[_OTHER[mark]]) > times:
            raise _refuse_ambiguous(either[_OTHER[mark]][0])
        return mark
    if either[","]:
        if hint is None or hint != (usual or ","):
            raise _refuse_ambiguous(either[","][0])
        return hint
    if either["."] and hint == "," and usual != ".":
        raise _refuse_ambiguous(either["."][0])
    return None


def _marked_cells(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in rows:
        if "," in (text := "".join(row)) or "." in text:
            yield from (cell.strip() for cell in row if "," in cell or "." in cell)


def _refuse_ambiguous(cell: str) -> Unreadable:
    mark: Decimal = "," if "," in cell else "."
    return Unreadable(
        "ambiguous_decimal",
        f"{quote(cell)} could be {cell.replace(mark, '.')} or {cell.replace(mark, '')}; "
        f"set `decimal` to '{mark}' for the first or '{_OTHER[mark]}' for the second",
    )
