"""Columns and rows that would flatter a score, and those that only look like them."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from live import PATIENCE
from nearplane.params import parse_params
from nearplane.training.scaling import fit_encoding
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table

ROWS = np.arange(120)
SAMPLE = ROWS // 3
SORTED = np.where(ROWS < 60, "ash", "oak")
ERRATIC = np.random.default_rng(1).choice(["ash", "oak"], 40)[SAMPLE]
MIXED = np.random.default_rng(2).choice(["ash", "oak"], 120)
WORDS = np.array(
    [a + b for a in ("Al", "Bo", "Ci", "Du", "Em", "Fa", "Go", "Hu") for b in ("na", "ke", "ri", "to", "x")]
)
DRAWN = np.random.default_rng(3).integers(12, size=120)


def table(name, values, labels, scans=0.0):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(120, 6)) + scans * random.normal(size=(40, 6))[SAMPLE]
    return pd.DataFrame({name: values, **dict(zip("abcdef", numbers.round(3).T, strict=True)), "kind": labels})


def read(file, **roles):
    content = file if isinstance(file, bytes) else file.to_csv(index=False).encode()
    with open_examples(Upload(io.BytesIO(content), ReadOptions()), Limits()) as examples:
        return read_training_table(examples, Roles(**roles), Limits())


def codes(found):
    return [warning.code for warning in found.warnings]


def times(pattern, minutes=7):
    start = datetime(2024, 5, 1, 8, tzinfo=UTC)
    return [(start + timedelta(minutes=minutes * int(at))).strftime(pattern) for at in ROWS // 4]


@pytest.mark.parametrize(
    "frame",
    [
        table("sample", [f"S{n}" for n in SAMPLE], ERRATIC),
        table("x", [f"S{n}" for n in SAMPLE], SORTED).sample(frac=1, random_state=0),
        table("x", WORDS[SAMPLE], ERRATIC),
        table("x", WORDS[SAMPLE], ERRATIC, scans=3).sample(frac=1, random_state=0),
        table("x", SAMPLE + 100, ERRATIC),
        table("x", SAMPLE, SORTED, scans=3),
        table("Sample no.", SAMPLE * 37 % 101, SORTED),
        table("bottle", SAMPLE, SORTED),
        table("PatientID", ROWS // 10, MIXED),
        table("sample", [f"S{n}" for n in ROWS // 20], SORTED),
        table("x", [f"S{n}" for n in SAMPLE], np.where(ROWS == 0, "elm", ERRATIC)),
    ],
)
def test_a_column_that_names_repeat_scans_is_the_group_as_if_it_were_named(frame):
    name = frame.columns[0]
    found, named = read(frame), read(frame, group=name)
    assert (codes(found), found.special["group"], found.data.unused) == (["group_found"], name, (0,))
    assert found.data.groups.tolist() == named.data.groups.tolist()
    assert (set(found.groups), found.origins.id(7)) == (set(named.groups), named.origins.id(7))
    assert np.isnan(found.data.rows[:, 0]).all()
    assert not found.data.features[0].categories
    for overruled in (read(frame, categorical=[name]), read(frame, features=[name, "a..f"])):
        assert (overruled.data.groups, overruled.data.unused) == (None, ())


def test_the_coarsest_id_is_the_group_unless_one_is_named_and_a_row_without_one_stands_alone():
    frame = table("sample", [f"S{n}" if n else None for n in SAMPLE], SORTED)
    assert read(frame).data.groups[:7].tolist() == [0, 1, 2, 3, 3, 3, 4]
    frame.insert(1, "patient", ROWS // 12)
    assert (read(frame).special["group"], read(frame).data.unused) == ("patient", (0, 1))
    assert (read(frame, group="a").special["group"], codes(read(frame, group="a"))) == ("a", ["id_column"] * 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("timestamp", 1714550004 + 61 * ROWS),
        ("x", 1714550004.25 + 61.1 * ROWS),
        ("x", 1714550004000 + 61_000 * (ROWS * 37 % 120)),
        ("Date", 45413 + ROWS / 100),
        ("measured_at", times("%Y%m%d%H%M%S")),
        ("Time (s)", ROWS * 2.5),
        *(("x", times(pattern)) for pattern in ("%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%H:%M")),
        *(("x", times(pattern, 600)) for pattern in ("%Y-%m-%d", "%d %b %Y", "%B %d, %Y")),
    ],
)
def test_a_clock_is_left_unused_unless_it_is_named(name, values):
    found = read(table(name, values, SORTED))
    assert (codes(found), found.data.unused, found.data.groups) == (["clock_column"], (0,), None)
    assert read(table(name, values, SORTED), features=[name, "a"]).data.unused == ()


@pytest.mark.parametrize(
    ("name", "values", "labels", "expected"),
    [
        ("town", WORDS[SAMPLE], MIXED, []),
        ("site_id", [f"S{n}" for n in DRAWN], MIXED, []),
        ("animal", WORDS[DRAWN], MIXED, []),
        ("shift", [f"{hour:02}:00" for hour in DRAWN], MIXED, []),
        ("Time", DRAWN * 6, MIXED, []),
        ("retention_time", np.sqrt(ROWS), MIXED, []),
        ("revenue", 1.1e9 + 7.3e6 * ROWS, MIXED, []),
        ("mix", [f"10-10-{n + 10}" for n in DRAWN], MIXED, []),
        ("breed", WORDS[DRAWN], DRAWN % 2, ["predicts_label"]),
        ("ages", [f"{5 * n}-{5 * n + 4}" for n in DRAWN], DRAWN > 5, ["predicts_label"]),
        ("dose", SAMPLE, SORTED, ["predicts_label"]),
        ("moisture", np.sqrt(ROWS), SORTED, ["predicts_label"]),
        ("code", np.char.upper(MIXED), np.where(ROWS == 5, "elm", MIXED), ["predicts_label"]),
        ("refund", np.where(MIXED == "ash", np.nan, np.sqrt(DRAWN)), MIXED, ["predicts_label"]),
    ],
)
def test_categories_and_sorted_measurements_stay_in_use(name, values, labels, expected):
    found = read(table(name, values, labels))
    assert (codes(found), found.data.unused, found.data.groups) == (expected, (), None)


def test_a_number_that_is_named_an_id_is_unused_and_names_the_rows_but_a_lone_feature_stays():
    found = read(table("id", ROWS + 1, SORTED))
    assert (codes(found), found.data.unused, found.origins.id(4)) == (["row_number_column"], (0,), "5")
    assert read(table("timestamp", 1714550004 + 61 * ROWS, SORTED)[["timestamp", "kind"]]).data.unused == ()


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("ring", ROWS * 7919 % 100_003, True),
        ("Serial no.", ROWS * 37 % 121, True),
        ("Flasche", 20_000 + ROWS * 37 % 251, True),
        ("Reynolds number", ROWS * 7919 % 100_003, False),
        ("rings", ROWS % 17, False),
        ("mass", 3000 + np.random.default_rng(0).integers(900, size=120), False),
    ],
)
def test_serial_numbers_are_unused_and_name_the_rows_and_measurements_stay(name, values, is_id):
    found = read(table(name, values, MIXED))
    assert (found.data.unused, found.origins.id(1)) == (((0,), str(values[1])) if is_id else ((), None))


def test_a_serial_number_names_the_rows_beside_a_given_group():
    found = read(table("ring", ROWS * 7919 % 100_003, MIXED).assign(day=ROWS // 10), label="kind", group="day")
    assert found.origins.id(1) == "7919"


def test_one_column_is_insisted_on_and_the_others_stay_protected():
    found = read(table("sample", SAMPLE, ERRATIC).assign(serial=ROWS), label="kind", features=["..", "serial"])
    assert (found.special["group"], found.data.unused, len(found.data.features)) == ("sample", (0,), 8)


def test_a_sample_column_joins_the_groups_even_if_ignored_unless_finding_is_off():
    frame = table("sample", SAMPLE, SORTED).assign(day=ROWS % 4 + 4 * (SAMPLE // 2))
    assert read(frame, label="kind", ignore=["sample"]).special["group"] == "sample"
    joined = read(frame, label="kind", group="day").data
    assert (joined.groups.tolist(), joined.groups_from) == ((ROWS // 6).tolist(), ("given", "column"))
    off = read(frame.drop(columns="day"), find_groups=False)
    assert (off.data.groups, off.data.unused, codes(off)) == (None, (0,), ["id_column"])


@pytest.mark.parametrize(
    ("pattern", "are_repeats"),
    [
        *((name, True) for name in ("s{0}_rep{1}.csv", "Rep{1}-S{0}", "day/{0} ({1}).txt", "oil_{0}.{1}", "{0}_{1}")),
        *((name, True) for name in ("s{0}{3}.spc", "S{0}R{1}", "s{0}_scan_0{1}_nir.csv.gz")),
        *((name, False) for name in ("sample_{2}.csv", "{4}_{2}.csv", "scan{2}.csv", "prep{2}", "{4}/scan_{2}.csv")),
    ],
)
def test_ids_that_differ_only_in_a_scans_number_are_one_sample(pattern, are_repeats):
    names = [pattern.format(row // 3, row % 3 + 1, row, "abc"[row % 3], SORTED[row]) for row in ROWS]
    frame = table("file", names, SORTED)
    groups = read(frame).data.groups
    assert groups.tolist() == SAMPLE.tolist() if are_repeats else groups is None
    assert read(frame, find_groups=False).data.groups is None


@pytest.mark.parametrize(
    ("header", "line", "label"),
    [
        ("file,sample,kind", "{row},s{sample},{kind}", "kind"),
        ("kind,Spectrum,sample", "{kind},{row}.txt,s{sample}", "kind"),
        ("file,sample", "{row},s{sample}", "folder"),
        ("file,sample", "{row},s{sample}", None),
    ],
)
def test_a_sample_column_of_the_labels_file_is_the_group_and_never_the_label(server, header, line, label):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for row in range(36):
            values = np.random.default_rng(row).normal(size=12)
            text = "".join(f"{1000 + 2 * at},{value:.4f}\n" for at, value in enumerate(values))
            archive.writestr(f"{'ab'[row // 3 % 2]}/{row}.txt" if label else f"{row}.txt", text)
    lines = [line.format(row=row, sample=row // 3, kind="xy"[row // 3 % 2]) for row in range(36)]
    files = {"file": packed.getvalue(), "labels_file": "\n".join([header, *lines])}
    job = server.post("models/listed/train", files=files, data={"method": "flats"}).json()
    if label is None:
        assert job["code"] == "no_labels"
        job = server.post("models/listed/train", files=files, data={"method": "one_class"}).json()
    first = job["warnings"][0]
    assert (job["label"], first["code"], first["column"], first["option"]) == (label, "group_found", "sample", "group")


def test_no_column_of_the_field_is_taken_for_a_leak(data_folder):
    found = {path.name.partition(".")[0]: read(path.read_bytes()) for path in (data_folder / "field").glob("*.gz")}
    assert [name for name, each in found.items() if each.data.unused or "predicts_label" in codes(each)] == []


@pytest.mark.parametrize(("names", "kind"), [("abcdef", "categorical"), (range(1100, 1106), "numeric")])
def test_an_unused_number_has_no_say_in_a_chain(names, kind):
    frame = table("timestamp", 1714550004 + 61 * ROWS, SORTED).set_axis(["timestamp", *names, "kind"], axis=1)
    params = parse_params("flats", {"preprocess": [{"step": "snv"}]})
    found, without = read(frame, chained=True).data, read(frame, ignore=["timestamp"]).data
    assert found.features[0].kind == kind
    encoded = [fit_encoding(data, params).apply(data.rows)[:, :6] for data in (found, without)]
    np.testing.assert_allclose(*encoded)


def test_a_model_with_an_unused_number_loads_and_takes_any_value_there(server):
    frame = table("timestamp", 1714550004 + 61 * ROWS, SORTED)
    rows = frame.iloc[:, :-1].values.tolist()
    server.train("clocked", {"rows": rows, "labels": SORTED.tolist(), "method": "flats"})
    answer = server.post("models/clocked/classify", {"rows": [rows[0], [1.9e9, *rows[0][1:]]]}).json()
    assert answer["predictions"][0] == answer["predictions"][1]


def test_noise_scores_as_noise_and_callers_may_send_or_leave_out_what_is_unused(server):
    frame = table("sample", [f"S{n}" for n in SAMPLE], ERRATIC)
    frame.insert(1, "timestamp", 1714550004 + 61 * ROWS)

    def train(frame, **fields):
        bare = frame.drop(columns=["sample", "timestamp"])
        files = {"file": frame.to_csv(index=False).encode(), "validation_file": bare.to_csv(index=False).encode()}
        job = server.post("models/leaky/train", files=files, data=fields, params={"wait": PATIENCE}).json()
        return server.get(f"models/leaky/versions/{job['version']}")

    version = train(frame, method="flats", params='{"row_transform": "snv"}')
    assert version["metrics"]["cross_validation"]["accuracy"] < 0.7
    assert [warning["code"] for warning in version["warnings"]] == ["group_found", "clock_column", "training_rows"]
    assert [feature["used"] for feature in version["features"]] == [False] * 2 + [True] * 6
    assert (version["provenance"]["group"], version["provenance"]["unused"]) == ("sample", ["sample", "timestamp"])
    row = np.arange(6.0) ** 2
    bodies = [[["S99", 1.8e9, *row]], [[None, None, *(2 * row + 5)]], [dict(zip("abcdef", row, strict=True))]]
    answers = [server.post("models/leaky/classify", {"rows": rows}).json() for rows in bodies]
    assert [answer["warnings"] for answer in answers] == [[]] * 3
    assert np.ptp([answer["predictions"][0]["distances"] for answer in answers], axis=0).max() < 1e-9

    few = train(frame.iloc[:30:3], like=1)
    assert (few["features"], few["provenance"]["group"]) == (version["features"], "sample")
