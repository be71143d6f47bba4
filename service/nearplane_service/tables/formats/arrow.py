"""Arrow's columns as one array of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearplane.data import Floats


def as_matrix(columns: Sequence[Any]) -> Floats:
    """(rows, columns), with NaN for null. A column's own `to_numpy` would import pandas, wherever that is installed."""
    kind = pa.float64()
    doubles = [column if column.type == kind else column.cast(kind, safe=False) for column in columns]
    return np.asarray(pa.RecordBatch.from_arrays(doubles, [""] * len(columns)).to_tensor(null_to_nan=True))
