"""What a search tries at each effort. Each candidate suits a kind of data that the others don't."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from nearplane.params import MOST_LANDMARKS, AutoParams, Effort, FlatsParams, Scaling, ViewName
from nearplane.training.views import KINDS, MOST_EXACT_ROWS

Shape = Literal["table", "curve", "categories"]
"""What the columns are: numbers that each stand alone, numbers along a curve such as a spectrum, or no numbers."""

_MOST_UNITS = 2000
_MOST_UNITS_PER_CLASS = 200
_FEWEST_ROWS_PER_UNIT = 4
_FEWEST_LANDMARKS = 64
_FEW_ROWS = 400
_PRICE = 2e-6
"""In Brier score, for each vector of a class's flats."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Settings of flats. `density` is the number of units for a class of 64 rows; `steps` are for up to 1,000 rows."""

    scaling: Scaling = "standard"
    whitening: float = 0.0
    density: float = 0.0
    dimension: int = 0
    softness: float = 1.0
    steps: int = 0
    penalty: float = 2.0
    noise: float = 0.2
    margin: float = 2.0


SEARCHED = (vars(Candidate()).keys() & FlatsParams.model_fields.keys()) | {"units_per_class", "refine_steps"}

_FLATS = {
    # A few flats of high dimension follow classes that bend.
    "curved": Candidate(whitening=0.6, density=2, dimension=16, softness=2, steps=25, margin=3),
    "curved_unrefined": Candidate(density=2, dimension=8),
    "curved_few_rows": Candidate(density=2, dimension=8, steps=8),
    # Whitening finds the small differences beside a large common drift.
    "correlated": Candidate(whitening=0.99, dimension=6, steps=25, penalty=0.1),
    # Ranks tame counts and long tails.
    "skewed": Candidate(
        scaling="quantile", whitening=0.3, density=0.7, dimension=20, softness=3, steps=35, noise=0.4, margin=8
    ),
    # A point for each class is nearly a linear rule, which noisy labels and few rows allow.
    "points": Candidate(whitening=0.3, steps=15, penalty=1, noise=0.4, margin=1),
    "points_unrefined": Candidate(whitening=0.6),
}

_LEVELS: list[tuple[list[str], float]] = [
    (["curved_unrefined"], 0),
    (["curved_few_rows", "correlated", "points_unrefined"], 10),
    (["curved_few_rows", "correlated", "points", "curved", "skewed"], math.inf),
]
"""The flats that are tried, and their most steps. Few rows can't tell many apart, nor gain from long refinement."""

RESERVES = ("correlated", "line", "ramps_line", "slopes_line")
"""These are quick to fit and gain much from more rows, so a sample alone doesn't rule them out."""

_FAST_VIEWS = {"line", "landmarks", "ramps_line", "weighted_landmarks", "slopes_line", "slopes_landmarks"}


def count_folds(params: AutoParams, rows: int) -> int:
    """Gives how many folds a search of so many rows takes. Only few rows gain from five."""
    return 5 if rows <= {"fast": 0, "normal": _FEW_ROWS, "thorough": math.inf}[params.effort] else 3


def head_start(name: str, rows: int, flats: FlatsParams | None = None) -> float:
    """Gives what comes off each row's Brier score in a choice.

    Among few rows the plain candidate is safer, and of flats that do equally well the smallest answer fastest.
    """
    caution = max(1 / rows - 1 / MOST_EXACT_ROWS, 0)
    if flats is None:
        return -2 * caution * (name.startswith("ramps") + ("weighted" in name))
    return 4 * caution * (name in ("curved_few_rows", "curved_unrefined")) - _PRICE * flats.units_per_class * (
        flats.dimension + 1
    )


def first_picks(shape: Shape, rows: int) -> float:
    """Gives how many picks the flats have before views are selected, of which a hundred rows can tell little.

    Spectra are the exception, since their views so often beat the flats by far.
    """
    return 1 + 6 * (shape != "curve") * min(1, 100 / rows) ** 2


def list_flats(params: AutoParams, shape: Shape, rows: int) -> tuple[list[str], float]:
    """Gives the names of the flats to try, and their most steps.

    Among few rows the views do most of a blend's work, so its flats get one effort less.
    """
    alone = params.views == 1 or rows > MOST_EXACT_ROWS
    names, most_steps = _LEVELS[min(get_args(Effort).index(params.effort) + alone, len(_LEVELS) - 1)]
    if not alone and params.effort == "normal" and (shape == "curve" or rows > _FEW_ROWS):
        # Refining the plain flats gains nothing here, and is a fifth of the time.
        names = ["curved_unrefined", *names[1:]]
    return [name for name in names if shape != "curve" or name != "skewed"], most_steps


def size_flats(
    name: str, params: AutoParams, most_steps: float, most_units: float, classes: int, rows: int
) -> FlatsParams:
    """Gives a candidate's settings for so many rows, of which more get more units and fewer, longer steps.

    What the user gave stands.
    """
    candidate = _FLATS[name]
    units = round(candidate.density * math.sqrt(min(rows, 64_000) / classes / 64))
    most = min(_MOST_UNITS_PER_CLASS, min(most_units, _MOST_UNITS, rows / _FEWEST_ROWS_PER_UNIT) / classes)
    settings = {field: value for field, value in vars(candidate).items() if field in SEARCHED} | {
        "units_per_class": 1 if params.subclass else max(1, int(min(units, most))),
        "refine_steps": round(min(candidate.steps, most_steps) * max(min(1, 1000 / rows) ** 0.3, 0.4)),
    }
    if params.softness == 0:
        # Nothing holds a plain flat back, so it needs a lower dimension.
        settings |= {"dimension": candidate.dimension // 4, "refine_steps": 0}
    return FlatsParams.model_validate(settings | params.given())


def list_views(params: AutoParams, shape: Shape) -> list[ViewName]:
    """Gives the views to try, in the order of KINDS. Ramps and weights suit a table, and slopes a curve."""
    if params.views == 1 or params.view_weights is not None:
        return [name for name in KINDS if name in (params.view_weights or ())]
    unsuited = {"table": ["slopes"], "curve": ["ramps"], "categories": ["slopes", "ramps"]}[shape]
    if shape == "curve" and params.effort != "thorough":
        unsuited += ["weighted", "reweighted", "slopes_weighted"]
    suited = [name for name in KINDS if not name.startswith(tuple(unsuited))]
    return [name for name in suited if params.effort != "fast" or name in _FAST_VIEWS]


def list_landmarks(params: AutoParams, rows: int) -> list[int]:
    """Gives the numbers of landmarks to try, which double. Any that is given is among them."""
    most = min(MOST_LANDMARKS, max(512, rows)) // (2 if params.effort == "fast" else 1)
    counts = {_FEWEST_LANDMARKS << power for power in range((most // _FEWEST_LANDMARKS).bit_length())}
    counts = {count for count in counts if count < 2 * rows}
    return sorted(counts | {params.landmarks or _FEWEST_LANDMARKS})
