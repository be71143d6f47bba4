"""Training from end to end: search, fit, cross-validate, calibrate, score."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from nearplane.checks import check_params, find_target
from nearplane.data import Indices, LabelledRows, check_trainable
from nearplane.errors import InvalidInput, Notice
from nearplane.metrics import DEFAULT_ALPHA, evaluate
from nearplane.model import Model
from nearplane.params import AutoParams, BlendParams, ClassifierParams, OneClassParams, Params
from nearplane.sampling import at_most
from nearplane.training.crew import Crew
from nearplane.training.drift_baseline import add_baseline
from nearplane.training.fit import add_views, fit_model
from nearplane.training.holding_out import fit_again, hold_out
from nearplane.training.methods.one_class import ONE_CLASS_ROWS, fit_one_class, judge_held_out
from nearplane.training.notices import review_features, review_training, review_validation
from nearplane.training.novelty import fit_novelty
from nearplane.training.numerics.temperature import fit_temperature
from nearplane.training.outliers import Outliers, find_outliers
from nearplane.training.progress import Progress, Stage
from nearplane.training.review import Review, review_classes, review_one_class
from nearplane.training.scaling import fit_encoding
from nearplane.training.search.choice import choose, search_share
from nearplane.training.validation.folds import (
    FOLDS,
    Scored,
    bundle_rows,
    number_duplicates,
    score_rows,
    split_folds,
)
from nearplane.training.views import MOST_VIEW_ROWS, fit_view
from nearplane.training.weights import NO_OFFSETS, can_favour, even_out, favour, needs_evening, weigh

_MOST_BLEND_ROWS = 20_000
"""A blend's score on its training rows comes from no more. Landmarks are slow to measure, and the score says little."""

_MOST_REVIEWED_WITH_VIEWS = 100_000
_REVIEW_SHARE = 0.15

_LEFT_OUT = "the row was left out of the fit and of its scores"
_SNV_CHOSEN = Notice(
    "snv_chosen",
    'the search chose row_transform "snv", so a spectrum\'s level and gain count neither for its class nor for '
    'novelty; give row_transform "none" if they should',
)
_NOT_VALIDATED = Notice(
    "not_cross_validated",
    f"the model could not be cross-validated, which needs two classes with at least {FOLDS} distinct rows "
    "or groups, and a fit that succeeds on each fold; its probabilities come from the training rows and "
    "may be too confident",
)


@dataclass(frozen=True, eq=False)
class Trained:
    """A model and its report, all of which is plain values.

    `params` are complete, and belong to `model.method`: with the same seed and rows they repeat the units.
    `calibration` says which rows the temperature and the novelty p-values come from.
    """

    model: Model
    params: dict[str, Any]
    metrics: dict[str, dict[str, Any]]
    history: list[dict[str, Any]]
    warnings: list[Notice]
    search: dict[str, Any] | None
    calibration: dict[str, Any]
    review: Review | None = None


def train(
    data: LabelledRows,
    params: Params,
    seed: int = 0,
    validation: LabelledRows | None = None,
    report: Callable[[Progress], None] | None = None,
    most_units: float = math.inf,
    threads: int = 1,
    reviewed: bool = False,
) -> Trained:
    """Train a model. `validation` is scored and plotted, and has no effect on the fit. Nor has `threads`.

    A search chooses no more than `most_units`, though every class gets one. `reviewed` adds the `review`, which
    takes further fits and changes nothing else.
    """
    check_trainable(data, needs_rivals=not isinstance(params, OneClassParams))
    check_params(data, params)
    if not 0 <= seed < 2**32:
        raise InvalidInput("invalid_parameter", f"seed must be from 0 to {2**32 - 1}; it is {seed}")
    if validation is not None and len(validation.rows) == 0:
        raise InvalidInput("no_rows", "the validation data has no rows; give some, or leave it out")
    if params.subclass is not None and data.subclasses is None:
        raise InvalidInput("invalid_parameter", f"subclass is {params.subclass!r}, but the data has no such column")
    # Threads within a product would add their sums up in any order, and a seed would no longer repeat a model.
    with _thread_pools().limit(limits=1), closing(Crew(threads)) as crew:
        Stage(report, "preparing", 0.0, 0.0).advance(0.0)
        if isinstance(params, OneClassParams):
            return _train_one_class(data, params, seed, validation, report, crew, reviewed)
        return _train(data, params, seed, validation, report, most_units, crew, reviewed)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit."""
    return ThreadpoolController()


def _screen(data: LabelledRows, params: Params, searched: Indices | None = None) -> Outliers:
    """Refuse rows that the chain can't take, and find the gross outliers among those `searched`, by default all."""
    looked_at = np.ones(len(data.features), dtype=bool)
    if params.preprocess:
        encoding = fit_encoding(data, params)
        encoding.check_rows(data.rows)
        looked_at = encoding.reached
    return find_outliers(data if searched is None else data.take(searched), looked_at)


