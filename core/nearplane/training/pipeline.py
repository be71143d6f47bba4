"""Training from end to end: search, fit, cross-validate, calibrate, score."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from nearplane.data import Indices, LabelledRows, check_trainable
from nearplane.errors import InvalidInput, Notice
from nearplane.metrics import evaluate
from nearplane.model import Model
from nearplane.params import AutoParams, BlendParams, FitParams, Params, ViewName
from nearplane.preprocessing import check_params
from nearplane.training.crew import Crew
from nearplane.training.fit import add_views, fit_model
from nearplane.training.notices import review
from nearplane.training.novelty import fit_novelty
from nearplane.training.numerics.temperature import fit_temperature
from nearplane.training.progress import Progress, Stage
from nearplane.training.readout import even_out, favour
from nearplane.training.scaling import fit_encoding
from nearplane.training.search.choice import Choice, choose, confirm, search_share
from nearplane.training.validation.folds import (
    FOLDS,
    Scored,
    bundle_rows,
    cross_validate,
    number_duplicates,
    score_rows,
    split_folds,
)
from nearplane.training.views import MOST_VIEW_ROWS, fit_view

_MOST_BLEND_ROWS = 20_000
"""A blend's score on its training rows comes from no more. Landmarks are slow to measure, and the score says little."""

_ONE_FOLD_FROM = 30_000
"""With this many rows, one fold holds out enough of them."""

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


