"""Faults and warnings, each with a stable code and a sentence that names the cause."""

from dataclasses import dataclass


class NearplaneError(Exception):
    """A fault that is reported to the user as it stands."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InvalidInput(NearplaneError, ValueError):
    """Data or parameters that can be read, but are wrong."""


@dataclass(frozen=True)
class Notice:
    """A warning: the work went on, but the user should know. `row` counts from 1."""

    code: str
    detail: str
    row: int | None = None
    column: str | None = None
