"""A model carried to a second instrument."""

import pickle
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from core.samples import recompute
from nearplane.data import Feature, LabelledRows
from nearplane.drift import compare
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.onnx import to_onnx
from nearplane.params import parse_params
from nearplane.steps.axis import find_axes
from nearplane.training import train
from nearplane.training.transfer import Pairs, Transfer
from two_instruments import AWAY, HOME, KINDS, away, names, samples, scan

(TARGETS, HEIGHTS), (TRUTH, NEW) = samples(90, 0), samples(150, 1)
DATA = LabelledRows(tuple(map(Feature, names(HOME))), scan(HEIGHTS), tuple(KINDS.tolist()), TARGETS)
PAIRED = HEIGHTS[:12]


@cache
def source():
    return train(DATA, parse_params("auto", {"effort": "fast"})).model


def pair(model, reference, scans, axis=AWAY):
    used = [feature.name if used else "" for feature, used in zip(model.features, model.used, strict=True)]
    axes = find_axes(used)[0], find_axes(names(axis))[0]
    return Pairs([f"s{at}" for at in range(len(scans))], reference, scans, names(axis), axes)


def carry(model, **changes):
    return Transfer(model, pair(model, DATA.rows[:12], away(PAIRED, **changes), changes.get("axis", AWAY)))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"shift": -17.0},
        {"gain": 100.0, "noise": 0.3},
        {"width": 22.0},
        {"axis": np.arange(1090, 1520, 9.0)},
        {"noise": 0.01},
    ],
)
def test_another_instrument_gets_the_classes_of_home(changes):
    done = carry(source(), **changes).run()
    result = done.model.classify(away(NEW, **changes))
    assert done.fault is None
    assert done.after.mean() > 0.8
    assert np.mean(result.target == TRUTH) > 0.97
    assert result.novel.mean() < 0.1


@pytest.mark.parametrize("kept", [None, DATA])
def test_one_class_keeps_its_own_and_rejects_the_rest(kept):
    params, own = parse_params("one_class", {"target": "corn"}), TRUTH == 0
    model = train(DATA, params).model
    pairs = pair(model, DATA.rows[:36:3], away(HEIGHTS[:36:3]))
    done = Transfer(model, pairs).run(kept, lambda rows: train(rows, params).model)
    rows, baseline = away(NEW), done.model.baseline
    result = done.model.classify(rows)
    assert done.fault is None
    assert result.novel[own].mean() < 0.15
    assert result.novel[~own].mean() > 0.9
    # No pair varies where this band lies.
    assert done.model.classify(rows[own] + 0.05 * np.exp(-np.square((AWAY - 1110) / 8))).novel.mean() > 0.9
    for chosen, has_drifted in ((own, False), (~own, True)):
        assert compare(baseline, done.model.encoding, rows[chosen], result.p_value[chosen]).drifted == has_drifted


def test_steps_categories_and_gaps_come_along_into_files_and_a_further_transfer():
    def beside(spectra):
        return np.c_[
            np.arange(len(spectra)) % 2,
            spectra,
            np.where(np.arange(len(spectra)) % 5, 20.0, np.nan) + np.arange(len(spectra)) % 7,
        ]

    data = replace(DATA, features=(Feature("cup", ("a", "b")), *DATA.features, Feature("heat")), rows=beside(DATA.rows))
    steps = [{"step": "cut", "ranges": [[1120, 1400]]}, {"step": "msc"}, {"step": "savgol", "derivative": 1}]
    given = {"effort": "fast", "preprocess": steps, "view_weights": {"line": 1.0}}
    first = train(data, parse_params("auto", given)).model
    second = Transfer(first, pair(first, data.rows[:12], away(PAIRED))).run().model
    axis = np.arange(1100, 1440, 5.0)
    third = Transfer(second, pair(second, beside(away(PAIRED)), scan(PAIRED, axis, gain=0.7), axis)).run().model
    assert [feature.name for feature in third.features] == ["cup", *names(axis), "heat"]
    assert [third.features[at].name for at in third.views[0].gaps] == ["heat"]
    result = third.classify(rows := beside(scan(NEW, axis, gain=0.7)))
    assert np.mean(result.target == TRUTH) > 0.95
    assert result.contributions.shape == result.reasons.shape == rows.shape
    for copy in (pickle.loads(pickle.dumps(third)), Model.from_arrays(third.to_arrays())):
        assert np.array_equal(copy.classify(rows).p_value, result.p_value)
    assert np.allclose(recompute(third, rows[:3]), result.distances[:3])
    inputs = {"rows": rows[:, 1:], "categories": np.array(["a", "b"], object)[rows[:, :1].astype(int)]}
    distances, p_values = onnxruntime.InferenceSession(to_onnx(third)).run(["distances", "p_value"], inputs)
    assert np.allclose(distances, result.distances)
    assert np.allclose(p_values, result.p_value)


@pytest.mark.parametrize("method", ["flats", "one_class"])
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_an_instrument_that_sees_nothing_is_a_fault(method, noise):
    model = train(DATA, parse_params(method, {"target": "corn"} if method == "one_class" else {})).model
    assert Transfer(model, pair(model, DATA.rows[:36:3], away(0 * PAIRED, noise=noise))).run().fault


def test_swapped_pairs_are_named():
    with pytest.raises(InvalidInput, match=r"2 pairs .* s3 looks like the reference of s7, that of s7 .* of s3"):
        Transfer(source(), pair(source(), DATA.rows[:12], away(PAIRED)[[0, 1, 2, 7, 4, 5, 6, 3, 8, 9, 10, 11]]))


def test_the_model_holds_no_pair():
    arrays = [value for value in carry(source()).run().model.to_arrays().values() if isinstance(value, np.ndarray)]
    values = np.concatenate([array.ravel() for array in arrays])
    assert not np.isin(away(PAIRED), values).any()
    assert not np.isin(DATA.rows[:12], values).any()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_what_a_release_stored_is_carried_over_a_gain_and_an_offset(release):
    with zipfile.ZipFile(Path(__file__).parents[1] / "released" / release / "estimators.zip") as stored:
        models = [pickle.loads(stored.read(name)).model_ for name in stored.namelist() if name.endswith(".pickle")]
    for model in models:
        encoding, random = model.encoding, np.random.default_rng(0)
        read = encoding.numeric[model.used[encoding.numeric]]
        rows = np.tile(encoding.fill.clip(0), (20, 1))
        rows[:, read] += 0.2 * rows[:, read].clip(0.1) * random.uniform(size=(20, len(read)))
        scans = rows.copy()
        scans[:, read] = 2 * rows[:, read] + 1
        done = Transfer(model, Pairs(list("abcdefghijkl"), rows[:12], scans[:12, read])).run()
        carried = Model.from_arrays(done.model.to_arrays())
        assert np.allclose(carried.classify(scans).distances, model.classify(rows).distances, atol=1e-4)
