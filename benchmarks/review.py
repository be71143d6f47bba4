"""Labels are flipped in public tables, and found again by the review and by cleanlab.

    python benchmarks/review.py [SET ...]

Each wrong label goes to a class at random, or to the one that its own class is always taken for, or none is wrong.
cleanlab gets held-out probabilities from a logistic regression, its own default, and from a calibrated SVC.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nearplane.data import Indices, LabelledRows
from nearplane.params import AutoParams, Params
from nearplane.training import train
from public_data import list_sets, read_set

ROWS, FLIPPED, SEEDS = 1500, 0.04, range(100, 103)


def by_review(params: Params, data: LabelledRows) -> Indices:
    review = train(data, params, reviewed=True).review
    return review.positions[review.mislabelled]


def by_cleanlab(classifier: BaseEstimator, data: LabelledRows) -> Indices:
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), classifier)
    probabilities = cross_val_predict(pipeline, data.rows, data.targets, cv=5, method="predict_proba")
    return np.flatnonzero(find_label_issues(data.targets, probabilities, n_jobs=1))


FINDERS: dict[str, Callable[[LabelledRows], Indices]] = {
    "auto": partial(by_review, AutoParams()),
    "cleanlab, logistic": partial(by_cleanlab, LogisticRegression(max_iter=2000)),
    "cleanlab, SVC": partial(by_cleanlab, CalibratedClassifierCV(SVC(C=10), cv=3, ensemble=False)),
}


def spoil(data: LabelledRows, slips: str, seed: int) -> tuple[LabelledRows, Indices]:
    random, classes = np.random.default_rng(seed), len(data.classes)
    data = data.take(random.permutation(len(data.rows))[:ROWS])
    flipped = random.choice(len(data.rows), round(FLIPPED * len(data.rows)) * (slips != "none"), replace=False)
    targets = data.targets.copy()
    shifts = random.integers(1, classes, len(flipped) if slips == "random" else classes)
    targets[flipped] = (targets[flipped] + (shifts if slips == "random" else shifts[targets[flipped]])) % classes
    return replace(data, targets=targets), flipped


def main(names: list[str]) -> None:
    print("| set | slips | finder | found | precision | named | CPU seconds, with training |\n" + "| --- " * 7 + "|")
    for name, slips in product(list_sets(names), ("random", "systematic", "none")):
        sums = defaultdict(lambda: np.zeros(4))
        for data, flipped in map(partial(spoil, read_set(name), slips), SEEDS):
            for finder, find in FINDERS.items():
                start = time.process_time()
                found = find(data)
                sums[finder] += np.isin(found, flipped).sum(), len(flipped), len(found), time.process_time() - start
        for finder, (right, flips, named, seconds) in sums.items():
            shares = f"{right / max(flips, 1):.0%} | {right / max(named, 1):.0%} | {named / len(SEEDS):.0f}"
            print(f"| {name} | {slips} | {finder} | {shares} | {seconds / len(SEEDS):.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["pendigits", "segment", "digits", "satimage"])
