import json
from dataclasses import replace
from typing import Annotated

import numpy as np
import pytest

from core.samples import blobs, fit
from nearplane.data import Floats
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.steps.step import Step


class Tilt(Step):
    """All that a new step takes."""

    kind = "tilt"

    slopes: Annotated[Floats, "columns"]
    power: int

    def apply(self, columns):
        return columns * self.slopes**self.power


@pytest.fixture(scope="module")
def plain():
    return replace(fit(blobs(), "flats").model, novelty=None)


def with_chain(model, *chain):
    return replace(model, encoding=replace(model.encoding, steps=chain))


def test_a_new_step_is_applied_stored_and_described(plain):
    slopes, rows = np.arange(1.0, 5), blobs(seed=1).rows
    loaded = Model.from_arrays(Model.to_arrays(with_chain(plain, Tilt(slopes, 2))))
    np.testing.assert_allclose(loaded.classify(rows).distances, plain.classify(rows * slopes**2).distances)
    assert loaded.describe_units()["preprocessing"]["chain"] == [{"step": "tilt", "power": 2, "slopes": [1, 2, 3, 4]}]


@pytest.mark.parametrize(
    ("stored", "slopes", "words"),
    [
        ({"kind": "fold"}, np.ones(4), "upgrade Nearplane"),
        ({"kind": "tilt", "power": "high"}, np.ones(4), "integer"),
        ({"kind": "tilt", "power": 1}, np.ones(3), "slopes of shape"),
        ({"kind": "tilt", "power": 1}, None, "no array encoding.steps.0.slopes"),
    ],
)
def test_a_damaged_or_unknown_step_is_refused(plain, stored, slopes, words):
    state = plain.to_arrays()
    header = json.loads(state["header"])
    header["encoding"]["steps"] = [stored]
    state |= {"header": json.dumps(header), "encoding.steps.0.slopes": slopes}
    with pytest.raises(InvalidInput, match=words):
        Model.from_arrays(state)
