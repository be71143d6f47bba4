"""How often compare says `worse`: of equally good versions, of a retrained one, and of a useless one.

Run it as `python benchmarks/gate.py`. It takes about a minute.
"""

from itertools import permutations

import numpy as np
from scipy import special
from sklearn.datasets import load_breast_cancer, load_digits, make_classification

from nearplane.comparison import compare
from nearplane.data import Feature, LabelledRows
from nearplane.metrics import Outcomes, judge
from nearplane.params import parse_params
from nearplane.training import train

RARE = 0.027
random = np.random.default_rng(1)


def detect(targets, groups, separation, prior):
    """Gives a calibrated model of two classes, which errs alike on a group. At 1.14 its ROC area is 0.79."""
    signal = separation * (targets - 0.5) + random.normal(size=groups.max() + 1)[groups]
    positive = special.expit(separation * signal + special.logit(prior))
    likelihoods, everything = np.where(targets, positive, 1 - positive), np.ones(len(targets), dtype=bool)
    return Outcomes(targets, likelihoods > 0.5, likelihoods, everything, np.column_stack([1 - positive, positive]))


def simulate(samples, repeats, prior, baseline, candidate, trials):
    groups = np.repeat(np.arange(samples), repeats)
    for _ in range(trials):
        targets = (random.random(samples) < prior).astype(int)[groups]
        yield compare(detect(targets, groups, *baseline), detect(targets, groups, *candidate), groups)


def retrain(rows, labels, size, on_other_rows):
    """Compares 7 versions in pairs. They differ in their seed, and perhaps in which rows of one table they learnt."""
    data = LabelledRows(
        tuple(Feature(f"x{at}") for at in range(rows.shape[1])), rows, tuple(range(labels.max() + 1)), labels
    )
    held, pool = np.split(random.permutation(len(labels)), [min(1000, len(labels) // 3)])
    outcomes = []
    for seed in range(7):
        chosen = random.choice(pool, size, replace=False) if on_other_rows else pool[:size]
        model = train(data.take(chosen), parse_params("auto", {"effort": "fast"}), seed).model
        outcomes.append(judge(model, data.take(held))[1])
    return (compare(old, new, None) for old, new in permutations(outcomes, 2))


def report(title, comparisons):
    verdicts = [found["verdict"] for found in comparisons]
    print(f"{title}: {verdicts.count('worse') / len(verdicts):.1%} worse, of {len(verdicts)}", flush=True)


if __name__ == "__main__":
    for samples, repeats, prior in [
        (300, 1, RARE),
        (1000, 1, RARE),
        (300, 1, 0.5),
        (3000, 1, 0.5),
        (40, 5, 0.3),
        (10, 20, 0.5),
    ]:
        pairs = simulate(samples, repeats, prior, (1.5, prior), (1.5, prior), 500)
        report(f"equally good, {samples} samples × {repeats}, {prior:.1%} positive", pairs)
    for samples in (300, 500, 1000, 2000):
        for name, assumed in (("plain", RARE), ("balanced", 0.5)):
            pairs = simulate(samples, 1, RARE, (1.14, assumed), (0.01, RARE), 200)
            report(f"useless against a {name} baseline, {samples} rows", pairs)
    tables = [
        (*load_breast_cancer(return_X_y=True), 250),
        (*load_digits(return_X_y=True), 600),
        (*make_classification(6000, 10, n_informative=5, weights=[1 - RARE], flip_y=0, random_state=0), 1000),
        (*make_classification(3000, 10, n_informative=6, n_classes=3, random_state=0), 400),
    ]
    for title, on_other_rows in (("another seed", False), ("another sample", True)):
        report(f"retrained with {title}", (one for table in tables for one in retrain(*table, on_other_rows)))
