"""Choosing the settings that the user left open: flats by successive halving, and then the views that add to them."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.checks import outline_chain
from nearplane.data import Floats, Indices, LabelledRows, at_most
from nearplane.errors import InvalidInput
from nearplane.format import LARGEST_DISTANCE
from nearplane.model import Model, nearest_scores, pad_scores
from nearplane.params import AutoParams, BlendParams, Effort, FitParams, FlatsParams, Method, ViewName
from nearplane.training.candidates import SEARCHED, Shape, list_flats, list_views
from nearplane.training.coordinates import Coordinates, fit_coordinates, is_mixed
from nearplane.training.ensemble import Ensemble, Entry
from nearplane.training.fit import solve
from nearplane.training.progress import Executor, Stage
from nearplane.training.ridge import MOST_LANDMARKS
from nearplane.training.scaling import fit_encoding, is_curve
from nearplane.training.validation import FEWEST_FOLDS, Scored, deal_folds, sample_classes, score_rows, split_folds
from nearplane.training.views import KINDS, score_view, score_views

_FEWEST_TO_JUDGE = 40
"""No candidate drops out before this many rows were held out."""

_VIEW_FOLDS = 15
"""A view's folds need no fits of their own, so it can afford small ones."""

_MOST_CONFIRMED = 30_000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Successive halving takes `most_rows`. It ends once `enough_rows` were held out, or after `deals` sets of folds.

    A candidate drops out when it trails by `patience` standard errors. The field also halves with every
    `halving_rows` that were held out.
    """

    most_rows: int
    folds: int
    deals: int
    enough_rows: int
    patience: float
    halving_rows: int

    def deal(self, targets: Indices, groups: Indices, random: np.random.Generator) -> list[Indices]:
        folds: list[Indices] = []
        for _ in range(self.deals):
            folds += split_folds(targets, groups, random, self.folds) or split_folds(
                targets, groups, random, FEWEST_FOLDS
            )
        return folds[: 1 + int(np.searchsorted(np.cumsum([len(held) for held in folds]), self.enough_rows))]


_BLEND = partial(Plan, most_rows=MOST_LANDMARKS, deals=1, enough_rows=MOST_LANDMARKS)
_PLANS: dict[tuple[Method, Effort], Plan] = {
    ("auto", "fast"): Plan(most_rows=1500, folds=5, deals=1, enough_rows=300, patience=1.0, halving_rows=150),
    ("auto", "normal"): Plan(most_rows=5000, folds=5, deals=2, enough_rows=800, patience=1.0, halving_rows=200),
    ("auto", "thorough"): Plan(most_rows=30_000, folds=5, deals=4, enough_rows=10_000, patience=2.5, halving_rows=1500),
    ("blend", "fast"): _BLEND(folds=3, patience=0.5, halving_rows=150),
    ("blend", "normal"): _BLEND(folds=5, patience=1.5, halving_rows=300),
    ("blend", "thorough"): _BLEND(folds=5, patience=2.5, halving_rows=1500),
}


def halve_successively(
    data: LabelledRows,
    candidates: Mapping[str, FlatsParams],
    folds: list[Indices],
    plan: Plan,
    seed: int,
    executor: Executor,
    stage: Stage,
) -> dict[str, Entry]:
    """Each candidate's scores, over as many folds as it ran. After the first, folds go in pairs, for two threads."""
    entries: dict[str, Entry] = {}
    scores: dict[str, list[Floats]] = {name: [] for name in candidates}
    running, done = list(candidates), 0
    while running and done < len(folds):
        ahead = folds[done : done + 2] if done else folds[:1]
        trials = [(name, fold) for fold in (Fold(data, held, seed) for held in ahead) for name in running]
        part = stage.between(math.sqrt(done / len(folds)), math.sqrt((done + len(ahead)) / len(folds)))
        results = executor.run(
            partial(fold.score, candidates[name], part.part(index, len(trials)))
            for index, (name, fold) in enumerate(trials)
        )
        done += len(ahead)
        for (name, _), result in zip(trials, results, strict=True):
            scores[name] += [] if result is None else [result]
        running = [name for name in running if len(scores[name]) == done]
        positions = np.concatenate(folds[:done])
        entries |= {
            name: Entry.judge(Scored(data, positions, np.concatenate(scores[name])), done, name) for name in running
        }
        if running and len(positions) >= _FEWEST_TO_JUDGE:
            places = max(2, math.ceil(len(candidates) * 0.5 ** (len(positions) / plan.halving_rows)))
            running = _thin({name: entries[name].standing for name in running}, plan.patience)[:places]
    return entries


