"""The limits on what a request may bring, and ask for."""

from pydantic import BaseModel, PositiveInt

from nearplane_service.platform.errors import TooLarge

MEGABYTE = 1024 * 1024

LONGEST_CELL = 131_072
"""Of a file. The csv module sets this limit for text, and the other formats follow it."""


class Limits(BaseModel):
    max_json_bytes: PositiveInt = 64 * MEGABYTE
    max_json_depth: PositiveInt = 32
    max_file_bytes: PositiveInt = 1024 * MEGABYTE
    max_columns: PositiveInt = 20_000
    max_classes: PositiveInt = 1000
    max_categories: PositiveInt = 1000
    max_units: PositiveInt = 20_000
    max_answer_values: PositiveInt = 10_000_000

    def excess(self, setting: str, amount: int) -> str | None:
        """Return the end of a sentence that says that the amount is past the limit, or None if it isn't."""
        most: int = getattr(self, setting)
        return f"more than the limit of {most:,} (NEARPLANE_{setting.upper()})" if amount > most else None

    def check_unpacked(self, size: int) -> None:
        if excess := self.excess("max_file_bytes", size):
            raise TooLarge("file_too_large", f"unpacked, the file has {size:,} bytes or more: {excess}")
