"""`nearplane promote`, `export`, `import` and `report`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Literal

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import session, writing
from nearplane_service.commands.terminal import note, say, say_json, warn

Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Where to write it; - is standard output.", show_default="NAME-VERSION"
    ),
]


def promote(
    name: options.Name,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A number, an alias or latest.")],
    alias: Annotated[str, typer.Option(help="The alias to point at it. `default` decides what is served.")] = "default",
    compatible: options.Compatible = False,
    url: options.Url = None,
    as_json: options.Json = False,
) -> None:
    """Serve a version, or roll back to one, whatever is trained later."""
    with session(url) as client:
        moved = client.model(name, version).promote(alias, compatible=compatible)
    if as_json:
        return say_json(moved)
    warn(moved["warnings"])
    outcome = "is served, whatever is trained later" if alias == "default" else f"has the alias {alias}"
    return say(f"Version {moved['version']} of {name} {outcome}.")


def export(
    name: options.Name,
    version: options.Version = None,
    output: Output = None,
    format: Annotated[
        Literal["npz", "onnx"] | None,
        typer.Option("--format", help="npz can be imported again.", show_default="onnx for a FILE.onnx, else npz"),
    ] = None,
    url: options.Url = None,
) -> None:
    """Save a version as a file, for another service, for `nearplane.load`, or for an ONNX runtime."""
    format = format or ("onnx" if (output or "").lower().endswith(".onnx") else "npz")
    with session(url) as client:
        found = client.model(name, version).describe()
        model = client.model(name, found["version"])
        _save(partial(model.export, format=format), output or f"{name}-{model.version}.{format}")
    if found["method"] == "blend":
        note("A blend may hold training rows. Share its file only with those who may see the data.")


def import_(
    name: options.Name,
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export, as .npz, or - for standard input.")],
    compatible: options.Compatible = False,
    url: options.Url = None,
    as_json: options.Json = False,
) -> None:
    """Add an export, or a saved estimator, as a model's next version."""
    with session(url) as client:
        added = client.import_version(name, sys.stdin.buffer if file == "-" else Path(file), compatible=compatible)
        serving = client.model(name).describe()["version"] == added["version"]
    if as_json:
        return say_json({**added, "serving": serving})
    warn(added["warnings"])
    outcome = "It is now served." if serving else "Another version is served."
    return say(f"Imported {name}, version {added['version']}. {outcome}")


def report(name: options.Name, version: options.Version = None, output: Output = None, url: options.Url = None) -> None:
    """Save a version's validation report: one HTML page, to print or to file."""
    with session(url) as client:
        model = client.model(name, client.model(name, version).describe()["version"])
        _save(model.report, output or f"{name}-{model.version}.html")


def _save(write: Callable[[Path | IO[bytes]], object], output: str) -> None:
    with writing(output):
        write(sys.stdout.buffer if output == "-" else Path(output))
    if output != "-":
        say(f"Wrote {output}")
