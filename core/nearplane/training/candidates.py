"""What a search tries. Each candidate suits a kind of data that the others don't."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from nearplane.encoding import Encoding
from nearplane.params import LINE, AutoParams, BlendParams, Effort, FlatsParams, FlatsScaling, RowTransform, ViewName
from nearplane.training.ridge import MOST_LANDMARKS
from nearplane.training.scaling import slope_window
from nearplane.training.views import KINDS

Shape = Literal["table", "curve", "categories"]
"""What the columns are: numbers that each stand alone, numbers along a curve such as a spectrum, or no numbers."""

SEARCHED = set(AutoParams.model_fields) - {
    "effort",
    "restarts",
    "subclass",
    "sigma",
    "readout",
    "class_weight",
    "preprocess",
}

_MOST_UNITS = 2000
_MOST_UNITS_PER_CLASS = 200
_FEWEST_ROWS_PER_UNIT = 4
_COLUMNS: tuple[Shape, ...] = ("table", "categories")


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Settings of flats. `density` is the number of units for a class of 64 rows; `steps` are for up to 1,000 rows."""

    suits: tuple[Shape, ...] = get_args(Shape)
    row_transform: RowTransform = "none"
    slopes: bool = False
    scaling: FlatsScaling = "standard"
    line: bool = False
    whitening: float = 0.0
    density: float = 0.0
    dimension: int = 0
    softness: float = 1.0
    steps: int = 0
    penalty: float = 2.0
    noise: float = 0.2
    margin: float = 2.0


_CURVED = Candidate(whitening=0.6, density=2, dimension=16, softness=2, steps=25, margin=3)
_CORRELATED = Candidate(whitening=0.99, dimension=6, steps=25, penalty=0.1)
_SKEWED = Candidate(
    suits=_COLUMNS,
    scaling="quantile",
    whitening=0.3,
    density=0.7,
    dimension=20,
    softness=3,
    steps=35,
    noise=0.4,
    margin=8,
)
_RAGGED = Candidate(scaling="quantile", whitening=0.3, density=16, dimension=2, steps=35, penalty=0.5, margin=1)
_TABLE, _CURVE = partial(replace, suits=("table",)), partial(replace, suits=("curve",), row_transform="snv")

FLATS = {
    # A few flats of high dimension follow classes that bend.
    "curved": _CURVED,
    "curved_unrefined": Candidate(density=2, dimension=8),
    "curved_few_rows": Candidate(density=2, dimension=8, steps=8),
    "curved_weighted": _TABLE(_CURVED, scaling="weighted"),
    "curved_slopes": _CURVE(_CURVED, slopes=True),
    # Whitening finds the small differences beside a large common drift.
    "correlated": _CORRELATED,
    "correlated_clusters": replace(
        _CORRELATED, whitening=0.999, density=2, dimension=3, steps=35, noise=0.7, margin=1.5
    ),
    "correlated_slopes": _CURVE(_CORRELATED, slopes=True),
    # Ranks tame counts and long tails.
    "skewed": _SKEWED,
    "skewed_correlated": replace(_CORRELATED, scaling="quantile", dimension=16, penalty=1, noise=0.4, margin=1.5),
    "skewed_weighted": _TABLE(_SKEWED, scaling="weighted_quantile"),
    # Where thresholds decide, a learnt bend opens a gap at each.
    "thresholds": _TABLE(_SKEWED, scaling="bent", whitening=0),
    # Many small units follow ragged boundaries.
    "ragged": _RAGGED,
    "ragged_thresholds": _TABLE(_RAGGED, scaling="bent", whitening=0),
    # Columns that share a unit of measurement, such as pixels, need no scaling.
    "same_scale": Candidate(scaling="none", density=4, dimension=10, steps=25, penalty=0.5, noise=0.7, margin=1.5),
    # A point for each class is nearly a linear rule, which noisy labels and few rows allow.
    "points": Candidate(suits=_COLUMNS, whitening=0.3, steps=15, penalty=1, noise=0.4, margin=1),
    "points_line": Candidate(line=True),
    "points_bent": _TABLE(Candidate(line=True, scaling="bent")),
    "points_snv": _CURVE(Candidate(line=True)),
    "points_slopes": _CURVE(Candidate(line=True, slopes=True)),
}

