"""A version scored on labelled data."""

from dataclasses import asdict
from typing import Any

from nearplane import metrics
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.served import Served
from nearplane_service.tables.examples import Source, open_examples
from nearplane_service.tables.matching.scoring import read_scored_rows


def score(
    served: Served, source: Source, label: str | None, limits: Limits, resample: bool, alpha: float
) -> dict[str, Any]:
    classes = served.model.classes
    own = classes[0] if served.model.method == "one_class" else None
    with open_examples(source, limits, served.signature, resample=resample) as examples:
        data, warnings = read_scored_rows(examples, label, served.signature, classes, limits, resample, own)
    heading = {"model": served.stored.model, "version": served.stored.version, "reading": examples.table.reading}
    return (
        heading | metrics.evaluate(served.model, data, alpha) | {"warnings": [asdict(warning) for warning in warnings]}
    )