def _train_one_class(
    data: LabelledRows,
    params: OneClassParams,
    seed: int,
    validation: LabelledRows | None,
    report: Callable[[Progress], None] | None,
    crew: Crew,
    reviewed: bool,
) -> Trained:
    target = find_target(data, params)
    data = data.with_class_first(target)
    members = np.flatnonzero(data.targets == 0)
    outliers = _screen(data, params, members)
    kept = outliers.others(len(members))
    taken = at_most(kept, ONE_CLASS_ROWS)
    own = data.take(members[taken])
    own, others = replace(own, classes=own.classes[:1], weights=None), data.take(np.flatnonzero(data.targets))
    bundles = bundle_rows(number_duplicates(own.rows), own.groups)
    model, parts, held, novelty = fit_one_class(own, bundles, params, seed, crew, Stage(report, "fitting", 0.0, 0.9))
    metrics = {"train": evaluate(model, own), "cross_validation": judge_held_out(model, parts, own.take(held), others)}
    if validation is not None:
        metrics["validation"] = evaluate(model, validation.with_class_first(target))
    warnings = [*outliers.notices(data, _LEFT_OUT, members), *review_features(own, model)]
    warnings += review_validation(own, validation, model)
    complete = params.model_dump(mode="json") | {"sigma": model.sigma, "target": model.classes[0]}
    Stage(report, "scoring", 0.9, 1.0).advance(1.0)
    calibration = {"temperature": {"held_out": False, "rows": 0}, "novelty": novelty}
    found = review_one_class(data, members, kept, model, taken[held], np.concatenate(parts)) if reviewed else None
    return Trained(add_baseline(model, own), complete, metrics, [], warnings, None, calibration, found)


