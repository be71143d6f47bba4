"""How well the p-values tell strangers from known rows, beside DD-SIMCA, LocalOutlierFactor and the nearest neighbour.

`unknown` leaves each of a set's three largest classes out of training in turn. `claims` learns all classes, and each
test row claims each. Both need three classes of 9 rows, and test on every third row of a class. `one_class` learns
each of the three largest classes with 18 rows from two of every three of its rows. `intents` has sentence embeddings.

Only numeric columns are used, with gaps filled. Figures are means over classes, and then over sets.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from ddsimca import ddsimca
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from nearplane import NearestPlaneClassifier, NearestPlaneDetector
from nearplane.data import Flags, Floats, Indices
from public_data import data_folder, list_kind, list_sets, read_set, short_name

ALPHAS = (0.05, 0.01)

Found = tuple[Floats, list[Flags]]
"""Each test row's strangeness, and for each of ALPHAS whether it is rejected."""


class Split(NamedTuple):
    rows: Floats
    targets: Indices
    test: Floats
    truth: Indices


def split(protocol: str, name: str, most: int) -> Iterator[Split]:
    if protocol == "intents":
        table = pd.read_csv(data_folder() / "intents.csv.gz")
        part, labels = table.pop("part").to_numpy(), pd.factorize(table.pop("label"))[0]
        rows, targets, test = table.to_numpy(), np.where(part == "stranger", -1, labels), part != "train"
        yield Split(rows[~test], targets[~test], rows[test], targets[test])
        return
    data = read_set(name).sample(most)
    rows, targets = data.rows[:, [feature.categories is None for feature in data.features]], data.targets
    rows, sizes = np.where(np.isnan(rows), np.nanmedian(rows, axis=0), rows), np.bincount(targets)
    places, largest = pd.Series(targets).groupby(targets).cumcount().to_numpy() % 3, np.argsort(-sizes, kind="stable")
    if protocol == "one_class":
        tests = [(targets != target) | (places == 0) for target in largest[:3] if sizes[target] >= 18]
        yield from (Split(rows[~test], targets[~test], rows[test], targets[test]) for test in tests)
    elif np.sum(sizes >= 9) >= 3:
        for left_out in largest[:3] if protocol == "unknown" else [-1]:
            learnt = (places != 2) & (targets != left_out)
            yield Split(rows[learnt], targets[learnt], rows[places == 2], targets[places == 2])


def run_ours(task: Split, effort: str) -> Found:
    model = NearestPlaneClassifier(effort=effort) if np.ptp(task.targets) else NearestPlaneDetector()
    p_values = model.fit(task.rows, task.targets if np.ptp(task.targets) else None).classify(task.test).p_value
    return -p_values, [p_values <= alpha for alpha in ALPHAS]


def run_simca(task: Split, is_spectra: bool) -> Found:
    """Takes the components that explain 99% of centred spectra, or 90% of standardised measurements.

    Each class of 8 rows or more has a model, and a row is rejected if all of them reject it.
    """
    results = []
    for target in np.flatnonzero(np.bincount(task.targets) >= 8):
        own = task.rows[task.targets == target]
        scale = StandardScaler(with_std=not is_spectra).fit(own).transform
        explained = PCA(0.99 if is_spectra else 0.9).fit(scale(own)).n_components_
        table = pd.DataFrame(scale(own))
        table.insert(0, "class", "own")
        model = ddsimca(table, int(min(explained, 10, len(own) // 4, own.shape[1] - 1)))
        results.append([model.predict(pd.DataFrame(scale(task.test)), alpha=alpha).as_df() for alpha in ALPHAS])
    rejected = np.all([[frame["decision"] == "out" for frame in frames] for frames in results], axis=0)
    return np.min([frames[0]["f"] for frames in results], axis=0), list(rejected)


def run_neighbours(task: Split, is_local: bool) -> Found:
    """Sets the limits by the training rows' own scores, each from the other rows."""
    scale = StandardScaler().fit(task.rows).transform
    rows, test = scale(task.rows), scale(task.test)
    if is_local:
        peer = LocalOutlierFactor(min(20, len(rows) - 1), novelty=True).fit(rows)
        known, scores = -peer.negative_outlier_factor_, -peer.score_samples(test)
    else:
        peer = NearestNeighbors(n_neighbors=1).fit(rows)
        known, scores = peer.kneighbors()[0][:, 0], peer.kneighbors(test)[0][:, 0]
    return scores, [scores > np.quantile(known, 1 - alpha) for alpha in ALPHAS]


def score_strangers(task: Split, scores: Floats, rejected: list[Flags]) -> dict[str, float]:
    strange = ~np.isin(task.truth, task.targets)
    return {"AUROC": roc_auc_score(strange, scores)} | {
        f"{name} {alpha}": 100 * np.mean(flags[rows])
        for alpha, flags in zip(ALPHAS, rejected, strict=True)
        for name, rows in (("known", ~strange), ("strangers", strange))
    }


def score_claims(task: Split, effort: str) -> dict[str, float]:
    model, scores = NearestPlaneClassifier(effort=effort).fit(task.rows, task.targets), {}
    is_true = model.classes_[:, None] == task.truth
    for alpha in ALPHAS:
        results = (model.set_params(alpha=alpha).classify(task.test, claimed) for claimed in model.classes_)
        accepted = np.array([result.verdict == "accepted" for result in results])
        scores |= {f"true {alpha}": 100 * accepted[is_true].mean(), f"false {alpha}": 100 * accepted[~is_true].mean()}
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=["unknown", "claims", "one_class", "intents"])
    parser.add_argument("--sets", nargs="+", default=sorted(list_kind("spectra") | list_kind("measurement")))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--rows", type=int, default=1200, help="of a larger set, take a sample of so many")
    parser.add_argument("--no-peers", action="store_true")
    options, records, spectra = parser.parse_args(), [], list_kind("spectra")
    for name in ["intents"] if options.protocol == "intents" else list_sets(options.sets):
        for task in split(options.protocol, name, options.rows):
            if options.protocol == "claims":
                records.append({"method": "Nearplane", "set": short_name(name), **score_claims(task, options.effort)})
                continue
            found = {"Nearplane": run_ours(task, options.effort)}
            if not options.no_peers:
                found["DD-SIMCA"] = run_simca(task, name in spectra)
                found["LocalOutlierFactor"] = run_neighbours(task, is_local=True)
                found["nearest neighbour"] = run_neighbours(task, is_local=False)
            records += [{"method": m, "set": short_name(name), **score_strangers(task, *f)} for m, f in found.items()]
    means = pd.DataFrame(records).groupby(["method", "set"]).mean()
    print(means.loc["Nearplane"].round(3).to_string(), means.groupby("method").mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
