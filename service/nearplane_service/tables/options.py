"""What the user says about how to read a file, and what the service says back."""

from operator import not_
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from nearplane_service.schemas.reading import SPACES as SPACES
from nearplane_service.schemas.reading import BelowLimit as BelowLimit
from nearplane_service.schemas.reading import Decimal as Decimal
from nearplane_service.schemas.reading import Reading as Reading

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": SPACES}

BLANK: dict[str, Any] = {"example": ""}
"""Keeps /docs from filling an optional field with the word `string`."""


class ReadOptions(BaseModel):
    """Each is worked out from the file unless it is given."""

    delimiter: str | None = Field(
        None,
        description="One character, or `comma`, `semicolon`, `tab`, `pipe`, or `space` for runs of spaces.",
        json_schema_extra=BLANK,
    )
    decimal: Decimal | None = Field(None, description="The decimal mark.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_rows: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="The lines, or rows of a sheet, above the table. Empty ones count. 0 says that there is no title.",
        json_schema_extra=BLANK,
    )
    encoding: str | None = Field(None, description="Such as `utf-8` or `cp1250`.", json_schema_extra=BLANK)
    sheet: str | None = Field(None, description="A sheet's name, or its number from 1.", json_schema_extra=BLANK)
    transpose: bool = Field(False, description="The file has one sample a column.")
    # Unless given, these are not stored, so that older workers take the job and its fingerprint stays the same.
    format: Literal["table", "spectrum"] | None = Field(
        None, description="Whether text is a table, or one spectrum with a line for each point.", exclude_if=not_
    )
    block: str | None = Field(
        None,
        description="The block of an OPUS file, such as `absorbance` or `sample`, or the column of a spectrum as text.",
        json_schema_extra=BLANK,
        exclude_if=not_,
    )
    header_rows: int | None = Field(
        None,
        ge=1,
        le=100,
        description="How many rows the header takes. The first has the names.",
        json_schema_extra=BLANK,
        exclude_if=not_,
    )
    missing: list[Annotated[str, Field(max_length=40)]] = Field(
        [], max_length=40, description="More words or numbers that mean a gap, such as `-999`.", exclude_if=not_
    )
    below_limit: BelowLimit | None = Field(
        None, description="What the likes of `<0.01` and `<LOD` count as: a gap, 0 or half the limit.", exclude_if=not_
    )
    categorical: list[str] = Field([], description="Columns to train on as categories, whatever they hold.")

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _DELIMITERS.get(given.lower(), SPACES if given.lower() == "whitespace" else given)
        if len(delimiter) != 1 or delimiter in "\"'\r\n\0":
            raise ValueError("give one character, or comma, semicolon, tab, pipe or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "text".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("there is no such text encoding; try utf-8, utf-16 or cp1252") from None
        return encoding

    @property
    def asks_for_spectra(self) -> bool:
        return self.format == "spectrum" or self.block is not None

    def read_options(self) -> "ReadOptions":
        """These options alone, from a request that has other fields too."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})
