"""The limits on what a request may bring, and ask for."""

from pydantic import BaseModel, Field, PositiveInt

from nearplane_service.platform.errors import TooLarge

MEGABYTE = 1024 * 1024

LONGEST_CELL = 131_072
"""Of a file. The csv module sets this limit for text, and the other formats follow it."""


class Limits(BaseModel):
    max_json_bytes: PositiveInt = Field(
        default=64 * MEGABYTE,
        description="The size of a JSON body, which may have one array or object for every 6 of these bytes, and "
        "350,000 values beside its rows.",
    )
    max_json_depth: PositiveInt = Field(default=32, description="The nesting of JSON.")
    max_file_bytes: PositiveInt = Field(
        default=1024 * MEGABYTE,
        description="The size of an upload and of all that it unpacks to, at 8 bytes a number in Parquet and spectra.",
    )
    max_columns: PositiveInt = Field(
        default=20_000, description="The columns, counting each category. A line may have 1,000 characters for each."
    )
    max_classes: PositiveInt = Field(default=1000, description="The classes of a model.")
    max_categories: PositiveInt = Field(
        default=1000, description="A feature's categories. Past it, the rarest are pooled."
    )
    max_units: PositiveInt = Field(default=20_000, description="The units of a model.")
    max_answer_values: PositiveInt = Field(
        default=10_000_000, description="Rows × values in the JSON answer to rows sent as JSON."
    )

    def excess(self, setting: str, amount: int) -> str | None:
        """Return the end of a sentence that says that the amount is past the limit, or None if it isn't."""
        most: int = getattr(self, setting)
        return f"more than the limit of {most:,} (NEARPLANE_{setting.upper()})" if amount > most else None

    def check_unpacked(self, size: int) -> None:
        if excess := self.excess("max_file_bytes", size):
            raise TooLarge("file_too_large", f"unpacked, the file has {size:,} bytes or more: {excess}")
