import numpy as np
import pytest
from scipy import stats

from nearplane.metrics import accuracy_interval, compare_paired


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
    assert (result["difference"], result["verdict"]) == ((gained - lost) / len(baseline), verdict)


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
