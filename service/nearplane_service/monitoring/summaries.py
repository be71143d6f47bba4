"""What the prediction log says of a period: its traffic, its drift, and its accuracy by the labels that came later.

Rows are only counted or sampled as they pass, so the memory is the same for any number of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from nearplane import metrics
from nearplane.data import Floats, Label
from nearplane.errors import Notice
from nearplane.spelling import as_text
from nearplane.verdicts import CODES
from nearplane_service.backend import Backend
from nearplane_service.inference.drift import DriftTest, warn_of_few
from nearplane_service.monitoring.feedback import Labelled, read_labelled
from nearplane_service.monitoring.files import About, Predictions, read_period
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.platform.keys import caller
from nearplane_service.registry.logs import DAY, HOUR, LogFile, Period
from nearplane_service.registry.served import Served

_FEWEST_SHOWN = 10
_MOST_RANKED = 1 << 18
"""Where labels and classes make more probabilities than this, the ROC figures come from a sample of the rows."""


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
    version, files = served.stored.version, backend.logs.files(period)
    rows = sum(file.rows for file in files if file.version == version)
    sizes = [size for power in range(2, 10) if 4 * (size := 10**power) <= rows]
    newest_first = partial(sorted, key=lambda file: -file.last_at)
    answer = read_period(backend, replace(period, version=version), partial(_test_drift, served, sizes), newest_first)
    warnings = []
    if not caller.get().may("write"):
        # The shifts of a few rows are those rows, and so is the exact difference between two periods' shifts.
        answer["features"] = [feature | {"shift": round(feature["shift"], 2)} for feature in answer["features"]]
        if 0 < answer["rows"] < _FEWEST_SHOWN:
            answer["features"] = []
            warnings.append(Notice("few_samples", "only a key with the role write sees the features of so few rows"))
    if not backend.logs.settings(period.model).log:
        warnings.append(Notice("log_off", f"the prediction log of model {period.model} is off, and takes no new rows"))
    if not answer["rows"]:
        warnings.append(Notice("no_rows", f"version {version} has no logged row in this period, so nothing was tested"))
    if others := [file for file in files if file.version != version]:
        versions = enumerate_some(sorted({file.version for file in others}))
        detail = f"{count(sum(file.rows for file in others), 'row')} of version {versions} left out; see `version`"
        warnings.append(Notice("other_versions", detail))
    return answer | {"warnings": [*map(asdict, warnings), *map(asdict, warn_of_few(answer))]}


def _test_drift(served: Served, sizes: Sequence[int], newest_first: Iterator[Predictions]) -> dict[str, Any]:
    """Test all the lines, and apart from them the latest of each size, which a long calm period would outweigh.

    A call is never split, since the end of a sorted file is no sample of it.
    """
    whole, recent, starts = DriftTest(served), {size: DriftTest(served) for size in sizes}, dict[int, int]()
    for lines in newest_first:
        for size, test in recent.items():
            if size not in starts and whole.rows + len(lines.ids) >= size:
                starts[size] = np.sort(lines.milliseconds)[whole.rows - size]
            if len((late := lines.take(lines.milliseconds >= starts.get(size, 0))).ids):
                test.add(late.rows, late.p_values, late.alphas)
        whole.add(lines.rows, lines.p_values, lines.alphas)
    distinct = {test.rows: test for test in recent.values() if test.rows < whole.rows}
    answer = whole.answer(tests := 1 + len(distinct))
    if answer["drifted"] or not distinct:
        return answer
    worst = min((test.answer(tests) for test in distinct.values()), key=lambda found: found["p_value"])
    if not worst["drifted"]:
        return answer | {"p_value": min(answer["p_value"], worst["p_value"])}
    return worst | {"recent_rows": worst["rows"], "rows": answer["rows"], "novel_share": answer["novel_share"]}


class _Tally:
    """One version's labelled rows. Under `one_class` they are a choice between its `own` class and all else."""

    def __init__(self, about: About, labels: int) -> None:
        self.version, self.own = about.version, about.classes[0] if about.method == "one_class" else None
        self.classes = about.classes if self.own is None else (self.own, f"not {self.own}")
        self.outcomes: Counter[tuple[Label, int, int, bool, bool]] = Counter()
        """By label, answer, verdict, whether the row was not novel, and whether the version knows its label."""
        self.days: Counter[tuple[int, bool]] = Counter()
        """By day, and whether the answer was right."""
        self.loss, self.alphas = 0.0, set[float]()
        self.ranked: list[tuple[list[Label], Floats]] = []
        self._share, self._random = _MOST_RANKED / (max(labels, 1) * len(self.classes)), np.random.default_rng(0)

    def add(self, labelled: Labelled) -> None:
        """Count more rows. Each was novel or not by the alpha that its own call had."""
        lines, labels = labelled
        places = {as_text(label): place for place, label in enumerate(lines.about.classes)}
        found = {label: places.get(as_text(label), len(places)) for label in set(labels)}
        targets, usual = np.array([found[label] for label in labels]), lines.p_values > lines.alphas
        answers, scores = lines.targets, lines.probabilities
        likelihoods = metrics.probability_of(targets, scores)
        if self.own is not None:
            labels, answers = [self.classes[target] for target in targets.tolist()], (~usual).astype(np.intp)
            scores = np.column_stack([lines.p_values, -lines.p_values])
            likelihoods = np.where(answers == targets, 1 - lines.alphas, lines.alphas)
        parts = answers, lines.verdicts, usual, targets < len(places)
        self.outcomes.update(zip(labels, *(part.tolist() for part in parts), strict=True))
        self.days.update(zip((lines.milliseconds // (1000 * DAY)).tolist(), (answers == targets).tolist(), strict=True))
        self.loss -= np.log(np.maximum(likelihoods, metrics.SMALLEST_PROBABILITY)).sum()
        self.alphas |= {float(lines.alphas.min()), float(lines.alphas.max())}
        chosen = np.flatnonzero(self._random.random(len(labels)) < self._share)
        self.ranked.append(([labels[row] for row in chosen], scores[chosen]))


def score_period(backend: Backend, period: Period) -> dict[str, Any]:
    """Score the labelled answers as a whole, by version, and by the day of the prediction in UTC."""

    def count_rows(parts: Iterator[Labelled]) -> list[_Tally]:
        tallies, labels = dict[int, _Tally](), backend.logs.count_labels(period)[0]
        for lines, given in parts:
            tallies.setdefault(lines.about.version, _Tally(lines.about, labels)).add((lines, given))
        return [tallies[version] for version in sorted(tallies)]

    found, warnings = read_labelled(backend, period, count_rows)
    alike = [tally for tally in found if tally.own == found[-1].own]
    if others := [tally.version for tally in found if tally not in alike]:
        detail = "answered another question than the newest, and is only in `versions`"
        warnings.append(Notice("other_question", f"version {enumerate_some(others)} {detail}"))
    days = []
    for day in sorted({day for tally in alike for day, _ in tally.days}):
        some = [tally for tally in alike if tally.days[day, True] or tally.days[day, False]]
        parts = [{"version": tally.version} | _score_day([tally], day) for tally in some]
        days.append({"day": datetime.fromtimestamp(day * DAY, UTC).date(), **_score_day(some, day), "versions": parts})
    versions = [{"version": tally.version} | _score([tally]) for tally in found]
    whole = _score(alike) if alike else {"rows": 0}
    return whole | {"model": period.model, "versions": versions, "days": days, "warnings": list(map(asdict, warnings))}


def _score_day(tallies: Sequence[_Tally], day: int) -> dict[str, Any]:
    right, wrong = (sum(tally.days[day, outcome] for tally in tallies) for outcome in (True, False))
    interval = metrics.accuracy_interval(np.array([True, False]), None, np.array([right, wrong]))
    return {"rows": right + wrong, "accuracy": right / (right + wrong), "accuracy_interval": interval}


def _score(tallies: Sequence[_Tally]) -> dict[str, Any]:
    """Score versions together. The classes are the newest one's, then the others', and then those of labels alone."""
    spellings: dict[str, Label] = {}
    for label in (label for tally in tallies[::-1] for label in tally.classes):
        spellings.setdefault(as_text(label), label)
    answerable = len(spellings)
    for label in sorted({label for tally in tallies for label, *_ in tally.outcomes}, key=str):
        spellings.setdefault(as_text(label), label)
    classes, places = tuple(spellings.values()), {text: place for place, text in enumerate(spellings)}
    outcomes, ranked, spreads = [], [], []
    for tally in tallies:
        columns = [places[as_text(label)] for label in tally.classes]
        for (label, answer, *rest), rows in tally.outcomes.items():
            outcomes.append((places[as_text(label)], columns[answer], *rest, rows))
        for labels, scores in tally.ranked:
            ranked += [places[as_text(label)] for label in labels]
            spreads.append(np.zeros((len(labels), answerable)))
            spreads[-1][:, columns] = scores
    targets, answers, verdicts, usual, known, times = map(np.array, zip(*outcomes, strict=True))
    ranking = metrics.rank(classes, np.array(ranked), np.concatenate(spreads))
    novelty, alphas = metrics.score_novelty(known, usual, times), {alpha for one in tallies for alpha in one.alphas}
    found = metrics.summarize(classes, targets, answers, np.ones(len(times)), ranking, times=times) | {
        "log_loss": abs(float(sum(tally.loss for tally in tallies) / times.sum())),
        "alpha": alphas.pop() if len(alphas) == 1 else None,
        "novelty": novelty,
        "verdicts": metrics.score_verdicts(verdicts, targets == answers, times),
    }
    if tallies[0].own is None:
        return found
    return found | {"sensitivity": novelty["known_accepted"], "specificity": novelty["strangers_rejected"]}
