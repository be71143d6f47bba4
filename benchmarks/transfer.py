"""Models are carried to other instruments, by Nearplane and by chemotools' PDS and SST.

    python benchmarks/transfer.py [PAIRS ...]

A set's first instrument is home. Every third sample is for the test, and the pairs are evenly spaced among the rest.
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from chemotools.adaptation import PiecewiseDirectStandardization, SpectralSpaceTransform

from nearplane.data import Feature, Floats, Indices, LabelledRows
from nearplane.model import Model
from nearplane.params import Params, parse_params
from nearplane.steps.axis import find_axes
from nearplane.training import train
from nearplane.training.transfer import Pairs, Transfer
from public_data import data_folder

PEERS = {
    "PDS": partial(PiecewiseDirectStandardization, window_length=5),
    "SST": partial(SpectralSpaceTransform, n_components=4),
}


def carry(
    model: Model, params: Params, kept: LabelledRows, home: Floats, away: Floats, paired: Indices
) -> Iterator[tuple[str, Model, Floats, bool]]:
    """Yields each way's name and model, the rows that it is given for the scans, and whether it is held."""
    yield "at home", model, home, False
    yield "uncorrected", model, away, False
    for name, peer in PEERS.items():
        yield name, model, peer().fit(away[paired], X_source=home[paired]).transform(away), False
    names = [feature.name for feature in model.features]
    transfer = Transfer(
        model, Pairs(list(map(str, paired)), home[paired], away[paired], names, (*find_axes(names),) * 2)
    )
    for name, rows in (("Nearplane", None), ("Nearplane, hardened", kept)):
        done = transfer.run(rows, lambda copies: train(copies, params).model)
        yield name, done.model, away, done.fault is not None


def measure(name: str, counts: list[int], target: str | None = None) -> Iterator[dict[str, object]]:
    table = pd.read_csv(data_folder() / "transfer" / f"{name}.csv.gz")
    (_, first), *others = table.groupby("instrument", sort=False)
    home, (classes, targets) = first.iloc[:, 2:-1].to_numpy(), np.unique(first.label.tolist(), return_inverse=True)
    whole = LabelledRows(tuple(map(Feature, table.columns[2:-1])), home, tuple(classes.tolist()), targets)
    tested = np.arange(len(home))[2::3]
    learnt = np.delete(np.arange(len(home)), tested)
    kept, labels = whole.take(learnt), classes[targets[tested]]
    trained = train(kept, parse_params("one_class", {"target": target}) if target else parse_params("auto", {}))
    params = parse_params(trained.model.method, trained.params)
    for count in counts:
        paired = learnt[np.linspace(0, len(learnt) - 1, count).round().astype(int)]
        for instrument, other in others:
            for way, model, rows, held in carry(
                trained.model, params, kept, home, other.iloc[:, 2:-1].to_numpy(), paired
            ):
                result, line = model.classify(rows[tested]), {"instrument": f"{name} {instrument}", "way": way}
                if target:
                    scores = {"kept": ~result.novel[labels == target], "specificity": result.novel[labels != target]}
                else:
                    scores = {"accuracy": result.target == targets[tested], "not novel": ~result.novel}
                yield line | {"pairs": count, "held": held} | {key: 100 * each.mean() for key, each in scores.items()}


def main(counts: list[int]) -> None:
    lines = pd.DataFrame([line for name in ("corn", "sugarcane", "tablets") for line in measure(name, counts)])
    print(lines.pivot_table("accuracy", ["pairs", "instrument"], "way", sort=False).round(1).to_string(), end="\n\n")
    summary = {"accuracy": "mean", "not novel": ["mean", "min"], "held": "sum"}
    print(lines.groupby(["pairs", "way"], sort=False).agg(summary).round(1), end="\n\n")
    print(pd.DataFrame(measure("tablets", counts, "middle")).round(1).to_string(index=False))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [6, 12, 30])