def _thin(losses: Mapping[str, Floats], patience: float) -> list[str]:
    """The leader and those close behind, in order."""
    ranked = sorted(losses, key=lambda name: losses[name].mean())
    gaps = {name: losses[name] - losses[ranked[0]] for name in ranked}
    return [name for name, gap in gaps.items() if gap.mean() <= patience * gap.std() / math.sqrt(len(gap))]


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings of the units, and the weight of each view. `about` has the facts of the search, if there was one.

    `scored` are the choice's out-of-fold scores. `cross_fitted` are the logarithms of odds by choices that were made
    without the rows scored. A search that has `sampled` the rows has neither, until it is confirmed.
    """

    settings: FitParams
    views: Mapping[ViewName, float] = field(default_factory=dict)
    about: dict[str, Any] | None = None
    tried: list[dict[str, Any]] = field(default_factory=list)
    scored: Scored | None = None
    cross_fitted: Scored | None = None
    sampled: bool = False

    @property
    def report(self) -> dict[str, Any] | None:
        lines = [line | {"chosen": line.get("chosen", line["name"] in self.views)} for line in self.tried]
        return self.about and self.about | {"candidates": lines}


def search(
    data: LabelledRows,
    params: AutoParams | BlendParams,
    groups: Indices,
    hold_out: Indices,
    seed: int,
    most_units: float,
    executor: Executor,
    stage: Stage,
) -> Choice:
    """Chooses flats and views. Of many rows it takes a sample, in which the `hold_out` has no part."""
    plan, random = _PLANS[params.method, params.effort], np.random.default_rng([seed, 1])
    if (rows := len(data.rows)) > plan.most_rows:
        sample = sample_classes(np.delete(np.arange(rows), hold_out), data.targets, plan.most_rows, 10, random)
        data, groups = data.take(sample), groups[sample]
    folds = plan.deal(data.targets, groups, random)
    about = {"effort": params.effort, "rows": len(data.rows), "folds": len(folds), "criterion": "brier_score"}
    encoding = fit_encoding(data, params)
    numbers = encoding.apply(data.rows)[:, : encoding.numeric_width]
    places, bounds = outline_chain(data, params).layout
    unbroken = bounds == (0, len(places))
    shape: Shape = "curve" if unbroken and is_curve(numbers) else "table" if numbers.size else "categories"
    classes = len(np.unique(data.targets))
    candidates = list_flats(params, shape, encoding, rows, classes, most_units)
    given = params.view_weights if isinstance(params, BlendParams) else {}

    samples = len(np.unique(groups))
    names = list_views(params, shape, samples) if folds else []
    # A fold of one group would tilt the rest against its own class.
    fine = deal_folds(data.targets, groups, random, min(_VIEW_FOLDS, max(FEWEST_FOLDS, samples // 2)))
    scoring = [
        executor.start(
            partial(score_views, [n for n in names if KINDS[n].prepare is way], given or (), data, encoding, fine)
        )
        for way in dict.fromkeys(KINDS[name].prepare for name in names)
    ]
    sized = {name: size(len(data.rows)) for name, size in candidates.items()}
    flats = halve_successively(data, sized, folds, plan, seed, executor, stage.between(0, 0.7 if names else 1))
    finalists = {name: entry for name, entry in flats.items() if entry.folds == len(folds)}
    if not finalists:
        return Choice(FlatsParams(**params.given()), given or {}, about)
    positions = np.concatenate(folds)
    scores = {name: values for result in reversed(scoring) for name, values in result().items()}
    views = {n: Entry.judge(Scored(data, positions, scores[n][positions]), len(fine), n) for n in names if n in scores}

    ensemble = Ensemble(finalists, views, params.views - 1 if isinstance(params, BlendParams) else 0, given)
    best, weights = ensemble.choose()
    tried = [
        {"name": name, "params": sized[name].model_dump(include=SEARCHED), **entry.summarize(), "chosen": name == best}
        for name, entry in flats.items()
    ] + [{"name": name, "params": {}, **entry.summarize()} for name, entry in views.items()]
    if rows > plan.most_rows:
        return Choice(candidates[best](rows), weights, about, tried, sampled=True)
    return Choice(sized[best], weights, about, tried, ensemble.score(best, weights), ensemble.cross_fit(folds))


def confirm(choice: Choice, model: Model, data: LabelledRows, hold_out: Indices, weigh: bool) -> Choice:
    """Scores a choice by its `model` without the hold-out, and may `weigh` its views again on those rows."""
    held = np.sort(at_most(hold_out, _MOST_CONFIRMED))
    try:
        flats = score_rows(replace(model, views=()), data.rows[held])
    except InvalidInput:
        return choice
    scores = [score_view(view, model, data.rows[held]) for view in model.views]
    if not all(values.min() > -(LARGEST_DISTANCE**2) for values in scores):
        return choice
    first, *rest = (Entry.judge(Scored(data, held, values), 1) for values in (flats, *scores))
    views = dict(zip(choice.views, rest, strict=True))
    ensemble = Ensemble({"": first}, views, len(views), None if weigh else choice.views)
    weights = ensemble.choose()[1]
    return replace(choice, views=weights, scored=ensemble.score("", weights), cross_fitted=ensemble.cross_fit([held]))


def search_share(params: AutoParams | BlendParams, rows: int) -> float:
    """About what share of a training's time the search takes, from the rows that it and the later fits go through."""
    plan = _PLANS[params.method, params.effort]
    if rows <= plan.most_rows:
        return 0.85
    searched = plan.most_rows * {"fast": 3, "normal": 10, "thorough": 50}[params.effort]
    return min(0.8, searched / (searched + 2 * min(rows, 100_000) + rows / 5))


