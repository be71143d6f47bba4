"""Arrow's columns as one array of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nearplane.data import Floats


def as_matrix(columns: Sequence[Any]) -> Floats:
    """(rows, columns), with NaN for null. A column's own `to_numpy` would import pandas, wherever that is installed."""
    batch = pa.RecordBatch.from_arrays(
        [column.cast(pa.float64(), safe=False) for column in columns], [""] * len(columns)
    )
    return np.asarray(batch.to_tensor(null_to_nan=True))
