"""A training's review, in the user's own row numbers and ids."""

from typing import Any

import numpy as np

from nearplane.training import Review
from nearplane_service.registry.report import ReviewCounts
from nearplane_service.tables.roles.origins import Origins


def describe_review(review: Review | None) -> dict[str, Any]:
    """The fields of a report."""
    if review is None:
        return {}
    counts = ReviewCounts(rows=len(review.positions), labels=review.mislabelled.sum(), outliers=review.outlying.sum())
    return {"review": counts, "importance": review.importance.tolist()}


def tabulate_review(review: Review, origins: Origins) -> dict[str, Any]:
    origins, rows = origins.take(review.positions), len(review.positions)
    return {
        "row": origins.numbers,
        "line": [None] * rows if origins.lines is None else origins.lines,
        "id": [origins.id(row) for row in range(rows)],
        "label": review.targets,
        "held_out_class": review.held_out,
        "label_probability": review.label_probabilities,
        "p_value": review.p_values,
        "suspect": np.array([None, "label", "outlier"])[review.mislabelled + 2 * review.outlying],
    }
