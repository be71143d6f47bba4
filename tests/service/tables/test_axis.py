"""Spectra whose columns are named by their places: ranges, other spellings, other grids, and headers."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from nearplane.data import Feature
from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.files import open_table
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.names import ColumnIndex
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table
from nearplane_service.tables.signature import Signature

GRID = np.arange(1100, 1200, 4.0)
UNEVEN = 798.892 + 1.9295 * np.arange(40)


def spell(places, form="{:g}"):
    return [form.format(place) for place in places]


def curves(places, rows=4):
    return np.sin(np.asarray(places) / 9 + np.arange(rows)[:, None])


def spectra(places, form="{:g}", rows=4):
    return pd.DataFrame(curves(places, rows), columns=spell(places, form))


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def read(content, names, resample=False, unused=(), columns=(), **options):
    features = tuple(name if isinstance(name, Feature) else Feature(name) for name in names)
    signature = Signature("the model", features, np.array([name not in unused for name in names]), columns)
    with open_table(io.BytesIO(content), ReadOptions(**options), Limits(), signature) as table:
        reader = FeatureReader(table, signature.resampling(resample))
        return np.concatenate([batch.rows for batch in reader.batches()]), reader.warnings


def learn(content, **options):
    with open_examples(Upload(io.BytesIO(content), ReadOptions(**options)), Limits()) as examples:
        return read_training_table(examples, Roles(), Limits()).data


@pytest.mark.parametrize("form", ["{:g}", "X{:g}", "{:g} nm"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("asked", ["1101..1113", "1112..1104", "1104..1112", "X1104..1112.5", "1103 nm..1112 nm"])
def test_a_range_takes_what_lies_between(form, order, asked):
    names = ["id", *spell(GRID[::order], form), "label"]
    chosen = ColumnIndex(names).require_ranges([asked], "features")
    assert [names[column] for column in chosen] == spell([1104, 1108, 1112][::order], form)


def test_a_range_from_one_column_to_another_still_takes_all_between_them():
    assert ColumnIndex(["400", "fat", "900", "500"]).require_ranges(["400..500"], "features") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("names", "asked", "message"),
    [
        (spell(GRID), "10..20", "no column in it; there are 25 columns from 1100 to 1196"),
        (spell(GRID, "{:g} nm"), "1100 cm-1..1150 cm-1", "no column in it"),
        (spell(GRID, "{:g} nm") + spell(GRID, "{:g} cm-1"), "1101..1150", "needs a unit"),
        (spell(GRID), "1101..fat", "which is no column"),
        (["x1", "x2", "x3"], "x3..x1", "backwards"),
        (["x1", "x2", "x3"], "x1..x9", "'x9', which is no column"),
    ],
)
def test_a_range_that_is_not_on_the_axis_is_refused(names, asked, message):
    with pytest.raises(InvalidInput, match=message):
        ColumnIndex(names).require_ranges([asked], "features")


@pytest.mark.parametrize("own", ["{:g}", "X{:g}", "{:g} nm"])
@pytest.mark.parametrize("form", ["{:g}", "X{:g}", "{:.1f}nm", "{:e}"])
@pytest.mark.parametrize("places", [GRID, GRID[::-1], np.arange(1090, 1210, 0.5)], ids=["same", "descending", "finer"])
def test_any_spelling_of_the_axis_matches(own, form, places):
    rows, warnings = read(csv(spectra(places, form)), spell(GRID, own))
    np.testing.assert_array_equal(rows, curves(GRID))
    assert warnings == []


@pytest.mark.parametrize(("form", "codes"), [("{:.2f}", []), ("{:.1f}", []), ("{:.0f}", ["axis_rounded"])])
def test_rounded_names_match_either_way(form, codes):
    for given, own in ((form, "{:.4f}"), ("{:.4f}", form)):
        rows, warnings = read(csv(spectra(UNEVEN, given)), spell(UNEVEN, own))
        np.testing.assert_array_equal(rows, curves(UNEVEN))
        assert [warning.code for warning in warnings] == codes


@pytest.mark.parametrize(("step", "shift"), [(4, 2), (4, 1), (1, 0.5), (1, 0.3), (2, 0.4), (4, 4)])
def test_a_shifted_grid_is_refused_unless_resampled(step, shift):
    own = 1100.0 + step * np.arange(30)
    content = csv(spectra(own + shift))
    with pytest.raises(InvalidInput, match="set `resample`"):
        read(content, spell(own))
    rows, warnings = read(content, spell(own), resample=True)
    np.testing.assert_allclose(rows[:, 1:], curves(own[1:]), atol=0.002)
    (first, second), places = curves(own[:2] + shift).T, own[:2] + shift
    np.testing.assert_allclose(rows[:, 0], first + (second - first) * (own[0] - places[0]) / step)
    assert [warning.code for warning in warnings] == ["resampled"]


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize(
    ("frame", "own", "message"),
    [
        (spectra(GRID, "{:g} cm-1"), spell(GRID, "{:g} nm"), "`resample` converts no units"),
        (spectra(GRID + 4.5), spell(GRID), "`resample` reaches one step from a column, and so not '1100'$"),
        (spectra(np.delete(GRID, [5, 6, 7])), spell(GRID), "and so not '1124'$"),
        (spectra(GRID, "X{:g}").join(spectra(GRID, "{:g} nm")), spell(GRID), "could read"),
        (spectra([1, 3], "x{}"), ["x1", "x2", "x3"], "needs 'x2'; the data has 'x1', 'x3'$"),
        (spectra([0, 1, 2, 3]), ["x1", "x2", "x3"], "needs 'x1'"),
        (spectra(GRID, "X{:g}"), [*spell(GRID), "fat"], "needs 'fat'"),
    ],
)
def test_what_would_be_a_guess_is_refused(frame, own, message, resample):
    with pytest.raises(InvalidInput, match=message):
        read(csv(frame), own, resample)


def test_a_part_of_a_numbered_table_is_no_axis():
    columns = spell(range(1, 300), "x{}")
    with pytest.raises(InvalidInput, match="needs 'x200'"):
        read(csv(spectra(range(300))), columns[199:], columns=columns)


def test_resampling_needs_a_header():
    with pytest.raises(InvalidInput, match="`resample` needs a header"):
        read(csv(spectra(np.arange(1100, 1200)), header=False), spell(GRID), resample=True)


@pytest.mark.parametrize("write", [csv, lambda frame: csv(frame, sep=";", decimal=","), pd.DataFrame.to_parquet])
def test_resampling_leaves_other_features_and_gaps_as_they_are(write):
    coarse = np.arange(1200, 1090, -10)
    frame = spectra(coarse).assign(fat=[1, 2, 3, 4], site=list("abab"))
    frame.loc[2, "1150"] = np.nan
    rows, warnings = read(write(frame), ["fat", *spell(GRID), Feature("site", ("a", "b"))], resample=True)
    expected, lost = curves(GRID), (abs(GRID - 1150) < 20) & (GRID % 10 != 0)
    expected[2, lost] = np.nan
    np.testing.assert_allclose(rows, np.column_stack([[1, 2, 3, 4], expected, [0, 1, 0, 1]]), atol=0.06)
    assert [(warning.row, warning.column) for warning in warnings[1:]] == [(3, name) for name in spell(GRID[lost])]


def test_only_the_used_part_of_the_axis_is_needed():
    rows, _ = read(csv(spectra(GRID[:10] + 1)), spell(GRID), resample=True, unused=spell(GRID[10:]))
    np.testing.assert_allclose(rows[:, 1:10], curves(GRID[1:10]), atol=0.02)


def test_a_bad_cell_far_down_is_named_as_the_file_has_it():
    frame = spectra([1100, 1125, 1150, 1175, 1200], rows=3000).astype(object)
    frame.loc[2900, "1200"] = "oops"
    with pytest.raises(InvalidInput, match=r"row 2901 \(line 2902\), column '1200'"):
        read(csv(frame), spell(GRID), resample=True)


@pytest.mark.parametrize("rows", [0, 1, 2, 20])
@pytest.mark.parametrize("scale", [1, 2000])
@pytest.mark.parametrize("places", [GRID + 2, (GRID / 2.1).round(), 1e7 / GRID], ids=["even", "rounded", "converted"])
@pytest.mark.parametrize("own", ["{:g}", "X{:g}", "band{:g}"])
def test_a_header_of_wavelengths_is_never_a_sample(own, places, scale, rows):
    with pytest.raises(NearplaneError, match=r"needs|a header, but no rows"):
        read(csv(spectra(places, rows=rows) * scale), spell(GRID, own))


def test_a_header_can_be_skipped_to_match_by_position():
    rows, _ = read(csv(spectra(GRID)), spell(GRID, "band{:g}"), header=False, skip_rows=1)
    np.testing.assert_array_equal(rows, curves(GRID))


def test_rows_that_are_all_ramps_are_samples():
    ramps = pd.DataFrame(GRID * np.arange(1, 6)[:, None])
    np.testing.assert_array_equal(read(csv(ramps, header=False), spell(GRID, "month{:g}"))[0], ramps)


def test_a_header_of_wavelengths_is_never_trained_on():
    frame = spectra(GRID, rows=10).assign(oil=["oil", "fat"] * 5)
    assert len(learn(csv(frame)).rows) == 10
    with pytest.raises(InvalidInput, match=r"row 11 .* is a header"):
        learn(csv(frame) + csv(frame.set_axis([*spell(GRID + 1), "oil"], axis=1)))
    channels = ",".join(spell(range(len(GRID)), "band{}")).encode() + b",class\n"
    with pytest.raises(NearplaneError, match="line 2 looks like a second header"):
        learn(channels + csv(frame.rename(columns={"oil": "kind"})))


def labelled(places, form="{:g}"):
    return spectra(places, form, rows=24).assign(label=np.where(np.sin(np.arange(24)) > 0, "up", "down"))


@pytest.fixture(scope="module")
def model(server):
    files = {"file": csv(labelled(GRID)), "validation_file": csv(labelled(GRID[::-1], "X{:g}"))}
    server.train("axis", files=files, data={"method": "flats", "features": "1190..1101"})
    return "axis"


def test_a_range_and_validation_data_go_by_the_axis(server, model):
    version = server.get(f"models/{model}/versions/1")
    assert [feature["name"] for feature in version["features"]] == spell(GRID[1:-2])
    scores = server.post(f"models/{model}/evaluate", files={"file": csv(labelled(GRID))}).json()
    assert version["metrics"]["validation"]["log_loss"] == pytest.approx(scores["log_loss"])


@pytest.mark.parametrize("route", ["classify", "evaluate"])
def test_every_form_of_request_resamples_alike(server, model, route):
    frame = labelled(GRID + 2)
    forms = [{"files": {"file": csv(frame)}}, {"json": {"rows": frame.to_dict("records")}}]
    if route == "classify":
        forms.append({"content": csv(frame), "headers": {"Content-Type": "text/csv"}})
    else:
        forms.append({"json": {"rows": frame.to_numpy().tolist(), "feature_names": list(frame)}})
    path, answers = f"models/{model}/{route}", []
    # The second of two equal JSON calls takes the fast path.
    for form in forms * 2:
        refusal = server.post(path, **form)
        assert (refusal.status_code, "`resample`" in refusal.json()["detail"]) == (422, True)
        answers.append(server.post(path, params={"resample": True}, **form).json() | {"reading": None})
    answers.append(server.post(path, data={"resample": "true"}, **forms[0]).json() | {"reading": None})
    assert len({json.dumps(answer, sort_keys=True) for answer in answers}) == 1
    assert [warning["code"] for warning in answers[0]["warnings"]] == ["resampled"]


def test_resampled_rows_keep_their_classes_and_kept_columns(server, model):
    answer = server.classify(model, labelled(GRID + 2).to_dict("records"), resample=True, keep="label")
    assert [one["keep"]["label"] for one in answer["predictions"]] == labelled(GRID)["label"].tolist()
    assert [one["class"] for one in answer["predictions"]] == server.classes(model, curves(GRID[1:-2], 24).tolist())


def test_named_tensors_are_resampled(server, model):
    columns = spectra(GRID + 2).to_dict("list")
    inputs = [{"name": name, "shape": [4], "datatype": "FP64", "data": data} for name, data in columns.items()]
    body = {"inputs": inputs, "outputs": [{"name": "class"}], "parameters": {"resample": True}}
    answer = server.http.post(f"/v2/models/{model}/infer", json=body).json()
    assert answer["outputs"][0]["data"] == server.classes(model, curves(GRID[1:-2]).tolist())


@pytest.mark.parametrize("order", [1, -1])
def test_a_header_among_arrays_is_refused(server, model, order):
    rows = [*curves(GRID[1:-2]).tolist(), GRID[1:-2][::order].tolist()]
    for route, body in (("classify", {"rows": rows}), ("evaluate", {"rows": rows, "labels": ["up"] * 5})):
        problem = server.post(f"models/{model}/{route}", body).json()
        assert (problem["code"], problem["detail"][:5]) == ("repeated_header", "row 5")