_QUICK = ["curved", "correlated", "skewed"]
_FAST = [*_QUICK, "thresholds", "correlated_slopes", "points_line", "points_slopes"]
_NORMAL = [*_FAST, "curved_few_rows", "curved_slopes", "points"]
_MANY_ROWS = [*_NORMAL, "correlated_clusters", "skewed_weighted", "ragged", "same_scale"]


def _shortlist(params: AutoParams | BlendParams, rows: int) -> tuple[list[str], float]:
    """The candidates, and their most steps. Few rows can't tell many apart, and gain little from a long refinement.

    While every row can be a landmark, a blend's views do most of its work, so its flats get one effort less.
    """
    level = get_args(Effort).index(params.effort)
    if isinstance(params, BlendParams) and params.views > 1 and rows <= MOST_LANDMARKS:
        return [(["curved_unrefined"], 0), ([*_QUICK, "curved_few_rows", "points"], 10), (_NORMAL, 20)][level]
    return [(_FAST, 10), (_NORMAL, 20) if rows < 1500 else (_MANY_ROWS, math.inf), (list(FLATS), math.inf)][level]


def head_start(name: str) -> float:
    """Off the sum of all rows' Brier scores, so that it fades as rows grow: among few, the plain candidate is safer.

    At these sizes it costs no accuracy on the benchmark's field. Twice the head start would.
    """
    if name in KINDS:
        return -2.0 * (name.startswith("ramps") + ("weighted" in name))
    return 4.0 if name == "curved_few_rows" else 0.0


def list_flats(
    params: AutoParams | BlendParams, shape: Shape, encoding: Encoding, rows: int, classes: int, most_units: float
) -> dict[str, Callable[[int], FlatsParams]]:
    """Each candidate's settings for any number of these rows. What the user gave stands, and none is listed twice."""
    given, (names, most_steps) = params.given(), _shortlist(params, rows)
    if isinstance(params, BlendParams) or params.scaling == "none":
        given = {"line": False, "slope_window": 0, "row_transform": "none"} | given
    if given.keys() & LINE.keys():
        given = {"line": False} | given
    if not encoding.used[encoding.numeric].all():
        # A row transform would give constant columns a say, and rows could no longer leave them out.
        given = {"row_transform": "none"} | given

    def settle(candidate: Candidate, rows: int) -> FlatsParams:
        """More rows get more units, and fewer steps, since each step then holds more updates."""
        units = round(candidate.density * math.sqrt(min(rows, 64_000) / classes / 64))
        most = min(_MOST_UNITS_PER_CLASS, min(most_units, _MOST_UNITS, rows / _FEWEST_ROWS_PER_UNIT) / classes)
        pace = max(min(1, 1000 / rows) ** 0.3, 0.4)
        settings = {name: value for name, value in vars(candidate).items() if name in SEARCHED} | {
            "slope_window": slope_window(encoding.numeric_width) if candidate.slopes else 0,
            "units_per_class": 1 if params.subclass else max(1, int(min(units, most))),
            "refine_steps": round(min(candidate.steps, most_steps) * pace),
        }
        if params.softness == 0:
            # Nothing holds a plain flat back, so it needs a lower dimension.
            settings |= {"dimension": candidate.dimension // 4, "refine_steps": 0}
        return FlatsParams.model_validate(settings | given)

    listed: dict[str, str] = {}
    for name in names:
        if shape in FLATS[name].suits and given.get("line", FLATS[name].line) == FLATS[name].line:
            listed.setdefault(settle(FLATS[name], 1000).model_dump_json(), name)
    return {name: partial(settle, FLATS[name]) for name in listed.values()}


def list_views(params: AutoParams | BlendParams, shape: Shape, samples: int) -> list[ViewName]:
    """The views that a blend tries, in the order of KINDS. Ramps suit a table, and slopes a curve.

    Whether a second weighing is scored turns on all labels, which would flatter it among few distinct `samples`.
    """
    if isinstance(params, AutoParams) or params.views == 1:
        return []
    if params.view_weights is not None:
        return [name for name in KINDS if name in params.view_weights]
    unsuited = {"table": ("slopes",), "curve": ("ramps",), "categories": ("slopes", "ramps")}[shape]
    most = 0 if params.effort == "fast" else 1 if samples < 300 else 2
    return [name for name, kind in KINDS.items() if not name.startswith(unsuited) and (kind.weighings or 0) <= most]
