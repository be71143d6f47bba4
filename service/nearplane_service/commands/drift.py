"""`nearplane drift`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nearplane_service.commands import options
from nearplane_service.commands.assess import Group
from nearplane_service.commands.session import fail, session, source
from nearplane_service.commands.terminal import say, say_json, say_table, warn
from nearplane_service.platform.errors import count

if TYPE_CHECKING:
    from nearplane_service.client.bodies import FileOptions
    from nearplane_service.schemas.scores import Drift, MovedFeature

_MOST_FEATURES = 15
_CHANGES = {"gaps": "share of gaps", "unseen": "share of new categories", "pattern": "against the other features"}


@options.reads_files
def drift(
    name: options.Name,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="A table, spectra, a folder, dataset:ID, or -.", show_default="the prediction log"
        ),
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    version: options.Version = None,
    group: Group = None,
    alpha: options.Alpha = None,
    resample: options.Resample = False,
    check: Annotated[bool, typer.Option("--check", help="End with the exit status 1 if they have drifted.")] = False,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Test whether new rows differ from the training rows, and name the features that moved. They need no labels."""
    if files and (since or until):
        fail("--since and --until pick logged rows; give them or a FILE", 2)
    if not files and (group or alpha is not None or resample or reading):
        fail("--group, --alpha, --resample and the reading options need a FILE", 2)
    with session(url) as client:
        model = client.model(name, version)
        if files:
            found = model.drift(source(files[0], files[1:]), group=group, alpha=alpha, resample=resample, **reading)
        else:
            found = model.log.drift(since=since, until=until)
    (say_json if as_json else _say_drift)(found)
    raise typer.Exit(int(check and found["drifted"]))


def _say_drift(found: "Drift") -> None:
    warn(found["warnings"])
    if not found["rows"]:
        return
    worth = f", taken as {count(found['samples'], 'sample')}" if found["samples"] < found["rows"] else ""
    say(f"{found['model']}, version {found['version']}, on {count(found['rows'], 'row')}{worth}")
    verdict = "Drifted" if found["drifted"] else "No drift found"
    say(f"{verdict} (p = {found['p_value']:.2g}). Novel rows: {found['novel_share']:.1%}.")
    if not found["drifted"]:
        return
    moved = [feature for feature in found["features"] if feature["moved"]]
    say()
    say(f"Features that moved: {len(moved):,}." if moved else "No feature has clearly moved alone. The most shifted:")
    lines = [
        (one["feature"], _change(one), f"{one['shift']:+.3g}", f"{one['p_value']:.2g}")
        for one in (moved or found["features"])[:_MOST_FEATURES]
    ]
    say_table(("feature", "change", "shift in deviations", "p-value"), lines, numbers=(2, 3))


def _change(feature: "MovedFeature") -> str:
    if feature["change"] == "category":
        return f"share of {feature['category']}"
    return _CHANGES.get(feature["change"], feature["change"])
