"""What a version records of its data, how its validation file is read, and repeating its choices."""

import json

import numpy as np
import pytest
import sqlalchemy as sa

from live import PATIENCE, XOR, assert_problem, slow
from nearplane_service.backend import Backend
from nearplane_service.platform.database.schema import jobs, versions

FLATS = {"method": "flats", "params": '{"units_per_class": 1}'}


def table(columns=("jar", "a", "b", "note", "w", "kind"), kinds=("ash", "oak"), first=0, german=False, title=""):
    rng = np.random.default_rng(first)
    lines = [list(columns)]
    for row in range(first, first + 24):
        a, b = (f"{value:.3f}" for value in rng.normal(5 * (row // 2 % len(kinds)), 1, 2))
        cells = {"jar": f"j{row // 2}", "a": a, "b": b, "w": str(1 + row % 2), "kind": kinds[row // 2 % len(kinds)]}
        lines.append([cells.get(name, str(rng.integers(9))) for name in columns])
    text = "".join(",".join(line) + "\n" for line in lines)
    return (title + (text.replace(",", ";").replace(".", ",") if german else text)).encode()


def send(server, name, file, validation=None, **fields):
    files = {"file": ("may.csv", file)} | ({"validation_file": ("june.csv", validation)} if validation else {})
    return server.post(f"models/{name}/train", files=files, data=fields, params={"wait": PATIENCE})


def train(server, name, *files, **fields):
    response = send(server, name, *files, **fields)
    assert response.json().get("status") == "succeeded", response.text
    return server.get(f"models/{name}/versions/{response.json()['version']}")


def codes(version):
    return [warning["code"] for warning in version["warnings"]]


@pytest.fixture(scope="module")
def first(server):
    fields = {"group": "jar", "weight": "w", "ignore": "note", "skip_rows": 2, "decimal": ",", "seed": 7}
    notes = {"description": "<May>", "tags": '{"site": "north"}'}
    file = table(german=True, title="Timber\nin May\n")
    return train(server, "timber", file, table(first=22), **fields, **notes, **FLATS)


def test_a_version_records_its_data_and_the_validation_file_is_read_as_evaluate_reads_it(server, first):
    made, held = first["provenance"], first["provenance"]["validation"]
    names = ("file", "label", "group", "groups", "weight", "ignored", "rows")
    assert [made[name] for name in names] == ["may.csv", "kind", "jar", 12, "w", ["note"], 24]
    assert [held[name] for name in names] == ["june.csv", "kind", "jar", 12, None, ["note", "w"], 24]
    assert (made["reading"]["decimal"], made["reading"]["skipped_rows"], made["hash"]) == (",", 2, first["data_hash"])
    assert held["hash"] != made["hash"]
    evaluated = server.post("models/timber/evaluate", files={"file": table(first=22)}, params={"version": 1}).json()
    assert held["reading"] == evaluated["reading"]
    assert first["metrics"]["validation"]["accuracy"] == evaluated["accuracy"] == 1
    assert "shared_groups" in codes(first)


def test_repeats_are_found_in_extended_and_scored_rows_and_the_choice_is_inherited(server):
    def scans(seed):
        random = np.random.default_rng(seed)
        samples = random.permutation(60) // 3
        rows = random.normal(size=(20, 6))[samples] + random.normal(scale=0.01, size=(60, 6))
        lines = (f"{','.join(map(str, row))},{'xy'[at % 2]}" for row, at in zip(rows, samples, strict=True))
        return "\n".join(["a,b,c,d,e,f,kind", *lines]).encode()

    train(server, "scans", scans(0), keep_data=True, **FLATS)
    grown = train(server, "scans", scans(1), scans(2), extend=1)
    made, scores = grown["provenance"], grown["metrics"]
    assert (made["groups"], made["groups_from"], made["validation"]["groups"]) == (40, ["values"], 20)
    assert (scores["cross_validation"]["groups"], scores["validation"]["groups"]) == (40, 20)
    assert "no_groups" not in codes(grown)
    assert server.post("models/scans/evaluate", files={"file": scans(2)}).json()["groups"] == 20
    assert (
        "40 groups, with repeats found by their values"
        in server.http.get("/api/v1/models/scans/versions/2/report").text
    )
    train(server, "scans", scans(0), find_groups=False, **FLATS)
    assert train(server, "scans", scans(1), like=3)["provenance"]["groups"] is None


def test_a_validation_file_takes_its_own_options_and_errors_name_their_file(server):
    plain = table(("a", "b", "kind"))
    turned = "\n".join(map(",".join, zip(*(line.split(",") for line in plain.decode().split()), strict=True))).encode()
    own = train(server, "held", plain, turned, validation_reading='{"transpose": true}', **FLATS)
    assert own["metrics"]["validation"]["accuracy"] == 1
    # As the first release read such a pair.
    both = train(server, "held", turned, turned, transpose=True, **FLATS)
    assert (both["metrics"]["validation"]["accuracy"], "options_borrowed" in codes(both)) == (1, True)

    renamed = plain.replace(b"a,b,", b"a,c,")
    response = send(server, "held", b"A title\n" + plain, renamed, skip_rows=1)
    assert_problem(response, 422, "missing_column", "validation data", "june.csv")
    assert_problem(send(server, "held", plain, plain, label="sort"), 422, "unknown_column", "training data", "may.csv")
    assert_problem(send(server, "held", plain, plain, validation_reading='{"shet": 2}'), 422, "unknown_field", "shet")
    assert_problem(send(server, "held", plain, validation_reading="{}"), 422, "invalid_request", "validation_file")


def test_a_class_that_only_the_validation_data_has_is_the_first_warning(server):
    gappy = b"a,b,kind\n" + b",1,ash\n" * 30 + b"1,1,elm\n"
    assert codes(train(server, "gappy", table(("a", "b", "kind")) + b"1,1,\n", gappy, **FLATS))[0] == "unknown_class"


def test_like_repeats_the_choices_where_the_request_is_silent(server, first):
    again = train(server, "timber", table(german=True, title="Timber\nin May\n"), like=1)
    assert server.get(f"models/timber/versions/{again['version']}/units") == server.get(
        "models/timber/versions/1/units"
    )
    assert again["provenance"] == first["provenance"] | {"like": 1, "validation": None}
    assert (again["description"], again["tags"]) == (None, {})

    shuffled = table(("kind", "b", "new", "w", "a", "jar"), first=50)
    other = train(server, "timber", shuffled, like=1, skip_rows=0, decimal=".", params='{"dimension": 0}', seed=0)
    assert other["features"] == first["features"]
    assert other["provenance"]["choices"]["params"] == {"units_per_class": 1, "dimension": 0}
    assert (other["seed"], other["provenance"]["group"], "new_columns" in codes(other)) == (0, "jar", True)

    lacking = send(server, "timber", table(("a", "b", "w", "kind")), like=1, skip_rows=0, decimal=".")
    assert_problem(lacking, 422, "unknown_column", "jar", "version 1")
    assert_problem(send(server, "timber", shuffled, like="stable"), 404, "unknown_alias")


def test_like_takes_rows_and_a_retry_finds_its_job_though_latest_has_moved(server):
    server.train("again", slow(epochs=5) | {"groups": [1, 2, 3, 4]})
    body = {"rows": XOR["rows"], "labels": XOR["labels"], "like": "latest", "method": "planes"}
    ask = {"params": {"wait": PATIENCE}, "headers": {"Idempotency-Key": "again"}}
    assert len({server.post("models/again/train", body, **ask).json()["id"] for _ in range(2)}) == 1
    version = server.get("models/again/versions/2")
    assert [feature["name"] for feature in version["features"]] == ["a", "b"]
    assert (version["provenance"]["choices"]["params"], "no_groups" in codes(version)) == ({"units_per_class": 1}, True)


def test_a_version_without_provenance_is_followed_by_its_job_while_that_lasts(server):
    train(server, "older", table(), group="jar", ignore=["note", "w"], **FLATS)
    database = Backend(server.service.settings).database
    with database.write() as connection:
        report = connection.scalar(sa.select(versions.c.report).where(versions.c.model == "older"))
        report = {name: value for name, value in report.items() if name not in ("provenance", "description", "tags")}
        connection.execute(versions.update().where(versions.c.model == "older").values(report=report))
    assert server.get("models/older/versions/1")["provenance"] is None
    assert train(server, "older", table(), like=1)["data_hash"] == report["data_hash"]
    with database.write() as connection:
        connection.execute(jobs.delete().where(jobs.c.model == "older"))
    database.engine.dispose()
    assert_problem(send(server, "older", table(), like=1), 422, "not_recorded")


def test_notes_are_changed_one_field_at_a_time_and_travel_with_an_export(server, first):
    def patch(**notes):
        return server.http.patch("/api/v1/models/timber/versions/1", content=json.dumps(notes))

    assert (first["description"], first["tags"]) == ("<May>", {"site": "north"})
    assert patch(tags={"lot": "7\0"}).json() == first | {"tags": {"lot": "7\0"}}
    assert_problem(patch(tags={"lot": 7}), 422, "invalid_request", "tags.lot")
    assert_problem(patch(seed=1), 422, "unknown_field")
    export = server.http.get("/api/v1/models/timber/versions/1/export").content
    imported = server.post("models/timber-copy/versions", files={"file": export}).json()
    assert (imported["description"], imported["provenance"]) == ("<May>", first["provenance"])
    assert patch(description=None).json()["description"] is None
