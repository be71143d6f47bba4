"""`nearplane models`, `promote`, `export`, `import`, `report`, `delete` and `audit`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Literal

import typer

from nearplane_service.commands.command import Answer, Client, Given, Name, command
from nearplane_service.commands.terminal import fail, local_time, note, plain, say, say_table, warn, writing
from nearplane_service.platform.errors import count
from nearplane_service.schemas.options import DeleteOptions, ReleaseOptions, ServeOptions, VersionOptions
from nearplane_service.schemas.versions import Version

Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Where to write it; - is standard output.", show_default="NAME-VERSION"
    ),
]


@command()
def models(client: Client) -> Answer:
    """List the models of a running service."""
    found = client.models()
    yield found
    if not found:
        return say("There are no models yet. Train one with `nearplane train NAME FILE`.")
    rows = [
        (
            model["name"],
            model["version_count"],
            model["serving_version"] or "none",
            model["latest_version"],
            local_time(model["updated_at"]),
            " ".join(f"{alias}={version}" for alias, version in model["aliases"].items()),
        )
        for model in found
    ]
    return say_table(("model", "versions", "served", "latest", "updated", "aliases"), rows, numbers=(1, 2, 3))


@command(ReleaseOptions)
def promote(
    client: Client,
    options: Given,
    name: Name,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A number, an alias or latest.")],
    alias: Annotated[str, typer.Option(help="The alias to point at it. `default` decides what is served.")] = "default",
) -> Answer:
    """Serve a version, or roll back to one, whatever is trained later."""
    moved = client.model(name, version).promote(alias, **options)
    yield moved
    warn(moved["warnings"])
    outcome = "is served, whatever is trained later" if alias == "default" else f"has the alias {alias}"
    return say(f"Version {moved['version']} of {name} {outcome}.")


@command(VersionOptions)
def export(
    client: Client,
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


@command(ServeOptions)
def import_(
    client: Client,
    options: Given,
    name: Name,
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export, as .npz, or - for standard input.")],
) -> Answer:
    """Add an export, or a saved estimator, as a model's next version."""
    added = client.import_version(name, sys.stdin.buffer if file == "-" else Path(file), **options)
    serving = not added["held"] and client.model(name).describe()["version"] == added["version"]
    yield {**added, "serving": serving}
    warn(added["warnings"])
    return say(f"Imported {name}, version {added['version']}. {describe_release(added, serving)}")


def describe_release(version: Version, serving: bool) -> str:
    if version["held"]:
        return f"It is held, and not served. To serve it: nearplane promote {version['model']} {version['version']}"
    return "It is now served." if serving else "Another version is served."


@command(DeleteOptions)
def delete(
    client: Client,
    options: Given,
    name: Name,
    version: Annotated[str | None, typer.Option(help="Only this version: a number, or latest.")] = None,
) -> None:
    """Delete a model with all its versions, and say what remains of its data. Or delete one version."""
    if version is not None:
        if options:
            fail("--purge is for a whole model, and doesn't go with --version", 2)
        client.delete_version(name, version)
        return say(f"Deleted version {version} of {name}.")
    remains = client.delete_model(name, **options)
    if not any(remains.values()):
        return say(f"Deleted {name}. No kept rows or scoring results remain.")
    left = f"{count(remains['datasets'], 'data set')} of its rows and {count(remains['results'], 'scoring result')}"
    return say(f"Deleted {name}, but {left} remain. To remove them: nearplane delete {name} --purge")


@command()
def audit(
    client: Client,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this model's.")] = None,
    model: Annotated[str | None, typer.Option(help="The same as NAME.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
) -> Answer:
    """List who changed what, the newest first."""
    found = client.audit(model=name or model, limit=limit)
    yield found
    if not found:
        return say("No change is recorded.")
    rows = [
        (
            *(local_time(item["time"]), item["actor"], item["action"], item["model"] or "", item["version"] or ""),
            " ".join(f"{key}={plain(value)}" for key, value in item["details"].items() if value is not None),
        )
        for item in found
    ]
    return say_table(("time", "actor", "action", "model", "version", "details"), rows, numbers=(4,))


@command(VersionOptions)
def report(client: Client, options: Given, name: Name, output: Output = None) -> None:
    """Save a version's validation report: one HTML page, to print or to file."""
    model = client.model(name, client.model(name, **options).describe()["version"])
    _save(model.report, output or f"{name}-{model.version}.html")


def _save(write: Callable[[Path | IO[bytes]], object], output: str) -> None:
    with writing(output):
        write(sys.stdout.buffer if output == "-" else Path(output))
    if output != "-":
        say(f"Wrote {output}")
