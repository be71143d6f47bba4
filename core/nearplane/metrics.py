"""How well a model does on labelled rows, and how far those figures may be off by chance."""

import math
from itertools import product
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Flags, Floats, Indices, Label, LabelledRows, row_blocks
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.verdicts import ACCEPTED, ALPHAS, CODES, REJECTED, Policy

SMALLEST_PROBABILITY = 1e-15
"""The log loss counts no probability as less than this, which keeps it finite."""

_MOST_RANKED = 1 << 23
"""Where rows and classes make more probabilities than this, the ROC figures come from a sample of the rows."""

MOST_CURVES = 8
MOST_POINTS = 40
_MIN_PROBABILITIES = (0.5, 0.7, 0.9, 0.99)

_Z = NormalDist().inv_cdf(0.975)

_UNSEEN_GROUPS = 0.1
"""The design effect counts this much of a further group that fails as a whole, which a small sample easily misses."""


class Ranking(NamedTuple):
    """`per_class` has each class's figures, and `overall` their means and the curves."""

    per_class: list[dict[str, float | None]]
    overall: dict[str, Any]


class Outcomes(NamedTuple):
    """How a model did on each row. `scores` is (rows that are `ranked`, known classes), and the others are (rows,)."""

    targets: Indices
    right: Flags
    likelihoods: Floats
    ranked: Flags
    scores: Floats


class Evidence(NamedTuple):
    """What labelled rows are judged by, under any policy. Each part is (rows,).

    `targets` and `winners` index the classes, of which the model knows the first `known`. `probabilities` and
    `winner_p_values` are the winner's. The latter are None where there can be no claims.
    """

    known: int
    targets: Indices
    winners: Indices
    probabilities: Floats
    p_values: Floats
    winner_p_values: Floats | None

    def share_verdicts(self, policy: Policy) -> dict[str, float | None]:
        """Gives the scores' `verdicts`. For the shares of claims, each row claims each known class in turn."""
        right, true_claims = self.targets == self.winners, int(np.sum(self.targets < self.known))
        shares = score_verdicts(policy.decide(self.p_values, self.probabilities), right)
        if (passed := self._pass_claims(policy)) is not None:
            shares["true_claims_accepted"] = _share(passed[right].sum(), true_claims)
            shares["false_claims_accepted"] = _share(passed[~right].sum(), self.known * len(right) - true_claims)
        return shares

    def score(self, policy: Policy, classes: tuple[Label, ...]) -> dict[str, Any]:
        """Gives all the scores that depend on the policy."""
        novelty = score_novelty(self.targets < self.known, self.p_values > policy.alpha)
        scores = vars(policy) | {"verdicts": self.share_verdicts(policy), "novelty": novelty}
        if (passed := self._pass_claims(policy)) is not None:
            counts = _cross(self.targets[passed], self.winners[passed], len(classes))
            scores["claims"] = {"classes": list(classes), "counts": counts.tolist()}
        return scores

    def weigh_policies(self, own: Policy, strangers: Floats, groups: Indices) -> dict[str, Any]:
        """Gives what each policy costs in these rows, and gains in `strangers`, which are p-values or NaN."""
        samples, strangers = len(np.unique(groups)), strangers[~np.isnan(strangers)]
        least = {own.min_probability, *_MIN_PROBABILITIES * (self.known > 1)}
        policies = [
            vars(policy)
            | self.share_verdicts(policy)
            # Of one class's own rows, every accepted one is right.
            | ({} if self.known > 1 else {"right_when_accepted": None})
            | {
                "strangers_rejected": float(np.mean(strangers <= policy.alpha)) if len(strangers) else None,
                "too_few": 0 < policy.alpha * (samples + 1) < 1,
            }
            for policy in (Policy(*pair) for pair in product(sorted({own.alpha, *ALPHAS}), sorted(least)))
        ]
        return {"policies": policies, "samples": samples}

    def _pass_claims(self, policy: Policy) -> Flags | None:
        """Gives the rows whose claim of their winner is accepted. No other claim can be."""
        if self.winner_p_values is None:
            return None
        codes = policy.decide_claims(self.p_values, self.probabilities, self.winner_p_values, np.array(True))
        return np.equal(codes, ACCEPTED)


def evaluate(model: Model, data: LabelledRows, policy: Policy | None = None) -> dict[str, Any]:
    """Scores a model, as plain values. Rows of a class that it doesn't know count as wrong, but under one_class.

    With a `policy`, and always under one_class, the scores also count verdicts, claims and novel rows.
    """
    return judge(model, data, policy)[0]


