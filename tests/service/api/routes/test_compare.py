import numpy as np
import pytest
from scipy.stats import chi2

from live import QUICK, XOR, assert_problem

NAME = "compared"
LINE = {"method": "flats", "params": {"units_per_class": 1, "dimension": 0}}


def samples(seed, count, repeats=1):
    """`x` tells the class, and `noise` nothing."""
    random = np.random.default_rng(seed)
    rows = [
        {"sample": f"s{seed}-{at}", "x": at % 2 + random.normal(0, 0.1), "noise": random.normal(), "y": at % 2}
        for at in range(count)
    ]
    return [dict(row) for row in rows for _ in range(repeats)]


def as_file(rows):
    return {"file": "\n".join(",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)]).encode()}


@pytest.fixture(scope="module")
def compare(server):
    for feature in ("noise", "x"):
        server.train(NAME, LINE | {"rows": samples(0, 30, 2), "label": "y", "group": "sample", "features": [feature]})
    return lambda body=None, files=None, **query: server.post(
        f"models/{NAME}/compare", body, files=files, params={"baseline": 1} | query
    )


def test_versions_with_other_features_are_tested_on_the_same_rows(server, compare):
    file = as_file(samples(1, 60))
    answer = compare(files=file).json()
    for role, version in {"baseline": 1, "candidate": 2}.items():
        assert answer[role] == server.post(f"models/{NAME}/evaluate?version={version}", files=file).json()
    assert answer["candidate"]["accuracy"] == 1
    gained = round(60 * (1 - answer["baseline"]["accuracy"]))
    assert answer["difference"] == pytest.approx(gained / 60)
    assert answer["p_value"] == pytest.approx(chi2.sf((gained - 1) ** 2 / gained, 1))
    assert 0 < answer["interval"][0] < answer["difference"] < answer["interval"][1]
    assert (answer["verdict"], answer["warnings"]) == ("better", [])
    assert (answer["changes"]["features_added"], answer["changes"]["features_removed"]) == (["x"], ["noise"])
    assert compare(files=file, baseline="latest", candidate=1).json()["verdict"] == "worse"
    assert server.post(f"models/{NAME}/compare", files=file).json() == answer
    assert compare(files=file, baseline=2).json()["p_value"] == 1


def test_repeats_add_no_evidence(compare):
    once, often = (compare({"rows": samples(2, 6, repeats)}).json() for repeats in (1, 20))
    assert (often["verdict"], often["candidate"]["groups"]) == ("unclear", 6)
    assert often["p_value"] == pytest.approx(once["p_value"])
    assert often["candidate"]["accuracy_interval"] == pytest.approx(once["candidate"]["accuracy_interval"])

    rows = samples(2, 6, 20)
    ids = [row.pop("sample") for row in rows]
    blind = compare({"rows": rows}).json()
    assert (blind["verdict"], blind["warnings"][0]["code"]) == ("better", "no_groups")
    assert compare({"rows": rows, "groups": ids}).json() == often
    renamed = [{"jar": id} | row for id, row in zip(ids, rows, strict=True)]
    assert compare(files=as_file(renamed), group="jar").json()["p_value"] == often["p_value"]


def test_one_metric_can_be_tested_alone(compare):
    every, one = (compare({"rows": samples(1, 60)}, **query).json() for query in ({}, {"metric": "log_loss"}))
    assert [test["metric"] for test in every["tests"]] == ["accuracy", "balanced_accuracy", "log_loss", "roc_auc"]
    assert [test["interval"] for test in one["tests"]] == [every["tests"][2]["interval"]]
    assert one["difference"] == pytest.approx(one["candidate"]["log_loss"] - one["baseline"]["log_loss"])
    assert_problem(compare({"rows": samples(1, 1)}, metric="roc_auc"), 422, "not_comparable", "two classes")


def test_any_training_row_is_noticed_and_left_out(server, compare):
    trained, fresh = samples(0, 30), samples(1, 20)
    relabelled = [row | {"y": 1 - row["y"], "x": float(np.float32(row["x"]))} for row in trained[3:10]]
    alone = server.post(f"models/{NAME}/evaluate", files=as_file(fresh + relabelled)).json()
    assert (alone["rows"], alone["seen_rows"], alone["warnings"][0]["code"]) == (27, 7, "training_rows")
    mixed, clean = (compare({"rows": rows}).json() for rows in (relabelled + fresh, fresh))
    assert (mixed["seen_rows"], clean["seen_rows"], mixed["candidate"]["rows"]) == (7, 0, 20)
    assert mixed["tests"] == clean["tests"]
    assert_problem(compare({"rows": trained}), 422, "no_rows", "trained on 30")


def test_an_export_has_no_fingerprints_so_an_import_knows_only_its_whole_table(server, compare):
    export = server.http.get(f"/api/v1/models/{NAME}/versions/2/export").content
    for _ in range(2):
        server.post("models/compared-copy/versions", files={"file": export})
    part, whole = (as_file(rows) for rows in (samples(0, 30)[:5], samples(0, 30, 2)))
    assert [server.post("models/compared-copy/evaluate", files=one).json()["seen_rows"] for one in (part, whole)] == [
        None,
        60,
    ]
    answer = server.post("models/compared-copy/compare", files=part).json()
    assert [one["code"] for one in answer["warnings"]] == ["training_rows_unknown"] * 2


def test_coarse_rows_have_fingerprints_that_the_storage_alone_cannot_undo(server):
    rows = np.random.default_rng(0).integers(0, 10, (60, 3))
    body = LINE | {"rows": rows.tolist(), "labels": (rows[:, 0] > 4).tolist()}
    jobs = [server.train("coarse", body)["id"] for _ in range(2)]
    first, second = (set(np.fromfile(next(server.home.rglob(f"fingerprints/{job}*")), "<u8")) for job in jobs)
    assert len(first) == len(second) == len(np.unique(rows, axis=0))
    assert not first & second
    secret = server.service.catalog.document("coarse", "1", "fingerprint_secret")
    assert not [file for file in server.home.rglob("storage/*/*coarse*") if secret.encode() in file.read_bytes()]
    part = {"rows": body["rows"][:9], "labels": body["labels"][:9]}
    assert server.post("models/coarse/evaluate", part).json()["seen_rows"] == 9


def test_rows_that_recur_by_chance_count_as_new(server):
    def table(seed):
        rows = np.random.default_rng(seed).integers(0, 3, (90, 2))
        return {"rows": rows.tolist(), "labels": (rows[:, 0] > 0).tolist()}

    server.train("few-values", table(0) | LINE)
    assert server.post("models/few-values/evaluate", table(1)).json()["seen_rows"] == 0


def test_what_cannot_be_compared_is_refused(server, compare):
    rows = samples(3, 4)
    assert_problem(compare({"rows": rows, "group": "jar"}), 422, "unknown_column", "'jar'")
    assert_problem(compare({"rows": rows, "groups": [1, 2, None, 3]}), 422, "missing_group", "row 3")
    assert_problem(compare({"rows": rows, "groups": [1]}), 422, "wrong_shape")
    assert_problem(compare({"rows": rows}, candidate=9), 404, "unknown_version")
    assert_problem(compare({"rows": rows}, version=1), 422, "unknown_field")
    assert compare({"rows": [{"x": 0, "y": 0}]}).json()["detail"].startswith("version 1: ")
    server.train("two-tasks", XOR | QUICK)
    assert_problem(server.post("models/two-tasks/compare", XOR), 422, "no_baseline")
    server.train("two-tasks", {"rows": [[row["x"], row["noise"]] for row in samples(4, 20)], "method": "one_class"})
    assert_problem(server.post("models/two-tasks/compare?baseline=1", XOR), 422, "not_comparable")
