"""Repeat scans and copies are found, count as one sample, and leave other rows alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nearplane.data import Feature, LabelledRows
from nearplane.estimator import NearestPlaneClassifier, NearestPlaneDetector
from nearplane.groups import add_groups, link_groups
from nearplane.params import FlatsParams
from nearplane.training import train

TRIPLES = np.arange(150) // 3
UNEVEN = np.repeat(np.arange(50), np.arange(50) % 4 + 1)
PARTLY = np.r_[np.arange(100), 100 + np.arange(45) // 3]


def labelled(rows, targets, groups=None):
    features = tuple(Feature(str(at)) for at in range(rows.shape[1]))
    return LabelledRows(features, rows, tuple(range(targets.max() + 1)), targets, groups)


def scan(samples, noise=0.15, width=10, seed=0):
    """Scans of samples whose labels are drawn at random."""
    random, count = np.random.default_rng(seed), samples.max() + 1
    rows = random.normal(size=(count, width))[samples] + noise * random.normal(size=(len(samples), width))
    return labelled(rows, random.integers(2, size=count)[samples])


def shuffled(samples):
    return np.random.default_rng(1).permutation(samples)


def share_together(groups, samples):
    sizes = np.unique(np.c_[samples, groups], axis=0, return_counts=True)[1]
    return (sizes @ (sizes - 1)) / (np.bincount(samples) @ (np.bincount(samples) - 1))


@pytest.mark.parametrize(
    ("samples", "noise", "source"),
    [
        (TRIPLES, 0.7, "order"),
        (np.delete(np.arange(240) // 4, 101), 0.7, "order"),
        (shuffled(TRIPLES), 0.25, "values"),
        (shuffled(np.arange(100) // 2), 0.25, "values"),
        (shuffled(UNEVEN), 0.15, "values"),
        (shuffled(PARTLY), 0.1, "values"),
        (shuffled(np.arange(4500) // 3), 0.05, "values"),
    ],
)
def test_repeat_scans_are_found_without_an_id(samples, noise, source):
    found = add_groups(data := scan(samples, noise))
    assert source in found.groups_from
    assert share_together(found.groups, samples) > 0.95
    assert found.groups.max() > 0.7 * samples.max()
    assert add_groups(data, find=False).groups is None


def test_scans_are_found_whatever_their_baselines_and_scales():
    random, axis, samples = np.random.default_rng(0), np.linspace(0, 1, 200), shuffled(TRIPLES)
    peaks = np.exp(-np.square((axis - np.linspace(0.1, 0.9, 6)[:, None]) / 0.04))
    gains, levels, slopes = random.normal(scale=0.2, size=(3, 150, 1))
    rows = (random.normal(1, 0.2, (50, 6)) @ peaks)[samples] * (1 + gains) + levels + slopes * axis
    found = add_groups(labelled(rows + random.normal(scale=0.02, size=rows.shape), samples % 2))
    assert share_together(found.groups, samples) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_independent_rows_get_no_groups_however_they_are_shaped_or_sorted(seed):
    random = np.random.default_rng(seed)
    count, width = random.choice([40, 120, 300]), random.choice([2, 5, 30])
    rows, targets = random.normal(size=(count, width)), np.arange(count) // 10
    clusters = 20 * random.normal(size=(count, width))[targets] + rows
    for table in (clusters, clusters + np.arange(count)[:, None] % 10):
        assert add_groups(labelled(table, targets)).groups is None
    turns = np.arange(count) % 3
    assert add_groups(labelled(rows * 10.0 ** turns[:, None], turns)).groups is None
    for table in (rows, np.exp(rows), rows[np.argsort(rows[:, 0])], rows.cumsum(axis=0), (rows > 0)[:, :2] * 1.0):
        assert add_groups(labelled(table, targets % 2)).groups is None


def test_found_samples_join_the_given_groups_and_never_chain_them_into_one():
    data = scan(TRIPLES, 0.01)
    assert add_groups(replace(data, groups=TRIPLES // 5)).group_sources == ("given",)
    halves = add_groups(replace(data, groups=2 * (TRIPLES // 5) + np.arange(150) % 2))
    assert (halves.groups.tolist(), halves.groups_cross) == ((TRIPLES // 5).tolist(), False)
    operators = add_groups(replace(data, groups=shuffled(np.arange(150) % 6)))
    assert (share_together(operators.groups, TRIPLES), len(set(operators.groups)), operators.groups_cross) == (
        1,
        6,
        True,
    )


def test_links_are_followed_along_any_chain():
    order = shuffled(np.arange(1000))
    linked = link_groups(order // 2, np.where(order == 501, -1, (order + 1) // 2))
    assert ((linked == linked[order == 0]) == (order <= 501)).all()


def test_random_labels_score_as_chance_unless_finding_is_off():
    data = scan(shuffled(np.arange(240) // 3), seed=1)

    def score(**options):
        fitted = NearestPlaneClassifier(effort="fast", **options).fit(data.rows, data.targets)
        return fitted.report_["metrics"]["cross_validation"]["accuracy"]

    assert score() < 0.65 < 0.8 < score(find_groups=False)


@pytest.mark.parametrize("estimator", [NearestPlaneClassifier("flats"), NearestPlaneDetector(alpha=0.2)])
def test_copies_do_not_narrow_an_interval(estimator):
    data = scan(np.arange(100))
    reports = (estimator.fit(np.tile(data.rows, (n, 1)), np.tile(data.targets, n)).report_ for n in (1, 3))
    once, thrice = (np.ptp(report["metrics"]["cross_validation"]["accuracy_interval"]) for report in reports)
    assert thrice == pytest.approx(once, rel=0.15)


def test_the_known_repeats_of_public_sets_are_found_and_no_others(data_folder):
    def count(name):
        frame = pd.read_csv(data_folder / name)
        groups = add_groups(labelled(frame.iloc[:, :-1].to_numpy(float), pd.factorize(frame.iloc[:, -1])[0])).groups
        return None if groups is None else len(set(groups))

    assert [count(f"field/{name}.csv.gz") for name in ("mayonnaise_nir", "mice_protein")] == [54, 72]
    assert {count(f"suite/{name}.csv") for name in ("sonar", "vehicle", "breast_cancer", "ionosphere")} == {None}


def test_validation_rows_that_repeat_training_samples_are_named():
    random = np.random.default_rng(0)
    samples, targets = random.normal(size=(80, 10)), np.arange(80) % 2
    first, second = (labelled(random.normal(samples, 0.01), targets) for _ in range(2))
    for validation, codes in ((second, ["shared_groups"]), (labelled(random.normal(size=(80, 10)), targets), [])):
        assert [warning.code for warning in train(first, FlatsParams(), validation=validation).warnings] == codes
