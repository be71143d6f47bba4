"""A baseline as named arrays, for a model's file."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Floats
from nearplane.drift.baseline import DriftBaseline, Pattern, Shares, find_owners
from nearplane.preprocessing import Encoding

_MOST_ROWS = 1e12


class ReadFloats(Protocol):
    def __call__(self, name: str, /, *shape: int | None) -> Floats: ...


Require = Callable[[bool | np.bool_, str], None]


def write_baseline(baseline: DriftBaseline) -> dict[str, NDArray[Any]]:
    pattern = baseline.pattern
    arrays = {
        "moments": np.array([baseline.means, baseline.deviations]),
        "scaling": np.array([pattern.center, pattern.factor]),
        "axes": pattern.axes,
        "deviations": pattern.deviations,
        "directions": pattern.directions,
        "residual_moments": baseline.residual_moments,
    }
    kinds = {"column": baseline.column_shares, "pattern": baseline.pattern_shares, "residual": baseline.residual_shares}
    for name, shares in kinds.items():
        arrays[f"{name}_shares"] = np.array([shares.columns, shares.cuts, shares.above, shares.kinship])
        arrays[f"{name}_counts"] = np.array([shares.rows, shares.group_size, shares.copies])
    arrays["repeats"] = np.array([baseline.repeats_are_natural, baseline.group_size], dtype=np.float64)
    return {f"drift_{name}": array for name, array in arrays.items()}


def read_baseline(read: ReadFloats, require: Require, encoding: Encoding) -> DriftBaseline:
    """`read` and `require` refuse the file."""

    def read_shares(name: str, width: int) -> Shares:
        columns, cuts, above, kinship = table = read(f"drift_{name}_shares", 4, None)
        counts = read(f"drift_{name}_counts", 3)
        in_range = ((columns >= 0) & (columns < width)).all() and ((table[2:] >= 0) & (table[2:] <= 1)).all()
        require(0 < len(columns) <= 16 * width and in_range, f"drift_{name}_shares has a value out of range")
        require(((counts >= 1) & (counts <= _MOST_ROWS)).all(), f"drift_{name}_counts has a value out of range")
        return Shares(columns.astype(np.intp), cuts, above, kinship, *counts.tolist())

    watched, width = len(find_owners(encoding)), encoding.width
    means, deviations = read("drift_moments", 2, watched)
    center, factor = read("drift_scaling", 2, width)
    along = read("drift_deviations", None)
    require(len(along) > 0 and (along > 0).all(), "drift_deviations must be one or more positive values")
    axes, directions = read("drift_axes", len(along), width), read("drift_directions", None, width)
    require(len(axes) + len(directions) <= 100, "drift_axes and drift_directions are too many")
    pattern_shares = read_shares("pattern", 2 + len(directions) + len(axes))
    pattern, (natural, size) = Pattern(center, factor, axes, along, directions), read("drift_repeats", 2).tolist()
    require(size >= 1, "drift_repeats has a value out of range")
    columns = means, deviations, read_shares("column", watched)
    residuals = read_shares("residual", width), read("drift_residual_moments", 2, width)
    return DriftBaseline(*columns, pattern, pattern_shares, *residuals, natural > 0, size)
