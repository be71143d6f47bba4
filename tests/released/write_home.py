"""A home as this release stores it, with its answers."""

import json

import numpy as np

from live import QUICK, XOR, Server

TRAININGS = [
    ("paper", {"epochs": 20, "units_per_class": 2, "readout": "delta"}),
    ("planes", {"row_transform": "derivative"}),
    ("flats", {"scaling": "quantile", "whitening": 0.5, "refine_steps": 10, "dimension": 2}),
    ("auto", {"effort": "fast"}),
    ("blend", {"effort": "fast", "view_weights": {"landmarks": 2.0, "ramps_line": 0.5}}),
    ("flats", {"preprocess": [{"step": "savgol", "window": 3, "order": 1}, {"step": "normalize"}]}),
    ("one_class", {"target": "x"}),
]
ROWS = [[0.1, 0.2, 0.3, "red"], [2.5, None, 1.0, "blue"], [90, 2, 2, "mauve"]]


def table():
    values = np.random.default_rng(0).normal(size=(40, 3)) + 2 * (np.arange(40) % 2)[:, None]
    lines = [
        f"{a:.2f},{b:.2f},{c:.2f},{['red', 'blue', 'red'][n % 3]},{'xy'[n % 2]}" for n, (a, b, c) in enumerate(values)
    ]
    return "\n".join(["a,b,c,color,class", *lines]).encode()


def watch(server, dataset):
    """A model with kept rows, a log and labels. Gives the answers of the routes that read them."""
    notes = {"description": "The first", "tags": {"site": "north"}}
    server.train("watched", {"dataset": dataset, "method": "flats", "keep_data": True} | notes)
    server.http.put(
        "/api/v1/models/watched/monitoring", json={"log": True, "retention_days": 36_500}
    ).raise_for_status()
    items = [{"id": answer["id"], "label": "x"} for answer in server.classify("watched", ROWS)["predictions"]]
    server.post("models/watched/feedback", {"items": items}).raise_for_status()
    parts = "monitoring", "traffic", "feedback", "drift", "versions/1", "versions/1/rows", "versions/1/importance"
    return {path: server.get(path) for path in (f"models/watched/{part}" for part in parts)}


def fill_home(folder):
    """Leaves the home, an export and expected.json in the folder `kept`."""
    with Server(folder / "log", home=folder / "kept" / "home") as server:
        dataset = server.post("datasets", files={"file": table()}).json()["id"]
        for method, params in TRAININGS:
            server.train("kept", {"dataset": dataset, "method": method, "params": params})
        records = watch(server, dataset)
        server.http.put("/api/v1/models/kept/aliases/default", json={"version": 3}).raise_for_status()
        outputs = "unit,class,distances,probabilities,novelty,activations,contributions"
        answers = [server.classify("kept", ROWS, version=at + 1, outputs=outputs) for at in range(len(TRAININGS))]
        (folder / "kept" / "export.npz").write_bytes(server.http.get("/api/v1/models/kept/versions/3/export").content)
        server.interrupt()
    with Server(folder / "log", "--no-worker", home=server.home) as server:
        queued = server.submit("queued", XOR | QUICK)
        server.interrupt()
    expected = {"rows": ROWS, "outputs": outputs, "answers": answers, "dataset": dataset, "queued": queued}
    (folder / "kept" / "expected.json").write_text(json.dumps(expected | {"records": records}))
