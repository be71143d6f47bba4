import re

import numpy as np
import pytest
from typer.testing import CliRunner

from instruments import scans
from live import PATIENCE, assert_problem
from nearplane_service.cli import app
from nearplane_service.registry.compatibility import find_decline

LINE = {"method": "flats", "params": {"units_per_class": 1, "dimension": 0}}


def table(seed, shuffled=False):
    random, labels = np.random.default_rng(seed), np.arange(120) % 2
    rows = random.normal(size=(120, 2)) + np.outer(labels, [4, 0])
    labels = random.permutation(labels) if shuffled else labels
    return LINE | {"rows": rows.tolist(), "labels": labels.tolist(), "feature_names": ["a", "b"]}


def cause(answer):
    return next((one["detail"] for one in answer["warnings"] if one["code"] == "version_held"), None)


@pytest.fixture(scope="module")
def trained(server):
    """Gives the jobs of a good version, one on shuffled labels, and one with its features in another order."""
    reordered = table(2) | {"feature_names": ["b", "a"]}
    return [server.train("holding", body) for body in (table(0), table(1, shuffled=True), reordered)]


@pytest.fixture(scope="module")
def exports(server, trained):
    return [server.http.get(f"/api/v1/models/holding/versions/{number}/export").content for number in (1, 2, 3)]


def add(server, name, export, **query):
    return server.post(f"models/{name}/versions", files={"file": export}, params=query)


def served(server, name):
    number = server.get(f"models/{name}")["serving_version"]
    assert server.classify(name, [[0, 0]])["version"] == number
    return number


def test_a_bad_version_is_held_and_ordinary_retraining_is_served(server, trained, exports):
    assert [job["serving"] for job in trained] == [True, False, False]
    assert cause(trained[0]) is None
    assert all(words in cause(trained[1]) for words in ("no better than guessing", "nearplane promote holding 2"))
    assert "another order" in cause(trained[2])
    latest = server.get("models/holding/versions/latest")
    assert (latest["version"], latest["held"], cause(latest)) == (3, True, cause(trained[2]))
    assert served(server, "holding") == 1
    assert server.train("holding", table(3))["serving"]
    assert not server.train("holding", table(3) | {"serve": False})["serving"]
    assert server.train("holding", table(1, shuffled=True) | {"serve": True})["serving"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({}, table(1, shuffled=True) | {"feature_names": ["A", "b"]}, "guessing"),
        ({}, table(1, shuffled=True) | {"feature_names": None}, "guessing"),
        ({}, table(1) | {"feature_names": ["B", "A"]}, "another order"),
        ({"feature_names": ["1100", "1102"]}, table(1) | {"feature_names": ["1102.0", "1100.0"]}, "another order"),
        ({"labels": ["ash", "oak"] * 60}, table(1) | {"labels": ["Ash", "Ash", "Oak", "Oak"] * 30}, "guessing"),
    ],
)
def test_another_spelling_does_not_get_past_the_hold(server, request, old, new, words):
    name = f"spelt-{request.node.callspec.indices['words']}"
    server.train(name, table(0) | old)
    assert words in cause(server.train(name, new))


def test_an_import_is_held_until_it_is_promoted_even_past_a_pin(server, exports, tmp_path):
    name, path = "held-import", "/api/v1/models/held-import"
    add(server, name, exports[0])
    server.http.put(f"{path}/aliases/default", json={"version": 1})
    (tmp_path / "bad.npz").write_bytes(exports[1])
    said = CliRunner().invoke(app, ["import", name, str(tmp_path / "bad.npz"), "--url", server.url])
    assert f"It is held, and not served. To serve it: nearplane promote {name} 2" in said.stdout
    assert "guessing" in said.stderr
    server.http.delete(f"{path}/aliases/default")
    server.http.put(f"{path}/aliases/trial", json={"version": 2})
    assert served(server, name) == 1
    server.http.put(f"{path}/aliases/default", json={"version": 2})
    promoted = server.get(f"models/{name}/versions/2")
    assert (served(server, name), promoted["held"], cause(promoted)) == (2, False, None)


