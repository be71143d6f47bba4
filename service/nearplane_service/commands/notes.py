"""`nearplane describe` and `nearplane annotate`."""

from typing import Annotated

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import fail, session
from nearplane_service.commands.summary import summarise
from nearplane_service.commands.terminal import say, say_json, warn


def describe(
    name: options.Name, version: options.Version = None, url: options.Url = None, as_json: options.Json = False
) -> None:
    """Say what a version was made from, and how well it does."""
    with session(url) as client:
        found = client.model(name, version).describe()
    if as_json:
        return say_json(found)
    warn(found["warnings"])
    say(f"Version {found['version']} of {name}.")
    return summarise(found, client.url)


def annotate(
    name: options.Name,
    version: options.Version = None,
    description: options.Description = None,
    tag: options.Tag = None,
    untag: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A tag to remove. Repeat for more.")] = None,
    url: options.Url = None,
    as_json: options.Json = False,
) -> None:
    """Change a version's description or tags. Its other tags stay."""
    if description is None and not (tag or untag):
        fail("give --description, --tag or --untag", 2)
    added = parse_tags(tag)
    with session(url) as client:
        found = client.model(name, version).describe()
        tags = {key: value for key, value in found["tags"].items() if key not in (untag or ())} | added
        found = client.model(name, found["version"]).annotate(
            description=description, tags=tags if tag or untag else None
        )
    return say_json(found) if as_json else say(f"Changed version {found['version']} of {name}.")


def parse_tags(pairs: list[str] | None) -> dict[str, str]:
    if odd := [pair for pair in pairs or () if "=" not in pair]:
        fail(f"--tag takes NAME=VALUE, such as site=north, not {odd[0]!r}")
    return dict(pair.split("=", 1) for pair in pairs or ())
