import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

from nearplane.comparison import compare
from nearplane.metrics import Outcomes, accuracy_interval


def outcomes(targets, logits):
    probabilities = special.softmax(logits, axis=1)
    likelihoods, everything = probabilities[np.arange(len(targets)), targets], np.ones(len(targets), dtype=bool)
    return Outcomes(targets, logits.argmax(axis=1) == targets, likelihoods, everything, probabilities)


def compare_paired(baseline, candidate, groups):
    pair = (outcomes(np.zeros(len(right), dtype=int), np.eye(2)[1 - right]) for right in (baseline, candidate))
    return compare(*pair, groups, "accuracy")


def draw(random, groups, accuracy, correlation):
    """Which rows are right, where those of a group are so correlated."""
    weight = 1 / correlation - 1
    chances = random.beta(accuracy * weight, (1 - accuracy) * weight, groups.max() + 1)
    return random.random(len(groups)) < chances[groups]


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (1, 1), (7, 10), (50, 50), (930, 1000)])
def test_lone_rows_get_wilsons_interval(hits, count):
    right, expected = np.arange(count) < hits, stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert accuracy_interval(right, None) == pytest.approx(expected)
    assert accuracy_interval(right, np.arange(count)) == pytest.approx(expected)


@pytest.mark.parametrize("correlation", [0.01, 0.3, 0.99])
@pytest.mark.parametrize(("count", "accuracy"), [(12, 0.7), (40, 0.95)])
def test_the_interval_covers_the_accuracy_where_groups_err_together(count, accuracy, correlation):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        groups = np.repeat(np.arange(count), random.geometric(0.2, count))
        low, high = accuracy_interval(draw(random, groups, accuracy, correlation), groups)
        covered.append(low <= accuracy <= high)
    assert 0.91 <= np.mean(covered) < 1


@pytest.mark.parametrize(
    ("gained", "lost", "verdict"), [(5, 0, "unclear"), (6, 0, "better"), (12, 30, "worse"), (9, 9, "unclear")]
)
def test_lone_rows_get_mcnemars_test(gained, lost, verdict):
    baseline = np.repeat([False, True, True], [gained, lost, 100])
    candidate = np.repeat([True, False, True], [gained, lost, 100])
    result = compare_paired(baseline, candidate, None)
    assert result["p_value"] == pytest.approx(stats.binomtest(gained, gained + lost).pvalue, abs=0.012)
    assert (result["difference"], result["verdict"]) == (pytest.approx((gained - lost) / len(baseline)), verdict)


def test_agreement_on_a_few_rows_leaves_room_for_a_difference():
    result = compare_paired(*np.ones((2, 20), dtype=bool), None)
    assert (result["difference"], result["p_value"], result["verdict"]) == (0, 1, "unclear")
    assert result["interval"][0] < -0.15 < 0.15 < result["interval"][1]


@pytest.mark.parametrize("gain", [0, 0.15])
def test_a_comparison_covers_the_difference_and_its_verdict_follows_its_interval(gain):
    random, groups, covered, verdicts = np.random.default_rng(0), np.repeat(np.arange(60), 6), [], []
    for _ in range(200):
        result = compare_paired(draw(random, groups, 0.75, 0.6), draw(random, groups, 0.75 + gain, 0.6), groups)
        low, high = result["interval"]
        assert result["verdict"] == ("better" if low > 0 else "worse" if high < 0 else "unclear")
        covered.append(low <= gain <= high)
        verdicts.append(result["verdict"])
    assert np.mean(covered) >= 0.92
    assert (verdicts.count("better") > 100) == (gain > 0)


def detector(random, targets, groups, separation, prior):
    """Gives a calibrated model of two classes, which errs alike on the rows of a group."""
    signal = separation * (targets - 0.5) + random.normal(size=groups.max() + 1)[groups]
    return outcomes(targets, np.column_stack([0 * signal, separation * signal + special.logit(prior)]))


def test_each_difference_is_that_of_scikit_learns_metric():
    random = np.random.default_rng(0)
    targets = random.choice(3, 200, p=[0.7, 0.2, 0.1])
    logits = [(random.normal(size=(200, 3)) + gain * np.eye(3)[targets]).round() for gain in (1, 2)]
    pair = [outcomes(targets, each) for each in logits]
    balanced = [balanced_accuracy_score(targets, each.argmax(axis=1)) for each in logits]
    areas = [roc_auc_score(targets, one.scores, multi_class="ovr") for one in pair]
    expected = [[one.right.mean() for one in pair], balanced, [log_loss(targets, one.scores) for one in pair], areas]
    tests = compare(*pair, None)["tests"]
    assert [test["difference"] for test in tests] == pytest.approx(np.diff(expected).ravel())
    assert {test["verdict"] for test in tests} == {"better"}


@pytest.mark.parametrize(("samples", "repeats", "prior"), [(1000, 1, 0.027), (300, 1, 0.5), (40, 5, 0.3)])
def test_an_equally_good_model_is_worse_at_most_one_time_in_twenty(samples, repeats, prior):
    random, groups, verdicts = np.random.default_rng(0), np.repeat(np.arange(samples), repeats), []
    for _ in range(200):
        targets = (random.random(samples) < prior).astype(int)[groups]
        verdicts.append(compare(*(detector(random, targets, groups, 1.5, prior) for _ in "ab"), groups)["verdict"])
    assert verdicts.count("worse") <= 10


@pytest.mark.parametrize("assumed_prior", [0.027, 0.5], ids=["plain", "balanced"])
def test_with_a_rare_class_a_useless_model_is_worse_though_it_is_as_accurate(assumed_prior):
    random, rows = np.random.default_rng(0), np.arange(1500)
    for _ in range(10):
        targets = (random.random(len(rows)) < 0.027).astype(int)
        useful = detector(random, targets, rows, 1.14, assumed_prior)
        found = compare(useful, detector(random, targets, rows, 0.01, 0.027), None)
        assert found["verdict"] == "worse" != found["tests"][0]["verdict"]
