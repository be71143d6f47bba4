"""The options that several commands share."""

from typing import Annotated, Literal

import typer

_READING = "Reading the file (worked out unless given)"

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
More = Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="More files, read as one table with it.")]
LabelsFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="A table with a column `file`, and each file's label.")
]
Url = Annotated[
    str | None,
    typer.Option(
        envvar="NEARPLANE_URL",
        help="The service. The key comes from NEARPLANE_API_KEY or NEARPLANE_READ_KEY.",
        show_default="http://127.0.0.1:8000",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]
Resample = Annotated[bool, typer.Option("--resample", help="Interpolate spectra onto the model's axis.")]

Delimiter = Annotated[
    str | None, typer.Option(help="One character, or comma, semicolon, tab, pipe or space.", rich_help_panel=_READING)
]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.", rich_help_panel=_READING)]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the first row names the columns.", rich_help_panel=_READING),
]
SkipRows = Annotated[
    int | None, typer.Option(help="The lines above the table, such as a title.", rich_help_panel=_READING)
]
Encoding = Annotated[str | None, typer.Option(help="Such as utf-8 or cp1250.", rich_help_panel=_READING)]
Sheet = Annotated[str | None, typer.Option(help="A sheet's name, or its number from 1.", rich_help_panel=_READING)]
Format = Annotated[
    Literal["table", "spectrum"] | None,
    typer.Option("--format", help="Whether text is a table, or one spectrum of x and y.", rich_help_panel=_READING),
]
Block = Annotated[
    str | None, typer.Option(help="The block of an OPUS file, or the column of a spectrum.", rich_help_panel=_READING)
]
HeaderRows = Annotated[
    int | None, typer.Option(help="How many rows the header takes, as with units.", rich_help_panel=_READING)
]
Missing = Annotated[
    list[str] | None, typer.Option(help="A word or number that means a gap. Repeat for more.", rich_help_panel=_READING)
]
BelowLimit = Annotated[
    Literal["missing", "zero", "half"] | None,
    typer.Option(help="What the likes of <0.01 and <LOD count as.", rich_help_panel=_READING),
]
Transpose = Annotated[
    bool, typer.Option("--transpose", help="The file has one sample a column.", rich_help_panel=_READING)
]
