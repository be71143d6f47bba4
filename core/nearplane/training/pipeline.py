"""Training from end to end: search, fit, cross-validate, calibrate, score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from nearplane.data import Indices, LabelledRows, check_trainable
from nearplane.errors import InvalidInput, Notice
from nearplane.metrics import evaluate
from nearplane.model import Model
from nearplane.params import AutoParams, FitParams, Params
from nearplane.training.fit import fit_model
from nearplane.training.notices import review
from nearplane.training.novelty import fit_novelty
from nearplane.training.numerics.temperature import fit_temperature
from nearplane.training.progress import Progress, Stage
from nearplane.training.readout import favour
from nearplane.training.search.race import Choice, search_flats, search_share
from nearplane.training.validation.folds import (
    FOLDS,
    Scored,
    bundle_rows,
    cross_validate,
    number_duplicates,
    score_rows,
    split_folds,
)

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
) -> Trained:
    """Train a model. `validation` is scored and plotted, and has no effect on the fit.

    `auto` chooses no more than `most_units`, though every class gets one. Weighted rows are fitted with all classes
    alike, and each class's odds are then multiplied by its total weight, unless `class_weight` is "balanced".
    """
    check_trainable(data)
    if not 0 <= seed < 2**32:
        raise InvalidInput("invalid_parameter", f"seed must be from 0 to {2**32 - 1}; it is {seed}")
    if validation is not None and len(validation.rows) == 0:
        raise InvalidInput("no_rows", "the validation data has no rows; give some, or leave it out")
    if params.subclass is not None and data.subclasses is None:
        raise InvalidInput("invalid_parameter", f"subclass is {params.subclass!r}, but the data has no such column")
    # Threads would add their sums up in any order, and the same seed would no longer give the same model.
    with _thread_pools().limit(limits=1):
        return _train(data, params, seed, validation, report, most_units)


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
) -> Trained:
    searched, fitted, validated = _plan_stages(params, len(data.rows))
    Stage(report, "preparing", 0.0, 0.0).advance(0.0)
    priors = None if data.weights is None or params.class_weight else data.class_totals
    if data.weights is not None or params.class_weight:
        data = data.with_class_totals(np.ones(len(data.classes)))
    duplicates = number_duplicates(data.rows)
    bundles = bundle_rows(duplicates, data.groups)
    choice = None
    if isinstance(params, AutoParams):
        choice = search_flats(data, params, bundles, seed, most_units, Stage(report, "searching", 0.0, searched))
        params = choice.params

    fitting = Stage(report, "fitting", searched, fitted)
    fit = fit_model(data, params, seed, fitting, with_history=True, validation=validation)

    folds = split_folds(data.targets, bundles, np.random.default_rng(seed))
    novelty, novelty_report = fit_novelty(data, fit.model.preprocessing.encoding, folds, seed)
    held_out, obtained = _hold_out(data, params, seed, folds, choice, Stage(report, "validating", fitted, validated))

    scoring = Stage(report, "scoring", validated, 1.0)
    scoring.advance(0.0)
    scored = held_out or Scored(data, np.arange(len(data.rows)), score_rows(fit.model, data))
    temperature = fit_temperature(scored.scores, scored.targets, scored.weights)
    model = replace(fit.model, temperature=temperature, novelty=novelty)
    costs = np.zeros(len(data.classes))
    if priors is not None:
        model, costs = favour(model, priors)
    metrics = {"train": evaluate(model, data)}
    if validation is not None:
        metrics["validation"] = evaluate(model, validation)
    warnings = [*review(data, duplicates, model), *fit.warnings]
    if held_out is None:
        warnings.append(_NOT_VALIDATED)
    else:
        fair = choice.fair if choice and held_out is choice.held_out else None
        logits = fair or replace(held_out, scores=held_out.scores / temperature)
        tilted = replace(logits, scores=logits.scores - costs)
        metrics["cross_validation"] = tilted.summarize(1.0) | {"obtained": obtained}
    scoring.advance(1.0)
    calibration = {
        "temperature": {"held_out": held_out is not None, "rows": min(len(scored.targets), len(data.rows))},
        "novelty": novelty_report,
    }
    complete = fit.params.model_dump() | {"sigma": model.sigma}
    return Trained(model, complete, metrics, fit.history, warnings, choice.report if choice else None, calibration)


def _plan_stages(params: Params, rows: int) -> tuple[float, float, float]:
    """The shares of the time at which searching, fitting and validating end."""
    if not isinstance(params, AutoParams):
        return 0.0, 0.45, 0.98
    share = search_share(params.effort, rows)
    return share, (0.97 if share > 0.8 else (share + 0.95) / 2), 0.98


def _hold_out(
    data: LabelledRows, params: FitParams, seed: int, folds: list[Indices], choice: Choice | None, stage: Stage
) -> tuple[Scored | None, str]:
    """Scores of rows that their fit did not see, and how they were obtained."""
    if choice and choice.held_out and params.readout == "winner":
        if choice.report["folds"] == 1:
            return choice.held_out, "the search's one fold, each half scored by the settings that did best on the other"
        return choice.held_out, "the search's folds, each scored by the settings that did best on the other folds"
    if choice and choice.spared is not None:
        folds, obtained = [choice.spared], "one of five folds, which neither the search nor the fit saw"
    elif len(data.rows) >= _ONE_FOLD_FROM:
        folds, obtained = folds[:1], "one of three folds, which the fit did not see"
    else:
        obtained = "three folds" + (", dealt afresh after a search on the same rows" if choice else "")
    return cross_validate(data, params, seed, folds, stage), obtained
