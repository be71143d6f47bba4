"""What each policy would cost in good rows and gain in bad ones, and the rows of the acceptance plot."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from nearplane.data import Floats, Indices, at_most
from nearplane.metrics import Evidence
from nearplane.verdicts import ALPHAS, Policy

_MIN_PROBABILITIES = (0.5, 0.7, 0.9, 0.99)
_MOST_PLOTTED, _FARTHEST = 500, 50


class Plotted(NamedTuple):
    """Held-out rows by their `positions` in the data, with their `plot` (rows, 2) and their winners' probabilities."""

    positions: Indices
    plot: Floats
    probabilities: Floats

    def thin_out(self) -> "Plotted":
        """Gives the farthest rows, and a sample of the rest."""
        farthest, rest = np.split(np.argsort(-np.hypot(*self.plot.T), kind="stable"), [_FARTHEST])
        kept = np.r_[farthest, at_most(rest, _MOST_PLOTTED - _FARTHEST)]
        return Plotted(self.positions[kept], self.plot[kept], self.probabilities[kept])


def weigh_policies(own: Policy, good: Evidence, strangers: Floats, groups: Indices) -> dict[str, Any]:
    """Gives the fields of the scores. `strangers` are p-values, or NaN. `groups` are those of the `good` rows."""
    samples, strangers = len(np.unique(groups)), strangers[~np.isnan(strangers)]
    least = {own.min_probability, *_MIN_PROBABILITIES * (good.known > 1)}
    policies = [
        vars(policy)
        | good.share_verdicts(policy)
        # Of one class's own rows, every accepted one is right.
        | ({} if good.known > 1 else {"right_when_accepted": None})
        | {
            "strangers_rejected": float(np.mean(strangers <= policy.alpha)) if len(strangers) else None,
            "too_few": 0 < policy.alpha * (samples + 1) < 1,
        }
        for policy in (Policy(*pair) for pair in product(sorted({own.alpha, *ALPHAS}), sorted(least)))
    ]
    return {"policies": policies, "samples": samples}
