"""The short way from a request to a model's rows, for the usual case: every value is an ordinary number.

It refuses nothing. Whatever it doesn't take goes to the general reader, which words every error and warning.
"""

import struct
from itertools import starmap

import msgspec
import numpy as np

from nearplane.data import LARGEST_VALUE, Floats
from nearplane_service.tables.layout import Layout


class _Body(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: list[tuple[float, ...] | dict[str, float]]


_DECODER = msgspec.json.Decoder(_Body)


class PlainReader:
    def __init__(self, layout: Layout) -> None:
        self._names = [feature.name for feature in layout.features]
        self._numeric = all(feature.categories is None for feature in layout.features)
        self._format = f"{len(self._names)}d"

    def read_json(self, body: bytes, most_columns: int) -> Floats | None:
        if not self._numeric:
            return None
        # Twice as fast as np.array, and it checks each row's width on the way.
        pack = struct.Struct(self._format).pack
        try:
            rows = _DECODER.decode(body).rows
            if rows and isinstance(rows[0], dict):
                if len(set().union(*rows)) > most_columns:
                    return None
                packed = [pack(*map(row.__getitem__, self._names)) for row in rows]  # type: ignore[arg-type]
            else:
                packed = list(starmap(pack, rows))
        except (ValueError, LookupError, TypeError, struct.error):
            return None
        values = np.frombuffer(b"".join(packed)).reshape(-1, len(self._names))
        return values if self.takes(values, most_columns) else None

    def takes(self, values: Floats, most_columns: int) -> bool:
        """Whether (rows, columns) can go to the model as they are."""
        return (
            self._numeric
            and len(values) > 0
            and values.shape[1] == len(self._names) <= most_columns
            # The cheapest test that no value is too large, infinite or NaN.
            and bool(np.vdot(values, values) < LARGEST_VALUE**2)
        )
