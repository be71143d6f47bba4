"""The log: one JSON object a line, or plain lines for a terminal."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal

LogFormat = Literal["auto", "json", "text"]

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def fields(**values: object) -> dict[str, object]:
    """Return a log call's `extra`: values that a program reading the log gets apart from the message."""
    return {"fields": values}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        request = f" [{identifier}]" if (identifier := request_id.get()) else ""
        return f"{self.formatTime(record)} {record.levelname} {record.message}{request}"


def configure_logging(style: LogFormat) -> None:
    handler = logging.StreamHandler()
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    handler.setFormatter(_TextFormatter() if as_text else _JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("nearplane_service", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
    # DBOS would otherwise add a handler of its own, with its own format.
    library = logging.getLogger("dbos")
    library.handlers, library.propagate = [handler], False
    library.setLevel(logging.WARNING)
