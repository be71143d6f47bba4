"""Training from end to end: search, fit, cross-validate, calibrate, score."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
from threadpoolctl import ThreadpoolController

from nearplane.checks import check_params
from nearplane.data import LabelledRows, check_trainable, rank_within_classes
from nearplane.errors import InvalidInput, Notice
from nearplane.groups import add_groups
from nearplane.metrics import evaluate
from nearplane.model import Model
from nearplane.params import AutoParams, OneClassParams, Params
from nearplane.reasons import Centers
from nearplane.training.authenticating import Authenticating
from nearplane.training.classifying import Classifying
from nearplane.training.drift import add_baseline
from nearplane.training.notices import check_validation
from nearplane.training.progress import Executor, Progress, Stage
from nearplane.training.scaling import is_curve
from nearplane.training.task import Task, Trained
from nearplane.training.views import MOST_EXACT_ROWS
from nearplane.verdicts import Policy

_MOST_BLEND_ROWS = 20_000
"""A blend's score on its training rows comes from no more. Landmarks are slow to measure, and the score says little."""

_REVIEW_SHARE = 0.15
_MOST_CENTER_ROWS, _MOST_COUNTED = 200, 2000

_CROSSED = Notice(
    "groups_cross",
    "the repeats of a sample lie in several groups, and link too many of them to hold any out; so each sample was "
    "held out whole, with the group of one of its rows, and the score is of new samples more than of new groups",
)


def train(
    data: LabelledRows,
    params: Params,
    seed: int = 0,
    validation: LabelledRows | None = None,
    report: Callable[[Progress], None] | None = None,
    most_units: float = math.inf,
    threads: int = 1,
    reviewed: bool = False,
    policy: Policy | None = None,
    find_groups: bool = True,
) -> Trained:
    """Train a model. `validation` is scored and plotted, and has no effect on the fit. Nor has `threads`.

    A search chooses no more than `most_units`, though every class gets one. `reviewed` adds the `review`, which
    may take further fits and changes nothing else. The model keeps the `policy`, and its verdicts are scored by it.
    Copies count as one sample, and so do repeat scans, unless `find_groups` is false.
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
        data, validation = add_groups(data, find_groups), validation and add_groups(validation, find_groups)
        searching, *later = _plan_stages(report, params, len(data.rows), reviewed)
        task: Task = (
            Authenticating(data, params, seed, executor)
            if isinstance(params, OneClassParams)
            else Classifying(data, params, seed, executor, most_units, searching)
        )
        trained = _train(task, validation, later, reviewed, policy or Policy.for_method(params.method))
        warnings = [_CROSSED] * data.groups_cross + trained.warnings
        warnings += check_validation(data, validation, trained.model.used, find_groups) if validation else ()
    return replace(trained, warnings=warnings, grouped=(data, validation) if validation else (data,))


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit."""
    return ThreadpoolController()


def _train(task: Task, watched: LabelledRows | None, stages: list[Stage], reviewed: bool, policy: Policy) -> Trained:
    """Fits and cross-validates what the task's search chose, calibrates, scores, and reviews."""
    fitting, validating, scoring, reviewing = stages
    cross_validating = task.validation.executor.start(partial(task.cross_validate, validating))
    fit, held_out = task.fit([watched] if watched else [], fitting), cross_validating()
    scoring.advance(0.0)
    calibrated = task.calibrate(replace(fit, model=replace(fit.model, policy=policy)), held_out)
    trained = _score(task, calibrated, watched)
    scoring.advance(1.0)
    if reviewed:
        trained = replace(trained, review=task.review(trained.model, reviewing))
        reviewing.advance(1.0)
    return trained


def _score(task: Task, trained: Trained, watched: LabelledRows | None) -> Trained:
    """Adds what new rows are compared with, and the scores on the training and validation rows."""
    model, data = add_baseline(_limit_missing(trained.model, task.ordinary), task.ordinary), task.validation.data
    model = replace(model, centers=_find_centers(model, task.ordinary))
    metrics = {"train": evaluate(model, data.sample(_MOST_BLEND_ROWS) if model.views else data)}
    if watched is not None:
        metrics["validation"] = evaluate(model, task.align(watched), model.policy)
    params = trained.params | {"sigma": model.sigma}
    return replace(trained, model=model, params=params, metrics=metrics | trained.metrics)


def _limit_missing(model: Model, data: LabelledRows) -> Model:
    """Lets a row lack a third of its values, or as many as all but 1% of the training rows do."""
    assert model.novelty is not None
    usual = np.quantile(model.encoding.share_missing(data.sample(_MOST_COUNTED).rows), 0.99, method="lower")
    return replace(model, novelty=replace(model.novelty, most_missing=max(1 / 3, float(usual))))


def _find_centers(model: Model, data: LabelledRows) -> Centers:
    """Gives each class's medians, but its means for categories, and along a curve, where medians would make kinks."""
    order, ranks = rank_within_classes(np.random.default_rng(0).permutation(len(data.rows)), data.targets)
    some = data.take(order[ranks < _MOST_CENTER_ROWS])
    columns, is_number = model.encoding.apply(some.rows), np.arange(model.encoding.width) < model.encoding.numeric_width
    curve = is_number & is_curve(columns[:, is_number])
    members = (columns[some.targets == target] for target in range(len(model.classes)))
    points = [
        np.where(is_number & ~curve, np.median(own, axis=0), own.mean(axis=0)) if len(own) else columns.mean(axis=0)
        for own in members
    ]
    return Centers(np.array(points), curve)


def _plan_stages(report: Callable[[Progress], None] | None, params: Params, rows: int, reviewed: bool) -> list[Stage]:
    """Gives each stage about its share of the time. A search's last fit has at most 100,000 rows."""
    search_share = 0.85 if rows <= MOST_EXACT_ROWS else 0.6 * min(1, 200_000 / rows) ** 0.5
    search_share *= isinstance(params, AutoParams)
    fitted = 0.97 if search_share > 0.8 else (search_share + 0.95) / 2
    ends = [share * (1 - _REVIEW_SHARE * reviewed) for share in (0.0, search_share, fitted, 0.98, 1.0)]
    names = "searching", "fitting", "validating", "scoring", "reviewing the rows"
    return [Stage(report, name, *span) for name, span in zip(names, pairwise([*ends, 1.0]), strict=True)]
