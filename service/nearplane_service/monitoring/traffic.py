"""How many rows were logged over time, and what they were answered with. It reads no file."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

from nearplane.data import Label
from nearplane_service.registry.logs import HOUR, LogFile


def count_traffic(files: list[LogFile], step: int) -> list[dict[str, Any]]:
    """An item for each version in each `step` of seconds in which it has rows. The oldest first."""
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
                "rows": classes.total(),
                "novel": sum(file.novel for file in some),
                "classes": [{"class": label, "rows": rows} for label, rows in sorted(classes.items())],
            }
        )
    return items
