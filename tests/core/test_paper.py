import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.samples import blobs, codes, fit, labelled, read_csv, xor
from nearplane.errors import InvalidInput
from nearplane.training.paper import increments

XOR = {"units_per_class": 1, "batch": "sum", "learning_rate": 0.01, "epochs": 500, "scaling": "none"}


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 4), st.booleans())
def test_increments_equal_equations_7_and_8_row_by_row(seed, count, units, average):
    random = np.random.default_rng(seed)
    rows, weights, bias = (random.normal(size=size) for size in ((count, 3), (units, 3), units))
    weight_steps, bias_steps, wins = np.zeros((units, 3)), np.zeros(units), np.zeros(units)
    for x in rows:
        winner = min(range(units), key=lambda j, x=x: abs(weights[j] @ x - bias[j]))
        y = weights[winner] @ x - bias[winner]
        weight_steps[winner] -= y * x
        bias_steps[winner] += y
        wins[winner] += 1
    divisor = np.maximum(wins, 1) if average else np.ones(units)
    found = increments(rows, weights, bias, average)
    np.testing.assert_allclose(found[0], weight_steps / divisor[:, None], atol=1e-12)
    np.testing.assert_allclose(found[1], bias_steps / divisor, atol=1e-12)


@pytest.mark.parametrize("seed", range(15))
def test_xor_is_learnt(seed):
    assert fit(xor(), "paper", seed, **XOR).metrics["train"]["accuracy"] == 1


def test_one_unit_suffices_for_xor():
    model = fit(xor(), "paper", **XOR, sigma=0.3).model
    activation = model.classify(xor().rows).activations[:, 1]
    np.testing.assert_allclose(activation, xor().targets, atol=0.01)


def test_a_long_history_is_thinned_and_keeps_its_ends():
    history = fit(xor(), "paper", epochs=3000).history
    assert (len(history), history[0]["epoch"], history[-1]["epoch"]) == (500, 0, 3000)


@pytest.mark.parametrize("batch", ["mean", "sum"])
@pytest.mark.parametrize(("scaling", "normalize"), [("none", True), ("standard", True), ("none", False)])
def test_divergence_names_a_rate_that_is_safe(data_folder, batch, scaling, normalize):
    data = read_csv(data_folder / "suite" / "tecator.csv")
    params = {"batch": batch, "scaling": scaling, "normalize": normalize, "epochs": 100}
    with pytest.raises(InvalidInput) as raised:
        fit(data, "paper", learning_rate=0.1, **params)
    assert raised.value.code == "diverged"
    safe = float(re.search(r"learning_rate of (\S+) is safe", raised.value.detail)[1])
    for seed, rate in enumerate((safe, safe, None)):
        history = fit(data, "paper", seed, learning_rate=rate, **params).history
        assert history[-1]["loss"] < history[0]["loss"]


def test_divergence_that_no_rate_cures_says_so():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    data = labelled(np.concatenate([ring, 5 * ring]), [0] * 40 + [1] * 40)
    with pytest.raises(InvalidInput, match='the method "planes"'):
        fit(data, "paper", units_per_class=1, epochs=300)


def test_normalisation_can_be_turned_off():
    for normalize in (True, False):
        weights = fit(blobs(), "paper", normalize=normalize).model.units.weights
        assert np.allclose(np.linalg.norm(weights, axis=1), 1) == normalize


def test_weights_that_keep_shrinking_never_vanish():
    data = labelled([[-0.9], [0.9], [-0.8], [0.8]], [0, 0, 1, 1])
    params = {"units_per_class": 1, "normalize": False, "learning_rate": 0.9, "scaling": "none"}
    model = fit(data, "paper", epochs=1000, **params).model
    np.testing.assert_allclose(model.classify(data.rows).distances[:, 0], np.abs(data.rows[:, 0]))


def test_idle_units_take_no_rows():
    trained = fit(xor(), "paper", units_per_class=5)
    model = trained.model
    assert "idle_units" in codes(trained)
    assert model.unit_classes.tolist() == [0] * 5 + [1] * 5
    distances = model.classify(np.random.default_rng(0).normal(size=(500, 2))).distances
    np.testing.assert_allclose(distances[:, model.support > 0].min(axis=1), distances.min(axis=1))
