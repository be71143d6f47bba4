"""Scores of rows that a fit did not see, from the search where it has them, or else from fits of their own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nearplane.data import Indices, LabelledRows
from nearplane.model import Model
from nearplane.params import BlendParams, ClassifierParams, FitParams, ViewName
from nearplane.training.crew import Crew
from nearplane.training.fit import add_views, fit_model
from nearplane.training.progress import Stage
from nearplane.training.search.choice import Choice, confirm
from nearplane.training.validation.folds import Scored, cross_validate
from nearplane.training.views import fit_view

_ONE_FOLD_FROM = 30_000
"""With this many rows, one fold holds out enough of them."""


class HeldOut(NamedTuple):
    """Scores of rows that their fit did not see, and how they were `obtained`. `fair` is as in a Choice."""

    scored: Scored | None
    fair: Scored | None
    obtained: str
    choice: Choice | None


def hold_out(
    data: LabelledRows,
    params: ClassifierParams,
    settings: FitParams,
    choice: Choice | None,
    seed: int,
    folds: list[Indices],
    crew: Crew,
    stage: Stage,
) -> HeldOut:
    obtained = "three folds" + (", dealt afresh after a search on the same rows" if choice else "")
    own_folds = folds = folds[:1] if len(data.rows) >= _ONE_FOLD_FROM else folds
    if choice and choice.spared is not None:
        weigh = isinstance(params, BlendParams) and params.view_weights is None
        folds, choice = [choice.spared], confirm(data, choice, weigh, seed, crew, stage)
        obtained = "one of five folds, which neither the search nor the fit saw"
    elif choice and choice.held_out and params.readout == "winner":
        obtained = "the search's folds, each scored by the settings that did best on the other folds"
        if choice.about["folds"] == 1:
            obtained = "the search's one fold, each half scored by the settings that did best on the other"
    elif len(data.rows) >= _ONE_FOLD_FROM:
        obtained = "one of three folds, which the fit did not see"
    fit = partial(fit_again, settings, choice.views if choice else {}, seed)
    if choice and choice.held_out and params.readout == "winner":
        if data.weights is None or isinstance(params, BlendParams):
            return HeldOut(choice.held_out, choice.fair, obtained, choice)
        # Weights put these scores into the units' offsets, which the chosen flats must repeat without a search.
        return HeldOut(cross_validate(data, fit, own_folds, crew, stage), choice.fair, obtained, choice)
    return HeldOut(cross_validate(data, fit, folds, crew, stage), None, obtained, choice)


def fit_again(
    settings: FitParams, weights: Mapping[ViewName, float], seed: int, data: LabelledRows, stage: Stage
) -> Model:
    model = fit_model(data, settings, seed, stage).model
    views = [replace(fit_view(n, data, model.preprocessing.encoding, seed), weight=w) for n, w in weights.items()]
    return add_views(model, views, data, settings) if views else model
