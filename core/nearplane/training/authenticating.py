"""The task of authenticating: flats that describe one class alone, and the distance beyond which a row is rejected."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.checks import find_target
from nearplane.data import Floats, Indices, LabelledRows, at_most
from nearplane.errors import InvalidInput
from nearplane.metrics import score_acceptance
from nearplane.model import Model
from nearplane.novelty import Novelty
from nearplane.params import OneClassParams
from nearplane.steps.columns import Mixing
from nearplane.training.axes import center, leading_axes
from nearplane.training.fit import Fit, survey_units
from nearplane.training.notices import check_features, screen_rows
from nearplane.training.novelty import describe_rows, measure_target, report_novelty, tabulate
from nearplane.training.progress import Executor, Stage
from nearplane.training.review import Review, review_one_class
from nearplane.training.scaling import fit_encoding, standardize
from nearplane.training.task import LEFT_OUT, Task, Trained
from nearplane.training.validation import CrossValidation, deal_folds, link_groups, number_duplicates
from nearplane.units import Flats

_MOST_ROWS = 10_000
"""A class is learnt from no more."""

_FEWEST_SAMPLES = 5

_FOLDS = 10
_AXES = 40
_SLACKS = np.geomspace(1e-6, 10, 22)
_CAUTION = 10
"""The noise variance that maximises the held-out likelihood trusts thin directions too far, without this factor."""

_ALPHAS = (0.01, 0.05, 0.1)
_MOST_SHOWN = 500


class Authenticating(Task[list[Floats]]):
    """Learns the target's rows. The others are only scored. What it holds out is each fold's squared distances."""

    _slack: float

    def __init__(self, whole: LabelledRows, params: OneClassParams, seed: int, executor: Executor) -> None:
        self._params, self._seed, self._target = params, seed, find_target(whole, params)
        self._whole = whole = self.align(whole)
        self._members = np.flatnonzero(whole.targets == 0)
        self._outliers = screen_rows(whole, params, self._members)
        self._kept = self._outliers.others(len(self._members))
        self._taken = at_most(self._kept, _MOST_ROWS)
        own = whole.take(self._members[self._taken])
        self.ordinary = own = replace(own, classes=own.classes[:1], weights=None)
        groups = link_groups(number_duplicates(own.rows), own.groups)
        if (samples := len(np.unique(groups))) < _FEWEST_SAMPLES:
            raise InvalidInput(
                "too_few_rows",
                f"one_class needs at least {_FEWEST_SAMPLES} distinct rows, or groups, of its class, to tell how far a "
                f"new one may lie; there are {samples}",
            )
        folds = deal_folds(own.targets, groups, np.random.default_rng(seed), min(_FOLDS, samples))
        self.validation = CrossValidation(own, folds, self._fit_flats, executor)
        encoding = fit_encoding(own, params)
        # That a column is constant is a fact about the class, which a stranger may break.
        self._scaling = standardize(
            replace(encoding, used=encoding.reached & ~np.isnan(own.rows).all(axis=0)), own.rows
        )

    def search(self, stage: Stage) -> None:
        rows, run = self._scaling.apply(self.ordinary.rows), self.validation.executor.run
        losses = run(partial(_negative_log_likelihood, rows, held) for held in self.validation.folds)
        self._slack = _CAUTION * _SLACKS[np.sum(losses, axis=0).argmin()]

    def cross_validate(self, stage: Stage) -> list[Floats]:
        pairs = zip(self.validation.models(len(self.validation.folds), stage), self.validation.folds, strict=True)
        return [measure_target(model, self.ordinary.rows[held]) for model, held in pairs]

    def fit(self, watched: LabelledRows | None, stage: Stage) -> Fit:
        params = self._params.model_dump(mode="json") | {"target": self.ordinary.classes[0]}
        return Fit(self._fit_flats(self.ordinary, stage), params, [], [])

    def _fit_flats(self, own: LabelledRows, stage: Stage) -> Model:
        scaling, slack = self._scaling, self._slack
        rows = scaling.apply(own.rows)
        variances, axes = leading_axes(center(rows)[1], min(_AXES, *rows.shape))
        mixing = Mixing(axes.T.copy(), axes * (np.sqrt(slack / (variances + slack)) - 1)[:, None])
        random = np.random.default_rng([self._seed, 2])
        flats, classes = describe_rows(mixing.apply(rows), own.targets, random, 0.01 * slack)
        stage.advance(1.0)
        steps, sigma = (*scaling.steps, mixing), self._params.sigma or 1.0
        return Model("one_class", own.classes, scaling.encoding, steps, flats, classes, classes, sigma, 1.0)

    def calibrate(self, fit: Fit, held_out: list[Floats]) -> Trained:
        whole, own, model, flats = self._whole, self.ordinary, fit.model, fit.model.units
        assert isinstance(flats, Flats)
        typical = self._find_typical(held_out)
        flats, parts = replace(flats, gains=flats.gains / typical), [part / typical for part in held_out]
        model = replace(model, units=flats, novelty=Novelty(model.steps, flats, *tabulate(np.concatenate(parts))))
        model = replace(model, support=survey_units(model, own)[0])
        held, others = own.take(np.concatenate(self.validation.folds)), whole.take(np.flatnonzero(whole.targets))
        metrics = {"cross_validation": _judge_held_out(model, parts, held, others)}
        warnings = [*self._outliers.notices(whole, LEFT_OUT, self._members), *check_features(own, model)]
        calibration = {"temperature": {"held_out": False, "rows": 0}, "novelty": report_novelty("folds", len(own.rows))}
        return Trained(model, fit.params, metrics, [], warnings, None, calibration)

    def _find_typical(self, held_out: list[Floats]) -> float:
        """Gives the square that becomes 1, so that a typical row of the class lies at a distance of 1."""
        return max(float(np.median(np.concatenate(held_out))), 1e-3 * self._slack)

    def align(self, rows: LabelledRows) -> LabelledRows:
        return rows.with_class_first(self._target)

    def review(self, model: Model, held_out: list[Floats], stage: Stage) -> Review:
        held, squares = self._taken[np.concatenate(self.validation.folds)], np.concatenate(held_out)
        return review_one_class(
            self._whole, self._members, self._kept, model, held, squares / self._find_typical(held_out)
        )


def _negative_log_likelihood(rows: Floats, held: Indices) -> Floats:
    """For each slack, −2·log likelihood of the held rows, under a Gaussian with the others' variances plus it."""
    mean, centered = center(np.delete(rows, held, axis=0))
    variances, axes = leading_axes(centered, min(_AXES, *centered.shape))
    away = rows[held] - mean
    along = np.square(away @ axes.T).sum(axis=0)
    across, widths = max(np.vdot(away, away) - along.sum(), 0), variances + _SLACKS[:, None]
    volumes = np.log(widths).sum(axis=1) + (rows.shape[1] - len(variances)) * np.log(_SLACKS)
    return np.asarray(len(held) * volumes + (along / widths).sum(axis=1) + across / _SLACKS)


