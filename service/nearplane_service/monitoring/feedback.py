"""Labels that arrive after their predictions, and the logged rows that they belong to."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearplane.data import Label
from nearplane.errors import Notice
from nearplane_service.backend import Backend
from nearplane_service.inference.logged import Origin, read_id
from nearplane_service.monitoring.files import Predictions, read_period
from nearplane_service.monitoring.recorder import FLUSH_EVERY
from nearplane_service.platform.errors import NotFound, count, enumerate_some
from nearplane_service.registry.logs import LogFile, Period
from nearplane_service.tables.cells.labels import Labels
from nearplane_service.tables.notation import Typed

_PATIENCE = FLUSH_EVERY + 3
"""For so many seconds, a prediction that isn't in the log may still be in another process's buffer."""


@dataclass(frozen=True)
class Labelled:
    """The predictions of one version that have labels."""

    lines: Predictions
    labels: list[Label]


def record_labels(
    backend: Backend, name: str, items: Sequence[tuple[str, Label]], locate: Callable[[int], str]
) -> dict[str, Any]:
    """Of several labels for an id, the last stands. Each may be spelt as for evaluate. `locate` names an item."""
    salt, oldest = backend.logs.settings(name).salt, backend.logs.period(name, None, None).start
    known: dict[int, dict[str, tuple[Origin, int]]] = defaultdict(dict)
    unknown = []
    for given, place in {given: place for place, (given, _) in enumerate(items)}.items():
        if (origin := read_id(given, salt)) is None or origin.seconds < oldest:
            unknown.append(given)
        else:
            known[origin.version][given] = origin, place
    rows, warnings = [], []
    for version, found in known.items():
        sent = {place: items[place][1] for _, place in found.values()}
        labels, strangers = _spell(backend, name, version, sent, locate)
        for (given, (origin, _)), label in zip(found.items(), labels, strict=True):
            rows.append({"id": given, "version": version, "predicted_at": origin.seconds, "label": label})
        if strangers:
            detail = f"version {version} has no class {enumerate_some(strangers)}; those rows count as wrong"
            warnings.append(Notice("unknown_class", detail))
    backend.logs.add_labels(name, salt, rows)
    if unknown:
        detail = f"the log has no prediction {enumerate_some(unknown, 3)}: mistyped, expired, or of another model"
        warnings.append(Notice("unknown_id", detail))
    return {"accepted": len(rows), "unknown": unknown, "warnings": list(map(asdict, warnings))}


def _spell(
    backend: Backend, name: str, version: int, given: dict[int, Label], locate: Callable[[int], str]
) -> tuple[list[Label], Sequence[Label]]:
    """The labels in the type of the version's classes, and those among them that are a surprise."""
    try:
        described = backend.catalog.describe(name, str(version))
    except NotFound:
        described = backend.catalog.describe(name, None)
    labels, places = Labels(Typed()), list(given)
    labels.extend(list(given.values()), lambda index: locate(places[index]))
    classes, targets = labels.as_classes_of(described["classes"])
    strangers = () if described["method"] == "one_class" else classes[len(described["classes"]) :]
    return [classes[target] for target in targets.tolist()], strangers


def find_labelled(backend: Backend, period: Period, with_rows: bool) -> tuple[list[Labelled], list[Notice]]:
    """By version, the oldest first."""
    labels, salt = backend.logs.labels(period), backend.logs.settings(period.model).salt
    moments = {given: origin.seconds for given in labels if (origin := read_id(given, salt))}
    ordered = sorted(moments.values())

    def may_have_labels(file: LogFile) -> bool:
        place = bisect_left(ordered, file.first_at)
        return place < len(ordered) and ordered[place] <= file.last_at

    def pick(lines: Predictions) -> Predictions:
        chosen = np.fromiter(map(labels.__contains__, lines.ids), bool)
        return (lines if with_rows else lines.without_rows()).take(chosen)

    deadline = time.time() + _PATIENCE
    while True:
        parts = read_period(backend, period, pick, lambda files: filter(may_have_labels, files))
        lost = moments.keys() - {given for part in parts for given in part.ids}
        if time.time() > min(deadline, max(map(moments.__getitem__, lost), default=0) + _PATIENCE):
            break
        time.sleep(0.5)
    by_version = defaultdict(list)
    for part in parts:
        if len(part.ids):
            by_version[part.about.version].append(part)
    joined = [Predictions.join(by_version[version]) for version in sorted(by_version)]
    detail = f"{count(len(lost), 'label')} left out, as the log dropped their predictions or has yet to write them"
    warnings = [Notice("unmatched_labels", detail)] if lost else []
    return [Labelled(lines, [labels[given] for given in lines.ids]) for lines in joined], warnings
