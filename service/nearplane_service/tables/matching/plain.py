"""The quick way from JSON to a model's rows, for the usual case: every value is an ordinary number.

It refuses nothing. Whatever it doesn't take goes to the general reader, which words every error and warning.
"""

import re
import struct
import sys
from itertools import starmap
from typing import Any

import msgspec
import numpy as np

from nearplane.data import LARGEST_VALUE, Floats
from nearplane_service.platform.limits import Limits
from nearplane_service.tables.signature import Signature

# It has no wheels for later versions.
if sys.version_info < (3, 14):
    import simdjson


class _Body(msgspec.Struct, gc=False):
    rows: list[tuple[float, ...] | dict[str, float]]


_DECODER = msgspec.json.Decoder(_Body)
_OF_ARRAYS = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[\s*\[')
_MANY_BYTES = 4096


def read_numbers(body: bytes, signature: Signature, limits: Limits) -> Floats | None:
    """Return the (rows, features) of a body's `rows`, if they can go to the model as they are."""
    if not signature.takes_any_number:
        return None
    try:
        if sys.version_info < (3, 14) and len(body) > _MANY_BYTES and _OF_ARRAYS.match(body):
            values = _read_matrix(body, len(signature.features))
        else:
            values = _read_rows(body, signature, limits)
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, struct.error):
        return None
    return values if are_plain(values, signature, limits) else None


def are_plain(values: Floats, signature: Signature, limits: Limits) -> bool:
    """Tell whether (rows, features) can go to the model as they are: none is too large, infinite or NaN."""
    fits = signature.takes_any_number and len(signature.features) <= limits.max_columns
    return fits and bool(np.vdot(values, values) < LARGEST_VALUE**2)


def _read_rows(body: bytes, signature: Signature, limits: Limits) -> Floats:
    rows: Any = _DECODER.decode(body).rows
    if type(rows[0]) is dict:
        if len(set().union(*rows)) > limits.max_columns:
            raise ValueError("too many columns")
        rows = [[row[feature.name] for feature in signature.features] for row in rows]
    # Twice as fast as np.array, and it checks each row's width on the way.
    packed = starmap(struct.Struct(f"{len(signature.features)}d").pack, rows)
    return np.frombuffer(b"".join(packed)).reshape(len(rows), -1)


def _read_matrix(body: bytes, width: int) -> Floats:
    """Read arrays in a third of the time, as no number becomes a Python object."""
    content: Any = simdjson.Parser().parse(body)
    rows = content["rows"]
    # as_buffer flattens any nesting, which only the number of brackets gives away.
    brackets = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
    if len(content) != 1 or brackets != len(rows) + 1 or set(map(len, rows)) != {width}:
        raise ValueError("not a matrix")
    return np.frombuffer(rows.as_buffer(of_type="d")).reshape(-1, width)
