"""What the prediction log costs: one-row calls to one server, with the log off and on in turn. Needs wrk.

The models are those of serving.py. A round's time includes writing what its buffer still holds. A shared
machine's speed wanders by more than the cost, so each round with the log is set against the one just before it.
"""

import argparse
import statistics
import time
from functools import partial

import httpx

from load import Call, Result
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
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    model = options.model
    with nearplane() as (client, _):
        train(client, model, 300, "auto", **MODELS[model])
        for outputs, query in (("default outputs", ""), ("outputs=class", "?outputs=class")):
            call = checked(rows_call(client.base_url.port or 80, 1, query, model), 1, of_predictions)
            run = partial(measure, client, model, call)
            run(True, 1)
            pairs = [(run(False, options.seconds), run(True, options.seconds)) for _ in range(options.rounds)]
            low, middle, high = statistics.quantiles(1 - on.rate / off.rate for off, on in pairs)
            print(f"{outputs:16} the log costs {middle:.1%}; half of the rounds gave {low:.1%} to {high:.1%}")


if __name__ == "__main__":
    main()
