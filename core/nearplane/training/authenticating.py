"""The task of authenticating: flats that describe one class alone, and the distance beyond which a row is rejected."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearplane.checks import find_target
from nearplane.data import LabelledRows, at_most
from nearplane.errors import InvalidInput
from nearplane.groups import link_groups, number_duplicates
from nearplane.metrics import Evidence, score_acceptance
from nearplane.model import Model
from nearplane.params import OneClassParams
from nearplane.training.fit import count_support
from nearplane.training.limits import SMALLEST_SQUARE
from nearplane.training.notices import check_features, screen_rows
from nearplane.training.novelty import Tested, describe_rows, fit_novelty
from nearplane.training.problem import draw_rows
from nearplane.training.progress import Executor, Stage
from nearplane.training.review import Review, review_one_class
from nearplane.training.scaling import fit_encoding, standardize
from nearplane.training.task import Plotted, Task, Trained
from nearplane.training.validation import CrossValidation, Scored, deal_folds
from nearplane.units import Flats

_MOST_ROWS = 10_000
"""A class is learnt from no more."""

_FEWEST_SAMPLES = 5

_FOLDS = 10

_LEVELS = (0.01, 0.05, 0.1)
_MOST_SHOWN = 500


class Authenticating(Task):
    """Learns the target's rows, each by its weight. The others are only scored."""

    _tested: Tested

    def __init__(self, whole: LabelledRows, params: OneClassParams, seed: int, executor: Executor) -> None:
        self._params, self._seed, self._target = params, seed, find_target(whole, params)
        whole = self.align(whole)
        self._whole = replace(whole, weights=None)
        self._members = np.flatnonzero(whole.targets == 0)
        self._kept, self._warnings = screen_rows(whole, params, self._members)
        self._taken = at_most(self._kept, _MOST_ROWS)
        own = whole.take(self._members[self._taken])
        self.ordinary = own = replace(own, classes=own.classes[:1])
        groups = link_groups(number_duplicates(own.rows), own.groups)
        if (samples := len(np.unique(groups[draw_rows(own.row_weights)]))) < _FEWEST_SAMPLES:
            raise InvalidInput(
                "too_few_rows",
                f"one_class needs at least {_FEWEST_SAMPLES} distinct rows, or groups, of its class, to tell how far a "
                f"new one may lie; there are {samples}",
            )
        folds = deal_folds(own.targets, groups, np.random.default_rng(seed), min(_FOLDS, samples))
        self.validation = CrossValidation(own, groups, folds, self._fit_flats, executor)
        encoding = fit_encoding(own, params)
        # That a column is constant is a fact about the class, which a stranger may break.
        encoding = replace(encoding, used=encoding.reached & ~np.isnan(own.rows).all(axis=0))
        self._scaling = standardize(encoding, own.rows[draw_rows(own.row_weights)])

    def fit(self, watched: Sequence[LabelledRows], stage: Stage) -> Trained:
        params = self._params.model_dump(mode="json") | {"target": self.ordinary.classes[0]}
        return Trained(self._fit_flats(self.ordinary, stage), params, [], [])

    def _fit_flats(self, own: LabelledRows, stage: Stage) -> Model:
        scaling, drawn = self._scaling, own.take(draw_rows(own.row_weights))
        sizes = np.bincount(self.ordinary.targets)
        flats, classes = describe_rows(scaling.apply(drawn.rows), drawn.targets, drawn.groups, sizes)
        stage.advance(1.0)
        steps, sigma = scaling.steps, self._params.sigma or 1.0
        return Model("one_class", own.classes, scaling.encoding, steps, flats, classes, classes, sigma, 1.0)

    def calibrate(self, fit: Trained, held_out: Scored | None) -> Trained:
        if held_out is None:
            detail = "some rows of the class lie so far from its others that distances overflow"
            raise InvalidInput("value_too_large", detail)
        own, model, flats = self.ordinary, fit.model, fit.model.units
        assert isinstance(flats, Flats)
        # A typical row of the class is to lie at a distance of 1.
        typical = max(float(np.median(-held_out.scores)), SMALLEST_SQUARE)
        held_out = replace(held_out, scores=held_out.scores / typical)
        novelty, self._tested, report = fit_novelty(
            self.validation, self._scaling, held_out, own.row_weights, self._seed
        )
        model = replace(model, units=replace(flats, gains=flats.gains / typical), novelty=novelty)
        model = replace(model, support=count_support(model, own))
        scores, plotted = self._judge_held_out(model)
        obtained = f"{len(self.validation.folds)} folds of the class, each judged by a fit and a limit from the others"
        metrics = {"cross_validation": scores | {"obtained": obtained}}
        warnings = [*self._warnings, *check_features(own, model)]
        calibration = {"temperature": {"held_out": False, "rows": 0}, "novelty": report}
        return Trained(model, fit.params, [], warnings, metrics, None, calibration, plotted)

    def _judge_held_out(self, model: Model) -> tuple[dict[str, Any], Plotted]:
        """Gives the scores and the plot of the class's held-out rows, and of all other rows."""
        whole, tested, novelty, policy = self._whole, self._tested, model.novelty, model.policy
        assert novelty is not None
        others = np.flatnonzero(whole.targets)
        strangers = model.classify_any(whole.rows[others])
        positions = np.r_[self._members[self._taken[tested.positions]], others]
        p_values = np.r_[tested.p_values, strangers.p_value]
        targets, groups = whole.targets[positions], None if whole.groups is None else whole.groups[positions]
        scores = score_acceptance(model.classes[0], targets == 0, p_values, policy.alpha, groups) | vars(policy)
        own = targets[targets == 0]
        good = Evidence(1, own, own, np.ones(len(own)), tested.p_values, None)
        scores |= good.weigh_policies(policy, strangers.p_value, self.validation.groups[tested.positions])
        scores["levels"] = [
            {"alpha": of["alpha"], "limit": novelty.limit(of["alpha"])}
            | {"sensitivity": of["accepted"], "specificity": of["strangers_rejected"]}
            for of in scores["policies"]
            if of["alpha"] in _LEVELS
        ]
        plot = np.concatenate([tested.plot, strangers.plot])
        shown = np.r_[
            at_most(np.arange(len(own)), _MOST_SHOWN), len(own) + at_most(np.arange(len(others)), _MOST_SHOWN)
        ]
        scores["distances"] = [
            {"class": whole.classes[target], "values": np.hypot(*plot[shown[targets[shown] == target]].T).tolist()}
            for target in np.unique(targets[shown])
        ]
        return scores, Plotted(positions, plot, np.ones(len(plot))).thin_out()

    def align(self, rows: LabelledRows) -> LabelledRows:
        return rows.with_class_first(self._target)

    def review(self, model: Model, stage: Stage) -> Review:
        plot = model.classify_any(self._whole.rows[self._members]).plot
        plot[self._taken[self._tested.positions]] = self._tested.plot
        return review_one_class(self._whole, self._members, self._kept, model, np.vecdot(plot, plot))
