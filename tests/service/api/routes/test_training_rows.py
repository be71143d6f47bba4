"""The review of a version's training rows, and the importance of its features."""

import io
import subprocess

import numpy as np
import pytest

from live import NEARPLANE, PATIENCE, XOR, assert_problem
from nearplane_service import Client
from nearplane_service.jobs.janitor import sweep
from nearplane_service.registry import review

FLIPPED, FAR, UNLABELLED = (17, 64), 40, 3


def table():
    """A title above it, an empty line in it, and a row without a label."""
    random, lines = np.random.default_rng(0), ["Timber", "sample_id,1100 nm,noise,kind"]
    for row in range(1, 121):
        kind = "" if row == UNLABELLED else ("ash", "oak")[(row + (row in FLIPPED)) % 2]
        level, noise = random.normal([9 * (row % 2), 18 * (row == FAR)])
        lines += [f"=é{row},{level:.3f},{noise:.3f},{kind}", *[""] * (row == 10)]
    return "\n".join(lines).encode()


def train(server, name, **fields):
    fields = {"method": "flats", "params": '{"units_per_class": 1}', "skip_rows": 1} | fields
    job = server.post(f"models/{name}/train", files={"file": table()}, data=fields, params={"wait": PATIENCE}).json()
    assert job["status"] == "succeeded", job
    return f"models/{name}/versions/{job['version']}"


@pytest.fixture(scope="module")
def path(server):
    return train(server, "reviewed")


def test_suspects_go_by_the_users_own_numbers_and_ids(server, path):
    items = server.get(f"{path}/rows", suspect=True)["items"]
    found = {(item["row"], item["line"], item["id"], item["suspect"]) for item in items}
    assert found == {(17, 20, "=é17", "label"), (64, 67, "=é64", "label"), (40, 43, "=é40", "outlier")}
    flipped = next(item for item in items if item["row"] == 17)
    assert (flipped["label"], flipped["held_out_class"]) == ("ash", "oak")
    assert flipped["label_probability"] < 0.05
    assert server.get(path)["review"] == {"rows": 119, "labels": 2, "outliers": 1}


def test_pages_hold_every_row_once_with_the_suspects_first(server, path):
    rows, page = [], {"next_cursor": "0"}
    while page["next_cursor"]:
        page = server.get(f"{path}/rows", limit=50, cursor=page["next_cursor"])
        rows += [item["row"] for item in page["items"]]
    assert (set(rows[:3]), sorted(rows)) == ({*FLIPPED, FAR}, [row for row in range(1, 121) if row != UNLABELLED])
    assert server.get(f"{path}/rows", cursor=5000) == {"items": [], "next_cursor": None}


def test_a_page_may_span_the_parts_of_the_file(server, path, monkeypatch):
    backend, whole = server.service, server.get(f"{path}/rows", limit=1000)["items"]
    monkeypatch.setattr(review, "_GROUP_ROWS", 7)
    columns = {field: [item[field] for item in whole] for field in whole[0]}
    columns |= {field: [int(label == "oak") for label in columns[field]] for field in ("label", "held_out_class")}
    stored = backend.catalog.resolve("reviewed", "1").file.key
    original = backend.storage.read(review.review_key(stored))
    review.save_review(backend.storage, stored, columns)
    assert server.get(f"{path}/rows", cursor=12, limit=20)["items"] == whole[12:32]
    backend.storage.write(review.review_key(stored), original[:100])
    assert_problem(server.http.get(f"/api/v1/{path}/rows"), 503, "data_lost", "backup")
    backend.storage.write(review.review_key(stored), original)


def test_importance_is_in_the_order_of_the_features(server, path):
    items = server.get(f"{path}/importance")["items"]
    assert [(item["feature"], item["place"]) for item in items] == [("1100 nm", 1100), ("noise", None)]
    assert items[0]["importance"] > 0.9
    assert sum(item["importance"] for item in items) == pytest.approx(1)


def test_an_export_has_the_importance_and_no_rows(server, path):
    export = server.http.get(f"/api/v1/{path}/export").content
    with np.load(io.BytesIO(export)) as arrays:
        assert not any("é17".encode() in arrays[name].tobytes() for name in arrays)
    assert server.post("models/reviewed-copy/versions", files={"file": export}).status_code == 201
    copy = "models/reviewed-copy/versions/1"
    assert server.get(f"{copy}/importance") == server.get(f"{path}/importance")
    assert_problem(server.http.get(f"/api/v1/{copy}/rows"), 404, "not_recorded", "imported")


def test_too_few_rows_to_hold_out_are_said_to_be(server):
    server.train("unreviewed", XOR | {"method": "flats", "params": {}})
    for part in ("rows", "importance"):
        response = server.http.get(f"/api/v1/models/unreviewed/versions/1/{part}")
        assert_problem(response, 404, "not_recorded", "enough rows")


def test_the_file_lasts_as_long_as_its_version(server):
    path = train(server, "reviewed-one", method="one_class", params='{"target": "oak"}')
    backend = server.service
    key = review.review_key(backend.catalog.resolve("reviewed-one", "1").file.key)
    sweep(backend, age=0)
    items = server.get(f"{path}/rows")["items"]
    assert {(item["label"], item["label_probability"]) for item in items} == {("oak", None)}
    assert items[0]["row"] == 64
    assert server.http.delete(f"/api/v1/{path}").status_code == 204
    with pytest.raises(FileNotFoundError):
        backend.storage.read(key)


def test_the_client_and_the_command_list_the_same(server, path):
    with Client(server.url) as client:
        model = client.model("reviewed")
        assert model.training_rows(suspect=True) == server.get(f"{path}/rows", suspect=True)["items"]
        assert len(model.training_rows()) == 119
        assert model.importance() == server.get(f"{path}/importance")["items"]
    command = [NEARPLANE, "review", "reviewed", "--url", server.url]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE).stdout.splitlines()
    assert ["20", "=é17", "label", "ash", "oak"] in [line.split()[:5] for line in lines[1:4]]
    assert lines[6].startswith("1100 nm")