class Fold:
    """Scores many settings on one fold, with the work that they have in common done once."""

    def __init__(self, data: LabelledRows, held: Indices, seed: int) -> None:
        self._rest, self._held, self._seed = data.without(held), data.rows[held], seed
        self._coordinates: dict[Hashable, tuple[Coordinates, Floats]] = {}

    def score(self, params: FlatsParams, stage: Stage) -> Floats | None:
        """(held rows, classes) scores under the winner readout, or None if these settings fail here."""
        key = params.scaling, params.row_transform, params.slope_window, is_mixed(params)
        try:
            if key not in self._coordinates:
                coordinates = fit_coordinates(self._rest, params)
                with np.errstate(all="ignore"):
                    self._coordinates[key] = coordinates, coordinates.place(self._held)
            coordinates, held = self._coordinates[key]
            solved = solve(replace(coordinates, rows=coordinates.rows.copy()), self._rest, params, self._seed, stage)
        except InvalidInput:
            return None
        matrix, solution = solved.coordinates.matrix, solved.solution
        with np.errstate(all="ignore"):
            distances = solution.units.distances(held if matrix is None else held @ matrix)
        if not distances.max() < LARGEST_DISTANCE:
            return None
        present, starts = np.unique(solution.unit_classes, return_index=True)
        return pad_scores(nearest_scores(distances, starts), present, len(self._rest.classes))
