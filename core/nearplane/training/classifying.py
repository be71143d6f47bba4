"""The task of telling classes apart, with the costs of classes and the weights of rows.

Those are one thing: a weight for each row. Units are fitted with all classes alike, and each class's odds are then
multiplied by its total weight.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nearplane.checks import class_costs
from nearplane.data import Floats, LabelledRows
from nearplane.errors import Notice
from nearplane.model import Model, softmax
from nearplane.params import AutoParams, BlendParams, ClassifierParams, FitParams, FlatsParams
from nearplane.training.fit import Fit, add_views, fit_model
from nearplane.training.notices import check_training, screen_rows
from nearplane.training.novelty import fit_novelty
from nearplane.training.progress import Executor, Stage
from nearplane.training.review import Review, review_classes
from nearplane.training.scaling import fit_encoding
from nearplane.training.search import Choice, confirm, search, search_share
from nearplane.training.task import LEFT_OUT, Task, Trained
from nearplane.training.validation import (
    FEWEST_FOLDS,
    CrossValidation,
    Scored,
    fit_temperature,
    link_groups,
    number_duplicates,
    score_rows,
    split_folds,
)
from nearplane.training.views import fit_view
from nearplane.units import Flats

_FOLDS = 5
_ONE_FOLD_FROM = 30_000
"""With this many rows, one fold holds out enough of them."""

_SNV_CHOSEN = Notice(
    "snv_chosen",
    'the search chose row_transform "snv", so a spectrum\'s level and gain count neither for its class nor for '
    'novelty; give row_transform "none" if they should',
)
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


class _HeldOut(NamedTuple):
    """The confirmed choice, the out-of-fold scores that calibrate it, and how its reported scores were `obtained`."""

    choice: Choice
    scored: Scored | None
    obtained: str


class Classifying(Task[_HeldOut]):
    _choice: Choice

    def __init__(
        self, whole: LabelledRows, params: ClassifierParams, seed: int, executor: Executor, most_units: float
    ) -> None:
        self._whole, self._params, self._seed, self._executor = whole, params, seed, executor
        self._most_units = most_units
        self._outliers, self._duplicates = screen_rows(whole, params), number_duplicates(whole.rows)
        self._kept, self._linked = self._outliers.others(len(whole.rows)), link_groups(self._duplicates, whole.groups)
        self.ordinary = whole.without(self._outliers.rows)
        # The paper's rule knows no outliers.
        data, self._groups = (
            (whole, self._linked) if params.method == "paper" else (self.ordinary, self._linked[self._kept])
        )
        self._data, self._priors = _weigh(data, params)
        deal = partial(split_folds, data.targets, self._groups, np.random.default_rng(seed))
        self.validation = CrossValidation(self._data, deal(_FOLDS) or deal(), self._fit_fold, executor)
        if isinstance(params, AutoParams | BlendParams):
            self.search_share = search_share(params, len(whole.rows))

    def search(self, stage: Stage) -> None:
        params, folds = self._params, self.validation.folds
        if isinstance(params, AutoParams | BlendParams):
            rows = self._groups, folds[0] if folds else self._kept[:0]
            self._choice = search(self._data, params, *rows, self._seed, self._most_units, self._executor, stage)
        else:
            self._choice = Choice(params)

    def cross_validate(self, stage: Stage) -> _HeldOut:
        choice, params, folds = self._choice, self._params, self.validation.folds
        count = len(folds[:1] if len(self._data.rows) >= _ONE_FOLD_FROM else folds)
        if params.readout == "delta":
            # The search knows only the nearest unit.
            choice = replace(choice, scored=None, cross_fitted=None)
        elif choice.sampled and (models := self.validation.models(len(folds[:1]), stage)):
            weigh = isinstance(params, BlendParams) and params.view_weights is None
            choice = confirm(choice, models[0], self._data, folds[0], weigh)
        # Weights put the temperature into the units' offsets, which the chosen flats must repeat without a search.
        repeatable = self._priors is None or isinstance(params, BlendParams)
        scored = choice.scored if choice.scored and repeatable else self.validation.score(count, stage)
        return _HeldOut(choice, scored, _say_obtained(choice, count, len(folds)))

    def fit(self, watched: LabelledRows | None, stage: Stage) -> Fit:
        data, seed, settings = self._data, self._seed, self._choice.settings
        encoding, start = fit_encoding(data, settings), self._executor.start
        viewing = [start(partial(fit_view, name, data, encoding, seed)) for name in self._choice.views]
        describing = start(partial(fit_novelty, self.ordinary, encoding, self._linked[self._kept], seed))
        fit = fit_model(data, settings, seed, stage, with_history=True, validation=watched)
        novelty, self._novelty_report = describing()
        views = [result() for result in reversed(viewing)][::-1]
        return replace(fit, model=replace(fit.model, novelty=novelty, views=tuple(views)))

    def _fit_fold(self, data: LabelledRows, stage: Stage) -> Model:
        model = fit_model(data, self._choice.settings, self._seed, stage).model
        views = tuple(fit_view(name, data, model.encoding, self._seed) for name in self._choice.views)
        return _blend(replace(model, views=views), self._choice, data) if views else model

    def calibrate(self, fit: Fit, held_out: _HeldOut) -> Trained:
        data, params, priors, choice = self._data, self._params, self._priors, held_out.choice
        model, complete = fit.model, fit.params
        if isinstance(params, BlendParams):
            model = _blend(model, choice, data)
            complete = {name: complete.get(name, value) for name, value in params} | {
                "view_weights": dict(choice.views)
            }
        scored = held_out.scored or Scored(data, np.arange(len(data.rows)), score_rows(model, data.rows))
        temperature = fit_temperature(scored.scores, scored.targets, scored.weights)
        model, costs = replace(model, temperature=temperature), np.zeros(len(data.classes))
        warnings, metrics = self._warn(model, fit), {}
        if priors is not None and (model.delta is not None or isinstance(model.units, Flats)):
            evening = _even_out(scored, temperature) if _needs_evening(choice.settings, bool(model.views)) else 1.0
            model, costs = _favour(model, priors * evening)
        elif priors is not None:
            warnings.append(_NO_OFFSETS)
        if held_out.scored is None:
            warnings.append(_NOT_VALIDATED)
        else:
            logits = choice.cross_fitted or replace(scored, scores=scored.scores / temperature)
            summary = replace(logits, scores=logits.scores - costs).summarize(1.0)
            metrics["cross_validation"] = summary | {"obtained": held_out.obtained}
        calibration = {
            "temperature": {"held_out": held_out.scored is not None, "rows": min(len(scored.targets), len(data.rows))},
            "novelty": self._novelty_report,
        }
        return Trained(model, complete, metrics, fit.history, warnings, choice.report, calibration)

    def _warn(self, model: Model, fit: Fit) -> list[Notice]:
        whole, params = self._whole, self._params
        outcome = "the paper's rule has used it all the same" if params.method == "paper" else LEFT_OUT
        warnings = [*self._outliers.notices(whole, outcome), *check_training(whole, self._duplicates, model)]
        chose_snv = self._choice.settings.row_transform != params.row_transform
        is_news = chose_snv and not any(step.step == "snv" for step in params.preprocess)
        return [*warnings, *fit.warnings, *[_SNV_CHOSEN] * is_news]

    def review(self, model: Model, held_out: _HeldOut, stage: Stage) -> Review | None:
        return review_classes(self._whole, self._linked, self._kept, self.validation, model.used, stage)


def _say_obtained(choice: Choice, count: int, folds: int) -> str:
    of_folds = f"{'five' if folds == _FOLDS else 'three'} folds"
    if choice.sampled and (choice.cross_fitted or count == 1):
        return f"one of {of_folds}, which neither the search nor the fit saw"
    if choice.about and choice.cross_fitted:
        if choice.about["folds"] == 1:
            return "the search's one fold, each half scored by the settings that did best on the other"
        return "the search's folds, each scored by the settings that did best on the other folds"
    if count == 1:
        return f"one of {of_folds}, which the fit did not see"
    return of_folds + (", dealt afresh after a search on the same rows" if choice.about else "")


def _blend(model: Model, choice: Choice, data: LabelledRows) -> Model:
    """Gives the model with those of its views that the choice has a weight for."""
    fitted = {view.name: view for view in model.views}
    return add_views(
        model, [replace(fitted[name], weight=w) for name, w in choice.views.items()], data, choice.settings
    )


def _weigh(data: LabelledRows, params: ClassifierParams) -> tuple[LabelledRows, Floats | None]:
    """The rows as they are fitted, and the (classes,) priors. None where nothing is weighted."""
    if data.weights is not None and np.ptp(data.weights) < 1e-12:
        data = replace(data, weights=None)
    if data.weights is None and params.class_weight is None:
        return data, None
    alike = np.ones(len(data.classes))
    priors = alike if params.class_weight == "balanced" else data.class_totals * class_costs(data, params)
    return data.with_class_totals(alike), priors


def _needs_evening(settings: FitParams, has_views: bool) -> bool:
    """Weights hardly move landmarks, which pass close to every row, nor flats that are fitted class by class."""
    unmoved = isinstance(settings, FlatsParams) and not settings.line and settings.refine_steps == 0
    return settings.readout == "winner" and (has_views or unmoved)


def _even_out(scored: Scored, temperature: float) -> Floats:
    """(classes,) factors on the odds, under which held-out rows give each class as much probability as it has weight.

    No class gains more than its rows' weights ask.
    """
    logits, weights = scored.scores / temperature, scored.weights
    totals, counts = (np.bincount(scored.targets, values, logits.shape[1]) for values in (weights, None))
    each = totals / np.maximum(counts, 1)
    most, factors = np.maximum(each / each[counts > 0].min(), 1), np.ones(len(totals))
    for _ in range(30):
        given = weights @ softmax(logits + np.log(factors), 1.0)
        factors = np.clip(factors * totals / np.maximum(given, 1e-12), 1, most)
    return factors


def _favour(model: Model, priors: Floats) -> tuple[Model, Floats]:
    """Multiply each class's odds by its prior. Also gives what that takes off the logarithm of each class's odds."""
    costs = np.log(priors.max() / np.where(priors > 0, priors, priors.max()))
    offsets = model.temperature * costs
    if model.delta is not None:
        return replace(model, delta=replace(model.delta, bias=model.delta.bias - offsets)), costs
    assert isinstance(model.units, Flats)
    return replace(model, units=replace(model.units, offsets=model.units.offsets + offsets[model.unit_classes])), costs
