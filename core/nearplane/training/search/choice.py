"""The search that `auto` and `blend` share: flats race, views are scored, and the best are pooled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.checks import outline_chain
from nearplane.data import Floats, Indices, LabelledRows
from nearplane.model import LARGEST_DISTANCE
from nearplane.params import AutoParams, BlendParams, Effort, FlatsParams, Method, ViewName
from nearplane.sampling import at_most, rank_within_classes
from nearplane.training.columns import is_curve
from nearplane.training.crew import Crew
from nearplane.training.numerics.landmarks import MOST_LANDMARKS
from nearplane.training.progress import Stage
from nearplane.training.scaling import fit_encoding
from nearplane.training.search.candidates import SEARCHED, Shape, list_flats, list_views
from nearplane.training.search.pool import Entry, Pool
from nearplane.training.search.race import Plan, race
from nearplane.training.search.trials import Fold
from nearplane.training.validation.folds import FOLDS, Scored, deal_folds, split_folds
from nearplane.training.views import KINDS, fit_view, score_view, score_views
from nearplane.views import View

_BLEND = partial(Plan, most_rows=MOST_LANDMARKS, deals=1, enough_rows=MOST_LANDMARKS)
_PLANS: dict[tuple[Method, Effort], Plan] = {
    ("auto", "fast"): Plan(most_rows=1500, folds=5, deals=1, enough_rows=300, patience=1.0, halving_rows=150),
    ("auto", "normal"): Plan(most_rows=5000, folds=5, deals=2, enough_rows=800, patience=1.0, halving_rows=200),
    ("auto", "thorough"): Plan(most_rows=30_000, folds=5, deals=4, enough_rows=10_000, patience=2.5, halving_rows=1500),
    ("blend", "fast"): _BLEND(folds=3, patience=0.5, halving_rows=150),
    ("blend", "normal"): _BLEND(folds=5, patience=1.5, halving_rows=300),
    ("blend", "thorough"): _BLEND(folds=5, patience=2.5, halving_rows=1500),
}
_VIEW_FOLDS = 15
"""A view's folds need no fits of their own, so it can afford small ones."""

