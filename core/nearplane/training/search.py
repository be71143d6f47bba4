"""Choosing the settings that the user left open: the flats, the views that add to them, and how many landmarks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.checks import outline_chain
from nearplane.data import Floats, Indices, at_most
from nearplane.encoding import Encoding
from nearplane.format import LARGEST_DISTANCE
from nearplane.params import AutoParams, FitParams, FlatsParams, ViewName
from nearplane.training.candidates import (
    RESERVES,
    SEARCHED,
    Shape,
    count_folds,
    first_picks,
    head_start,
    list_flats,
    list_landmarks,
    list_views,
    size_flats,
)
from nearplane.training.ensemble import Ensemble, Entry
from nearplane.training.fit import try_flats
from nearplane.training.progress import Stage
from nearplane.training.scaling import fit_encoding, is_curve
from nearplane.training.validation import CrossValidation, Scored, sample_rows, split_folds
from nearplane.training.views import KINDS, MOST_EXACT_ROWS, fit_view, score_view, try_views

_FEWEST_TO_JUDGE = 40
"""No candidate drops out before this many rows were held out."""

_PATIENCE = {"fast": 0.5, "normal": 0.7, "thorough": 2.5}
"""A candidate drops out when it trails by so many standard errors."""

_MOST_CONFIRMED = 30_000

_TOLERATED_SHARE, _TOLERATED_LOSS = 0.005, 0.0003
"""Fewer landmarks may raise the mean Brier score by this share of it, and this much more."""


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings of the units, the weight of each view, and the views' most landmarks.

    `flats` is the name of the candidate that has those settings. `scored` are the choice's out-of-fold scores.
    `about` has the facts of the search, if there was one.
    """

    settings: FitParams
    views: Mapping[ViewName, float] = field(default_factory=dict)
    landmarks: int = 0
    about: dict[str, Any] | None = None
    flats: str = ""
    tried: list[dict[str, Any]] = field(default_factory=list)
    scored: Scored | None = None

    @property
    def report(self) -> dict[str, Any] | None:
        lines = [line | {"chosen": line["name"] in (self.flats, *self.views)} for line in self.tried]
        return self.about and self.about | {"candidates": lines}


