"""`nearplane monitoring` and `nearplane feedback`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nearplane_service.commands import options
from nearplane_service.commands.assess import Label
from nearplane_service.commands.session import fail, session, source
from nearplane_service.commands.summary import is_acceptance, say_acceptance, say_accuracy
from nearplane_service.commands.terminal import plain, say, say_json, say_table, warn
from nearplane_service.platform.errors import count

if TYPE_CHECKING:
    from nearplane_service.client.bodies import FileOptions
    from nearplane_service.schemas.scores import LiveScores, Scores, TrafficItem

_MOST_CLASSES = 4


def monitoring(
    name: options.Name,
    log: Annotated[
        bool | None, typer.Option("--log/--no-log", help="Turn the log on, or off. Off keeps its rows.")
    ] = None,
    sample: Annotated[float | None, typer.Option(help="The share of predictions to log, from 0 to 1.")] = None,
    retention_days: Annotated[float | None, typer.Option(help="How long rows and labels are kept.")] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Turn it off, and remove its rows and labels.")] = False,
    since: options.Since = None,
    until: options.Until = None,
    version: options.LoggedVersion = None,
    step: Annotated[Literal["hour", "day"], typer.Option(help="How long a line of the table is.")] = "day",
    url: options.Url = None,
    as_json: options.Json = False,
) -> None:
    """Show a model's prediction log, or change its settings."""
    is_change = (log, sample, retention_days) != (None, None, None)
    if erase and is_change:
        fail("--erase removes the whole log, and takes no setting", 2)
    if (erase or is_change) and (since or until or version):
        fail("a change is to the whole log; --since, --until and --version only pick the rows to show", 2)
    with session(url) as client:
        own = client.model(name, version).log
        if erase:
            own.erase()
        settings = own.configure(log, sample=sample, retention_days=retention_days) if is_change else own.settings()
        traffic = own.traffic(step, since=since, until=until)
    if as_json:
        return say_json({**settings, "traffic": traffic})
    kept = f"{100 * settings['sample']:g}% of the predictions, kept for {settings['retention_days']:g} days"
    say(f"The log of {name} is " + (f"on: {kept}." if settings["log"] else "off. Turn it on with --log."))
    if not traffic:
        return say("It has no rows" + (" that match." if since or until or version else "."))
    say()
    lines = [_traffic_line(item, step) for item in traffic]
    return say_table((f"{step} (UTC)", "version", "rows", "novel", "classes"), lines, numbers=(1, 2, 3))


def _traffic_line(item: "TrafficItem", step: str) -> tuple[object, ...]:
    rows, classes = item["rows"], sorted(item["classes"], key=lambda one: -one["rows"])
    shares = ", ".join(f"{plain(one['class'])} {one['rows'] / rows:.0%}" for one in classes[:_MOST_CLASSES])
    shares += ", …" * (len(classes) > _MOST_CLASSES)
    start = item["start"][: 10 if step == "day" else 16].replace("T", " ")
    return start, item["version"], f"{rows:,}", f"{item['novel'] / rows:.1%}", shares


@options.reads_files
def feedback(
    name: options.Name,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A table of the predictions' `id` and their true classes, or -."),
    ] = None,
    label: Label = None,
    since: options.Since = None,
    until: options.Until = None,
    version: options.LoggedVersion = None,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Send the true classes of logged predictions. Without a FILE, show the live accuracy that they give."""
    if file is None and (label or reading):
        fail("--label and the reading options need a FILE", 2)
    if file is not None and (since or until or version):
        fail("--since, --until and --version pick the rows to score; give them or a FILE", 2)
    with session(url) as client:
        log = client.model(name, version).log
        if file is None:
            return (say_json if as_json else _say_live)(log.scores(since=since, until=until))
        receipt = log.feedback_file(source(file), label=label, **reading)
    if as_json:
        say_json(receipt)
    else:
        warn(receipt["warnings"])
        unknown = f", and not those of {count(len(ids), 'unknown id')}" if (ids := receipt["unknown"]) else ""
        say(f"Took {count(receipt['accepted'], 'label')}{unknown}.")
    raise typer.Exit(int(not receipt["accepted"]))


def _say_live(live: "LiveScores") -> None:
    warn(live["warnings"])
    if not live["rows"]:
        return say(f"No logged row of this period has a label. Send some: nearplane feedback {live['model']} FILE")
    measured: dict[str, Scores] = {f"version {one['version']}": one for one in live["versions"]}
    if len(measured) > 1:
        measured["all"] = live
    (say_acceptance if all(map(is_acceptance, measured.values())) else say_accuracy)("live scores of", measured)
    say()
    days = [(day["day"], f"{day['rows']:,}", f"{day['accuracy']:.1%}") for day in live["days"]]
    return say_table(("day (UTC)", "rows", "accuracy"), days, numbers=(1, 2))
