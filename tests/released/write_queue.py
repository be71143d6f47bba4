"""A home whose queue has a job of every form, each with an idempotency key."""

import json

import numpy as np

from live import QUICK, Server

ROWS = (np.random.default_rng(0).normal(size=(24, 2)) + 4 * (np.arange(24) % 2)[:, None]).round(2).tolist()
LABELS = ["x", "y"] * 12
LINES = [f"{a};{b};{at // 2};{1 + at % 3};{LABELS[at]}" for at, (a, b) in enumerate(ROWS)]
TABLE = "\n".join(["a;b;lot;w;class", *LINES])
INLINE = {"rows": ROWS, "labels": LABELS, "feature_names": ["a", "b"]}
ROLES = {"group": "lot", "weight": "w"}
NOTES = {"description": "Queued", "tags": {"site": "north"}}


def calls(dataset):
    """The path and the arguments of each, by its key. A file is text here, so that they can be kept as JSON."""
    file, planes = {"file": TABLE}, {"method": "planes", "params": json.dumps(QUICK["params"])}
    weighted = {"groups": [at // 2 for at in range(24)], "weights": [1, 2] * 12, "validation": INLINE}
    reading = {"delimiter": "semicolon", "missing": ["-999"], "validation_reading": '{"delimiter": ";"}'}
    return {
        "rows": ("rows/train", {"json": INLINE | QUICK}),
        "weighted": ("weighted/train", {"json": INLINE | QUICK | weighted | NOTES | {"keep_data": True}}),
        "file": ("file/train", {"files": file, "data": planes}),
        "options": (
            "options/train",
            {"files": file | {"validation_file": TABLE}, "data": planes | ROLES | reading | {"seed": 3}},
        ),
        "dataset": ("dataset/train", {"json": {"dataset": dataset, "categorical": ["lot"], "ignore": ["w"]} | QUICK}),
        "like": ("base/train?compatible=true", {"files": file, "data": {"like": "1"}}),
        "extend": ("base/train", {"json": {"dataset": dataset, "extend": 1}}),
        "score": ("base/score?version=1&keep=lot&alpha=0.05", {"files": file}),
        "parquet": ("base/score", {"json": {"dataset": dataset, "format": "parquet", "outputs": "class,distance"}}),
    }


def send(server, key, path, arguments):
    files = {name: ("table.csv", text.encode()) for name, text in arguments.get("files", {}).items()}
    response = server.post(f"models/{path}", headers={"Idempotency-Key": key}, **arguments | {"files": files or None})
    assert response.status_code == 202, response.text
    return response.json()["id"]


def fill_queue(folder):
    """Leaves the home and jobs.json in the folder `kept`."""
    with Server(folder / "log", home=folder / "kept" / "home") as server:
        dataset = server.post("datasets", files={"file": TABLE.encode()}).json()["id"]
        server.train("base", {"dataset": dataset, "keep_data": True} | ROLES | QUICK)
        server.interrupt()
    with Server(folder / "log", "--no-worker", home=server.home) as server:
        jobs = [
            {"key": key, "path": path, "arguments": arguments, "id": send(server, key, path, arguments)}
            for key, (path, arguments) in calls(dataset).items()
        ]
        server.interrupt()
    (folder / "kept" / "jobs.json").write_text(json.dumps(jobs))
