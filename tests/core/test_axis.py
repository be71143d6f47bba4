import numpy as np
import pytest

from nearplane.steps.axis import find_axes, read_axis, read_unit, respell


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        *((name, "") for name in ("1100", "1100,0", "X1100", "wl_1100", "1.100e+03")),
        *((name, "nm") for name in ("1100 nm", "1100NM", "nm1100", "1100 (nm)", "X1100.nm")),
        *((name, "cm-1") for name in ("1100 cm-1", "1100 [1/cm]", "1100cm⁻¹", "wn1100", "X1100.cm.1")),
    ],
)
def test_a_name_gives_a_place_and_perhaps_a_unit(name, unit):
    assert (read_axis([name]).tolist(), read_unit(name)) == ([1100], unit)


def test_other_names_give_no_place():
    assert np.isnan(read_axis(["fat", "a1", "2020-01-01", "1100 kg", "nan", ""])).all()


@pytest.mark.parametrize("numbers", [(1, 2, 3), (2, 5, 9), range(500), range(1, 500)])
def test_numbered_columns_are_no_axis(numbers):
    assert find_axes([f"x{number}" for number in numbers]) == []


def test_each_spelling_is_an_axis_of_its_own():
    axes = find_axes(["id", "900 cm-1", "404 nm", "800 cm-1", "402 nm", "400 nm"])
    assert [(axis.columns.tolist(), axis.unit) for axis in axes] == [([5, 4, 2], "nm"), ([3, 1], "cm-1")]


def test_names_are_respelt_only_where_they_are_the_same_grid():
    features = ["fat", "400.04", "402.06", "404.08"]
    assert respell(["X404.1", "X402.1", "X400", "fat", "id"], features) == [*features[::-1], "id"]
    for names in (["X401", "X403", "X405"], ["400", "402", "404", "X400", "X402", "X404"]):
        assert respell(names, features) == names
    assert respell(["0", "1", "2"], ["x1", "x2"]) == ["0", "1", "2"]


@pytest.mark.parametrize("places", [[0, 1], [0, 1, 3], [0, 1, 2.5, 3, 4, 5], [0, 1, 1.001, 2, 3, 40, 41, 42]])
def test_interpolation_keeps_a_line_and_never_magnifies_noise_much(places):
    values = np.array(places[::-1], dtype=float)
    (axis,) = find_axes(list(map(str, values)))
    wanted = np.linspace(-1, values[0] + 1, 200)
    columns, weights = axis.interpolate(wanted)
    np.testing.assert_allclose((values[columns] * weights).sum(axis=1), wanted, atol=1e-9)
    assert np.abs(weights).sum(axis=1).max() <= 3 + 1e-9


def test_interpolation_keeps_a_cubic_between_the_ends():
    (axis,) = find_axes(list(map(str, range(10))))
    wanted = np.linspace(0, 9, 50)
    columns, weights = axis.interpolate(wanted)
    np.testing.assert_allclose((columns**3 * weights).sum(axis=1), wanted**3, atol=1e-9)
