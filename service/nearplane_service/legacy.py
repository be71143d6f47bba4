"""What earlier releases stored, translated on loading into the one form that the rest of the service knows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearplane.verdicts import REJECTED, Policy


def job_of_workflow(workflow: str) -> str:
    """Return the id of a workflow's job. Today they are equal, but 0.2.0 queued a job again as `ID.1`, `ID.2`."""
    return workflow.partition(".")[0]


def with_verdicts(columns: dict[str, Any], method: str) -> dict[str, Any]:
    """Return the columns of a log's file. Those of 0.2.0 get verdicts, each row at the alpha of its own call."""
    if "verdicts" in columns:
        return columns
    verdicts = Policy(alpha=0).decide(columns["p_values"] - columns["alphas"], columns["probabilities"].max(axis=1))
    classless = (verdicts == REJECTED) & (method == "one_class")
    return columns | {"verdicts": verdicts, "targets": np.where(classless, -1, columns["targets"])}


def views_hold_rows(report: Mapping[str, Any]) -> bool:
    """Tell whether a blend's views may have training rows for points, as in 0.2.0, which lacked this parameter."""
    return "landmarks" not in report["params"]
