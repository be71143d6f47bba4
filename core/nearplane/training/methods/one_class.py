"""Flats that describe one class alone, and the distance beyond which a row is rejected."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearplane.data import Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.metrics import DEFAULT_ALPHA, score_acceptance
from nearplane.model import Model
from nearplane.novelty import Novelty, nearest_squares
from nearplane.params import OneClassParams
from nearplane.preprocessing import Mixing
from nearplane.sampling import at_most
from nearplane.training.crew import Crew
from nearplane.training.novelty import describe_rows, report_novelty, tabulate
from nearplane.training.numerics.axes import center, leading_axes
from nearplane.training.progress import Stage
from nearplane.training.readout import survey_units
from nearplane.training.scaling import fit_encoding, standardize
from nearplane.training.validation.folds import deal_folds
from nearplane.units import Flats

ONE_CLASS_ROWS = 10_000
"""A class is learnt from no more."""

FEWEST_SAMPLES = 5

_FOLDS = 10
_AXES = 40
_SLACKS = np.geomspace(1e-6, 10, 22)
_CAUTION = 10
"""The slack is this many times the likeliest, which would trust the class's thinnest directions too far."""

_ALPHAS = (DEFAULT_ALPHA, 0.05, 0.1)
_MOST_SHOWN = 500


def fit_one_class(
    own: LabelledRows, bundles: Indices, params: OneClassParams, seed: int, crew: Crew, stage: Stage
) -> tuple[Model, list[Floats], Indices, dict[str, Any]]:
    """The model, each fold's squared distances under a fit without it, their rows, and the report of the p-values."""
    if (samples := len(np.unique(bundles))) < FEWEST_SAMPLES:
        raise InvalidInput(
            "too_few_rows",
            f"one_class needs at least {FEWEST_SAMPLES} distinct rows, or groups, of its class, to tell how far a new "
            f"one may lie; there are {samples}",
        )
    encoding = fit_encoding(own, params)
    # That a column is constant is a fact about the class, which a stranger may break.
    encoding = replace(encoding, used=encoding.reached & ~np.isnan(own.rows).all(axis=0))
    scaling = standardize(encoding, own.rows)
    rows = scaling.apply_in_blocks(own.rows)
    folds = deal_folds(own.targets, bundles, np.random.default_rng(seed), min(_FOLDS, samples))
    slack = _CAUTION * _SLACKS[np.sum(crew.run(partial(_surprise, rows, held) for held in folds), axis=0).argmin()]

    def fit(held: Indices) -> tuple[Mixing, Flats]:
        rest = np.delete(rows, held, axis=0)
        variances, axes = leading_axes(center(rest)[1], min(_AXES, *rest.shape))
        mixing = Mixing(axes.T.copy(), axes * (np.sqrt(slack / (variances + slack)) - 1)[:, None])
        targets = np.zeros(len(rest), dtype=np.intp)
        return mixing, describe_rows(mixing.apply(rest), targets, np.random.default_rng([seed, 2]), 0.01 * slack)[0]

    def hold_out(index: int) -> Floats:
        mixing, flats = fit(folds[index])
        stage.advance(index / len(folds))
        return flats.nearest_square(mixing.apply(rows[folds[index]]))

    parts = crew.run(partial(hold_out, index) for index in range(len(folds)))
    # A typical row of the class then lies at a distance of 1.
    typical = max(float(np.median(np.concatenate(parts))), 1e-3 * slack)
    mixing, flats = fit(folds[0][:0])
    flats, parts = replace(flats, gains=flats.gains / typical), [part / typical for part in parts]
    preprocessing, unit_classes = replace(scaling, mixing=mixing), np.zeros(len(flats), dtype=np.intp)
    support = survey_units(flats.distances, unit_classes, mixing.apply(rows), own.targets)[0]
    novelty = Novelty(preprocessing, flats, *tabulate(np.concatenate(parts)))
    model = Model(
        "one_class", own.classes, preprocessing, flats, unit_classes, support, params.sigma or 1.0, 1.0, None, novelty
    )
    return model, parts, np.concatenate(folds), report_novelty("folds", len(rows))


def _surprise(rows: Floats, held: Indices) -> Floats:
    """For each slack, −2·log likelihood of the held rows, under a Gaussian with the others' variances plus it."""
    mean, centered = center(np.delete(rows, held, axis=0))
    variances, axes = leading_axes(centered, min(_AXES, *centered.shape))
    away = rows[held] - mean
    along = np.square(away @ axes.T).sum(axis=0)
    across, widths = max(np.vdot(away, away) - along.sum(), 0), variances + _SLACKS[:, None]
    volumes = np.log(widths).sum(axis=1) + (rows.shape[1] - len(variances)) * np.log(_SLACKS)
    return np.asarray(len(held) * volumes + (along / widths).sum(axis=1) + across / _SLACKS)


def judge_held_out(model: Model, parts: list[Floats], held: LabelledRows, others: LabelledRows) -> dict[str, Any]:
    """Scores of the class's `held` rows, as in `parts`, and of all other rows, with what an acceptance plot needs.

    A limit set by the very rows that it judges would pass 1 − alpha of them whatever they were. So each fold is
    judged by the limit from the other folds.
    """
    novelty = model.novelty
    assert novelty is not None
    tables = (tabulate(np.concatenate(parts[:index] + parts[index + 1 :])) for index in range(len(parts)))
    own = np.concatenate([np.interp(part, *table) for part, table in zip(parts, tables, strict=True)])
    p_values = np.r_[own, novelty.p_value(others.rows)]
    is_own = np.arange(len(p_values)) < len(own)
    levels = [
        {"alpha": alpha, "limit": float(np.sqrt(np.interp(-alpha, -novelty.p_values, novelty.squares)))}
        | {name: scores[name] for name in ("sensitivity", "specificity")}
        for alpha in _ALPHAS
        for scores in [score_acceptance(model.classes[0], is_own, p_values, alpha)]
    ]
    shown = [(model.classes[0], at_most(np.concatenate(parts), _MOST_SHOWN))]
    sample = others.sample(_MOST_SHOWN)
    with np.errstate(all="ignore"):
        squares = np.fmin(nearest_squares(novelty.preprocessing, novelty.flats, sample.rows), 1e300)
    shown += [(others.classes[target], squares[sample.targets == target]) for target in np.unique(sample.targets)]
    groups = None if held.groups is None else np.r_[held.groups, others.groups]
    return score_acceptance(model.classes[0], is_own, p_values, DEFAULT_ALPHA, groups) | {
        "obtained": f"{len(parts)} folds of the class, each judged by a fit and a limit from the others",
        "levels": levels,
        "distances": [{"class": label, "values": np.sqrt(np.maximum(values, 0)).tolist()} for label, values in shown],
    }
