"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

_READING = "Reading the file (worked out unless given)"

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
LabelledFile = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A labelled table, a folder or zip of spectra, dataset:ID, or - for standard input."
    ),
]
UnlabelledFile = Annotated[
    str,
    typer.Argument(metavar="FILE", help="A table, a folder or zip of spectra, dataset:ID, or - for standard input."),
]
Version = Annotated[
    str | None, typer.Option(help="A number, an alias or latest.", show_default="the one that is served")
]
Alpha = Annotated[float | None, typer.Option(help="The share of ordinary rows to call novel.", show_default="0.01")]
Compatible = Annotated[
    bool, typer.Option("--compatible", help="Fail rather than give callers other features or classes than they have.")
]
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
Description = Annotated[str | None, typer.Option(help="Text, kept with the version.")]
Tag = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Kept with the version. Repeat for more.")]
Keep = Annotated[list[str] | None, typer.Option(help="A column to copy into the answer. Repeat for more.")]
Outputs = Annotated[str | None, typer.Option(help="The fields to give, such as row,class,probabilities.")]
Claimed = Annotated[str | None, typer.Option(metavar="LABEL", help="Accept or reject each row as one of this class.")]
ClaimedColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The same, with each row's claim from this column.")
]
Since = Annotated[
    str | None, typer.Option(help="Logged rows from this time on: so long ago, as 24h or 7d, or a date in UTC.")
]
Until = Annotated[str | None, typer.Option(help="Logged rows before this time.")]
LoggedVersion = Annotated[str | None, typer.Option(help="Only the logged rows of this version.")]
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

_FILE_OPTIONS = {
    "labels_file": LabelsFile,
    "delimiter": Delimiter,
    "decimal": Decimal,
    "header": Header,
    "skip_rows": SkipRows,
    "encoding": Encoding,
    "sheet": Sheet,
    "transpose": Transpose,
    "format": Format,
    "block": Block,
    "header_rows": HeaderRows,
    "missing": Missing,
    "below_limit": BelowLimit,
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the options for reading a file, and hand those that are given to the command as `reading`.

    One that the command declares itself is left to it.
    """
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "reading"]
    offered = {name: kind for name, kind in _FILE_OPTIONS.items() if name not in {one.name for one in own}}

    @wraps(command)
    def run(**given: Any) -> None:
        reading = {name: given.pop(name, None) for name in offered}
        reading["transpose"] = reading["transpose"] or None
        command(**given, reading={name: value for name, value in reading.items() if value is not None})

    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=False if kind is Transpose else None, annotation=kind
        )
        for name, kind in offered.items()
    ]
    run.__dict__["__signature__"] = inspect.Signature([*own, *added])
    run.__annotations__ = {one.name: one.annotation for one in [*own, *added]}
    return run