def judge(model: Model, data: LabelledRows, policy: Policy | None = None) -> tuple[dict[str, Any], Outcomes]:
    """The scores of `evaluate`, and what they count for each row."""
    count = len(data.rows)
    if count == 0:
        raise InvalidInput("no_rows", "the data has no rows; scoring needs at least one")
    if model.method == "one_class":
        policy, known = policy or model.policy, data.targets == 0
        blocks = row_blocks(count, len(model.units))
        p_values = np.concatenate([model.classify(data.rows[block], block.start + 1).p_value for block in blocks])
        scores = score_acceptance(model.classes[0], known, p_values, policy.alpha, data.groups)
        right, sides = known == (p_values > policy.alpha), np.column_stack([p_values, -p_values])
        likelihoods = np.where(right, 1 - policy.alpha, policy.alpha)
        return scores | vars(policy), Outcomes((~known).astype(np.intp), right, likelihoods, np.ones_like(right), sides)
    predicted = np.empty(count, dtype=np.intp)
    likelihoods, highest, p_values, winner_p_values = np.empty((4, count))
    ranked = np.random.default_rng(0).random(count) < _MOST_RANKED / (count * len(model.classes))
    probabilities = []
    for block in row_blocks(count, len(model.units)):
        result = model.classify(data.rows[block], first_row=block.start + 1)
        predicted[block] = result.target
        likelihoods[block] = probability_of(data.targets[block], result.probabilities)
        probabilities.append(result.probabilities[ranked[block]])
        if policy is not None:
            highest[block], p_values[block] = result.probabilities.max(axis=1), result.p_value
            winner_p_values[block] = result.claim_p_value if model.has_class_p_values else np.nan
    outcomes = Outcomes(data.targets, predicted == data.targets, likelihoods, ranked, np.concatenate(probabilities))
    ranking = rank(data.classes, data.targets[ranked], outcomes.scores)
    scores = summarize(data.classes, data.targets, predicted, likelihoods, ranking, data.groups)
    if policy is not None:
        claimed = winner_p_values if model.has_class_p_values else None
        evidence = Evidence(len(model.classes), data.targets, predicted, highest, p_values, claimed)
        scores |= evidence.score(policy, data.classes)
    return scores, outcomes


def score_acceptance(
    target: Label, is_own: Flags, p_values: Floats, alpha: float | Floats, groups: Indices | None = None
) -> dict[str, Any]:
    """Accepting and rejecting, scored as a choice between the target and all else, made at odds of 1 − alpha."""
    accepted = p_values > alpha
    likelihoods = np.where(accepted == is_own, 1 - alpha, alpha)
    classes, targets = (target, f"not {target}"), (~is_own).astype(np.intp)
    ranking = rank(classes, targets, np.column_stack([p_values, -p_values]))
    scores = summarize(classes, targets, (~accepted).astype(np.intp), likelihoods, ranking, groups)
    novelty = score_novelty(is_own, accepted)
    shares = {"sensitivity": novelty["known_accepted"], "specificity": novelty["strangers_rejected"]}
    verdicts = score_verdicts(np.where(accepted, ACCEPTED, REJECTED), is_own)
    return scores | {"alpha": alpha, "novelty": novelty, "verdicts": verdicts} | shares


def score_verdicts(codes: Indices, right: Flags, times: Indices | None = None) -> dict[str, float | None]:
    """Gives each verdict's share of the rows, and the share of the accepted ones whose class is `right`."""
    shares = {name: _share_among(codes == code, slice(None), times) for name, code in CODES.items()}
    return shares | {"right_when_accepted": _share_among(right, codes == ACCEPTED, times)}


def _share_among(flags: Flags, among: Flags | slice, times: Indices | None) -> float | None:
    """Here and elsewhere, each entry stands for as many equal rows as `times` says."""
    counts = (np.ones(len(flags), np.intp) if times is None else times)[among]
    return _share(counts[flags[among]].sum(), counts.sum())


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _cross(rows: Indices, columns: Indices, size: int, times: Indices | None = None) -> Indices:
    return np.bincount(rows * size + columns, times, size * size).astype(np.intp).reshape(size, size)


def score_novelty(known: Flags, accepted: Flags, times: Indices | None = None) -> dict[str, float | None]:
    return {
        "known_accepted": _share_among(accepted, known, times),
        "strangers_rejected": _share_among(~accepted, ~known, times),
    }


def probability_of(targets: Indices, probabilities: Floats) -> Floats:
    """Each row's probability for its own class, which is 0 for a class beyond the model's."""
    known = targets < probabilities.shape[1]
    return np.where(known, probabilities[np.arange(len(targets)), np.where(known, targets, 0)], 0.0)


