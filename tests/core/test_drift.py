from dataclasses import replace

import numpy as np
import pytest

from core.samples import blobs, fit, labelled, mixed, spectra, xor
from nearplane.data import UNSEEN
from nearplane.drift import compare
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.training import train


def drift(model, rows, groups=None):
    return compare(model.baseline, model.encoding, rows, model.classify(rows).p_value, groups)


def plain(data, **params):
    return fit(data, "flats", units_per_class=1, dimension=1, refine_steps=0, **params).model


@pytest.fixture(scope="module")
def model():
    return plain(blobs(600, width=8, apart=1.0))


def scans(samples, seed, repeats=8):
    """Each sample is scanned several times, with little difference."""
    data = blobs(samples, seed=seed, apart=1.0)
    groups = np.repeat(np.arange(samples), repeats)
    noise = 0.05 * np.random.default_rng(seed).normal(size=(len(groups), 4))
    return labelled(data.rows[groups] + noise, data.targets[groups], groups=groups)


@pytest.mark.parametrize("size", [1, 5, 50, 1000])
def test_clean_batches_raise_few_alarms_whatever_their_size(size):
    """Each against other training rows, whose own chance differences a large batch would show."""
    random = np.random.default_rng(size)

    def draw(count):
        return np.column_stack([random.normal(size=count), random.lognormal(0, 2, count), random.poisson(0.2, count)])

    models = [plain(labelled(draw(60), np.arange(60) % 2)) for _ in range(10)]
    assert sum(drift(model, draw(size)).drifted for model in models for _ in range(4)) <= 1


def test_the_feature_that_moved_comes_first_with_its_shift(model):
    rows = blobs(300, width=8, seed=1, apart=1.0).rows
    assert not drift(model, rows).drifted
    rows[:, 5] -= rows[:, 5].std()
    found = drift(model, rows)
    first, *others = found.features
    assert found.drifted
    assert (first.feature, first.change, first.shift) == ("x5", "mean", pytest.approx(-1, abs=0.2))
    assert first.p_value < 1e-6
    assert len(others) == 7
    assert min(other.p_value for other in others) > 0.01


def test_a_stuck_sensor_and_a_failing_one_are_named(model):
    for value, change in ((np.mean, "spread"), (lambda _: np.nan, "gaps")):
        rows = blobs(100, width=8, seed=2, apart=1.0).rows
        rows[:, 2] = value(rows[:, 2])
        first = drift(model, rows).features[0]
        assert (first.feature, first.change, first.p_value < 0.01) == ("x2", change, True)


def test_a_column_with_no_values_has_no_mean_to_shift():
    data = blobs(200)
    data.rows[:, 2] += 1000
    model, rows = plain(data), data.rows[:50].copy()
    rows[:, 2] = np.nan
    first = drift(model, rows).features[0]
    assert (first.feature, first.change, first.shift) == ("x2", "gaps", pytest.approx(np.pi))


def test_categories_that_grow_or_are_new_are_named():
    model = plain(mixed())
    for value, expected in ((1, ("category", "green")), (UNSEEN, ("unseen", None))):
        rows = mixed(seed=1).rows
        rows[:, 2] = value
        found = drift(model, rows)
        assert found.drifted
        assert (found.features[0].feature, found.features[0].change, found.features[0].category) == ("color", *expected)
    assert "level" not in [moved.feature for moved in found.features]


def test_features_that_no_longer_vary_together_have_drifted():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 1)) + 0.1 * random.normal(size=(400, 5))
    found = drift(plain(labelled(rows[:300], np.arange(300) % 2)), random.permuted(rows[300:], axis=0))
    assert found.pattern_p_value < 1e-6
    assert {moved.change for moved in found.features} == {"pattern"}


def test_a_feature_that_parts_from_the_others_is_named_though_it_stays_in_its_range():
    random = np.random.default_rng(0)
    rows = random.normal(size=(340, 1)) + 0.02 * random.normal(size=(340, 30))
    rows[300:, 7] -= 0.1
    first = drift(plain(labelled(rows[:300], np.arange(300) % 2)), rows[300:]).features[0]
    assert (first.feature, first.change, first.shift) == ("x7", "pattern", pytest.approx(-5, abs=1.5))
    assert first.p_value < 1e-6


