"""How well `one_class` accepts a class's own rows and rejects all others, beside DD-SIMCA and LocalOutlierFactor.

Each of a set's three largest classes with 18 rows or more is learnt in turn, from two of every three of its rows.
Only numeric columns are used, with gaps filled. Figures are means over classes, and then over sets.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from ddsimca import ddsimca
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from nearplane import NearestPlaneDetector
from nearplane.data import Flags, Floats
from public_data import list_kind, list_sets, read_set, short_name

ALPHA = 0.05


def split(name: str) -> Iterator[tuple[Floats, Floats, Flags]]:
    """The training rows, the test rows, and which of those are strangers."""
    data = read_set(name)
    rows = data.rows[:, [feature.categories is None for feature in data.features]]
    rows, sizes = np.where(np.isnan(rows), np.nanmedian(rows, axis=0), rows), np.bincount(data.targets)
    for target in np.argsort(-sizes, kind="stable")[:3]:
        if sizes[target] >= 18:
            own, strangers = rows[data.targets == target], rows[data.targets != target]
            test = np.vstack([own[::3], strangers])
            yield np.delete(own, np.s_[::3], axis=0), test, np.arange(len(test)) >= len(own[::3])


def run_ours(training: Floats, test: Floats, _: bool) -> tuple[Floats, Flags]:
    """Each test row's strangeness, and whether it is rejected."""
    detector = NearestPlaneDetector(alpha=ALPHA).fit(training)
    return -detector.score_samples(test), detector.predict(test) < 0


def run_simca(training: Floats, test: Floats, is_spectra: bool) -> tuple[Floats, Flags]:
    """With the components that explain 99% of centred spectra, or 90% of standardised measurements."""
    scale = StandardScaler(with_std=not is_spectra).fit(training).transform
    explained = PCA(0.99 if is_spectra else 0.9).fit(scale(training)).n_components_
    table = pd.DataFrame(scale(training))
    table.insert(0, "class", "own")
    model = ddsimca(table, int(min(explained, 10, len(training) // 4, training.shape[1] - 1)))
    result = model.predict(pd.DataFrame(scale(test)), alpha=ALPHA).as_df()
    return result["f"].to_numpy(), (result["decision"] == "out").to_numpy()


def run_lof(training: Floats, test: Floats, _: bool) -> tuple[Floats, Flags]:
    scale = StandardScaler().fit(training).transform
    peer = LocalOutlierFactor(min(20, len(training) - 1), novelty=True, contamination=ALPHA).fit(scale(training))
    return -peer.score_samples(scale(test)), peer.predict(scale(test)) < 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=sorted(list_kind("spectra") | list_kind("measurement")))
    records, spectra = [], list_kind("spectra")
    for name in list_sets(parser.parse_args().sets):
        for training, test, strange in split(name):
            for method, run in {"one_class": run_ours, "DD-SIMCA": run_simca, "LOF": run_lof}.items():
                scores, rejected = run(training, test, name in spectra)
                shares = 100 * np.mean(~rejected[~strange]), 100 * np.mean(rejected[strange])
                records.append((short_name(name), method, roc_auc_score(strange, scores), *shares))
    results = pd.DataFrame(records, columns=["set", "method", "AUROC", "own accepted", "others rejected"])
    means = results.groupby(["set", "method"]).mean().unstack()
    means.loc["mean"] = means.mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
