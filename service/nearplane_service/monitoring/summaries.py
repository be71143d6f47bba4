"""What the prediction log says of a period, without labels: its traffic and its drift."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from nearplane.data import Label
from nearplane.errors import Notice
from nearplane.verdicts import CODES
from nearplane_service.backend import Backend
from nearplane_service.inference.drift import DriftTest, warn_of_few
from nearplane_service.monitoring.files import Predictions, read_period
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.registry.logs import HOUR, LogFile, Period
from nearplane_service.registry.served import Served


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
