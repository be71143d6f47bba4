"""The kinds of fault that some part of the service catches, and words for messages. Statuses are in schemas.codes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nearplane.errors import NearplaneError


class Unreadable(NearplaneError):
    """The input can't be parsed at all."""


class NotFound(NearplaneError):
    pass


class Conflict(NearplaneError):
    """The request is sound, but the state of its target forbids it."""


class TooLarge(NearplaneError):
    pass


class Unavailable(NearplaneError):
    """The database or the storage can't give what the request needs."""


class DiskFull(Unavailable):
    """Unlike other outages, it doesn't pass by itself."""


@contextmanager
def naming(place: str, remark: str = "") -> Iterator[None]:
    """Put the place, such as a file's name, before any refusal raised within, and the remark after it."""
    try:
        yield
    except NearplaneError as error:
        raise type(error)(error.code, f"{place}: {error.detail}{remark}") from None


def quote(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def enumerate_some(values: Sequence[object], most: int = 8) -> str:
    """The first few values, for a message."""
    shown = ", ".join(quote(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def percent(share: object) -> str:
    """Only a perfect score reads as 100%."""
    return f"{share if share >= 1 else min(share, 0.999):.1%}" if isinstance(share, int | float) else "–"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
