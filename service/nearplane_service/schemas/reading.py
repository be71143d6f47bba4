"""What the service says of how it read a file."""

from dataclasses import dataclass
from typing import Literal

Decimal = Literal[".", ","]
Scale = Literal["fraction", "percent"]
BelowLimit = Literal["missing", "zero", "half"]

SPACES = " "
"""As a delimiter, it stands for any run of spaces and tabs."""


@dataclass(frozen=True)
class Reading:
    """How a file was read. What doesn't apply to its format is null."""

    format: Literal[
        "csv", "workbook", "parquet", "jsonl", "json", "arff", "jcamp", "spc", "opus", "omnic", "asd", "xy", "mixed"
    ]
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    sheet: str | None = None
    transpose: bool = False
    skipped_rows: int = 0
    """The lines of a title above the table, counted as `skip_rows` counts them."""
    files: int | None = None
    """How many files were joined, for spectra and for several tables."""
    block: str | None = None
    """The part of an instrument's file that was read."""
    x_unit: str | None = None
    y_unit: str | None = None
    header_rows: int | None = None
    """How many rows the header took, if it took several."""
    missing: tuple[str, ...] = ()
    below_limit: BelowLimit | None = None
    y_scale: Scale | None = None
    """Whether a transmittance or a reflectance runs to 1 or to 100."""
