"""What the prediction log says of a period: its traffic, its drift, and its accuracy by the labels that came later."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nearplane import metrics
from nearplane.data import Flags, Label
from nearplane.errors import Notice
from nearplane.metrics import accuracy_interval, rank
from nearplane.spelling import as_text
from nearplane.verdicts import CODES
from nearplane_service.backend import Backend
from nearplane_service.inference.drift import DriftTest
from nearplane_service.monitoring.feedback import Labelled, find_labelled
from nearplane_service.monitoring.files import read_period
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.registry.logs import DAY, HOUR, LogFile, Period
from nearplane_service.registry.served import Served

MOST_VALUES = 8_000_000
"""Of a period that has more, about so many are read, from files that are spread evenly over it."""


def count_traffic(files: list[LogFile], step: int) -> list[dict[str, Any]]:
    """Return an item for each version in each `step` of seconds in which it has rows, the oldest first."""
    grouped = defaultdict(list)
    for file in files:
        grouped[file.hour * HOUR // step * step, file.version].append(file)
    items = []
    for (start, version), some in sorted(grouped.items()):
        classes: Counter[Label] = Counter()
        for file in some:
            classes.update(dict(file.classes))
        items.append(
            {
                "start": datetime.fromtimestamp(start, UTC),
                "version": version,
                "rows": sum(file.rows for file in some),
                "novel": sum(file.novel for file in some),
                "verdicts": {name: sum(file.verdicts[name] for file in some if file.verdicts) for name in CODES},
                "classes": [{"class": label, "rows": rows} for label, rows in sorted(classes.items())],
            }
        )
    return items


def find_logged_drift(backend: Backend, served: Served, period: Period) -> dict[str, Any]:
    """Test the rows that this version answered. The log has no values for the features that another didn't use."""
    test, version = DriftTest(served), served.stored.version
    files = backend.logs.files(period)
    own, others = ([file for file in files if (file.version == version) is mine] for mine in (True, False))
    rows = sum(file.rows for file in own)
    step = max(1, math.ceil(rows * (len(served.model.features) + len(served.model.classes) + 12) / MOST_VALUES))
    period = replace(period, version=version)
    for part in read_period(backend, period, lambda lines: lines, lambda files: files[::step]):
        test.add(part.rows, part.p_values, part.alphas)
    answer, warnings = test.answer(), []
    if step > 1:
        answer |= {"rows": rows, "novel_share": sum(file.novel for file in own) / rows}
    if not backend.logs.settings(period.model).log:
        warnings.append(Notice("log_off", f"the prediction log of model {period.model} is off, and takes no new rows"))
    if not answer["rows"]:
        warnings.append(Notice("no_rows", f"version {version} has no logged row in this period, so nothing was tested"))
    if others:
        versions = enumerate_some(sorted({file.version for file in others}))
        detail = f"{count(sum(file.rows for file in others), 'row')} of version {versions} left out; see `version`"
        warnings.append(Notice("other_versions", detail))
    return answer | {"warnings": list(map(asdict, warnings))}


def score_period(backend: Backend, period: Period) -> dict[str, Any]:
    """Score the labelled answers as a whole, by version, and by the day of the prediction in UTC."""
    found, warnings = find_labelled(backend, period, with_rows=False)
    alike = [one for one in found if _own_class(one) == _own_class(found[-1])]
    if others := [one.lines.about.version for one in found if _own_class(one) != _own_class(found[-1])]:
        detail = (
            f"version {enumerate_some(others)} answered another question than the newest, and is only in `versions`"
        )
        warnings.append(Notice("other_question", detail))
    versions = [{"version": one.lines.about.version} | _score([one])[0] for one in found]
    whole, days = {"rows": 0}, []
    if alike:
        whole, right = _score(alike)
        on_day = np.concatenate([one.lines.milliseconds for one in alike]) // (1000 * DAY)
        of_version = np.repeat([one.lines.about.version for one in alike], [len(one.labels) for one in alike])
        for day in np.unique(on_day).tolist():
            day_right, numbers = right[on_day == day], of_version[on_day == day]
            parts = [{"version": n} | _share(day_right[numbers == n]) for n in np.unique(numbers).tolist()]
            days.append({"day": datetime.fromtimestamp(day * DAY, UTC).date(), **_share(day_right), "versions": parts})
    return whole | {"model": period.model, "versions": versions, "days": days, "warnings": list(map(asdict, warnings))}


def _own_class(labelled: Labelled) -> Label | None:
    about = labelled.lines.about
    return about.classes[0] if about.method == "one_class" else None


def _share(right: Flags) -> dict[str, Any]:
    return {"rows": len(right), "accuracy": float(right.mean()), "accuracy_interval": accuracy_interval(right, None)}


def _score(found: Sequence[Labelled]) -> tuple[dict[str, Any], Flags]:
    """Return the scores, and which rows were right. A row was novel or not by the alpha that its own call had."""
    spellings: dict[str, Label] = {}
    for labels in (
        *(one.lines.about.classes for one in found[::-1]),
        *(sorted(set(one.labels), key=str) for one in found),
    ):
        for label in labels:
            spellings.setdefault(as_text(label), label)
    classes, places = tuple(spellings.values()), {text: place for place, text in enumerate(spellings)}
    parts = []
    for one in found:
        lines, columns = one.lines, np.array([places[as_text(label)] for label in one.lines.about.classes])
        targets = np.array([places[as_text(label)] for label in one.labels])
        spread = np.zeros((len(targets), len({as_text(label) for one in found for label in one.lines.about.classes})))
        spread[:, columns] = lines.probabilities
        parts.append((targets, columns[lines.targets], spread, np.isin(targets, columns), lines.p_values, lines.alphas))
    targets, predicted, probabilities, known, p_values, alphas = map(np.concatenate, zip(*parts, strict=True))
    alpha = {"alpha": float(alphas[0]) if (alphas == alphas[0]).all() else None}
    if (own := _own_class(found[0])) is not None:
        return metrics.score_acceptance(own, known, p_values, alphas) | alpha, known == (p_values > alphas)
    likelihoods, ranking = metrics.probability_of(targets, probabilities), rank(classes, targets, probabilities)
    scores = metrics.summarize(classes, targets, predicted, likelihoods, ranking)
    right, verdicts = predicted == targets, np.concatenate([one.lines.verdicts for one in found])
    scores |= {
        "novelty": metrics.score_novelty(known, p_values > alphas),
        "verdicts": metrics.score_verdicts(verdicts, right),
    }
    return scores | alpha, right
