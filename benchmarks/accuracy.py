"""Accuracy, log loss and CPU time of Nearplane beside its peers, over three stratified folds.

All tuning happens inside the training folds, and everything runs on one thread. CatBoost must be installed by hand.
"""

import argparse
import json
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nearplane.data import Floats, LabelledRows
from nearplane.metrics import SMALLEST_PROBABILITY, probability_of
from nearplane.params import parse_params
from nearplane.training import train
from peers import PEERS, encode, make_peer, suits, with_platt_scaling
from public_data import list_kind, list_sets, outer_folds, read_set, short_name

OURS = {
    **{method: (method, {}) for method in ("auto", "flats", "planes", "paper")},
    **{effort: ("auto", {"effort": effort}) for effort in ("fast", "thorough")},
    "one_view": ("auto", {"views": 1}),
}


def score(test: LabelledRows, predicted: Floats, probabilities: Floats) -> dict[str, float]:
    likelihoods = np.maximum(probability_of(test.targets, probabilities), SMALLEST_PROBABILITY)
    return {"accuracy": 100 * np.mean(predicted == test.targets), "log_loss": -np.log(likelihoods).mean()}


def run_ours(name: str, training: LabelledRows, test: LabelledRows) -> dict[str, float]:
    started = time.process_time()
    trained = train(training, parse_params(*OURS[name]))
    seconds = time.process_time() - started
    result = trained.model.classify(test.rows)
    reported = 100 * trained.metrics["cross_validation"]["accuracy"]
    return score(test, result.target, result.probabilities) | {"seconds": seconds, "reported": reported}


def run_peer(name: str, training: LabelledRows, test: LabelledRows) -> dict[str, float]:
    """The SVC's time and accuracy are those of the grid search alone. Platt scaling is for its log loss."""
    rows, test_rows = encode(training, test)
    started = time.process_time()
    peer = make_peer(name, rows.shape[1]).fit(rows, training.targets)
    seconds = time.process_time() - started
    predicted = peer.predict(test_rows)
    if name == "svc":
        sizes = np.bincount(training.targets)
        splittable = sizes[training.targets] > 1
        peer = with_platt_scaling(peer, sizes[sizes > 1].min()).fit(rows[splittable], training.targets[splittable])
    probabilities = np.zeros((len(test_rows), len(training.classes)))
    probabilities[:, peer.classes_] = peer.predict_proba(test_rows)
    return score(test, predicted, probabilities) | {"seconds": seconds}


def measure(name: str, data: LabelledRows, seed: int) -> dict[str, float]:
    """Scores over all rows, and the time of all folds."""
    run = run_ours if name in OURS else run_peer
    folds = list(outer_folds(data, seed))
    results = pd.DataFrame([run(name, training, test) for training, test in folds])
    sizes = [len(test.rows) for _, test in folds]
    means = {column: float(np.average(results[column], weights=sizes)) for column in results}
    return means | {"seconds": float(results["seconds"].sum())}


def show(results: pd.DataFrame, ours: list[str], peers: list[str]) -> None:
    def table(column: str) -> pd.DataFrame:
        return results.pivot(index="set", columns="classifier", values=column).reindex(columns=ours + peers)

    accuracy, losses, seconds = table("accuracy"), table("log_loss"), table("seconds")
    if peers:
        accuracy["best peer"] = accuracy[peers].max(axis=1)
        for name in ours:
            accuracy[f"{name} - best"] = accuracy[name] - accuracy["best peer"]
    for frame in (accuracy, losses):
        frame.loc["mean"] = frame.mean(skipna=False)
    seconds.loc["total"] = seconds.sum()
    for title, frame, digits in (("accuracy, %", accuracy, 2), ("log loss", losses, 3), ("CPU seconds", seconds, 2)):
        print(f"\n{title}\n{frame.round(digits).rename_axis(index=None, columns=None).to_string()}")
    print()
    for name in ours:
        bias = table("reported")[name] - table("accuracy")[name]
        print(f"{name}: cross_validation minus the outer folds' accuracy: mean {bias.mean():+.2f}, ", end="")
        print(f"from {bias.min():+.2f} to {bias.max():+.2f} points")
        for peer in {"svc", "forest"} & set(peers):
            print(f"{name}: {seconds[name]['total'] / seconds[peer]['total']:.2f} times the CPU time of {peer}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", nargs="+", default=["field"], help="field, suite, holdout, names, CSV files or folders"
    )
    parser.add_argument("--ours", nargs="*", default=["auto", "fast"], choices=OURS)
    parser.add_argument("--peers", nargs="*", default=[name for name in PEERS if name != "catboost"], choices=PEERS)
    parser.add_argument("--fold-seed", type=int, default=0)
    parser.add_argument("--random-labels", action="store_true", help="shuffle the labels, to check the reported scores")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results between runs")
    options = parser.parse_args()
    # The peers warn of small classes and of iteration limits.
    warnings.filterwarnings("ignore", module="sklearn")
    cache = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    records, spectra = [], list_kind("spectra") | {"tecator"}
    for set_name in list_sets(options.sets):
        data, short = read_set(set_name), short_name(set_name)
        if options.random_labels:
            data = replace(data, targets=np.random.default_rng(0).permutation(data.targets))
        for name in options.ours + [name for name in options.peers if suits(name, short in spectra)]:
            key = f"{short} {name} {options.fold_seed} {options.random_labels}"
            with threadpool_limits(1):
                result = cache.get(key) or measure(name, data, options.fold_seed)
            if name in PEERS and options.cache:
                cache[key] = result
                options.cache.write_text(json.dumps(cache))
            records.append({"set": short, "classifier": name, **result})
        print(f"{short}: done", flush=True)
    show(pd.DataFrame(records), options.ours, options.peers)


if __name__ == "__main__":
    main()
