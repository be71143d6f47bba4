"""Turning a prediction log on, and sending labels for it."""

import numpy as np


def watch(server, name, **settings):
    response = server.http.put(f"/api/v1/models/{name}/monitoring", json={"log": True} | settings)
    assert response.status_code == 200, response.text
    return response.json()


def ids_of(answer):
    return [prediction.get("id") for prediction in answer["predictions"]]


def tell(server, name, ids, labels):
    items = [{"id": given, "label": label} for given, label in zip(ids, labels, strict=True)]
    response = server.post(f"models/{name}/feedback", {"items": items})
    assert response.status_code == 200, response.text
    return response.json()


def sample(seed, count=60, kinds=("a", "b", "c")):
    random = np.random.default_rng(seed)
    targets = np.arange(count) % len(kinds)
    rows = [
        {"x": target + random.normal(0, 0.5), "y": random.normal(), "site": str(random.integers(1, 3))}
        for target in targets.tolist()
    ]
    return rows, [kinds[target] for target in targets]


def train(server, name, **fields):
    rows, labels = sample(0)
    body = {"rows": [row | {"kind": label} for row, label in zip(rows, labels, strict=True)], "label": "kind"}
    server.train(name, body | {"method": "flats", "categorical": ["site"]} | fields)
    watch(server, name)
