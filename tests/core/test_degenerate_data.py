import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.samples import QUICK, blobs, codes, fit, labelled, mixed, xor
from nearplane.data import check_trainable
from nearplane.errors import InvalidInput
from nearplane.model import Model

every_method = pytest.mark.parametrize("method", QUICK)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (labelled([[1], [2]], ["a", "a"], classes=("a", "b")), "one_class"),
        (labelled([[1, np.nan], [1, 3]], [0, 1]), "no_variation"),
        (labelled([[1, np.nan], [-1e101, 3]], [0, 1]), "value_too_large"),
        (labelled([[], []], [0, 1]), "no_features"),
        (xor().take(np.arange(0)), "no_rows"),
    ],
)
def test_hopeless_data_is_refused(data, code):
    for attempt in (check_trainable, lambda data: fit(data, "auto")):
        with pytest.raises(InvalidInput) as raised:
            attempt(data)
        assert raised.value.code == code


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"row_transform": "snv"}, "at least 3 numeric"),
        ({"subclass": "kind"}, "no such column"),
        ({"seed": 2**32}, "seed must be"),
    ],
)
def test_settings_that_do_not_suit_the_data_are_refused(params, words):
    with pytest.raises(InvalidInput, match=words):
        fit(xor(), "auto", **params)


@pytest.mark.parametrize("method", ["paper", "planes", "flats"])
@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_constant_columns_change_nothing(method, scaling):
    data = blobs()
    padded = labelled(np.column_stack([data.rows, np.full(90, 1e99 / 3), np.full(90, np.nan)]), data.targets)
    trained = fit(padded, method, scaling=scaling)
    assert "constant_columns" in codes(trained)
    expected = fit(data, method, scaling=scaling).model.classify(data.rows).distances
    np.testing.assert_allclose(trained.model.classify(padded.rows).distances, expected, atol=1e-9)


@pytest.mark.parametrize("method", ["paper", "planes"])
def test_no_hyperplane_holds_every_row(method):
    data = mixed()
    rows = np.where(np.isnan(data.rows), [0, 0, 0, 0, 0, 0.1], data.rows)
    rows[:, 1] = 3 * rows[:, 0] + 1
    model = fit(replace(data, rows=rows), method, units_per_class=1).model
    z = model.place(rows)
    _, spreads, axes = np.linalg.svd(z - z.mean(axis=0))
    assert (spreads < 1e-9).sum() == 3
    np.testing.assert_allclose(model.units.weights @ axes[spreads < 1e-9].T, 0, atol=1e-9)


@every_method
def test_one_feature(method):
    data = labelled(np.r_[np.linspace(0, 1, 10), np.linspace(5, 6, 10)][:, None], [0] * 10 + [1] * 10)
    assert fit(data, method).metrics["train"]["accuracy"] == 1


@pytest.mark.parametrize("method", ["planes", "flats", "auto"])
def test_a_class_of_one_row_keeps_its_row(method):
    data = blobs()
    data = labelled([*data.rows, [30, 30, 30, 30]], [*data.targets, 3])
    trained = fit(data, method)
    assert {"small_classes"} <= codes(trained)
    assert trained.model.classify(data.rows[-1:]).target == [3]
    assert trained.metrics["cross_validation"]["per_class"][3]["recall"] == 0


@pytest.mark.parametrize("readout", ["winner", "delta"])
def test_a_class_without_rows_is_never_predicted(readout):
    data = blobs()
    trained = fit(labelled(data.rows, data.targets * 2, classes=range(5)), "flats", readout=readout)
    assert "a class with no rows is never predicted: 1, 3" in [warning.detail for warning in trained.warnings]
    assert trained.metrics["train"]["accuracy"] == 1
    assert not trained.model.classify(data.rows).probabilities[:, [1, 3]].any()


@pytest.mark.parametrize("method", ["planes", "flats", "auto"])
def test_duplicate_rows(method):
    trained = fit(xor().take(np.arange(40) % 4), method, units_per_class=3)
    assert {"duplicate_rows", "fewer_units", "not_cross_validated"} <= codes(trained)
    assert trained.metrics["train"]["accuracy"] == 1
    assert "cross_validation" not in trained.metrics


def test_rows_that_contradict_each_other_are_named():
    trained = fit(labelled([[0], [1], [2], [1]], [0, 0, 1, 1]), "flats")
    assert [notice.row for notice in trained.warnings if notice.code == "conflicting_rows"] == [4]


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("paper", {"epochs": 200, "units_per_class": 1}),
        ("planes", {}),
        ("flats", {"whitening": 0.5}),
        ("auto", {}),
    ],
)
def test_more_columns_than_rows(method, params):
    data, fresh = blobs(30, 3000, apart=1), blobs(30, 3000, seed=1, apart=1)
    tracemalloc.start()
    try:
        trained = fit(data, method, validation=fresh, **params)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3000 * 3000 * 8 / 2
    assert ("underdetermined" in codes(trained)) == (method in ("paper", "planes"))
    assert trained.metrics["train"]["accuracy"] == 1
    assert trained.metrics["validation"]["accuracy"] > (0.4 if method == "paper" else 0.9)


@pytest.mark.parametrize("size", [1e-250, 1e-30, 1e90])
def test_the_units_of_measurement_do_not_matter(size):
    data = blobs(apart=1)
    scaled = replace(data, rows=data.rows * size)
    expected = fit(data, "flats").model.classify(data.rows).probabilities
    np.testing.assert_allclose(fit(scaled, "flats").model.classify(scaled.rows).probabilities, expected)


@given(
    seed=st.integers(0, 2**32 - 1),
    method=st.sampled_from(list(QUICK)),
    size=st.sampled_from([1e-300, 1e-100, 1.0, 1e99]),
    scaling=st.sampled_from(["standard", "quantile", "none"]),
    row_transform=st.sampled_from(["none", "none", "snv", "derivative"]),
    readout=st.sampled_from(["winner", "delta"]),
)
def test_any_small_table_gives_a_sound_model_or_a_reason(seed, method, size, **params):
    random = np.random.default_rng(seed)
    count = random.integers(2, 16)
    rows = size * random.choice([0, 0, 1, 2, -3, np.nan], size=(count, random.integers(1, 6)))
    if method == "flats":
        params |= {"softness": float(random.integers(2)), "whitening": float(random.integers(2))}
        params |= {"refine_steps": int(params["softness"] * random.integers(3)), "penalty": float(random.integers(2))}
    try:
        trained = fit(labelled(rows, np.arange(count) % random.integers(2, 5)), method, seed, **params)
    except InvalidInput as error:
        reason = error.code
    else:
        reason = None
        json.dumps([trained.params, trained.metrics, trained.history, trained.search], allow_nan=False)
        model = Model.from_arrays(trained.model.to_arrays())
        np.testing.assert_allclose(model.classify(rows).probabilities.sum(axis=1), 1)
    assert reason in (None, "no_variation", "invalid_parameter", "diverged")