_MOST_FITTED, _MOST_SCORED = 100_000, 30_000
"""Of the rows outside and inside a spared fold."""


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen flats and views. `tried` has a line for each candidate, and `about` the facts of the search.

    `held_out` are the choice's scores, and `fair` those of a choice made without the rows scored. A search on a sample
    has neither, until it is confirmed on the fold that it `spared`. It keeps the views `fitted` for that.
    """

    flats: FlatsParams
    views: Mapping[ViewName, float]
    about: dict[str, Any]
    tried: list[dict[str, Any]] = field(default_factory=list)
    held_out: Scored | None = None
    fair: Scored | None = None
    spared: Indices | None = None
    fitted: Mapping[ViewName, View] = field(default_factory=dict)

    @property
    def report(self) -> dict[str, Any]:
        lines = [line | {"chosen": line.get("chosen", line["name"] in self.views)} for line in self.tried]
        return self.about | {"candidates": lines}


def choose(
    data: LabelledRows,
    params: AutoParams | BlendParams,
    bundles: Indices,
    seed: int,
    most_units: float,
    crew: Crew,
    stage: Stage,
) -> Choice:
    plan, random = _PLANS[params.method, params.effort], np.random.default_rng([seed, 1])
    rows, spared = len(data.rows), None
    if rows > plan.most_rows:
        sample, spared = _sample(data.targets, bundles, plan.most_rows, random)
        data, bundles = data.take(sample), bundles[sample]
    folds = plan.deal(data.targets, bundles, random)
    about = {"effort": params.effort, "rows": len(data.rows), "folds": len(folds), "criterion": "brier_score"}
    encoding = fit_encoding(data, params)
    numbers = encoding.apply(data.rows)[:, : encoding.numeric_width]
    unbroken = outline_chain(data, params).layout.bounds == (
        0,
        encoding.numeric_width + (params.row_transform == "derivative"),
    )
    shape: Shape = "curve" if unbroken and is_curve(numbers) else "table" if numbers.size else "categories"
    classes = len(np.unique(data.targets))
    candidates = list_flats(params, shape, encoding, rows, classes, most_units)
    given = params.view_weights if isinstance(params, BlendParams) else {}

    samples = len(np.unique(bundles))
    names = list_views(params, shape, samples) if folds else []
    # A fold of one group would tilt the rest against its own class.
    fine = deal_folds(data.targets, bundles, random, min(_VIEW_FOLDS, max(FOLDS, samples // 2)))
    scoring = [
        crew.start(
            partial(score_views, [n for n in names if KINDS[n].prepare is way], given or (), data, encoding, fine)
        )
        for way in dict.fromkeys(KINDS[name].prepare for name in names)
    ]
    sized = {name: size(len(data.rows)) for name, size in candidates.items()}
    flats = race(data, sized, folds, plan, seed, crew, stage.between(0, 0.7 if names else 1))
    finalists = {name: entry for name, entry in flats.items() if entry.folds == len(folds)}
    if not finalists:
        return Choice(FlatsParams(**params.given()), given or {}, about)
    positions = np.concatenate(folds)
    scores = {name: values for result in reversed(scoring) for name, values in result().items()}
    views = {n: Entry.judge(Scored(data, positions, scores[n][positions]), len(fine), n) for n in names if n in scores}

    pool = Pool(finalists, views, params.views - 1 if isinstance(params, BlendParams) else 0, given)
    best, weights = pool.choose()
    tried = [
        {"name": name, "params": sized[name].model_dump(include=SEARCHED), **entry.summarize(), "chosen": name == best}
        for name, entry in flats.items()
    ] + [{"name": name, "params": {}, **entry.summarize()} for name, entry in views.items()]
    if rows > plan.most_rows:
        return Choice(candidates[best](rows), weights, about, tried, spared=spared)
    return Choice(sized[best], weights, about, tried, pool.score(best, weights), pool.score_fairly(folds))


def confirm(data: LabelledRows, choice: Choice, weigh: bool, seed: int, crew: Crew, stage: Stage) -> Choice:
    """Score the choice on the fold that it spared, and `weigh` its views again, as more rows help some the most."""
    assert choice.spared is not None
    held = np.sort(at_most(choice.spared, _MOST_SCORED))
    rest = data.take(np.sort(at_most(np.delete(np.arange(len(data.rows)), choice.spared), _MOST_FITTED)))

    encoding, fitted = fit_encoding(rest, choice.flats), {}

    def score(name: ViewName) -> Floats:
        fitted[name] = fit_view(name, rest, encoding, seed)
        return score_view(fitted[name], encoding, data.rows[held])

    scoring = {name: crew.start(partial(score, name)) for name in choice.views}
    flats = Fold(rest, data.rows[held], seed).score(choice.flats, stage)
    scores = {name: scoring[name]() for name in reversed(scoring)}
    choice = replace(choice, fitted=fitted)
    if flats is None or not all(values.min() > -(LARGEST_DISTANCE**2) for values in scores.values()):
        return choice
    views = {name: Entry.judge(Scored(data, held, scores[name]), 1) for name in choice.views}
    pool = Pool({"": Entry.judge(Scored(data, held, flats), 1)}, views, len(views), None if weigh else choice.views)
    weights = pool.choose()[1]
    return replace(choice, views=weights, held_out=pool.score("", weights), fair=pool.score_fairly([held]))


def search_share(params: AutoParams | BlendParams, rows: int) -> float:
    """About what share of a training's time the search takes, from the rows that it and the later fits go through."""
    plan = _PLANS[params.method, params.effort]
    if rows <= plan.most_rows:
        return 0.85
    searched = plan.most_rows * {"fast": 3, "normal": 10, "thorough": 50}[params.effort]
    return min(0.8, searched / (searched + 2 * min(rows, 100_000) + rows / 5))


def _sample(
    targets: Indices, bundles: Indices, most: int, random: np.random.Generator
) -> tuple[Indices, Indices | None]:
    """Rows to search on, with enough of each small class, and a fold that they have no part in."""
    folds = split_folds(targets, bundles, random, 5)
    spared = folds[0] if folds else None
    order = random.permutation(np.delete(np.arange(len(targets)), [] if spared is None else spared))
    order, ranks = rank_within_classes(order, targets)
    quotas = np.maximum(np.bincount(targets[order]) * (most / len(order)), 10)
    return np.sort(order[ranks < quotas[targets[order]]]), spared
