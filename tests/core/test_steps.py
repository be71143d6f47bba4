import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

from core.samples import blobs, fit, mixed
from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.format import from_arrays, to_arrays
from nearplane.steps.step import Step, require_shape
from nearplane.training.columns import ranks


@dataclass(frozen=True, eq=False)
class Tilt(Step):
    """All that a new step takes."""

    name = "tilt"

    slopes: Floats
    power: int

    def apply(self, columns):
        return columns * self.slopes**self.power

    def width(self, columns):
        require_shape("slopes", self.slopes, columns)
        return columns


@pytest.fixture(scope="module")
def plain():
    return replace(fit(blobs(), "flats").model, novelty=None)


def with_chain(model, *chain):
    encoding = replace(model.preprocessing.encoding, chain=chain)
    return replace(model, preprocessing=replace(model.preprocessing, encoding=encoding))


def test_a_new_step_is_applied_stored_and_described(plain):
    slopes, rows = np.arange(1.0, 5), blobs(seed=1).rows
    loaded = from_arrays(to_arrays(with_chain(plain, Tilt(slopes, 2))))
    np.testing.assert_allclose(loaded.classify(rows).distances, plain.classify(rows * slopes**2).distances)
    assert loaded.describe_units()["preprocessing"]["chain"] == [{"step": "tilt", "power": 2, "slopes": [1, 2, 3, 4]}]


def test_a_model_is_written_in_the_lowest_format_that_it_needs(plain):
    models = (fit(mixed(), "flats", row_transform="snv").model, with_chain(plain, Tilt(np.ones(4), 1)))
    assert [json.loads(to_arrays(model)["header"])["format"] for model in models] == [1, 2]


@pytest.mark.parametrize(
    ("stored", "slopes", "words"),
    [
        ({"step": "fold"}, np.ones(4), "upgrade Nearplane"),
        ({"step": "tilt", "power": "high"}, np.ones(4), "integer"),
        ({"step": "tilt", "power": 1}, np.ones(3), "slopes of shape"),
        ({"step": "tilt", "power": 1}, None, "no array chain_0_slopes"),
    ],
)
def test_a_damaged_or_unknown_step_is_refused(plain, stored, slopes, words):
    state = to_arrays(plain)
    state |= {"header": json.dumps(json.loads(state["header"]) | {"chain": [stored]}), "chain_0_slopes": slopes}
    with pytest.raises(InvalidInput, match=words):
        from_arrays(state)


def test_quantiles_of_very_many_columns_interpolate_as_those_of_few_do():
    random = np.random.default_rng(0)
    step, rows = ranks(random.integers(9, size=(40, 1200)).astype(float)), random.uniform(-1, 10, (5, 1200))
    few = replace(step, knots=step.knots[:50], levels=step.levels[:50])
    np.testing.assert_array_equal(step.apply(rows)[:, :50], few.apply(rows[:, :50]))
