"""Training from end to end: search, fit, cross-validate, calibrate, score."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

from threadpoolctl import ThreadpoolController

from nearplane.checks import check_params
from nearplane.data import LabelledRows, check_trainable
from nearplane.errors import InvalidInput
from nearplane.metrics import DEFAULT_ALPHA, evaluate
from nearplane.params import OneClassParams, Params
from nearplane.training.authenticating import Authenticating
from nearplane.training.classifying import Classifying
from nearplane.training.drift import add_baseline
from nearplane.training.notices import check_validation
from nearplane.training.progress import Executor, Progress, Stage
from nearplane.training.task import Task, Trained

_MOST_BLEND_ROWS = 20_000
"""A blend's score on its training rows comes from no more. Landmarks are slow to measure, and the score says little."""

_REVIEW_SHARE = 0.15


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
    may take further fits and changes nothing else.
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
    with _thread_pools().limit(limits=1), closing(Executor(threads)) as executor:
        Stage(report, "preparing", 0.0, 0.0).advance(0.0)
        if isinstance(params, OneClassParams):
            return _train(Authenticating(data, params, seed, executor), validation, report, reviewed)
        return _train(Classifying(data, params, seed, executor, most_units), validation, report, reviewed)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit."""
    return ThreadpoolController()


def _train(
    task: Task[Any], watched: LabelledRows | None, report: Callable[[Progress], None] | None, reviewed: bool
) -> Trained:
    """Searches, fits and cross-validates, calibrates, scores, and reviews."""
    searching, fitting, validating, scoring, reviewing = _plan_stages(report, task.search_share, reviewed)
    task.search(searching)
    cross_validating = task.validation.executor.start(partial(task.cross_validate, validating))
    fit = task.fit(watched, fitting)
    held_out = cross_validating()
    scoring.advance(0.0)
    trained = _score(task, task.calibrate(fit, held_out), watched)
    scoring.advance(1.0)
    if reviewed:
        trained = replace(trained, review=task.review(trained.model, held_out, reviewing))
        reviewing.advance(1.0)
    return trained


def _score(task: Task[Any], trained: Trained, watched: LabelledRows | None) -> Trained:
    """Adds the scores on the training and validation rows, and what later rows are tested against for drift."""
    model, data = add_baseline(trained.model, task.ordinary), task.validation.data
    metrics = {"train": evaluate(model, data.sample(_MOST_BLEND_ROWS) if model.views else data)}
    if watched is not None:
        metrics["validation"] = evaluate(model, task.align(watched), DEFAULT_ALPHA)
    params, warnings = (
        trained.params | {"sigma": model.sigma},
        [*trained.warnings, *check_validation(data, watched, model)],
    )
    return replace(trained, model=model, params=params, metrics=metrics | trained.metrics, warnings=warnings)


def _plan_stages(report: Callable[[Progress], None] | None, search_share: float, reviewed: bool) -> list[Stage]:
    fitted = 0.97 if search_share > 0.8 else (search_share + 0.95) / 2
    ends = [share * (1 - _REVIEW_SHARE * reviewed) for share in (0.0, search_share, fitted, 0.98, 1.0)]
    names = "searching", "fitting", "validating", "scoring", "reviewing the rows"
    return [Stage(report, name, *span) for name, span in zip(names, pairwise([*ends, 1.0]), strict=True)]
