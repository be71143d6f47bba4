"""The logged rows of a version, tested for drift."""

import math
from dataclasses import asdict, replace
from typing import Any

from nearplane.errors import Notice
from nearplane_service.backend import Backend
from nearplane_service.inference.drift import DriftTest
from nearplane_service.monitoring.files import read_period
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.registry.logs import Period
from nearplane_service.registry.served import Served

MOST_VALUES = 8_000_000
"""Of a period that has more, about so many are read, from files that are spread evenly over it."""


def find_logged_drift(backend: Backend, served: Served, period: Period) -> dict[str, Any]:
    """Only the rows that this version answered: the log has no values for the features that another didn't use."""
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
