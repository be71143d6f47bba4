import numpy as np
import pytest

from core.samples import QUICK, blobs, codes, fit, labelled
from nearplane.params import parse_params
from nearplane.training import train


def assay(seed=0):
    data = blobs(300, apart=2, seed=seed)
    return labelled(data.rows + 70, data.targets)


@pytest.mark.parametrize("method", [*QUICK, "one_class"])
@pytest.mark.parametrize("slip", [10, 0.1, 1e90])
def test_a_slip_is_named_and_blinds_no_novelty(method, slip):
    data = assay()
    data.rows[30, 2] *= slip
    trained = train(data, parse_params(method, QUICK.get(method, {"target": 0})))
    (notice,) = [notice for notice in trained.warnings if notice.code == "gross_outlier"]
    assert (notice.row, notice.column) == (31, "x2")
    assert ("left out" in notice.detail) == (method != "paper")
    assert np.mean(trained.model.classify(assay(1).rows - np.array([0, 0, 15, 0])).p_value <= 0.01) > 0.95


@pytest.mark.parametrize("method", ["planes", "flats", "auto", "blend"])
def test_a_row_of_1e100_changes_nothing(method):
    data = assay()
    spoilt = labelled([*data.rows, np.full(4, 1e100)], [*data.targets, 0])
    assert fit(spoilt, method).model.describe_units() == fit(data, method).model.describe_units()


def test_long_tails_sparse_columns_and_a_far_class_are_no_slips():
    random = np.random.default_rng(0)
    rows = np.exp(random.normal(size=(400, 30)) * np.linspace(0.1, 2, 30))
    rows[:, 0] *= np.arange(400) == 5
    rows[:3, 1] += 1e4
    assert "gross_outlier" not in codes(
        fit(labelled(rows, np.where(np.arange(400) < 3, 2, np.arange(400) % 2)), "flats")
    )
