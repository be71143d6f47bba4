"""The acceptance plot of a version's held-out rows, judged by the policy that it has now."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearplane.verdicts import ALPHAS, NAMES
from nearplane_service.platform.errors import NotFound
from nearplane_service.registry.served import Served


def draw_acceptance(served: Served, sample: Mapping[str, Any]) -> dict[str, Any]:
    novelty, policy = served.model.novelty, served.model.policy
    if novelty is None or not (items := sample.get("plotted")):
        detail = (
            "the acceptance plot was not recorded; it needs a version trained here, on enough rows to hold some out"
        )
        raise NotFound("not_recorded", detail)
    p_values = novelty.p_value(np.array([[item["along"] ** 2 + item["across"] ** 2] for item in items]))
    verdicts = NAMES[policy.decide(p_values, np.array([item["probability"] for item in items]))]
    judged = zip(items, p_values.tolist(), verdicts, strict=True)
    return {
        "alpha": policy.alpha,
        "limit": novelty.limit(policy.alpha),
        "limits": [{"alpha": alpha, "limit": novelty.limit(alpha)} for alpha in sorted({policy.alpha, *ALPHAS})],
        "items": [item | {"p_value": p_value, "verdict": verdict} for item, p_value, verdict in judged],
    }