def train(
    data: LabelledRows,
    params: Params,
    seed: int = 0,
    validation: LabelledRows | None = None,
    report: Callable[[Progress], None] | None = None,
    most_units: float = math.inf,
    threads: int = 1,
) -> Trained:
    """Train a model. `validation` is scored and plotted, and has no effect on the fit. Nor has `threads`.

    A search chooses no more than `most_units`, though every class gets one. Weighted rows are fitted with all classes
    alike, and each class's odds are then multiplied by its total weight, unless `class_weight` is "balanced".
    """
    check_trainable(data)
    check_params(data.features, params)
    if not 0 <= seed < 2**32:
        raise InvalidInput("invalid_parameter", f"seed must be from 0 to {2**32 - 1}; it is {seed}")
    if validation is not None and len(validation.rows) == 0:
        raise InvalidInput("no_rows", "the validation data has no rows; give some, or leave it out")
    if params.subclass is not None and data.subclasses is None:
        raise InvalidInput("invalid_parameter", f"subclass is {params.subclass!r}, but the data has no such column")
    # Threads within a product would add their sums up in any order, and a seed would no longer repeat a model.
    with _thread_pools().limit(limits=1), closing(Crew(threads)) as crew:
        return _train(data, params, seed, validation, report, most_units, crew)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit."""
    return ThreadpoolController()


def _train(
    data: LabelledRows,
    params: Params,
    seed: int,
    validation: LabelledRows | None,
    report: Callable[[Progress], None] | None,
    most_units: float,
    crew: Crew,
) -> Trained:
    searched, fitted, validated = _plan_stages(params, len(data.rows))
    Stage(report, "preparing", 0.0, 0.0).advance(0.0)
    priors = None if data.weights is None or params.class_weight else data.class_totals
    if data.weights is not None or params.class_weight:
        data = data.with_class_totals(np.ones(len(data.classes)))
    duplicates = number_duplicates(data.rows)
    bundles = bundle_rows(duplicates, data.groups)
    choice, settings = None, params
    if isinstance(settings, AutoParams | BlendParams):
        choice = choose(data, settings, bundles, seed, most_units, crew, Stage(report, "searching", 0.0, searched))
        settings = choice.flats

    folds = split_folds(data.targets, bundles, np.random.default_rng(seed))
    encoding = fit_encoding(data, settings.row_transform)
    validating = Stage(report, "validating", fitted, validated)
    holding_out = crew.start(partial(_hold_out, data, params, settings, choice, seed, folds, crew, validating))
    # Of so many rows a view takes a sample anyway, and that on which it is confirmed is as good as another.
    names = choice.views if choice and (choice.spared is None or len(data.rows) < 2 * MOST_VIEW_ROWS) else ()
    views = {name: crew.start(partial(fit_view, name, data, encoding, seed)) for name in names}
    describing = crew.start(partial(fit_novelty, data, encoding, folds, seed))
    fitting = Stage(report, "fitting", searched, fitted)
    fit = fit_model(data, settings, seed, fitting, with_history=True, validation=validation)
    novelty, novelty_report = describing()
    fitted_views = {name: views[name]() for name in reversed(views)}
    held_out, fair, obtained, choice = holding_out()

    scoring = Stage(report, "scoring", validated, 1.0)
    scoring.advance(0.0)
    model, complete = fit.model, fit.params.model_dump()
    if isinstance(params, BlendParams) and choice:
        weighted = [replace({**choice.fitted, **fitted_views}[name], weight=w) for name, w in choice.views.items()]
        model = add_views(model, weighted, data, settings)
        complete = {name: complete.get(name, value) for name, value in params} | {"view_weights": dict(choice.views)}
    scored = held_out or Scored(data, np.arange(len(data.rows)), score_rows(model, data))
    temperature = fit_temperature(scored.scores, scored.targets, scored.weights)
    model = replace(model, temperature=temperature, novelty=novelty)
    if model.views and model.delta is None and data.weights is not None:
        priors = even_out(scored.scores / temperature, scored.targets, scored.weights) * (
            1 if priors is None else priors
        )
    model, costs = (model, 0.0) if priors is None else favour(model, priors)

    metrics = {"train": evaluate(model, data.sample(_MOST_BLEND_ROWS) if model.views else data)}
    if validation is not None:
        metrics["validation"] = evaluate(model, validation)
    warnings = [*review(data, duplicates, model), *fit.warnings]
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
    return Trained(model, complete, metrics, fit.history, warnings, choice.report if choice else None, calibration)


def _plan_stages(params: Params, rows: int) -> tuple[float, float, float]:
    """The shares of the time at which searching, fitting and validating end."""
    if not isinstance(params, AutoParams | BlendParams):
        return 0.0, 0.45, 0.98
    share = search_share(params, rows)
    return share, (0.97 if share > 0.8 else (share + 0.95) / 2), 0.98


class _HeldOut(NamedTuple):
    """Scores of rows that their fit did not see, and how they were `obtained`. `fair` is as in a Choice."""

    scored: Scored | None
    fair: Scored | None
    obtained: str
    choice: Choice | None


def _hold_out(
    data: LabelledRows,
    params: Params,
    settings: FitParams,
    choice: Choice | None,
    seed: int,
    folds: list[Indices],
    crew: Crew,
    stage: Stage,
) -> _HeldOut:
    obtained = "three folds" + (", dealt afresh after a search on the same rows" if choice else "")
    if choice and choice.spared is not None:
        weigh = isinstance(params, BlendParams) and params.view_weights is None
        folds, choice = [choice.spared], confirm(data, choice, weigh, seed, crew, stage)
        obtained = "one of five folds, which neither the search nor the fit saw"
    elif choice and choice.held_out and params.readout == "winner":
        obtained = "the search's folds, each scored by the settings that did best on the other folds"
        if choice.about["folds"] == 1:
            obtained = "the search's one fold, each half scored by the settings that did best on the other"
    elif len(data.rows) >= _ONE_FOLD_FROM:
        folds, obtained = folds[:1], "one of three folds, which the fit did not see"
    if choice and choice.held_out and params.readout == "winner":
        return _HeldOut(choice.held_out, choice.fair, obtained, choice)
    fit = partial(_fit_again, settings, choice.views if choice else {}, seed)
    return _HeldOut(cross_validate(data, fit, folds, crew, stage), None, obtained, choice)


def _fit_again(
    settings: FitParams, weights: Mapping[ViewName, float], seed: int, data: LabelledRows, stage: Stage
) -> Model:
    model = fit_model(data, settings, seed, stage).model
    views = [replace(fit_view(n, data, model.preprocessing.encoding, seed), weight=w) for n, w in weights.items()]
    return add_views(model, views, data, settings) if views else model
