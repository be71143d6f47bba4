"""What the prediction log costs: one-row calls to one server, with the log off and on in turn. Needs wrk.

The models are those of serving.py. A round's time includes writing what its buffer still holds.
"""

import argparse
import time
from functools import partial

import httpx

from load import Call, Result, alternate
from service import nearplane
from serving import MODELS, checked, of_predictions, rows_call, train


def count_logged(client: httpx.Client, model: str) -> int:
    """The route writes the buffer first."""
    items = client.get(f"/api/v1/models/{model}/traffic").raise_for_status().json()["items"]
    return sum(item["rows"] for item in items)


def measure(client: httpx.Client, model: str, call: Call, log: bool, seconds: int) -> Result:
    client.put(f"/api/v1/models/{model}/monitoring", json={"log": log}).raise_for_status()
    before, result = count_logged(client, model), call.load(seconds)
    start = time.perf_counter()
    logged = count_logged(client, model) - before
    writing = time.perf_counter() - start
    if log and logged < result.requests:
        raise SystemExit(f"only {logged:,} of {result.requests:,} rows were logged")
    return result._replace(rate=result.requests / (result.requests / result.rate + writing))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="m")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=6)
    options = parser.parse_args()
    model, (method, params) = options.model, MODELS[options.model]
    with nearplane() as (client, _):
        train(client, model, 300, method, **params)
        for outputs, query in (("default outputs", ""), ("outputs=class", "?outputs=class")):
            call = checked(rows_call(client.base_url.port or 80, 1, query, model), 1, of_predictions)
            run = partial(measure, client, model, call)
            run(True, 1)
            measures = {"off": partial(run, False, options.seconds), "on": partial(run, True, options.seconds)}
            found = alternate(measures, options.rounds)
            for name, result in found.items():
                print(f"{outputs:16} log {name:3} {result.rate:8,.0f} requests/s   p99 {result.p99_ms:7.2f} ms")
            print(f"{outputs:16} cost    {1 - found['on'].rate / found['off'].rate:8.1%}")


if __name__ == "__main__":
    main()
