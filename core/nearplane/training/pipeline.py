"""Training from end to end: search, fit, cross-validate, calibrate, score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nearplane.data import LabelledRows, check_trainable
from nearplane.errors import InvalidInput, Notice
from nearplane.metrics import evaluate
from nearplane.model import Model
from nearplane.params import AutoParams, Params
from nearplane.training.calibration import fit_temperature
from nearplane.training.fit import fit_model, weigh_rows
from nearplane.training.folds import (
    FOLDS,
    bundle_rows,
    cross_validate,
    number_duplicates,
    score_rows,
    split_folds,
)
from nearplane.training.notices import review
from nearplane.training.novelty import fit_novelty
from nearplane.training.progress import Progress, Stage
from nearplane.training.search import search_flats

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
) -> Trained:
    """Train a model. `validation` is scored and plotted, and has no effect on the fit."""
    check_trainable(data)
    if not 0 <= seed < 2**32:
        raise InvalidInput("invalid_parameter", f"seed must be from 0 to {2**32 - 1}; it is {seed}")
    if validation is not None and len(validation.rows) == 0:
        raise InvalidInput("no_rows", "the validation data has no rows; give some, or leave it out")
    if params.subclass is not None and data.subclasses is None:
        raise InvalidInput("invalid_parameter", f"subclass is {params.subclass!r}, but the data has no such column")
    # Threads would add their sums up in any order, and the same seed would no longer give the same model.
    with threadpool_limits(1):
        return _train(data, params, seed, validation, report)


def _train(
    data: LabelledRows,
    params: Params,
    seed: int,
    validation: LabelledRows | None,
    report: Callable[[Progress], None] | None,
) -> Trained:
    searched, fitted, validated = (0.75, 0.83, 0.98) if params.method == "auto" else (0.0, 0.45, 0.98)
    Stage(report, "preparing", 0.0, 0.0).advance(0.0)
    duplicates = number_duplicates(data.rows)
    bundles = bundle_rows(duplicates, data.groups)
    search = None
    if isinstance(params, AutoParams):
        params, search = search_flats(data, params, bundles, seed, Stage(report, "searching", 0.0, searched))

    fitting = Stage(report, "fitting", searched, fitted)
    fit = fit_model(data, params, seed, fitting, with_history=True, validation=validation)

    folds = split_folds(data.targets, bundles, np.random.default_rng(seed))
    novelty, novelty_report = fit_novelty(data, fit.model.preprocessing.encoding, folds, seed)
    folds = folds[:1] if len(data.rows) >= _ONE_FOLD_FROM else folds
    held_out = cross_validate(data, params, seed, folds, Stage(report, "validating", fitted, validated))

    scoring = Stage(report, "scoring", validated, 1.0)
    scoring.advance(0.0)
    scored = held_out or score_rows(fit.model, data)
    weights = weigh_rows(scored.targets, params.class_weight)
    model = replace(fit.model, temperature=fit_temperature(scored.scores, scored.targets, weights), novelty=novelty)
    metrics = {"train": evaluate(model, data)}
    if validation is not None:
        metrics["validation"] = evaluate(model, validation)
    warnings = [*review(data, duplicates, model), *fit.warnings]
    if held_out is None:
        warnings.append(_NOT_VALIDATED)
    else:
        metrics["cross_validation"] = held_out.summarize(data.classes, model.temperature) | {
            "obtained": "three folds" if len(folds) > 1 else "one fold"
        }
    scoring.advance(1.0)
    calibration = {
        "temperature": {"held_out": held_out is not None, "rows": len(scored.targets)},
        "novelty": novelty_report,
    }
    complete = fit.params.model_dump() | {"sigma": model.sigma}
    return Trained(model, complete, metrics, fit.history, warnings, search, calibration)
