import numpy as np
from scipy.signal import savgol_filter

from live import assert_problem

AXIS = np.arange(1000, 1080, 2)
ROWS = np.random.default_rng(0).uniform(0.1, 1, (200, len(AXIS))).round(4)


def look(server, rows=ROWS, **asked):
    """The first two rows are of a rare class, and the first column is no part of the spectrum."""
    lines = [["heat", *AXIS, "kind"], *([at % 5, *row, "rare" if at < 2 else "usual"] for at, row in enumerate(rows))]
    text = "\n".join(",".join(map(str, line)) for line in lines)
    dataset = server.post("datasets", files={"file": ("table.csv", text)}).json()
    return server.post(f"datasets/{dataset['id']}/spectra", asked)


def test_a_sample_of_every_class_is_given_before_and_after_the_chain(server):
    chain = [{"step": "cut", "ranges": [[1000, 1018], [1040, 1058]]}, {"step": "savgol", "window": 5}]
    answer = look(server, preprocess=chain).json()
    assert (answer["classes"], answer["labels"]) == (["rare", "usual"], ["rare"] * 2 + ["usual"] * 58)
    before, after = answer["before"], answer["after"]
    assert (before["axis"], before["bounds"], before["rows"][:2]) == (AXIS.tolist(), [0, 40], ROWS[:2].tolist())
    assert (after["axis"], after["bounds"]) == ([*AXIS[:10], *AXIS[20:30]], [0, 10, 20])
    pieces = [savgol_filter(np.array(before["rows"])[:, start : start + 10], 5, 2) for start in (0, 20)]
    np.testing.assert_allclose(after["rows"], np.hstack(pieces))


def test_without_a_chain_the_chosen_features_stay_as_they_are_and_gaps_are_filled(server):
    rows = ROWS.astype(object)
    rows[0, 0] = ""
    answer = look(server, rows, features=["1000..1010"]).json()
    assert answer["before"] == answer["after"]
    np.testing.assert_allclose(answer["after"]["rows"][0], [np.median(ROWS[1:, 0]), *ROWS[0, 1:6]])


def test_a_chain_that_cannot_apply_is_refused_as_training_would(server):
    assert_problem(look(server, preprocess=[{"step": "cut", "ranges": [[1, 2]]}]), 422, "invalid_parameter", "1078")
    assert_problem(look(server, preprocess=[{"step": "blur"}]), 422, "invalid_parameter", "savgol")
    rows = ROWS.copy()
    rows[150, 3] = -1
    assert_problem(look(server, rows, preprocess=[{"step": "absorbance"}]), 422, "invalid_value", "row 151")
    assert_problem(server.post("datasets/none/spectra", {"label": "kind"}), 404, "unknown_dataset")
