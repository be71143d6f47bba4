"""The quick arithmetic against the plain formulas."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearplane.data import Feature
from nearplane.encoding import Encoding
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.steps.columns import Landmarks, Mixing, Quantiles, Scale, fuse_steps
from nearplane.steps.step import OnNumbers, apply_steps
from nearplane.training.scaling import ranks
from nearplane.units import Flats

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def awkward_columns(random, rows):
    normal = random.normal(size=rows)
    columns = [
        normal,
        np.exp(8 * normal),
        -np.exp(8 * normal),
        random.standard_cauchy(rows),
        normal.round(),
        np.maximum(normal, 0),
        np.minimum(normal, 0),
        np.r_[-1e99, normal[1:]],
        np.full(rows, 0.1),
        np.zeros(rows),
        1e16 + 4 * normal,
        1e-300 * normal,
    ]
    return np.column_stack(columns)[:, random.random(len(columns)) < random.choice([0.3, 1])]


@settings(max_examples=100)
@given(randoms, st.sampled_from([2, 5, 200]))
def test_quantiles_interpolate(random, rows):
    seen = awkward_columns(random, rows)
    step = ranks(seen)
    knots = step.knots.T
    beside = np.nextafter(knots, -np.inf), np.nextafter(knots, np.inf)
    values = np.vstack([seen, knots, *beside, knots + 1e100, knots - np.inf, knots * np.nan])
    for found, column, *table in zip(step.apply(values).T, values.T, step.knots, step.levels, strict=True):
        distinct, first = np.unique(table[0], return_index=True)
        expected = np.where(np.isnan(column), np.nan, np.interp(column, distinct, table[1][first]))
        np.testing.assert_allclose(found, expected, atol=1e-14, rtol=0)


def test_quantiles_take_any_knots_in_little_memory():
    knots = np.array([[-1.7e308, 0, 1.7e308], [0, 5e-324, 1.7e308], [-1, -1, 1]])
    step = Quantiles(knots, np.array([[0, 1, 2], [0, 1, 2], [0, 0, 2.0]]))
    np.testing.assert_array_equal(step.apply(knots.T), step.levels.T)
    assert len(pickle.dumps(step)) < 1000


@given(randoms, st.sampled_from([0, 1, 3, 8]), st.sampled_from([1.0, 0.9]), st.sampled_from([1, 1e6]))
def test_flats_measure_rows_on_them_near_them_and_far_away(random, dimension, length, apart):
    bases = length * np.linalg.qr(random.normal(size=(5, 9, 9)))[0][:, :dimension]
    flats = Flats(apart * random.normal(size=(5, 9)), bases, random.uniform(0.5, 2, 5), np.zeros(5))
    on = flats.centers + np.vecmat(random.normal(size=(5, dimension)), bases)
    rows = np.vstack([flats.centers, *(on + off * random.normal(size=on.shape) for off in (0, 1e-9, 1e-2, 1, 1e90))])
    away = rows[:, None] - flats.centers
    whole = np.vecdot(away, away)
    expected = flats.gains * (whole - np.square(np.matvec(bases, away)).sum(axis=2))
    # On a plain flat, the formula itself leaves a rounding error of the way along it.
    assert (np.abs(np.square(flats.distances(rows)) - expected) <= 1e-9 * np.abs(expected) + 1e-14 * whole).all()


def random_model(random, size=1.0, apart=1.0, quantiles=False):
    """30 flats of dimension 8 over 40 features, with mixing."""
    seen = size * random.lognormal(size=(200, 40))
    encoding = Encoding(tuple(Feature(f"x{at}") for at in range(40)), np.ones(40, bool), seen[0])
    mixing = Mixing(np.eye(40), random.normal(size=(40, 40)) / 10)
    shift, scale = (np.full(40, 0.5), np.full(40, 0.3)) if quantiles else (seen.mean(axis=0), seen.std(axis=0))
    steps = *[OnNumbers((ranks(seen),), 0)] * quantiles, Scale(shift, 1 / scale), mixing
    bases = random.choice([0.7, 1]) * np.linalg.qr(random.normal(size=(30, 40, 40)))[0][:, :8]
    gains, offsets = random.uniform(0.5, 2, 30), random.choice([0, 1]) * random.random(30)
    flats = Flats(apart * random.normal(size=(30, 40)), bases, gains, offsets)
    return Model("flats", tuple(range(10)), encoding, steps, flats, np.arange(30) // 3, np.ones(30, int), 1.0, 1.0)


@settings(max_examples=30)
@given(randoms, st.sampled_from([1, 1e-120, 1e90]), st.booleans())
def test_a_model_gives_the_distances_of_its_description(random, size, quantiles):
    model, rows = random_model(random, size, quantiles=quantiles), size * random.lognormal(size=(50, 40))
    steps, columns = model.describe_units()["preprocessing"], rows
    if quantiles:
        pairs = zip(rows.T, steps["quantiles"], strict=True)
        columns = np.column_stack([np.interp(column, table["knots"], table["levels"]) for column, table in pairs])
    columns = (columns - steps["shift"]) / steps["scale"]
    away = (columns + columns @ steps["mixing"]["down"] @ steps["mixing"]["up"])[:, None] - model.units.centers
    squares = np.vecdot(away, away) - np.square(np.matvec(model.units.bases, away)).sum(axis=2)
    expected = np.sqrt(model.units.gains * squares + model.units.offsets)
    for either in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(either.classify(rows).distances, expected, rtol=1e-11)


def test_classifying_names_a_row_that_overflows():
    random = np.random.default_rng(0)
    rows = 1e-90 * random.lognormal(size=(300, 40))
    rows[250] = 1e90
    with pytest.raises(InvalidInput, match="row 1250 is so far"):
        random_model(random, 1e-90).classify(rows, 1000)


@pytest.mark.parametrize("rank", [0, 2, 3, 6])
def test_mixing_of_any_rank(rank):
    random = np.random.default_rng(rank)
    down, up, rows = random.normal(size=(6, rank)), random.normal(size=(rank, 6)), random.normal(size=(4, 6))
    np.testing.assert_allclose(Mixing(down, up).apply(rows), rows + rows @ down @ up, rtol=1e-12)


@pytest.mark.parametrize(("offset", "steps_left"), [(0, 1), (1e9, 2)])
def test_a_scale_and_a_mixing_are_fused_unless_that_costs_digits(offset, steps_left):
    random = np.random.default_rng(0)
    steps = Scale(offset + random.normal(size=4), random.normal(size=4)), Mixing(*random.normal(size=(2, 4, 4)))
    rows = offset + random.normal(size=(5, 4))
    assert len(fuse_steps(steps)) == steps_left
    np.testing.assert_allclose(apply_steps(fuse_steps(steps), rows), apply_steps(steps, rows), atol=1e-11)


@pytest.mark.parametrize("count", [0, 1, 2, 32, 33])
def test_landmarks_for_any_number_of_rows(count):
    points = np.random.default_rng(0).normal(size=(700, 60)) / 20
    rows = points[:count] + np.arange(count)[:, None] % 3
    expected = np.exp(-np.sqrt(np.square(rows[:, None] - points).sum(axis=2) + 1e-6))
    np.testing.assert_allclose(Landmarks(points).apply(rows), expected, rtol=1e-11)
