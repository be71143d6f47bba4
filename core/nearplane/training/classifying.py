"""The task of telling classes apart, with the costs of classes and the weights of rows.

Those are one thing: a weight for each row. Units are fitted with all classes alike, and each class's odds are then
multiplied by its total weight.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.checks import class_costs
from nearplane.data import Floats, LabelledRows, at_most
from nearplane.errors import Notice
from nearplane.groups import link_groups, number_duplicates
from nearplane.metrics import Evidence
from nearplane.model import Model, softmax
from nearplane.novelty import Novelty
from nearplane.params import AutoParams, ClassifierParams
from nearplane.training.calibration import calibrate
from nearplane.training.candidates import count_folds
from nearplane.training.fit import add_readout, count_support, fit_model
from nearplane.training.notices import check_features, check_rows, check_units, screen_rows
from nearplane.training.novelty import Tested, fit_novelty, fit_plain_novelty
from nearplane.training.progress import Executor, Stage
from nearplane.training.review import Review, review_classes
from nearplane.training.scaling import fit_encoding, standardize
from nearplane.training.search import Choice, Search
from nearplane.training.task import Plotted, Task, Trained
from nearplane.training.validation import FEWEST_FOLDS, CrossValidation, Scored, score_rows, split_folds
from nearplane.training.views import MOST_EXACT_ROWS, fit_view
from nearplane.units import Flats

_FOLDS = 5
_MOST_COMPARED = 200
_MOST_LIFT = 20
_ONE_FOLD_FROM = 30_000
"""With this many rows, one fold holds out enough of them."""

_NOT_VALIDATED = Notice(
    "not_cross_validated",
    f"the model could not be cross-validated, which needs two classes with at least {FEWEST_FOLDS} distinct rows "
    "or groups, and a fit that succeeds on each fold; its probabilities come from the training rows and "
    "may be too confident",
)
_NO_OFFSETS = Notice(
    "weights_within_classes",
    'hyperplanes have no offset, so weights favour no class over another; give readout "delta" if they should',
)


class Classifying(Task):
    def __init__(
        self,
        whole: LabelledRows,
        params: ClassifierParams,
        seed: int,
        executor: Executor,
        most_units: float,
        stage: Stage,
    ) -> None:
        self._whole, self._params, self._seed, self._executor = whole, params, seed, executor
        self._kept, self._warnings = screen_rows(whole, params)
        self._duplicates = number_duplicates(whole.rows)
        self._linked = link_groups(self._duplicates, whole.groups)
        self.ordinary = whole if len(self._kept) == len(whole.rows) else whole.take(self._kept)
        # The paper's rule knows no outliers.
        data, groups = (whole, self._linked) if params.method == "paper" else (self.ordinary, self._linked[self._kept])
        self._blends = isinstance(params, AutoParams) and params.blends
        self._data, self._priors = _weigh(data, params, lifts=self._blends and len(data.rows) > MOST_EXACT_ROWS)
        count = _FOLDS
        if isinstance(params, AutoParams) and params.blends and len(data.rows) <= MOST_EXACT_ROWS:
            count = count_folds(params, len(data.rows))
        deal = partial(split_folds, data.targets, groups, np.random.default_rng(seed))
        self.validation = CrossValidation(self._data, groups, deal(count) or deal(), self._fit_fold, executor)
        if isinstance(params, AutoParams):
            self._choice = Search(self.validation, params, seed).run(most_units, stage)
        else:
            self._choice = Choice(params)

    def cross_validate(self, stage: Stage) -> Scored | None:
        # The search knows only the nearest unit.
        searched = self._choice.scored if self._params.readout == "winner" else None
        # Weights put the calibration into the units' offsets, which the chosen flats must repeat without a search.
        if searched and (self._priors is None or self._blends):
            return searched
        folds = self.validation.folds
        scored = self.validation.score(len(folds[:1] if len(self._data.rows) >= _ONE_FOLD_FROM else folds), stage)
        return scored and replace(scored, cross_fitted=searched and searched.cross_fitted)

    def _say_how_obtained(self, scored: Scored) -> str:
        folds = f"{'five' if len(self.validation.folds) == _FOLDS else 'three'} folds"
        if len((scored.cross_fitted or scored).positions) < len(self._data.rows):
            unseen = "neither the search nor the fit saw" if scored.cross_fitted else "the fit did not see"
            return f"one of {folds}, which {unseen}"
        if scored.cross_fitted:
            return "the search's folds, each scored by the settings that did best on the other folds"
        return f"{folds}, after a search on the same rows" if self._choice.about else folds

    def fit(self, watched: Sequence[LabelledRows], stage: Stage) -> Trained:
        fit = self._fit(self._data, stage, [self._data, *watched])
        return replace(fit, model=replace(fit.model, support=count_support(fit.model, self._data)))

    def _fit_fold(self, data: LabelledRows, stage: Stage) -> Model:
        return self._fit(data, stage, shown=()).model

    def _fit(self, data: LabelledRows, stage: Stage, shown: Sequence[LabelledRows]) -> Trained:
        choice, seed, start = self._choice, self._seed, self._executor.start
        encoding = fit_encoding(data, choice.settings)
        viewing = [start(partial(fit_view, name, data, encoding, [choice.landmarks], seed)) for name in choice.views]
        fit = fit_model(data, choice.settings, seed, stage, shown)
        # Another thread takes the views from the front.
        views = [result() for result in reversed(viewing)][::-1]
        weighted = tuple(replace(view, weight=w) for view, w in zip(views, choice.views.values(), strict=True))
        model = replace(fit.model, method="blend", views=weighted) if self._blends else fit.model
        return replace(fit, model=add_readout(model, data, choice.settings))

    def calibrate(self, fit: Trained, held_out: Scored | None) -> Trained:
        data, priors, choice, model, complete = self._data, self._priors, self._choice, fit.model, fit.params
        if self._blends:
            complete = {name: complete.get(name, value) for name, value in self._params}
            complete |= {"view_weights": dict(choice.views), "landmarks": choice.landmarks}
        scored = held_out or Scored(data, np.arange(len(data.rows)), score_rows(model, data.rows))
        can_favour = model.delta is not None or isinstance(model.units, Flats)
        # Weights hardly move a kernel, nor flats that are fitted class by class, so offsets must even the classes out.
        with_offsets = can_favour and held_out is not None and (self._blends or priors is not None)
        fitted = calibrate(scored.scores, scored.targets, scored.weights, with_offsets)
        model, warnings, metrics = replace(model, temperature=fitted.temperature), self._warn(fit), {}
        favours = np.zeros(len(data.classes))
        if priors is not None and can_favour:
            favours = np.log(np.where(priors > 0, priors / priors.max(), 1))
        elif priors is not None:
            warnings.append(_NO_OFFSETS)
        if (offsets := favours + fitted.offsets).any():
            model = _favour(model, offsets)
        novelty, tested, report = self._fit_novelty(model, held_out, offsets)
        model, plotted = replace(model, novelty=novelty), None
        if tested is None:
            warnings.append(_NOT_VALIDATED)
        else:
            logits = scored.cross_fitted or replace(scored, scores=fitted.apply(scored.scores))
            summary, plotted = self._judge_held_out(model, replace(logits, scores=logits.scores + favours), tested)
            metrics["cross_validation"] = summary | {"obtained": self._say_how_obtained(scored)}
        calibration = {
            "temperature": {"held_out": held_out is not None, "rows": len(scored.targets)},
            "novelty": report,
        }
        return Trained(model, complete, fit.history, warnings, metrics, choice.report, calibration, plotted)

    def _judge_held_out(self, model: Model, logits: Scored, tested: Tested) -> tuple[dict[str, Any], Plotted]:
        """Gives the scores, and the plot. More rows may be `tested` than have `logits`."""
        order = np.argsort(tested.positions)
        same = order[np.searchsorted(tested.positions, logits.positions, sorter=order)]
        tested = Tested._make(part[same] for part in tested)
        winners, highest = logits.scores.argmax(axis=1), softmax(logits.scores, 1.0).max(axis=1)
        of_winners, positions = tested.class_p_values[np.arange(len(winners)), winners], tested.positions
        good = Evidence(len(model.classes), logits.targets, winners, highest, tested.p_values, of_winners)
        scores = logits.summarize() | good.score(model.policy, model.classes)
        scores |= good.weigh_policies(model.policy, tested.stranger_p_values, self.validation.groups[positions])
        in_whole = self._kept[positions] if len(self._data.rows) < len(self._whole.rows) else positions
        return scores, Plotted(in_whole, tested.plot, highest).thin_out()

    def _fit_novelty(
        self, model: Model, scored: Scored | None, logits: Floats
    ) -> tuple[Novelty, Tested | None, dict[str, Any]]:
        """Gives what `fit_novelty` does. The model has been given these (classes,) `logits` since it was scored."""
        ordinary, weights = self.ordinary, np.ones(len(self._data.rows))
        scaling = standardize(model.encoding, ordinary.rows)
        if scored is None:
            novelty, report = fit_plain_novelty(ordinary, scaling)
            return novelty, None, report
        if len(ordinary.rows) < len(weights):
            weights *= np.isin(np.arange(len(weights)), self._kept)
        own = model.temperature * (logits.max() - logits) - scored.scores
        # A hyperplane measures a single direction, and an output layer's scores are no distances.
        if not isinstance(model.units, Flats) or model.delta is not None:
            own = np.zeros(own.shape)
        else:
            # Refining on more rows may lengthen all distances. It shows where rows lie further for having been seen.
            some = at_most(np.arange(len(own)), _MOST_COMPARED)
            seen = -score_rows(model, self._data.rows[scored.positions[some]]).max(axis=1)
            own *= max(1, float(np.median(seen / (own[some].min(axis=1) + 1e-9))))
        return fit_novelty(self.validation, scaling, replace(scored, scores=-own), weights, self._seed)

    def _warn(self, fit: Trained) -> list[Notice]:
        asked = "units_per_class" in self._params.model_dump(exclude_unset=True, exclude_none=True)
        of_fit = [notice for notice in fit.warnings if asked or notice.code != "fewer_units"]
        of_data = *check_features(self._whole, fit.model), *check_rows(self._whole, self._duplicates)
        return [*self._warnings, *of_data, *check_units(fit.model), *of_fit]

    def review(self, model: Model, stage: Stage) -> Review | None:
        return review_classes(self._whole, self._linked, self._kept, self.validation, model.used, stage)


def _weigh(data: LabelledRows, params: ClassifierParams, lifts: bool) -> tuple[LabelledRows, Floats | None]:
    """Gives the rows as they are fitted, and the (classes,) priors, which are None where nothing is weighted.

    If it `lifts`, a rare class is fitted as if it were commoner. In its own share it would hardly enter a batch, and a
    regression would not give the logarithm of its odds.
    """
    if data.weights is not None and np.ptp(data.weights) < 1e-12:
        data = replace(data, weights=None)
    if data.weights is None and params.class_weight is None:
        totals = data.class_totals
        lifted = np.clip(totals.sum() / (3 * np.count_nonzero(totals)), totals, _MOST_LIFT * totals)
        if not lifts or (lifted == totals).all():
            return data, None
        return data.with_class_totals(lifted), np.maximum(totals, 1) / np.maximum(lifted, 1)
    alike = np.ones(len(data.classes))
    priors = alike if params.class_weight == "balanced" else data.class_totals * class_costs(data, params)
    return data.with_class_totals(alike), priors


def _favour(model: Model, logits: Floats) -> Model:
    """Gives the model with these (classes,) amounts added to the logarithms of its odds."""
    offsets = model.temperature * (logits.max() - logits)
    if model.delta is not None:
        return replace(model, delta=replace(model.delta, bias=model.delta.bias - offsets))
    assert isinstance(model.units, Flats)
    return replace(model, units=replace(model.units, offsets=model.units.offsets + offsets[model.unit_classes]))
