"""`nearplane classify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import fail, refuse_overwriting, session, source, writing
from nearplane_service.commands.terminal import say_json, standard_output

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
    keep: options.Keep = None,
    outputs: options.Outputs = None,
    alpha: options.Alpha = None,
    claimed: options.Claimed = None,
    claimed_column: options.ClaimedColumn = None,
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
    refuse_overwriting(output, file, more)
    with session(url) as client:
        model = client.model(name, version)
        with writing(output or "the answer"):
            if as_json:
                say_json(model.classify(source(file, more), **asked))
            else:
                with nullcontext(output) if output else standard_output() as target:
                    model.classify_to_csv(source(file, more), target, **asked)
