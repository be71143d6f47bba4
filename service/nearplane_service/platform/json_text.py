"""Parsing the JSON that users send."""

import re
from typing import Any

import numpy as np
import pydantic_core
from numpy.typing import NDArray

from nearplane.errors import InvalidInput
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.limits import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKET = bytes(set(range(256)) - set(b"[{]}"))
_SHORTEST_EXAMPLE = len("[1,0],")


def refuse_crowded(text: bytes, limits: Limits, what: str = "the body") -> None:
    """Parsed, an array takes some 80 bytes however short it is. No body of labelled rows has too many."""
    most = limits.max_json_bytes // _SHORTEST_EXAMPLE + limits.max_json_depth
    if len(text) <= 2 * most or count_openings(text) <= most:
        return
    if (found := count_openings(_STRING.sub(b"", text))) > most:
        raise TooLarge(
            "body_too_large",
            f"{what} has {found:,} arrays and objects, more than the limit of {most:,} "
            f"(one for every {_SHORTEST_EXAMPLE} bytes of NEARPLANE_MAX_JSON_BYTES)",
        )


def count_openings(text: bytes) -> int:
    """No fewer than it has arrays and objects."""
    return text.count(b"[") + text.count(b"{")


def count_at_depth(text: bytes, depth: int) -> int:
    """Of its arrays and objects. The outermost is at depth 1."""
    steps = _steps(text)
    return int(np.count_nonzero((steps.cumsum(dtype=np.int32) == depth) & (steps > 0)))


def _steps(text: bytes) -> NDArray[np.int8]:
    """1 for each bracket that opens, and −1 for each that closes."""
    return np.frombuffer(_STRING.sub(b"", text).translate(_AS_STEPS, _NO_BRACKET), np.int8)


def parse_json(text: bytes, limits: Limits, what: str = "the body") -> Any:
    """NaN and Infinity pass here, so that their refusal can name a row and a column."""
    refuse_crowded(text, limits, what)
    if count_openings(text) > limits.max_json_depth:
        depth = int(_steps(text).cumsum(dtype=np.int32).max(initial=0))
        if excess := limits.excess("max_json_depth", depth):
            raise InvalidInput("too_deep", f"{what} nests {depth:,} levels deep, {excess}")
    try:
        return pydantic_core.from_json(text.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=True)
    except ValueError as error:
        raise Unreadable("invalid_json", f"{what} is not valid JSON: {error}") from None