def _judge_held_out(model: Model, parts: list[Floats], held: LabelledRows, others: LabelledRows) -> dict[str, Any]:
    """Scores of the class's `held` rows, as in `parts`, and of all other rows, with what an acceptance plot needs.

    A limit set by the very rows that it judges would pass 1 − alpha of them whatever they were. So each fold is
    judged by the limit from the other folds.
    """
    novelty = model.novelty
    assert novelty is not None
    tables = (tabulate(np.concatenate(parts[:index] + parts[index + 1 :])) for index in range(len(parts)))
    own = np.concatenate([np.interp(part, *table) for part, table in zip(parts, tables, strict=True)])
    p_values = np.r_[own, novelty.look_up(squares := measure_target(model, others.rows))]
    is_own = np.arange(len(p_values)) < len(own)
    levels = [
        {"alpha": alpha, "limit": float(np.sqrt(np.interp(-alpha, -novelty.p_values, novelty.squares)))}
        | {name: scores[name] for name in ("sensitivity", "specificity")}
        for alpha in _ALPHAS
        for scores in [score_acceptance(model.classes[0], is_own, p_values, alpha)]
    ]
    shown = [(model.classes[0], at_most(np.concatenate(parts), _MOST_SHOWN))]
    squares, targets = np.fmin(at_most(squares, _MOST_SHOWN), 1e300), at_most(others.targets, _MOST_SHOWN)
    shown += [(others.classes[target], squares[targets == target]) for target in np.unique(targets)]
    groups = None if held.groups is None else np.r_[held.groups, others.groups]
    return score_acceptance(model.classes[0], is_own, p_values, model.policy.alpha, groups) | {
        "obtained": f"{len(parts)} folds of the class, each judged by a fit and a limit from the others",
        "levels": levels,
        "distances": [{"class": label, "values": np.sqrt(np.maximum(values, 0)).tolist()} for label, values in shown],
    }
