"""Serving speed beside MLServer and an empty FastAPI route, each in one process on loopback. Needs wrk.

All models are fitted to the same 2,000 rows of 60 features and 20 classes. MLServer has a logistic regression, and
an SVC that a grid search has tuned.
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from threadpoolctl import threadpool_info

import serving_peers
from load import Call, Result, alternate
from service import HEADERS, connect, free_port, serve

JSON = {"Content-Type": "application/json"}

# The main model is the default. These classes lie so far apart that it is small, so the second is made large.
MODELS = {
    "m": {},
    "large": {"view_weights": {"landmarks": 1}, "landmarks": 512, "units_per_class": 2, "dimension": 8},
}


def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.arange(count) % 20
    centers = 2 * np.random.default_rng(0).normal(size=(20, 60))
    return (centers[labels] + np.random.default_rng(count).normal(size=(count, 60))).round(4), labels


def train(client: httpx.Client, name: str, wait: int, method: str, **params: object) -> dict[str, object]:
    rows, labels = draw(2000)
    body = {"rows": rows.tolist(), "labels": labels.tolist(), "method": method, "params": params}
    return client.post(f"/api/v1/models/{name}/train", params={"wait": wait}, json=body).raise_for_status().json()


def describe(client: httpx.Client, name: str) -> str:
    found = client.get(f"/api/v1/models/{name}/versions/latest/units").raise_for_status().json()
    parts = [f"{len(found['items'])} flats of dimension {len(found['items'][0]['basis'][0])}"]
    parts += [step for step in ("quantiles", "mixing") if found["preprocessing"][step]]
    steps = [step for view in found.get("views", ()) for step in view["steps"]]
    return ", ".join([*parts, *(f"{len(step['points']):,} landmarks" for step in steps if "points" in step)])


def checked(call: Call, count: int, classes: Callable[[httpx.Response], list[int]]) -> Call:
    if classes(call.send()) != draw(count)[1].tolist():
        raise SystemExit(f"{call.url} gave wrong classes")
    return call


def rows_call(port: int, count: int, query: str = "", model: str = "m") -> Call:
    body = json.dumps({"rows": draw(count)[0].tolist()}).encode()
    return Call(f"http://127.0.0.1:{port}/api/v1/models/{model}/classify{query}", body, JSON | HEADERS)


def tensor_call(port: int, count: int, binary: bool = False, model: str = "m") -> Call:
    rows, url = draw(count)[0], f"http://127.0.0.1:{port}/v2/models/{model}/infer"
    tensor = {"name": "rows", "shape": rows.shape, "datatype": "FP64"}
    if not binary:
        return Call(url, json.dumps({"inputs": [tensor | {"data": rows.ravel().tolist()}]}).encode(), JSON | HEADERS)
    tensor["parameters"] = {"binary_data_size": rows.nbytes}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    return Call(url, head + rows.tobytes(), {"Inference-Header-Content-Length": str(len(head))} | HEADERS)


def of_predictions(response: httpx.Response) -> list[int]:
    return [prediction["class"] for prediction in response.json()["predictions"]]


def of_tensors(response: httpx.Response) -> list[int]:
    if not (length := int(response.headers.get("Inference-Header-Content-Length", 0))):
        return response.json()["outputs"][0]["data"]
    (count,) = json.loads(response.content[:length])["outputs"][0]["shape"]
    return np.frombuffer(response.content, np.int64, count, length).tolist()


def during_training(client: httpx.Client, measure: Callable[[], Result]) -> Result:
    job = f"/api/v1/jobs/{train(client, 'busy', 0, 'paper', epochs=1_000_000)['id']}"
    while client.get(job).json()["stage"] in ("queued", "starting", "reading the data", "waiting for a worker"):
        time.sleep(0.1)
    result = measure()
    client.post(f"{job}/cancel").raise_for_status()
    time.sleep(1)
    return result


def during_calls(large: Call, measure: Callable[[], Result]) -> Result:
    def repeat() -> None:
        while not done.is_set():
            large.send()

    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(repeat)
        result = measure()
        done.set()
        sender.result()
    return result


def memory_over(call: Call, process: psutil.Process, seconds: int) -> str:
    before, sent = process.memory_info().rss, call.load(seconds).requests
    return f"{before / 2**20:.1f} MB, and {process.memory_info().rss / 2**20:.1f} MB after {sent:,.0f} more requests"


def time_to_answer(server: AbstractContextManager[psutil.Process], call: Call) -> float:
    start = time.perf_counter()
    with server, httpx.Client(trust_env=False, verify=False) as client:
        client.post(call.url, content=call.body, headers=call.headers).raise_for_status()
        return time.perf_counter() - start


def report(results: dict[str, Result]) -> None:
    for name, result in results.items():
        print(f"{name:42} {result.rate:8,.0f} requests/s   p99 {result.p99_ms:7.2f} ms")
    print()
    for ours, theirs in [
        ("1 row", "MLServer, 1 row"),
        ("1 row", "empty route"),
        ("1 row, /v2", "MLServer, 1 row"),
        ("1 row, /v2", "1 row"),
        ("1 row, large", "MLServer, 1 row"),
        ("1 row", "MLServer SVC, 1 row"),
        ("1,000 rows, outputs=class", "MLServer SVC, 1,000 rows"),
        ("1,000 rows, binary", "MLServer SVC, 1,000 rows"),
        ("1,000 rows, outputs=class", "MLServer, 1,000 rows"),
        ("1,000 rows, default outputs", "MLServer, 1,000 rows"),
        ("1,000 rows, binary", "MLServer, 1,000 rows"),
        ("1,000 rows, outputs=class, large", "MLServer, 1,000 rows"),
        ("1,000 rows, binary, large", "MLServer, 1,000 rows"),
        ("1 row, during training", "1 row"),
        ("1 row, during 20 MB calls", "1 row"),
    ]:
        rate, p99, _ = np.divide(results[ours], results[theirs])
        print(f"{ours + '  /  ' + theirs:60} rate × {rate:5.2f}   p99 × {p99:5.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlserver", type=Path, default=Path(".venv-mlserver"), help="its environment; made if absent")
    parser.add_argument("--rounds", type=int, default=13)
    parser.add_argument("--seconds", type=int, default=2)
    options = parser.parse_args()
    environment, ours, theirs, empty = options.mlserver.resolve(), free_port(), free_port(), free_port()
    serving_peers.install_mlserver(environment)
    print("BLAS kernels:", *(pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"))
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder, connect(ours) as client:
        serving_peers.store_models(environment, Path(folder), *draw(2000), theirs)
        mlserver = partial(serving_peers.mlserver, environment, Path(folder), theirs)
        with serve(home, ours) as process, mlserver(), serving_peers.empty_route(empty):
            for name, params in MODELS.items():
                train(client, name, 300, "auto", **params)
                print(f"{name}: {describe(client, name)}")
            one = checked(rows_call(ours, 1), 1, of_predictions)
            large = checked(rows_call(ours, 42_000), 42_000, of_predictions)
            calls = {
                "1 row": one,
                "MLServer, 1 row": checked(tensor_call(theirs, 1), 1, of_tensors),
                "empty route": Call(f"http://127.0.0.1:{empty}/", one.body, JSON),
                "1 row, /v2": checked(tensor_call(ours, 1), 1, of_tensors),
                "1 row, large": checked(rows_call(ours, 1, model="large"), 1, of_predictions),
                "MLServer SVC, 1 row": checked(tensor_call(theirs, 1, model="svc"), 1, of_tensors),
                "1,000 rows, outputs=class": checked(rows_call(ours, 1000, "?outputs=class"), 1000, of_predictions),
                "1,000 rows, default outputs": checked(rows_call(ours, 1000), 1000, of_predictions),
                "1,000 rows, binary": checked(tensor_call(ours, 1000, binary=True), 1000, of_tensors),
                "1,000 rows, outputs=class, large": checked(
                    rows_call(ours, 1000, "?outputs=class", "large"), 1000, of_predictions
                ),
                "1,000 rows, binary, large": checked(tensor_call(ours, 1000, True, "large"), 1000, of_tensors),
                "MLServer, 1,000 rows": checked(tensor_call(theirs, 1000), 1000, of_tensors),
                "MLServer SVC, 1,000 rows": checked(tensor_call(theirs, 1000, model="svc"), 1000, of_tensors),
            }
            for call in calls.values():
                call.load(1)
            measures = {name: partial(call.load, options.seconds) for name, call in calls.items()}
            measures["1 row, during training"] = partial(during_training, client, measures["1 row"])
            measures["1 row, during 20 MB calls"] = partial(during_calls, large, measures["1 row"])
            report(alternate(measures, options.rounds))
            print(f"\nmemory: {memory_over(one, process, options.rounds * options.seconds)}")

        starts = {
            "MLServer": (mlserver, calls["MLServer, 1 row"]),
            "serve --no-worker": (partial(serve, home, ours, "--no-worker"), one),
            "serve": (partial(serve, home, ours), one),
        }
        times = [[time_to_answer(start(), call) for start, call in starts.values()] for _ in range(options.rounds)]
        medians = list(map(statistics.median, zip(*times, strict=True)))
        for name, seconds in zip(starts, medians, strict=True):
            print(f"start to first answer, {name:18} {seconds:5.2f} s   × {seconds / medians[0]:.2f}")


if __name__ == "__main__":
    main()
