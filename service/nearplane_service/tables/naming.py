"""What a column's name suggests that it holds."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_NUMBERING = frozenset({"id", "uid", "uuid", "no", "nr", "num", "number", "name", "code", "key"})
_THINGS = frozenset({"sample", "specimen", "subject", "patient", "participant", "individual", "animal", "case"})
_BATCHES = frozenset({"batch", "lot", "bottle", "vial", "jar", "tube", "plate", "session"})
_CLOCKS = frozenset({"time", "timestamp", "datetime", "date", "clock", "elapsed", "epoch", "unix", "unixtime", "ts"})
_TIME_UNITS = frozenset({"s", "sec", "seconds", "ms", "min", "minutes", "h", "hours", "utc", "stamp"})
_EVENTS = frozenset({"created", "updated", "acquired", "logged", "recorded", "at", "datum", "zeit", "fecha"})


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


def names_a_sample(name: str) -> bool:
    """An id of what is measured, such as `patient_id`, and not of a category, such as `site_id`."""
    return names_an_id(name) and any(word.removesuffix("id") in _THINGS for word in split_words(name))


def names_a_batch(name: str) -> bool:
    words = split_words(name)
    return bool(words) and words[0] in _BATCHES and _NUMBERING.issuperset(words[1:])


def names_a_clock(name: str) -> bool:
    """Such as `time` or `Elapsed (s)`, but not `retention time`."""
    words = set(split_words(name)) - _TIME_UNITS
    return bool(words) and words <= _CLOCKS


def mentions_time(name: str) -> bool:
    return not (_CLOCKS | _EVENTS).isdisjoint(split_words(name))
