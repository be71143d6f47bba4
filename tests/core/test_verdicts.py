"""The rule for verdicts, what the scores say of it, and the reasons for a class."""

import io
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import nearplane
from core.samples import blobs, fit, labelled, mixed, spectra
from nearplane.data import Feature
from nearplane.errors import InvalidInput
from nearplane.metrics import evaluate
from nearplane.novelty import Novelty
from nearplane.verdicts import NAMES, Policy


@pytest.fixture(scope="module")
def blend():
    return fit(mixed(), "blend", view_weights={"landmarks": 2.0})


@pytest.mark.parametrize(
    ("p_value", "probability", "claim_p_value", "wins"),
    list(product((0.05, 0.06, np.nan), (0.69, 0.7), (0.05, 0.06), (True, False))),
)
def test_the_rule_at_its_edges(p_value, probability, claim_p_value, wins):
    typical, sure, policy = p_value > 0.05, probability >= 0.7, Policy(0.05, 0.7)
    alone = "rejected" if not typical else "accepted" if sure else "unclear"
    claimed = "rejected" if claim_p_value <= 0.05 or (sure and not wins) else alone
    given = [np.array([value]) for value in (p_value, probability, claim_p_value, wins)]
    assert (NAMES[policy.decide(*given[:2])], NAMES[policy.decide_claims(*given)]) == (alone, claimed)


def test_the_scores_are_those_of_making_every_claim(blend):
    known, policy, model = mixed(seed=1), Policy(0.1, 0.8), blend.model
    data = replace(known, classes=(*known.classes, "new"), targets=np.where(np.arange(90) < 9, 3, known.targets))
    results = [model.classify(data.rows, policy=policy, claims=np.full(90, claim)) for claim in range(3)]
    passed = np.column_stack([result.verdict == "accepted" for result in results])
    is_true, result = data.targets[:, None] == np.arange(3), model.classify(data.rows, policy=policy)
    scores = evaluate(model, data, policy)
    assert scores["verdicts"] == pytest.approx(
        {name: np.mean(result.verdict == name) for name in NAMES}
        | {"right_when_accepted": np.mean((result.target == data.targets)[result.verdict == "accepted"])}
        | {"true_claims_accepted": passed[is_true].mean(), "false_claims_accepted": passed[~is_true].mean()}
    )
    assert min(scores["verdicts"].values()) > 0
    assert scores["claims"]["counts"] == [[*passed[data.targets == target].sum(axis=0), 0] for target in range(4)]


def test_naming_the_class_runs_no_novelty_test(blend, monkeypatch):
    expected = blend.model.classify(mixed().rows).probabilities
    for name in [name for name, part in vars(Novelty).items() if callable(part) and not name.startswith("_")]:
        monkeypatch.delattr(Novelty, name)
    result = blend.model.classify(mixed().rows)
    np.testing.assert_array_equal(result.target, expected.argmax(axis=1))
    with pytest.raises(AttributeError):
        _ = result.verdict


def test_an_estimator_keeps_its_policy_and_judges_claims(tmp_path):
    data = blobs()
    classifier = nearplane.NearestPlaneClassifier("flats", restarts=1, alpha=0.2).fit(data.rows, data.targets)
    detector = nearplane.NearestPlaneDetector().fit(data.rows)
    for estimator, policy in ((classifier, Policy(0.2, 0.9)), (detector, Policy(0.05))):
        estimator.set_params(**{"min_probability": 0.9} if estimator is classifier else {}).save(file := io.BytesIO())
        (tmp_path / "saved.npz").write_bytes(file.getvalue())
        for copy in (pickle.loads(pickle.dumps(estimator)), nearplane.load(tmp_path / "saved.npz")):
            assert copy.model_.policy == copy.classify(data.rows).policy == policy
    assert np.mean(classifier.classify(data.rows, claimed=data.targets).verdict == "accepted") > 0.7
    assert set(classifier.classify(data.rows, claimed=1).verdict[data.targets != 1]) == {"rejected"}
    for claimed, cause in ((7, "7 is claimed"), ([0, 1], "shape")):
        with pytest.raises(InvalidInput, match=cause):
            classifier.classify(data.rows, claimed=claimed)
    with pytest.raises(InvalidInput, match="min_probability must be"):
        classifier.set_params(min_probability=2).classify(data.rows)


def test_reasons_add_up_to_about_the_lead_under_the_whole_blend(blend):
    model, rows = blend.model, mixed(seed=1).rows
    result = model.classify(rows)
    *_, second, first = np.sort(np.log(result.probabilities), axis=1).T
    np.testing.assert_allclose(result.reasons.sum(axis=1), first - second, rtol=0.15, atol=0.6)
    assert not result.reasons[:, ~model.used].any()
    np.testing.assert_allclose(model.classify(rows[5:6]).reasons, result.reasons[5:6], atol=1e-6)
    assert not np.allclose(replace(model, views=()).classify(rows).reasons, result.reasons)
    stored = replace(model, centers=None).classify(rows).reasons
    assert np.corrcoef(stored.ravel(), result.reasons.ravel())[0, 1] > 0.5


@pytest.mark.parametrize("method", ["auto", "blend"])
def test_a_category_that_the_winner_seldom_has_speaks_against_it(method):
    """The two classes that compete are both far longer than the average row."""
    random, labels = np.random.default_rng(0), np.arange(300) % 3
    island = random.random(300) < np.where(labels == 0, 0.1, 0.9)
    rows = np.column_stack([island, random.normal(np.array([100, 104, 0])[labels]), random.normal(size=300)])
    features = Feature("island", ("north", "south")), Feature("length"), Feature("noise")
    result = fit(labelled(rows, labels, features=features), method).model.classify(np.array([[1, 99.0, 0.5]]))
    island, length, noise = result.reasons[0]
    assert result.target == 0
    assert island < 0 < length > 5 * abs(noise)


def test_the_reasons_of_a_spectrum_lie_at_the_peaks_that_differ():
    model = fit(spectra(width=150), "flats", preprocess=[{"step": "snv"}]).model
    new = spectra(30, 150, seed=1)
    reasons = model.classify(new.rows[new.targets == 0]).reasons.mean(axis=0)
    assert 35 < reasons.argmax() < 70
    assert reasons[35:70].mean() > 2.5 * np.abs(np.delete(reasons, np.arange(35, 70))).mean()