def test_what_the_preprocessing_removes_is_no_drift():
    model, rows = plain(spectra(), row_transform="snv"), spectra(seed=1).rows
    assert not drift(model, 3 * rows + 10).drifted
    assert drift(model, np.roll(rows, 1, axis=1)).drifted


def test_shifts_keep_their_features_names_through_a_cut_and_a_derivative():
    data = spectra()
    data = replace(data, features=tuple(replace(f, name=str(1000 + at)) for at, f in enumerate(data.features)))
    model = plain(data, preprocess=[{"step": "cut", "ranges": [[1020, 1050]]}], row_transform="derivative")
    rows = spectra(seed=1).rows
    rows[:, 41:] += 1
    assert drift(model, rows).features[0].feature == "1040"


@pytest.mark.parametrize("samples", [60, 900], ids=["all rows", "a sample of the rows"])
def test_repeat_scans_count_as_one_sample(samples):
    model, batches = plain(scans(samples, 0)), [scans(15, seed) for seed in range(1, 21)]
    assert [drift(model, batch.rows).drifted for batch in batches] == [False] * 20
    assert drift(model, batches[0].rows).samples == 15
    assert drift(model, scans(30, 1).rows + 3).drifted


def test_groups_can_be_given_for_a_model_that_had_none():
    model, batches = plain(blobs(600, apart=1.0)), [scans(12, seed, repeats=20) for seed in range(1, 11)]
    assert sum(drift(model, batch.rows).drifted for batch in batches) >= 8
    assert not any(drift(model, batch.rows, batch.groups).drifted for batch in batches)


def test_rows_sent_again_are_no_more_evidence(model):
    rows = blobs(30, width=8, seed=3, apart=1.0).rows
    found = drift(model, np.tile(rows, (40, 1)))
    assert (found.drifted, found.samples) == (False, 30)


def test_one_class_is_compared_with_its_own_rows():
    model, new = train(blobs(300), parse_params("one_class", {"target": 1})).model, blobs(150, seed=1)
    assert not drift(model, new.rows[new.targets == 1]).drifted
    assert drift(model, new.rows).drifted


@pytest.mark.parametrize("size", [1e-60, 1, 1e99])
def test_tiny_data_of_any_scale_gives_finite_figures(size):
    data = labelled(xor().rows * size, xor().targets)
    model = Model.from_arrays(fit(data, "planes").model.to_arrays())
    found = drift(model, data.rows)
    assert not found.drifted
    assert np.isfinite([[moved.shift, moved.p_value] for moved in found.features]).all()


def test_the_baseline_is_stored_whole_and_holds_no_row(model):
    state, rows = model.to_arrays(), blobs(600, width=8, apart=1.0).rows
    assert drift(Model.from_arrays(state), rows[:80] + 0.3) == drift(model, rows[:80] + 0.3)
    kept = np.concatenate([array.ravel() for name, array in state.items() if name.startswith("baseline.")])
    assert not np.isin(rows, kept).any()
    assert Model.from_arrays(replace(model, baseline=None).to_arrays()).baseline is None


def test_no_cut_traces_a_spectrum_that_lies_above_or_below_the_others():
    data = spectra(30)
    data.rows[:] += 5 * np.arange(30)[:, None]
    shares = plain(data).baseline.column_shares
    for cuts in shares.cuts[shares.columns < 60].reshape(7, 60):
        assert np.abs(np.diff(cuts) - np.diff(data.rows)).mean(axis=1).min() > 0.5 * np.abs(np.diff(data.rows)).mean()


@pytest.mark.parametrize("name", ["column_shares.above", "pattern_shares.columns", "pattern.deviations"])
def test_a_baseline_out_of_range_is_refused(model, name):
    state = model.to_arrays()
    with pytest.raises(InvalidInput, match=name.split(".")[0]):
        Model.from_arrays(state | {f"baseline.{name}": -state[f"baseline.{name}"]})