def test_with_only_held_versions_none_is_served(server, exports):
    name = "all-held"
    assert add(server, name, exports[0], serve=False).json()["held"]
    assert server.get(f"models/{name}")["serving_version"] is None
    assert_problem(server.post(f"models/{name}/classify", {"rows": [[0, 0]]}), 404, "nothing_served", "promote")
    server.http.put(f"/api/v1/models/{name}/monitoring", json={"log": True})
    answer = server.classify(name, [[0, 0]], version="latest")
    assert answer["version"] == 1
    labels = f"id,label\n{answer['predictions'][0]['id']},0\n".encode()
    assert server.post(f"models/{name}/feedback", files={"file": labels}).json()["accepted"] == 1
    add(server, name, exports[0])
    assert served(server, name) == 2
    server.http.delete(f"/api/v1/models/{name}/versions/2")
    assert_problem(server.post(f"models/{name}/classify", {"rows": [[0, 0]]}), 404, "nothing_served")


def test_a_version_that_loses_a_chosen_policy_says_how_to_keep_it(server, exports, tmp_path):
    def warning(answer):
        return next((one["detail"] for one in answer["warnings"] if one["code"] == "policy_changed"), None)

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--url", server.url])

    name = "strict"
    assert [warning(add(server, name, exports[0]).json()) for _ in range(2)] == [None, None]
    run("policy", name, "--alpha", "0.1")
    (tmp_path / "rows.csv").write_text(
        "a,b,kind\n" + "".join(f"{at % 2 * 40 + at},{at % 7},{at % 2}\n" for at in range(20))
    )
    said = run("train", name, str(tmp_path / "rows.csv"), "--method", "flats").stderr
    assert "decides at alpha 0.01 and min_probability 0.5, and not at version 2's alpha 0.1 and" in said
    run(*re.search("`nearplane (.*?)`", said[said.index("decides at") :])[1].split())
    assert server.get(f"models/{name}/versions/3")["policy"] == {"alpha": 0.1, "min_probability": 0.5}
    assert warning(server.train(name, table(0) | {"policy": {"alpha": 0.2}, "serve": True})) is None
    assert "version 4's alpha 0.2" in warning(add(server, name, exports[0]).json())


def test_other_units_are_held_or_refused(server):
    def train(unit, **query):
        files = [("file", (path, text.replace(b"ABSORBANCE", unit))) for path, text in scans(4).items()]
        return server.post(
            "models/units/train", files=files, data={"method": "flats"}, params=query | {"wait": PATIENCE}
        )

    assert train(b"ABSORBANCE").json()["serving"]
    assert_problem(train(b"TRANSMITTANCE", compatible=True), 409, "incompatible_version", "absorbance to transmittance")
    assert "absorbance to transmittance" in cause(train(b"TRANSMITTANCE").json())


def scores(accuracy, reach, supports=(500, 500), **more):
    interval, classes = [accuracy - reach, accuracy + reach], [{"support": rows} for rows in supports]
    return {
        "cross_validation": {"accuracy": accuracy, "accuracy_interval": reach and interval, "per_class": classes} | more
    }


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (scores(0.95, 0.02), scores(0.92, 0.02), None),
        (scores(0.95, 0.02), scores(0.88, 0.02), "intervals don't meet"),
        (scores(0.95, 0), scores(0.88, 0.02), "intervals don't meet"),
        (scores(0.58, 0.05), scores(0.52, 0.05), "no better than guessing"),
        (scores(0.8, 0.07, (40, 80), roc_auc=0.95), scores(0.74, 0.08, (40, 80), roc_auc=0.93), None),
        (scores(0.52, 0.05), scores(0.5, 0.05), None),
        (scores(0.973, 0.01, (973, 27), roc_auc=0.79), scores(0.973, 0.01, (973, 27), roc_auc=0.43), "ROC area"),
        (scores(0.973, 0.01, (973, 27), roc_auc=0.79), scores(0.973, 0.01, (973, 27), roc_auc=0.72), None),
        (scores(0.99, 0.005, alpha=0.01, sensitivity=0.99), scores(0.95, 0.01, alpha=0.05, sensitivity=0.95), None),
        (scores(0.95, 0.02), {}, None),
        ({}, scores(0.5, 0.03, roc_auc=0.49), "ROC area"),
        ({}, scores(0.6, 0.03, roc_auc=0.62), None),
        ({}, scores(0.5, 0.3, (5, 5), roc_auc=0.6), None),
        (scores(0.95, 0.02, sensitivity=0.95), scores(0.5, 0.03, sensitivity=1, specificity=0, roc_auc=0.42), "ROC"),
    ],
)
def test_which_scores_are_a_decline(old, new, words):
    found = find_decline(old, new)
    assert found is None if words is None else words in found
