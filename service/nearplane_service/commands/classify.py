"""`nearplane classify`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import fail, session, source, writing
from nearplane_service.commands.terminal import say, say_json

if TYPE_CHECKING:
    from nearplane_service.client.bodies import FileOptions
    from nearplane_service.client.handle import ClassifyOptions


@options.reads_files
def classify(
    name: options.Name,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table, a spectrum, a folder, or - for standard input.")
    ],
    more: options.More = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the CSV here.", show_default="standard output")
    ] = None,
    version: options.Version = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy into the answer. Repeat for more.")] = None,
    outputs: Annotated[str | None, typer.Option(help="The fields to give, such as row,class,probabilities.")] = None,
    alpha: options.Alpha = None,
    claimed: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Accept or reject each row as one of this class.")
    ] = None,
    claimed_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The same, with each row's claim from this column.")
    ] = None,
    resample: options.Resample = False,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Classify the rows of a table, or spectra, and write the answer as CSV."""
    asked: ClassifyOptions = {
        "keep": keep,
        "outputs": outputs,
        "alpha": alpha,
        "claimed": claimed,
        "claimed_column": claimed_column,
        "resample": resample,
        **reading,
    }
    if output is not None and as_json:
        fail("--output writes CSV; with --json, redirect standard output instead")
    if output is not None and output.resolve() in [Path(given).resolve() for given in (file, *(more or ()))]:
        fail(f"--output names {output}, the file to classify, which would be lost")
    with session(url) as client:
        model = client.model(name, version)
        with writing(output or "the answer"):
            if as_json:
                say_json(model.classify(source(file, more), **asked))
            elif output is not None or not sys.stdout.isatty():
                model.classify_to_csv(source(file, more), output or sys.stdout.buffer, **asked)
            else:
                # A terminal would obey any escape sequence in a label or a kept column.
                model.classify_to_csv(source(file, more), answer := io.BytesIO(), **asked)
                for line in answer.getvalue().decode().removesuffix("\r\n").split("\r\n"):
                    say(line)