class Search:
    """Compares the candidates on the folds of `validation`. Of many rows it takes a sample, without the first fold."""

    def __init__(self, validation: CrossValidation, params: AutoParams, seed: int) -> None:
        self._validation, self._params, self._seed, self._executor = validation, params, seed, validation.executor
        data, folds = validation.data, validation.folds
        self._rows, self._sampled = len(data.rows), len(data.rows) > MOST_EXACT_ROWS and bool(folds)
        if self._sampled:
            random = np.random.default_rng([seed, 1])
            data, taken = sample_rows(data, MOST_EXACT_ROWS, random, without=folds[0])
            deal = partial(split_folds, data.targets, validation.groups[taken], random)
            folds = deal(count_folds(params, len(taken))) or deal()
        self._data, self._folds = data, folds
        # A fold with fewer rows than the sample is the weaker evidence.
        self._chooses_again = self._sampled and len(validation.folds[0]) >= MOST_EXACT_ROWS
        self._counts = list_landmarks(params, self._rows)

    def run(self, most_units: float, stage: Stage) -> Choice:
        data, folds, params = self._data, self._folds, self._params
        about = {"effort": params.effort, "rows": len(data.rows), "folds": len(folds), "criterion": "brier_score"}
        encoding = fit_encoding(data, params)
        shape = self._find_shape(encoding)
        names = list_views(params, shape) if folds else []
        scoring = [
            self._executor.start(
                partial(try_views, [name for name in names if KINDS[name].prepare is way], data, encoding, folds)
            )
            for way in dict.fromkeys(KINDS[name].prepare for name in names)
        ]
        listed, most_steps = list_flats(params, shape, self._rows)
        size = partial(size_flats, params=params, most_steps=most_steps, most_units=most_units)
        size = partial(size, classes=len(np.unique(data.targets)))
        # What the user gave may leave two candidates alike.
        distinct = {size(name, rows=1000).model_dump_json(): name for name in reversed(listed)}.values()
        settings = {name: size(name, rows=len(data.rows)) for name in listed if name in distinct}
        flats, ran = self._race(settings, stage.between(0, 0.4 if self._sampled else 0.6))
        trials = {name: trial for result in reversed(scoring) for name, trial in result().items()}
        most = params.landmarks or self._counts[-1]
        choice = Choice(FlatsParams(**params.given()), params.view_weights or {}, most, about)
        if not (finalists := {name: entry for name, entry in flats.items() if ran[name] == len(folds)}):
            return choice
        views = {name: self._judge(Scored(data, np.concatenate(folds), trials[name].scores), name) for name in names}
        ensemble = Ensemble(finalists, views, params.views - 1, params.view_weights, first_picks(shape, self._rows))
        best, weights = ensemble.choose()
        tried = [
            {"name": name, "params": settings[name].model_dump(include=SEARCHED), "folds": ran[name]}
            | entry.summarize()
            for name, entry in flats.items()
        ] + [{"name": name, "params": {}, "folds": len(folds), **entry.summarize()} for name, entry in views.items()]
        choice = replace(choice, settings=size(best, rows=self._rows), flats=best, views=weights, tried=tried)
        stage.advance(0.8 - 0.3 * self._sampled)
        if self._sampled:
            reserves = RESERVES if self._chooses_again else ()
            rivals = {name: size(name, rows=self._rows) for name in settings if name in (best, *reserves)}
            further = [name for name in names if name in (*weights, *reserves)]
            return self._confirm(choice, rivals, further, stage.between(0.5, 1))
        small = self._executor.run(
            partial(trials[name].score_landmarks, data, folds, self._counts, self._seed) for name in weights
        )
        return self._shrink(choice, ensemble, dict(zip(weights, small, strict=True)), folds)

    def _judge(self, scored: Scored, name: str = "", flats: FlatsParams | None = None) -> Entry:
        return Entry.judge(scored, self._params.blends, head_start(name, self._rows, flats))

    def _find_shape(self, encoding: Encoding) -> Shape:
        numbers = encoding.apply(self._data.rows)[:, : encoding.numeric_width]
        places, bounds = outline_chain(self._data, self._params).layout
        return (
            "curve" if bounds == (0, len(places)) and is_curve(numbers) else "table" if numbers.size else "categories"
        )

    def _race(self, candidates: Mapping[str, FlatsParams], stage: Stage) -> tuple[dict[str, Entry], dict[str, int]]:
        """Scores the flats fold by fold, while those that trail drop out. Also gives how many folds each one ran."""
        entries: dict[str, Entry] = {}
        scores: dict[str, list[Floats]] = {name: [] for name in candidates}
        running, done, folds = list(candidates), 0, self._folds
        while running and done < len(folds):
            # After the first, folds go in pairs, for two threads.
            ahead = folds[done : len(folds) if len(running) == 1 else done + 2 if done else 1]
            splits = [(self._data.without(held), self._data.rows[held]) for held in ahead]
            trials = [(name, split) for split in splits for name in running]
            part = stage.between(math.sqrt(done / len(folds)), math.sqrt((done + len(ahead)) / len(folds)))
            results = self._executor.run(
                partial(try_flats, *split, candidates[name], self._seed, part.part(index, len(trials)))
                for index, (name, split) in enumerate(trials)
            )
            done += len(ahead)
            for (name, _), result in zip(trials, results, strict=True):
                scores[name] += [] if result is None else [result]
            running, positions = [name for name in running if len(scores[name]) == done], np.concatenate(folds[:done])
            for name in running:
                scored = Scored(self._data, positions, np.concatenate(scores[name]))
                entries[name] = self._judge(scored, name, candidates[name])
            if running and len(positions) >= _FEWEST_TO_JUDGE:
                leader = min((entries[name].standing for name in running), key=np.sum)
                patience = _PATIENCE[self._params.effort]
                running = [name for name in running if _bound(entries[name].standing - leader, -patience) <= 0]
        return entries, {name: len(parts) for name, parts in scores.items()}

    def _confirm(
        self, choice: Choice, rivals: Mapping[str, FlatsParams], names: list[ViewName], stage: Stage
    ) -> Choice:
        """Scores a few flats and views on the first fold of all rows. It may choose anew: more rows help some most."""
        data, params, seed = self._validation.data, self._params, self._seed
        positions, rest = np.sort(at_most(self._validation.folds[0], _MOST_CONFIRMED)), self._validation.rest(0)
        held, encoding = data.take(positions), fit_encoding(rest, params)

        def score_views() -> dict[ViewName, Floats]:
            return {n: score_view(fit_view(n, rest, encoding, self._counts, seed), encoding, held) for n in names}

        scoring, flats = self._executor.start(score_views), {}
        for index, (name, settings) in enumerate(rivals.items()):
            if (scores := try_flats(rest, held.rows, settings, seed, stage.part(index, len(rivals)))) is not None:
                flats[name] = self._judge(Scored(data, positions, scores), name, settings)
        if not (_are_finite(small := scoring()) and flats):
            return choice
        views = {name: self._judge(Scored(data, positions, values[-1])) for name, values in small.items()}
        ensemble = Ensemble(
            flats, views, params.views - 1, params.view_weights if self._chooses_again else choice.views
        )
        best, weights = ensemble.choose()
        choice = replace(choice, settings=rivals[best], flats=best, views=weights)
        return self._shrink(choice, ensemble, small, [positions])

    def _shrink(
        self, choice: Choice, ensemble: Ensemble, small: Mapping[ViewName, Floats], folds: list[Indices]
    ) -> Choice:
        """Takes the fewest landmarks that keep the score. `small` has each view's (counts, rows, classes) scores."""
        if not _are_finite(small):
            return choice
        alone = ensemble.flats[choice.flats].scored
        added = sum((w * small[name] for name, w in choice.views.items()), np.zeros((len(self._counts), 1, 1)))
        entries = {
            n: self._judge(replace(alone, scores=alone.scores + a)) for n, a in zip(self._counts, added, strict=True)
        }
        best = min((entry.losses for entry in entries.values()), key=np.sum)
        tolerated = _TOLERATED_SHARE * best.mean() + _TOLERATED_LOSS
        fewest = next(n for n, entry in entries.items() if _bound(entry.losses - best, 1) <= tolerated)
        count = self._params.landmarks or fewest
        # The ensemble knows the views at their best, so what the smaller ones change is added to its scores.
        chosen, cross_fitted = entries[count], ensemble.cross_fit(folds, self._params.blends)
        change = added[self._counts.index(count)] - ensemble.add_views(choice.views)
        cross_fitted = replace(cross_fitted, scores=cross_fitted.scores + change / chosen.temperature)
        return replace(choice, landmarks=count, scored=replace(chosen.scored, cross_fitted=cross_fitted))


def _bound(gaps: Floats, errors: float) -> float:
    """Gives the mean of (rows,) differences in loss, plus so many standard errors."""
    return float(gaps.mean() + errors * gaps.std() / math.sqrt(len(gaps)))


def _are_finite(scores: Mapping[ViewName, Floats]) -> bool:
    return all(values.min() > -(LARGEST_DISTANCE**2) for values in scores.values())
