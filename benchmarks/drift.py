"""How often the drift test cries wolf, and how often it catches a fault that costs accuracy.

A model is trained on two thirds of a set, and batches are drawn from the rest: with replacement where that has too few
rows. Each fault is made just strong enough to cost 10 points of accuracy there, and is left out if it never does.
Figures are percentages of batches: means over faults, and then over sets.

--evidently adds Evidently's DataDriftPreset, with the training rows as its reference. Install it apart from Nearplane's
pinned dependencies, with pandas 2. It takes seconds for a batch of spectra, so it sees only the first
--peer-batches of each kind.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from nearplane.data import Floats, LabelledRows
from nearplane.drift import compare
from nearplane.model import Model
from nearplane.params import parse_params
from nearplane.training import train
from public_data import list_kind, list_sets, outer_folds, read_set, short_name

SIZES = 50, 1000
COST = 0.1
STRENGTHS = np.geomspace(1e-4, 10, 63)

Fault = Callable[[Floats, float], Floats]


def list_faults(numbers: Floats, is_spectra: bool, random: np.random.Generator) -> dict[str, Fault]:
    """Each maps the numeric columns and a strength to faulty ones."""
    width, spread, noise = numbers.shape[1], np.nanstd(numbers, axis=0), random.normal(size=numbers.shape)
    some, places = np.isin(np.arange(width), random.choice(width, -(-width // 5), replace=False)), np.arange(width)
    faults: dict[str, Fault] = {
        "shift": lambda rows, strength: rows + strength * spread,
        "shift of a fifth": lambda rows, strength: rows + strength * spread * some,
        "gain": lambda rows, strength: rows * (1 + strength),
        "gain of a fifth": lambda rows, strength: rows * (1 + strength * some),
        "noise": lambda rows, strength: rows + strength * spread * noise,
    }
    if is_spectra:
        faults["axis shift"] = lambda rows, by: np.array([np.interp(places + by, places, row) for row in rows])
    return faults


def spoil(model: Model, test: LabelledRows, is_spectra: bool, seed: int) -> Iterator[tuple[str, Floats]]:
    """The test rows as they are, and then under each fault that can cost enough."""
    yield "clean", test.rows
    numeric = model.encoding.numeric
    if len(numeric) == 0:
        return
    accuracy, numbers = np.mean(model.classify(test.rows).target == test.targets), test.rows[:, numeric]
    for name, fault in list_faults(numbers, is_spectra, np.random.default_rng(seed)).items():
        for strength in STRENGTHS:
            rows = test.rows.copy()
            rows[:, numeric] = fault(numbers, strength)
            if np.mean(model.classify(rows).target == test.targets) <= accuracy - COST:
                yield name, rows
                break


def run_ours(model: Model, batch: Floats) -> bool:
    assert model.baseline is not None
    return compare(model.baseline, model.encoding, batch, model.classify(batch).p_value).drifted


def run_evidently(training: LabelledRows, batch: Floats) -> bool:
    """Its default: a test for each column, and drift where half of them have drifted."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import DriftedColumnsCount

    kinds = {"numerical_columns": "numeric", "categorical_columns": "categorical"}
    names = {key: [f.name for f in training.features if f.kind == kind] for key, kind in kinds.items()}
    tables = (pd.DataFrame(rows, columns=[f.name for f in training.features]) for rows in (batch, training.rows))
    with warnings.catch_warnings(action="ignore"):
        result = Report([DriftedColumnsCount()]).run(*(Dataset.from_pandas(t, DataDefinition(**names)) for t in tables))
    return bool(result.dict()["metrics"][0]["value"]["share"] >= 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["field"])
    parser.add_argument("--batches", type=int, default=20, help="of each kind and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--evidently", action="store_true")
    parser.add_argument("--peer-batches", type=int, default=1)
    asked = parser.parse_args()
    records, spectra, random = [], list_kind("spectra"), np.random.default_rng(asked.seed)
    for name in list_sets(asked.sets):
        training, test = next(outer_folds(read_set(name), asked.seed))
        model = train(training, parse_params("auto", {"effort": "fast"})).model
        for fault, rows in spoil(model, test, name in spectra, asked.seed):
            for size in SIZES:
                for number in range(asked.batches):
                    batch = rows[random.choice(len(rows), size, replace=size > len(rows))]
                    alarms = {"Nearplane": run_ours(model, batch)}
                    if asked.evidently and number < asked.peer_batches:
                        alarms["Evidently"] = run_evidently(training, batch)
                    records += [(short_name(name), fault, size, by, 100 * alarm) for by, alarm in alarms.items()]
    results = pd.DataFrame(records, columns=["set", "fault", "rows", "test", "alarms"])
    results["figure"] = np.where(results["fault"] == "clean", "false alarms", "caught")
    by_set = results.pivot_table("alarms", "set", ["figure", "rows", "test"])
    by_set.loc["mean"] = by_set.mean()
    print(by_set.round(1).to_string(), end="\n\n")
    print(results.pivot_table("alarms", "fault", ["rows", "test"]).round(1).to_string())


if __name__ == "__main__":
    main()
