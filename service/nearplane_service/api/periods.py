"""The part of a prediction log that a request asks about."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field

from nearplane.errors import InvalidInput
from nearplane_service.api.context import Service
from nearplane_service.platform.errors import quote
from nearplane_service.registry.logs import DAY, HOUR, Period
from nearplane_service.schemas.options import REFERENCE

_SECONDS = {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_AGO = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")
_MOMENT = "So long ago, as `90m`, `24h` or `7d`, or a date or time in ISO form, by default in UTC."


class PeriodQuery(BaseModel, extra="forbid"):
    since: Annotated[str | None, Field(description=f"{_MOMENT} By default, all that is kept.")] = None
    until: Annotated[str | None, Field(description=f"{_MOMENT} By default, now.")] = None
    version: Annotated[str | None, Field(pattern=REFERENCE, description="Only the rows of this version.")] = None

    def period(self, service: Service, name: str) -> Period:
        """What this process has answered is in the log by then, unless a store is away."""
        start, end = _read_moment("since", self.since), _read_moment("until", self.until)
        if start is not None and end is not None and start >= end:
            raise InvalidInput("invalid_request", "since must be earlier than until")
        version = None
        if self.version is not None:
            # A deleted version's rows stay, and have its number.
            version = (
                int(self.version) if self.version.isdigit() else service.catalog.resolve(name, self.version).version
            )
        # The database first: if it hangs, the caller waits for it only once.
        period = service.logs.period(name, start, end, version)
        service.recorder.catch_up()
        return period


def _read_moment(field: str, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := _AGO.fullmatch(text):
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        # In a query, a zone's unescaped plus arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(T\S+) ", r"\1+", text))
    except ValueError:
        detail = f"{field} is {quote(text)}; give a time ago, such as 90m, 24h or 7d, or a date, such as 2025-03-31"
        raise InvalidInput("invalid_request", detail) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