def _train(
    whole: LabelledRows,
    params: ClassifierParams,
    seed: int,
    validation: LabelledRows | None,
    report: Callable[[Progress], None] | None,
    most_units: float,
    crew: Crew,
    reviewed: bool,
) -> Trained:
    end = 1.0 - _REVIEW_SHARE * reviewed
    searched, fitted, validated = (share * end for share in _plan_stages(params, len(whole.rows)))
    outliers, duplicates = _screen(whole, params), number_duplicates(whole.rows)
    kept = outliers.others(len(whole.rows))
    bundles = bundle_rows(duplicates, whole.groups)
    ordinary, ordinary_bundles = whole.take(kept) if len(outliers.rows) else whole, bundles[kept]
    # The paper's rule knows no outliers.
    data, bundles = (whole, bundles) if params.method == "paper" else (ordinary, ordinary_bundles)
    data, priors = weigh(data, params)
    choice, settings = None, params
    if isinstance(settings, AutoParams | BlendParams):
        choice = choose(data, settings, bundles, seed, most_units, crew, Stage(report, "searching", 0.0, searched))
        settings = choice.flats

    folds = split_folds(data.targets, bundles, np.random.default_rng(seed))
    encoding = fit_encoding(data, settings)
    validating = Stage(report, "validating", fitted, validated)
    holding_out = crew.start(partial(hold_out, data, params, settings, choice, seed, folds, crew, validating))
    # Of so many rows a view takes a sample anyway, and that on which it is confirmed is as good as another.
    # But a chain that is fitted again would hand the view other columns.
    again = len(data.rows) < 2 * MOST_VIEW_ROWS or params.preprocess
    names = choice.views if choice and (choice.spared is None or again) else ()
    views = {name: crew.start(partial(fit_view, name, data, encoding, seed)) for name in names}
    describing = crew.start(partial(fit_novelty, ordinary, encoding, ordinary_bundles, seed))
    fitting = Stage(report, "fitting", searched, fitted)
    fit = fit_model(data, settings, seed, fitting, with_history=True, validation=validation)
    novelty, novelty_report = describing()
    fitted_views = {name: views[name]() for name in reversed(views)}
    held_out, fair, obtained, choice = holding_out()

    scoring = Stage(report, "scoring", validated, end)
    scoring.advance(0.0)
    model, complete = fit.model, fit.params.model_dump(mode="json")
    if isinstance(params, BlendParams) and choice:
        weighted = [replace({**choice.fitted, **fitted_views}[name], weight=w) for name, w in choice.views.items()]
        model = add_views(model, weighted, data, settings)
        complete = {name: complete.get(name, value) for name, value in params} | {"view_weights": dict(choice.views)}
    scored = held_out or Scored(data, np.arange(len(data.rows)), score_rows(model, data))
    temperature = fit_temperature(scored.scores, scored.targets, scored.weights)
    model = replace(model, temperature=temperature, novelty=novelty)
    if priors is not None and needs_evening(settings, bool(model.views)):
        priors = priors * even_out(scored, temperature)
    model, costs = favour(model, priors) if priors is not None and can_favour(model) else (model, 0.0)

    metrics = {"train": evaluate(model, data.sample(_MOST_BLEND_ROWS) if model.views else data)}
    if validation is not None:
        metrics["validation"] = evaluate(model, validation, DEFAULT_ALPHA)
    outcome = "the paper's rule has used it all the same" if params.method == "paper" else _LEFT_OUT
    warnings = [*outliers.notices(whole, outcome), *review_training(whole, duplicates, model), *fit.warnings]
    warnings += review_validation(whole, validation, model)
    if settings.row_transform != params.row_transform and not any(step.step == "snv" for step in params.preprocess):
        warnings.append(_SNV_CHOSEN)
    if priors is not None and not can_favour(model):
        warnings.append(NO_OFFSETS)
    if held_out is None:
        warnings.append(_NOT_VALIDATED)
    else:
        logits = fair or replace(held_out, scores=held_out.scores / temperature)
        tilted = replace(logits, scores=logits.scores - costs)
        metrics["cross_validation"] = tilted.summarize(1.0) | {"obtained": obtained}
    scoring.advance(1.0)
    calibration = {
        "temperature": {"held_out": held_out is not None, "rows": min(len(scored.targets), len(data.rows))},
        "novelty": novelty_report,
    }
    complete |= {"sigma": model.sigma}
    search = choice.report if choice else None
    trained = Trained(add_baseline(model, ordinary), complete, metrics, fit.history, warnings, search, calibration)
    if not reviewed:
        return trained
    weights = choice.views if choice and len(whole.rows) <= _MOST_REVIEWED_WITH_VIEWS else {}
    refit, reviewing = partial(fit_again, settings, weights, seed), Stage(report, "reviewing the rows", end, 1.0)
    bundles = bundle_rows(duplicates, whole.groups)
    found = review_classes(replace(whole, weights=None), bundles, kept, model, refit, seed, crew, reviewing)
    reviewing.advance(1.0)
    return replace(trained, review=found)


def _plan_stages(params: ClassifierParams, rows: int) -> tuple[float, float, float]:
    """The shares of the time at which searching, fitting and validating end."""
    if not isinstance(params, AutoParams | BlendParams):
        return 0.0, 0.45, 0.98
    share = search_share(params, rows)
    return share, (0.97 if share > 0.8 else (share + 0.95) / 2), 0.98
