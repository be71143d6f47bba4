"""The short way from a request to a model's rows, for the usual case: every value is an ordinary number.

It refuses nothing. Whatever it doesn't take goes to the general reader, which words every error and warning.
"""

import re
import struct
import sys
from collections.abc import Callable
from functools import lru_cache
from itertools import starmap
from typing import Any

import msgspec
import numpy as np

from nearplane.data import LARGEST_VALUE, Floats
from nearplane_service.tables.signature import Signature

# It has no wheels for later versions.
if sys.version_info < (3, 14):
    import simdjson


class _Body(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: list[tuple[float, ...] | dict[str, float]]


_DECODER = msgspec.json.Decoder(_Body)
_OF_ARRAYS = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[\s*\[')


@lru_cache(256)
def _packer(width: int) -> Callable[..., bytes]:
    """Twice as fast as np.array, and it checks each row's width on the way."""
    return struct.Struct(f"{width}d").pack


class PlainReader:
    def __init__(self, signature: Signature) -> None:
        self._names = [feature.name for feature in signature.features]
        self._numeric = signature.takes_any_number

    def pack_json(self, body: bytes, most_columns: int) -> list[bytes] | None:
        """Each row as the bytes of its numbers."""
        if not self._numeric or len(self._names) > most_columns:
            return None
        pack = _packer(len(self._names))
        try:
            rows = _DECODER.decode(body).rows
            if type(rows[0]) is tuple:
                return list(starmap(pack, rows))
            if len(set().union(*rows)) > most_columns:
                return None
            return [pack(*map(row.__getitem__, self._names)) for row in rows]  # type: ignore[arg-type]
        except (ValueError, LookupError, TypeError, RecursionError, struct.error):
            return None

    def join(self, packed: list[bytes]) -> Floats | None:
        values = np.frombuffer(b"".join(packed)).reshape(-1, len(self._names))
        return values if _is_ordinary(values) else None

    def read_json(self, body: bytes, most_columns: int) -> Floats | None:
        if sys.version_info < (3, 14) and _OF_ARRAYS.match(body):
            values = _read_matrix(body, len(self._names)) if self._numeric else None
            return values if values is not None and self.takes(values, most_columns) else None
        packed = self.pack_json(body, most_columns)
        return None if packed is None else self.join(packed)

    def takes(self, values: Floats, most_columns: int) -> bool:
        """Whether (rows, features) can go to the model as they are."""
        return self._numeric and len(self._names) <= most_columns and _is_ordinary(values)


def _read_matrix(body: bytes, width: int) -> Floats | None:
    """Rows that are arrays, in a third of the time, as no number becomes a Python object."""
    if sys.version_info >= (3, 14):
        return None
    try:
        content: Any = simdjson.Parser().parse(body)
        rows = content["rows"]
        # as_buffer flattens any nesting, which only the number of brackets gives away.
        brackets = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
        if len(content) != 1 or brackets != len(rows) + 1 or set(map(len, rows)) != {width}:
            return None
        return np.frombuffer(rows.as_buffer(of_type="d")).reshape(-1, width)
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        return None


def _is_ordinary(values: Floats) -> bool:
    """The cheapest test that no value is too large, infinite or NaN."""
    return bool(np.vdot(values, values) < LARGEST_VALUE**2)