def summarize(
    classes: tuple[Label, ...],
    targets: Indices,
    predicted: Indices,
    likelihoods: Floats,
    ranking: Ranking | None = None,
    groups: Indices | None = None,
    times: Indices | None = None,
) -> dict[str, Any]:
    """The scores, from each row's true class, predicted class, and probability for the true one."""
    counts = _cross(targets, predicted, len(classes), times)
    rows = int(counts.sum())
    right, support, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    recall = right / np.maximum(support, 1)
    precision = right / np.maximum(claimed, 1)
    f1 = 2 * right / np.maximum(support + claimed, 1)
    others = rows - support
    return {
        "rows": rows,
        "groups": None if groups is None else len(np.unique(groups)),
        "accuracy": float(right.sum() / rows),
        "accuracy_interval": accuracy_interval(predicted == targets, groups, times),
        "guessing": float(support.max() / rows),
        "balanced_accuracy": float(recall[support > 0].mean()),
        "log_loss": abs(float(np.average(np.log(np.maximum(likelihoods, SMALLEST_PROBABILITY)), weights=times))),
        "per_class": [
            {
                "class": label,
                "support": int(support[index]),
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
                "specificity": float(1 - (claimed[index] - right[index]) / others[index]) if others[index] else None,
                **(ranking.per_class[index] if ranking else {}),
            }
            for index, label in enumerate(classes)
        ],
        "confusion": {"classes": list(classes), "counts": counts.tolist()},
        **(ranking.overall if ranking else {}),
    }


def rank(classes: tuple[Label, ...], targets: Indices, scores: Floats) -> Ranking:
    """`scores` is (rows, known classes). A class has figures if it is known, and has some rows but not all.

    Of many classes, those that are set apart worst get the curves.
    """
    figures: list[dict[str, float | None]] = [dict.fromkeys(("roc_auc", "average_precision")) for _ in classes]
    curves: dict[int, dict[str, Any]] = {}
    for index, column in enumerate(scores.T):
        if 0 < np.count_nonzero(own := targets == index) < len(targets):
            alarms, recall, precision = _sweep(column[own], column[~own])
            figures[index] = {
                "roc_auc": float(np.trapezoid(recall, alarms)),
                "average_precision": float(np.diff(recall) @ precision[1:]),
            }
            curves[index] = {"class": classes[index]} | _thin(alarms, recall, precision)
    shown = sorted(sorted(curves, key=lambda index: figures[index]["roc_auc"] or 0)[:MOST_CURVES])
    means = {
        name: float(np.mean([figures[index][name] or 0 for index in curves])) if curves else None for name in figures[0]
    }
    return Ranking(figures, means | {"curves": [curves[index] for index in shown]})


def _sweep(own: Floats, others: Floats) -> tuple[Floats, Floats, Floats]:
    """The false positive rate, recall and precision, just above and at each score of the class's own, falling."""
    thresholds, counts = (values[::-1] for values in np.unique(own, return_counts=True))
    others = np.sort(others)
    below = np.column_stack([np.searchsorted(others, thresholds, "right"), np.searchsorted(others, thresholds)])
    wrong = np.r_[0, len(others) - below.ravel(), len(others)]
    found = np.repeat(np.r_[0, np.cumsum(counts)], 2)
    return wrong / len(others), found / len(own), np.where(found + wrong, found / np.maximum(found + wrong, 1), 1.0)


def _thin(alarms: Floats, recall: Floats, precision: Floats) -> dict[str, list[float]]:
    """Points about evenly spaced along both curves. Of a straight run at the start only the ends are needed."""
    points = np.column_stack([alarms, recall, precision])
    along = np.r_[0, np.cumsum(np.abs(np.diff(points, axis=0)).sum(axis=1))]
    corner = np.count_nonzero(alarms == 0) - 1
    marks = np.searchsorted(along, np.linspace(along[corner], along[-1], MOST_POINTS - 2))
    kept = points[np.unique(np.r_[0, corner, np.argmax(recall), marks[1:]])].round(4)
    return dict(zip(("false_positive_rate", "recall", "precision"), kept.T.tolist(), strict=True))


def accuracy_interval(right: Flags, groups: Indices | None, times: Indices | None = None) -> list[float]:
    """Wilson's interval, for the effective sample size: rows of one group may err together."""
    share, count = float(np.average(right, weights=times)), float(len(right) if times is None else times.sum())
    if groups is not None:
        hits, sizes = sum_by_group(right, groups)
        size = float(sizes @ sizes) / count
        spread = np.square(hits - share * sizes).sum() + _UNSEEN_GROUPS * size**2
        effect = spread / (count * share * (1 - share) + _UNSEEN_GROUPS * size)
        # The spread of a few groups is itself unsure: this is about Student's widening, and none for lone rows.
        count /= min(1 + max(effect - 1, 0) * (1 + 4 * size / count), size)
    return wilson_interval(share, count)


def wilson_interval(share: float, count: float) -> list[float]:
    middle = share + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = (float((middle + side * reach) / (1 + _Z**2 / count)) for side in (-1, 1))
    return [low if share > 0 else 0.0, high if share < 1 else 1.0]


def sum_by_group(values: np.ndarray[Any, Any], groups: Indices | None) -> tuple[Floats, Floats]:
    """Each group's sum, and its size."""
    numbers = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return np.bincount(numbers, values).astype(np.float64), np.bincount(numbers).astype(np.float64)
