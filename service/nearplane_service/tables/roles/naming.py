"""What a column's name suggests that it holds."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_NUMBERING = frozenset({"id", "uid", "uuid", "no", "nr", "num", "number", "name", "code", "key"})
_THINGS = frozenset({"sample", "specimen", "subject", "patient", "participant", "individual", "animal", "case"})


def split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_an_id(name: str) -> bool:
    """Such as `id`, `sample`, `PatientID` or `Sample no.`, but not `sample weight`."""
    words = split_words(re.sub(r"(?i)(?<=[a-z]{4})id$", " id", name) if name[:-2].lower() in _THINGS else name)
    if not words:
        return False
    if words[-1] in ("id", "uid", "uuid") or words in (["name"], ["file"], ["filename"], ["file", "name"]):
        return True
    return words[0] in _THINGS and _NUMBERING.issuperset(words[1:])
