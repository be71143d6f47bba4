"""`nearplane models`, `promote`, `export`, `import` and `report`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from nearplane_service.commands.command import Given, Json, Name, command
from nearplane_service.commands.terminal import local_time, note, say, say_json, say_table, warn, writing
from nearplane_service.schemas.options import ReleaseOptions, VersionOptions

if TYPE_CHECKING:
    from nearplane_service.client import Client

Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Where to write it; - is standard output.", show_default="NAME-VERSION"
    ),
]


@command()
def models(client: "Client", as_json: Json = False) -> None:
    """List the models of a running service."""
    found = client.models()
    if as_json:
        return say_json(found)
    if not found:
        return say("There are no models yet. Train one with `nearplane train NAME FILE`.")
    rows = [
        (
            model["name"],
            model["version_count"],
            model["serving_version"],
            model["latest_version"],
            local_time(model["updated_at"]),
            " ".join(f"{alias}={version}" for alias, version in model["aliases"].items()),
        )
        for model in found
    ]
    return say_table(("model", "versions", "served", "latest", "updated", "aliases"), rows, numbers=(1, 2, 3))


@command(ReleaseOptions)
def promote(
    client: "Client",
    options: Given,
    name: Name,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A number, an alias or latest.")],
    alias: Annotated[str, typer.Option(help="The alias to point at it. `default` decides what is served.")] = "default",
    as_json: Json = False,
) -> None:
    """Serve a version, or roll back to one, whatever is trained later."""
    moved = client.model(name, version).promote(alias, **options)
    if as_json:
        return say_json(moved)
    warn(moved["warnings"])
    outcome = "is served, whatever is trained later" if alias == "default" else f"has the alias {alias}"
    return say(f"Version {moved['version']} of {name} {outcome}.")


@command(VersionOptions)
def export(
    client: "Client",
    options: Given,
    name: Name,
    output: Output = None,
    format: Annotated[
        Literal["npz", "onnx"] | None,
        typer.Option("--format", help="npz can be imported again.", show_default="onnx for a FILE.onnx, else npz"),
    ] = None,
) -> None:
    """Save a version as a file, for another service, for `nearplane.load`, or for an ONNX runtime."""
    format = format or ("onnx" if (output or "").lower().endswith(".onnx") else "npz")
    found = client.model(name, **options).describe()
    model = client.model(name, found["version"])
    _save(partial(model.export, format=format), output or f"{name}-{model.version}.{format}")
    if found["method"] == "blend" and "landmarks" not in found["params"]:
        note("This blend is from 0.2.0, and may hold training rows. Share it only with those who may see the data.")


@command(ReleaseOptions)
def import_(
    client: "Client",
    options: Given,
    name: Name,
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export, as .npz, or - for standard input.")],
    as_json: Json = False,
) -> None:
    """Add an export, or a saved estimator, as a model's next version."""
    added = client.import_version(name, sys.stdin.buffer if file == "-" else Path(file), **options)
    serving = client.model(name).describe()["version"] == added["version"]
    if as_json:
        return say_json({**added, "serving": serving})
    warn(added["warnings"])
    outcome = "It is now served." if serving else "Another version is served."
    return say(f"Imported {name}, version {added['version']}. {outcome}")


@command(VersionOptions)
def report(client: "Client", options: Given, name: Name, output: Output = None) -> None:
    """Save a version's validation report: one HTML page, to print or to file."""
    model = client.model(name, client.model(name, **options).describe()["version"])
    _save(model.report, output or f"{name}-{model.version}.html")


def _save(write: Callable[[Path | IO[bytes]], object], output: str) -> None:
    with writing(output):
        write(sys.stdout.buffer if output == "-" else Path(output))
    if output != "-":
        say(f"Wrote {output}")
