"""How well "none of these" finds a class that was left out of training, beside LocalOutlierFactor.

Each of a set's first three classes is left out in turn. Two thirds of the other rows train, and the rest are
the ordinary test rows.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearplane.data import LabelledRows
from nearplane.params import parse_params
from nearplane.training import train
from peers import encode
from public_data import list_sets, outer_folds, read_set

ALPHAS = (0.01, 0.05)


def measure(data: LabelledRows, left_out: int) -> dict[str, float]:
    strangers = data.take(np.flatnonzero(data.targets == left_out))
    training, ordinary = next(outer_folds(data.take(np.flatnonzero(data.targets != left_out))))
    is_stranger = np.repeat([False, True], [len(ordinary.rows), len(strangers.rows)])
    # The novelty test has a fit of its own, which is the same under every method and effort.
    model = train(training, parse_params("auto", {"effort": "fast"})).model
    p_values = model.classify(np.concatenate([ordinary.rows, strangers.rows])).p_value
    rows, *tested = encode(training, ordinary, strangers)
    peer = make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True)).fit(rows)
    return {
        "nearplane": roc_auc_score(is_stranger, -p_values),
        "LocalOutlierFactor": roc_auc_score(is_stranger, -peer.score_samples(np.concatenate(tested))),
        "ordinary": len(ordinary.rows),
        **{f"flagged at {alpha}": np.sum(p_values[~is_stranger] <= alpha) for alpha in ALPHAS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["pendigits", "segment", "olive_oil", "satimage"])
    sets = {name: read_set(name) for name in list_sets(parser.parse_args().sets)}
    results = pd.DataFrame([{"set": name, **measure(data, k)} for name, data in sets.items() for k in range(3)])
    areas = results.groupby("set")[["nearplane", "LocalOutlierFactor"]].mean()
    areas.loc["mean"] = areas.mean()
    print(f"AUROC\n{areas.round(3).to_string()}\n")
    for alpha in ALPHAS:
        share = results[f"flagged at {alpha}"].sum() / results["ordinary"].sum()
        print(f"alpha {alpha}: {share:.2%} of the ordinary rows flagged, {share / alpha:.2f} times alpha")


if __name__ == "__main__":
    main()
