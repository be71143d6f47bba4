"""The one rule by which a row is accepted, left unclear or rejected."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from nearplane.data import Flags, Floats, Indices
from nearplane.format import Stored

Verdict = Literal["accepted", "unclear", "rejected"]

ACCEPTED, UNCLEAR, REJECTED = 1, 0, -1
CODES = {"accepted": ACCEPTED, "unclear": UNCLEAR, "rejected": REJECTED}
NAMES = np.array(["unclear", "accepted", "rejected"], dtype=object)
"""A code indexes them."""

ALPHAS = (0.01, 0.02, 0.05, 0.1)
"""The choices that a version reports on."""

Share = Annotated[float, Field(ge=0, le=1)]


class Policy(Stored, eq=True):
    """A row is novel if its p-value is at most `alpha`, and a winner is sure if it has at least `min_probability`.

    The defaults are also those of every model that was stored without a policy.
    """

    alpha: Share = 0.01
    min_probability: Share = 0.5

    @classmethod
    def for_method(cls, method: str) -> Self:
        """Gives a new model's default. Under `one_class`, novelty alone keeps other material out."""
        return cls(alpha=0.05) if method == "one_class" else cls()

    def override(self, alpha: float | None = None, min_probability: float | None = None) -> Self:
        """Gives the policy with those values that are not None."""
        policy = self if alpha is None else replace(self, alpha=float(alpha))
        return policy if min_probability is None else replace(policy, min_probability=float(min_probability))

    def decide(self, p_value: Floats, probability: Floats) -> Indices:
        """Gives the code of each row's verdict, from its p-value and its winner's probability."""
        return np.where(p_value > self.alpha, probability >= self.min_probability, REJECTED)

    def decide_claims(self, p_value: Floats, probability: Floats, claim_p_value: Floats, claim_wins: Flags) -> Indices:
        """Gives the same for rows with a claim. One must be typical of that class too, and a sure rival rejects it."""
        codes = self.decide(np.minimum(p_value, claim_p_value), probability)
        return np.where((codes == ACCEPTED) & ~claim_wins, REJECTED, codes)


def count_verdicts(codes: Indices) -> dict[str, int]:
    return {name: int(np.count_nonzero(codes == code)) for name, code in CODES.items()}
