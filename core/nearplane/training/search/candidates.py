"""The settings that `auto` tries. Each suits a kind of data that the others don't."""

import math
from dataclasses import dataclass

from nearplane.params import AutoParams, Effort, FlatsParams, Scaling

SEARCHED = {
    "scaling",
    "whitening",
    "units_per_class",
    "dimension",
    "softness",
    "refine_steps",
    "penalty",
    "noise",
    "margin",
}

_MOST_UNITS = 2000
_MOST_UNITS_PER_CLASS = 200
_FEWEST_ROWS_PER_UNIT = 4


@dataclass(frozen=True)
class _Shape:
    """`density` is the number of units for a class of 64 rows, and `steps` those for up to 1,000 rows in all."""

    scaling: Scaling
    whitening: float
    density: float
    dimension: int
    softness: float
    steps: int
    penalty: float
    noise: float
    margin: float


_FAST = (
    _Shape("standard", 0.5, 1.5, 12, 2, 10, 1, 0.2, 2),
    _Shape("standard", 0.99, 0, 6, 1, 10, 0.1, 0.2, 2),
    _Shape("quantile", 0.3, 0.7, 12, 3, 10, 2, 0.4, 4),
)
_NORMAL = (
    # Few rows: the start, hardly moved.
    _Shape("standard", 0, 2, 8, 1, 8, 2, 0.2, 2),
    # Curved classes: a few flats of high dimension.
    _Shape("standard", 0.6, 2, 16, 2, 25, 2, 0.2, 3),
    # Skewed columns, counts and categories.
    _Shape("quantile", 0.3, 0.7, 20, 3, 35, 2, 0.4, 8),
    _Shape("quantile", 0.99, 0, 16, 1, 25, 1, 0.4, 1.5),
    # Strongly correlated columns, such as spectra.
    _Shape("standard", 0.99, 0, 6, 1, 25, 0.1, 0.2, 2),
    _Shape("standard", 0.999, 2, 3, 1, 35, 0.1, 0.7, 1.5),
    # Noisy labels: a point for each class, and so nearly a linear rule.
    _Shape("standard", 0.3, 0, 0, 1, 15, 1, 0.4, 1),
    # Ragged boundaries: many small units.
    _Shape("quantile", 0.3, 16, 2, 1, 35, 0.5, 0.2, 1),
    # Columns that share one unit of measurement, such as pixels.
    _Shape("none", 0, 4, 10, 1, 25, 0.5, 0.7, 1.5),
)
_THOROUGH = (
    *_NORMAL,
    _Shape("standard", 0.999, 16, 2, 1, 50, 1, 0.4, 1),
    _Shape("standard", 0.3, 0, 2, 1, 50, 0.1, 0, 1),
    _Shape("quantile", 0, 4, 10, 1, 30, 0.3, 0.2, 2),
    _Shape("none", 0.3, 8, 4, 1, 30, 0.3, 1, 2),
    _Shape("standard", 0, 4, 16, 0.3, 25, 0.1, 0.4, 4),
    _Shape("standard", 0, 3, 5, 1, 0, 2, 0.3, 1.5),
    _Shape("quantile", 0.3, 0, 0, 1, 30, 0.3, 0, 1),
)
_SHAPES: dict[Effort, tuple[_Shape, ...]] = {"fast": _FAST, "normal": _NORMAL, "thorough": _THOROUGH}


def list_candidates(params: AutoParams, rows: int, classes: int, most_units: float) -> list[FlatsParams]:
    """One for each shape, the safest first. What the user gave stands, so some may be alike.

    More rows get more units, and fewer steps, since each step then holds more updates.
    """
    given = params.model_dump(exclude={"effort"}, exclude_none=True)
    most = min(_MOST_UNITS_PER_CLASS, min(most_units, _MOST_UNITS) / classes, rows / classes / _FEWEST_ROWS_PER_UNIT)
    pace = max(min(1, 1000 / rows) ** 0.3, 0.4)
    candidates = []
    for shape in _SHAPES[params.effort]:
        units = round(shape.density * math.sqrt(min(rows, 64_000) / classes / 64))
        settings = {
            "scaling": shape.scaling,
            "whitening": shape.whitening,
            "units_per_class": 1 if params.subclass else max(1, int(min(units, most))),
            # Nothing holds a plain flat back, so it needs a lower dimension.
            "dimension": shape.dimension // 4 if params.softness == 0 else shape.dimension,
            "softness": shape.softness,
            "refine_steps": 0 if params.softness == 0 else round(shape.steps * pace),
            "penalty": shape.penalty,
            "noise": shape.noise,
            "margin": shape.margin,
        }
        candidates.append(FlatsParams.model_validate(settings | given))
    return candidates
