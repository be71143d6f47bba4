"""One spelling for a category, a label or a column's name that people and formats spell differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal

# Without a point or a sign in the exponent, `2E5` is as likely a code. So is `007`.
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{0,99}(?:[eE][+-]?[0-9]{1,3})?|[eE][+-][0-9]{1,3})?")
_TIME = re.compile(
    r"(?:(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2})[T ])?(?P<time>[0-9]{2}:[0-9]{2}:[0-9]{2})"
    r"(?P<fraction>\.[0-9]+)?(?P<zone>Z|[+-][0-9]{2}:?[0-9]{2})?"
)
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
# Between digits a gap means something: `1_12` is not `11_2`.
_GAP = re.compile(r"(?<![0-9]) | (?![0-9])")


def as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).rstrip("\0").strip())


def as_integer(text: str) -> int | None:
    """The value of the likes of `1`, `1.0` and `1.000e+00`."""
    if not _NUMBER.fullmatch(text):
        return None
    value = Decimal(text)
    return int(value) if value == int(value) else None


def spell_time(text: str) -> str:
    """A date and time in ISO form as pandas writes it in a CSV file: midnight is the date alone."""
    if not (parts := _TIME.fullmatch(text)):
        return text
    time = parts["time"] + (parts["fraction"] or "").rstrip("0").rstrip(".")
    if zone := parts["zone"]:
        time += "+00:00" if zone == "Z" else f"{zone[:3]}:{zone[-2:]}"
    return time if parts["date"] is None else f"{parts['date']} {time}".removesuffix(" 00:00:00")


def spell_category(cell: object, plain: Callable[[str], str] = str) -> str:
    """3, 3.0 and "3.0" are one category, as are true and TRUE. `plain` rewrites a source's 0,5 as 0.5."""
    return _spell(plain(as_text(cell)))


def _spell(text: str) -> str:
    if "." in text or "e" in text.lower():
        whole = as_integer(text)
        text = text if whole is None else str(whole)
    return _BOOLEANS.get(text) or spell_time(text)


def fold(text: str) -> str:
    """Gives text without its case, the width of its letters, and its spaces and underscores."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split()
    return _GAP.sub("", " ".join(words))


def meaning(text: str) -> Hashable:
    """Gives what is left when the spelling is set aside: 0.5, 0.50 and 0,5 have the same, as have `a b` and `A_B`."""
    plain = unicodedata.normalize("NFKC", text).replace(",", ".")
    return Decimal(plain) if _NUMBER.fullmatch(plain) else fold(_spell(text))


def match_names(names: Sequence[str], features: Sequence[str]) -> list[str]:
    """Gives `names`, with each spelt as the feature that it means, where no other name or feature means the same."""
    spelt = {fold(feature): feature for feature in features}
    times = Counter(map(fold, [*names, *features]))
    return [spelt.get(key, name) if times[key := fold(name)] == 2 else name for name in names]


class Vocabulary:
    """A model's categories or classes. A cell matches one as it is spelt, or else the only one that means the same."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._exact = {text: index for index, text in enumerate(texts)}
        self._by_meaning: dict[Hashable, int] | None = None

    def find(self, cell: object, plain: Callable[[str], str] = str) -> int | None:
        text = as_text(cell)
        if text in self._exact or (text := spell_category(text, plain)) in self._exact:
            return self._exact[text]
        if self._by_meaning is None:
            meanings = {index: meaning(known) for known, index in self._exact.items()}
            times = Counter(meanings.values())
            self._by_meaning = {meant: index for index, meant in meanings.items() if times[meant] == 1}
        return self._by_meaning.get(meaning(text))
