from sklearn.datasets import load_wine

from live import QUICK, XOR, assert_problem


def test_a_new_version_is_served_at_once_and_the_old_one_by_number(server):
    first = server.train("twice", XOR | QUICK)
    assert server.classes("twice", [[0, 1]]) == [1]
    second = server.train("twice", XOR | QUICK | {"labels": ["even", "even", "odd", "odd"]})
    assert (second["version"], second["serving"]) == (2, True)
    assert server.classes("twice", [[0, 1]]) == server.classes("twice", [[0, 1]], version="latest") == ["odd"]
    assert server.classes("twice", [[0, 1]], version=1) == [1]
    assert server.get(f"jobs/{first['id']}")["serving"] is False

    model = server.get("models/twice")
    assert (model["version_count"], model["latest_version"], model["serving_version"]) == (2, 2, 2)
    assert model in server.get("models")["items"]
    page = server.get("models/twice/versions", limit=1)
    last = server.get("models/twice/versions", limit=1, cursor=page["next_cursor"])
    assert [version["version"] for version in page["items"] + last["items"]] == [1, 2]
    assert last["next_cursor"] is None


def test_the_default_method_records_what_repeats_its_units(server):
    wine = load_wine()
    data = {"rows": wine.data.tolist(), "labels": wine.target.tolist()}
    server.train("wine", data | {"seed": 5})
    version = server.get("models/wine/versions/latest")
    assert (version["method"], version["seed"], version["rows"]) == ("blend", 5, 178)
    assert version["search"]
    assert version["metrics"]["cross_validation"]["accuracy"] > 0.9
    assert {"nearplane", "numpy", "scikit-learn"} <= set(version["libraries"])

    server.train("wine", data | {name: version[name] for name in ("method", "params", "seed")})
    assert server.get("models/wine/versions/2/units")["items"] == server.get("models/wine/versions/1/units")["items"]


def test_history_has_both_curves_and_is_thinned(server):
    validation = {"rows": [[0, 0], [0, 1]], "labels": [0, 0]}
    params = {"units_per_class": 1, "epochs": 5000}
    server.train("curves", XOR | {"method": "paper", "params": params, "validation": validation})
    history = server.get("models/curves/versions/1/history")["items"]
    assert len(history) < 1000
    assert history[-1]["loss"] < history[0]["loss"]
    assert (history[-1]["epoch"], history[-1]["train_accuracy"], history[-1]["validation_accuracy"]) == (5000, 1, 0.5)


def test_what_does_not_exist_is_a_404(server, xor):
    for path in ("", "/versions", "/versions/1", "/versions/latest/history", "/versions/1/units"):
        assert_problem(server.http.get(f"/api/v1/models/absent{path}"), 404, "unknown_model", "absent")
    for path in ("2", "2/history", "2/units", "2/export"):
        assert_problem(server.http.get(f"/api/v1/models/{xor}/versions/{path}"), 404, "unknown_version")


def test_the_sample_has_rows_and_snapshots_only_for_two_features(server):
    server.train("planar", XOR | {"method": "paper", "params": {"units_per_class": 1, "epochs": 300}})
    sample = server.get("models/planar/versions/1/sample")
    assert [item["row"] for item in sample["items"]] == XOR["rows"]
    assert [snapshot["epoch"] for snapshot in sample["snapshots"]] == list(range(301))
    final = server.get("models/planar/versions/1/units")["items"]
    assert [unit["weights"] for unit in sample["snapshots"][-1]["units"]] == [unit["weights"] for unit in final]

    rows = [[row % 7, row % 5, row % 3] for row in range(3000)]
    server.train("planar", {"rows": rows, "labels": [row < 5 for row in range(3000)]} | QUICK)
    sample = server.get("models/planar/versions/2/sample")
    assert (len(sample["items"]), sum(item["class"] for item in sample["items"])) == (1000, 5)
    assert (sample["items"][0]["row"], len(sample["items"][0]["distances"]), sample["snapshots"]) == (None, 2, [])
