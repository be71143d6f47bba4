from dataclasses import replace

import numpy as np
import pytest
from chemotools.baseline import PolynomialCorrection
from chemotools.scale import NormScaler
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from scipy.signal import detrend, savgol_filter

from core.samples import QUICK, codes, fit, labelled, recompute, spectra
from nearplane.data import Feature
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.training import train

AXIS = np.arange(1100, 1220, 2)
TWO_RANGES = {"step": "cut", "ranges": [[1101, 1161], [1219, 1180]]}
EVERY_STEP = [
    {"step": "absorbance"},
    TWO_RANGES,
    {"step": "msc"},
    {"step": "baseline", "order": 1},
    {"step": "savgol", "window": 7, "derivative": 1},
    {"step": "detrend"},
    {"step": "normalize"},
    {"step": "snv"},
]


def scans(seed=0, names=AXIS):
    data = spectra(seed=seed)
    return replace(data, rows=data.rows + 10, features=tuple(Feature(str(name)) for name in names))


def chained(data, *steps):
    return fit(data, "flats", preprocess=list(steps)).model.encoding.apply


@pytest.mark.parametrize(
    ("step", "peer"),
    [
        ({"step": "snv"}, StandardNormalVariate()),
        ({"step": "msc"}, MultiplicativeScatterCorrection()),
        ({"step": "normalize"}, NormScaler(2)),
        ({"step": "normalize", "norm": "l1"}, NormScaler(1)),
        ({"step": "detrend", "order": 2}, PolynomialCorrection(2)),
    ],
)
def test_a_step_fitted_to_the_training_rows_agrees_with_chemotools(step, peer):
    new = scans(1).rows
    np.testing.assert_allclose(chained(scans(), step)(new), peer.fit(scans().rows).transform(new), atol=1e-9)


@pytest.mark.parametrize(("window", "order", "derivative"), [(3, 0, 0), (5, 2, 0), (15, 2, 1), (19, 5, 2)])
def test_filters_agree_with_scipy_and_stop_at_a_cut(window, order, derivative):
    step, rows = {"step": "savgol", "window": window, "order": order, "derivative": derivative}, scans(1).rows
    pieces = rows[:, 1:31], rows[:, 40:]
    expected = np.hstack([savgol_filter(piece, window, order, derivative) for piece in pieces])
    np.testing.assert_allclose(chained(scans(), TWO_RANGES, step)(rows), expected, atol=1e-9)
    expected = np.hstack([detrend(piece) for piece in pieces])
    np.testing.assert_allclose(chained(scans(), TWO_RANGES, {"step": "detrend"})(rows), expected, atol=1e-9)


def test_a_filter_stops_where_the_axis_jumps_and_spares_other_columns():
    data = scans(names=["moisture", *range(1000, 1058, 2), *range(2000, 2060, 2)])
    expected = np.hstack([detrend(data.rows[:, 1:30]), detrend(data.rows[:, 30:]), data.rows[:, :1]])
    np.testing.assert_allclose(chained(data, {"step": "detrend"})(data.rows), expected, atol=1e-9)


def test_a_baseline_goes_and_the_peak_stays():
    x = np.linspace(-1, 1, 60)
    peak = np.exp(-np.square(x - 0.2) / 0.005)
    found = chained(scans(), {"step": "baseline"})((peak + 5 + 3 * x - 2 * x**3)[None])[0]
    assert found.max() == pytest.approx(peak.max(), rel=0.02)
    # At an end, nothing holds the polynomial up.
    np.testing.assert_allclose(found, peak, atol=0.06)


@pytest.mark.parametrize("method", [*QUICK, "one_class"])
def test_a_chain_is_stored_described_and_repeated(method):
    data = scans(names=[*AXIS[:-1], "moisture"])
    params = QUICK.get(method, {"target": 1}) | {"preprocess": EVERY_STEP}
    trained, rows = train(data, parse_params(method, params)), scans(1).rows[:4]
    distances = trained.model.classify(rows).distances
    np.testing.assert_allclose(distances, recompute(trained.model, rows), rtol=1e-6)
    np.testing.assert_allclose(Model.from_arrays(trained.model.to_arrays()).classify(rows).distances, distances)
    again = train(data, parse_params(trained.model.method, trained.params))
    np.testing.assert_array_equal(again.model.classify(rows).distances, distances)


def test_contributions_point_at_the_wavelength_and_columns_cut_away_arent_needed():
    trained = fit(scans(), "flats", preprocess=[TWO_RANGES, {"step": "msc"}, {"step": "savgol", "window": 5}])
    row = scans(1).rows[:1]
    row[0, AXIS == 1200] += 0.3
    row[0, AXIS == 1170] += 100
    shares = trained.model.classify(row).contributions[0]
    assert AXIS[shares.argmax()] == 1200
    assert AXIS[~trained.model.used].tolist() == AXIS[shares == 0].tolist() == [1100, *range(1162, 1180, 2)]
    assert not codes(trained)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (
            {"preprocess": [{"step": "cut", "ranges": [[400, 700]]}]},
            "no column from 400 to 700; the axis runs from 1100",
        ),
        ({"preprocess": [{"step": "cut"}]}, "needs ranges to be a list of pairs .* it is missing"),
        ({"preprocess": [{"step": "cut", "ranges": [1100, 1200]}]}, "a list of pairs"),
        ({"preprocess": [TWO_RANGES, {"step": "savgol", "window": 25}]}, "step 2.* a piece of the spectrum has 20"),
        ({"preprocess": [{"step": "savgol", "window": 8}]}, "odd window"),
        ({"preprocess": [{"step": "savgol", "width": 8}]}, "no setting 'width'"),
        ({"preprocess": [{"step": "smooth"}]}, "one of absorbance, baseline"),
        ({"preprocess": "snv"}, "must be a list"),
        ({"preprocess": [{"step": "snv"}, {"step": "absorbance"}]}, "0 or less, which every row has"),
        ({"preprocess": [TWO_RANGES], "row_transform": "derivative"}, "across a cut"),
    ],
)
def test_a_chain_that_cant_apply_is_refused(params, cause):
    with pytest.raises(InvalidInput, match=cause):
        fit(scans(), "flats", **params)


def test_a_cut_needs_an_axis():
    data = labelled(scans().rows[:, :3], scans().targets, features=tuple(map(Feature, "abc")))
    with pytest.raises(InvalidInput, match="names are numbers"):
        fit(data, "flats", preprocess=[TWO_RANGES])


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
def test_a_value_without_an_absorbance_is_refused_by_its_row(scaling):
    bad, params = scans(), {"preprocess": [{"step": "absorbance"}], "scaling": scaling}
    bad.rows[6, 3] = 0
    for attempt in (
        lambda: fit(bad, "flats", **params),
        lambda: fit(scans(), "flats", **params).model.classify(bad.rows),
    ):
        with pytest.raises(InvalidInput, match="row 7 has a value of 0 or less"):
            attempt()
