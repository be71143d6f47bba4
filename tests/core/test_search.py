from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_wine

from core.samples import blobs, codes, fit, labelled, spectra, xor
from nearplane.params import parse_params
from nearplane.training import train
from nearplane.training.fit import fit_model, try_flats
from nearplane.training.progress import Stage

WINE = labelled(*load_wine(return_X_y=True))


def test_the_report_has_the_race_and_keeps_what_is_given():
    trained = fit(WINE, "auto", effort="normal", dimension=3, whitening=0, refine_steps=5)
    candidates = trained.search["candidates"]
    (chosen,) = [candidate for candidate in candidates if candidate["chosen"]]
    assert chosen["folds"] == trained.search["folds"] > min(candidate["folds"] for candidate in candidates)
    assert chosen["params"].items() <= trained.params.items()
    assert {(c["params"]["dimension"], c["params"]["whitening"]) for c in candidates} == {(3, 0)}
    assert {c["params"]["scaling"] for c in candidates} == {"standard", "quantile"}
    assert trained.model.method == "flats"
    assert trained.metrics["cross_validation"]["rows"] == 178
    assert trained.metrics["cross_validation"]["accuracy"] > 0.93


def test_more_effort_tries_more():
    searches = [
        fit(blobs(45), "blend", effort=effort, refine_steps=0).search for effort in ("fast", "normal", "thorough")
    ]
    counts = [len(search["candidates"]) for search in searches]
    assert 1 < counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("width", [5, 300])
def test_a_trial_scores_as_the_fitted_model_would(width):
    data, held, stage = blobs(90, width, apart=0.5), np.arange(0, 90, 4), Stage(None, "", 0, 1)
    params = parse_params("flats", {"whitening": 0.5, "refine_steps": 3, "scaling": "quantile"})
    expected = fit_model(data.without(held), params, 7, stage).model.classify(data.rows[held]).scores
    found = try_flats(data.without(held), data.rows[held], params, 7, stage)
    np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], atol=1e-6)


def test_the_reported_accuracy_is_chance_on_random_labels():
    reported = []
    for seed in range(6):
        noise = labelled(np.random.default_rng(seed).normal(size=(100, 10)), np.arange(100) % 2)
        reported.append(fit(noise, "blend", seed, effort="normal").metrics["cross_validation"]["accuracy"])
    assert np.mean(reported) < 0.55


def test_a_search_on_a_sample_is_scored_on_rows_that_it_never_saw():
    data = blobs(4000, apart=1)
    data = labelled([*data.rows, *np.random.default_rng(0).normal(9, 1, size=(10, 4))], [*data.targets, *[3] * 10])
    trained = fit(data, "auto", scaling="standard")
    assert trained.search["rows"] < 2500
    scores = trained.metrics["cross_validation"]
    assert (scores["rows"], scores["per_class"][3]["recall"]) == (802, 1)
    assert "neither the search nor the fit saw" in scores["obtained"]


def test_auto_stays_within_a_limit_on_units():
    data = blobs(900, 2, apart=0.5)
    search = train(data, parse_params("auto", {"refine_steps": 1}), most_units=7).search
    assert max(candidate["params"]["units_per_class"] for candidate in search["candidates"] if candidate["params"]) == 2


def test_plain_flats_are_searched_without_refinement():
    trained = fit(WINE, "auto", softness=0)
    assert trained.params["refine_steps"] == 0
    assert trained.metrics["cross_validation"]["accuracy"] > 0.8


def test_auto_falls_back_on_the_defaults_for_too_few_rows():
    trained = fit(xor(), "auto")
    assert trained.search["candidates"] == []
    assert trained.metrics["train"]["accuracy"] == 1
    assert "not_cross_validated" in codes(trained)


@pytest.mark.parametrize("row_transform", ["snv", "derivative"])
def test_a_row_transform_frees_spectra_of_their_baseline(row_transform):
    def drifting(seed, drift):
        random, labels = np.random.default_rng(seed), np.arange(90) % 3
        peaks = np.exp(-np.square(np.arange(40) - 10 - 3 * labels[:, None]) / 20)
        data = labelled(peaks + 0.02 * random.normal(size=peaks.shape), labels)
        return replace(data, rows=data.rows + drift * random.normal(size=(90, 1)))

    def accuracy(**params):
        return fit(drifting(0, 0), "auto", 0, drifting(1, 30), **params).metrics["validation"]["accuracy"]

    assert accuracy(row_transform=row_transform) == 1
    assert accuracy() < 0.8


def test_rows_stay_as_they_stand_where_that_is_asked_for():
    model = fit(spectra(), "auto", scaling="none", whitening=0, refine_steps=0).model
    np.testing.assert_array_equal(model.place(spectra().rows), spectra().rows)
