"""`nearplane monitoring`, `feedback`, `learn` and `drift`."""

from typing import Annotated, Final

import typer

from nearplane_service.commands.command import Answer, Client, Given, Name, command, refuse_others, source
from nearplane_service.commands.evaluate import say_figures, say_scores
from nearplane_service.commands.terminal import fail, plain, say, say_table, warn
from nearplane_service.commands.train import finish
from nearplane_service.platform.errors import count
from nearplane_service.schemas.options import (
    EvaluateOptions,
    FeedbackOptions,
    MonitoringOptions,
    PeriodOptions,
    TrafficOptions,
)
from nearplane_service.schemas.scores import LiveScores, MovedFeature, Scores, TrafficItem

_VERDICTS: Final = ("accepted", "unclear", "rejected")
_MOST_CLASSES = 4
_MOST_FEATURES = 15
_CHANGES = {"gaps": "share of gaps", "unseen": "share of new categories", "pattern": "against the other features"}
_OF_THE_LOG = "picks logged rows; give it or a FILE"


@command(MonitoringOptions, TrafficOptions)
def monitoring(
    client: Client,
    options: Given,
    name: Name,
    erase: Annotated[bool, typer.Option("--erase", help="Turn it off, and remove its rows and labels.")] = False,
) -> Answer:
    """Show a model's prediction log, or change its settings. --no-log keeps its rows."""
    step, log = options.pop("step", "day"), client.model(name).log
    changes = {key: options.pop(key) for key in MonitoringOptions.model_fields if key in options}
    if erase and changes:
        fail("--erase removes the whole log, and takes no setting", 2)
    if (erase or changes) and options:
        fail("a change is to the whole log; --since, --until and --version only pick the rows to show", 2)
    if erase:
        log.erase()
    settings = log.configure(**changes) if changes else log.settings()
    traffic = log.traffic(step, **options)
    yield {**settings, "traffic": traffic}
    kept = f"{100 * settings['sample']:g}% of the predictions, kept for {settings['retention_days']:g} days"
    say(f"The log of {name} is " + (f"on: {kept}." if settings["log"] else "off. Turn it on with --log."))
    if not traffic:
        return say("It has no rows" + (" that match." if options else "."))
    say()
    lines = [_traffic_line(item, step) for item in traffic]
    return say_table((f"{step} (UTC)", "version", "rows", *_VERDICTS, "classes"), lines, numbers=range(1, 6))


@command(FeedbackOptions, PeriodOptions)
def feedback(
    client: Client,
    options: Given,
    name: Name,
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A table of the predictions' `id` and their true classes, or -."),
    ] = None,
) -> Answer:
    """Send the true classes of logged predictions. Without a FILE, show the live accuracy that they give."""
    log = client.model(name).log
    if file is None:
        refuse_others(options, PeriodOptions, "needs a FILE")
        yield (live := log.scores(**options))
        return _say_live(live)
    refuse_others(options, FeedbackOptions, _OF_THE_LOG)
    receipt = log.feedback_file(source([file]), **options)
    yield receipt, not receipt["accepted"]
    warn(receipt["warnings"])
    unknown = f", and not those of {count(len(ids), 'unknown id')}" if (ids := receipt["unknown"]) else ""
    return say(f"Took {count(receipt['accepted'], 'label')}{unknown}.")


@command()
def learn(client: Client, name: Name) -> Answer:
    """Train a new version on the latest one's kept rows, and on the logged rows with labels that it has not learnt."""
    yield from finish(client, client.model(name).log.learn(), "Trained", False)


@command(EvaluateOptions, PeriodOptions)
def drift(
    client: Client,
    options: Given,
    name: Name,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE", help="A table, spectra, a folder, dataset:ID, or -.", show_default="the prediction log"
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="End with the exit status 1 if they have drifted.")] = False,
) -> Answer:
    """Test whether new rows differ from the training rows, and name the features that moved. They need no labels."""
    if files:
        refuse_others(options, EvaluateOptions, _OF_THE_LOG)
        found = client.model(name).drift(source(files), **options)
    else:
        refuse_others(options, PeriodOptions, "needs a FILE")
        found = client.model(name).log.drift(**options)
    yield found, check and found["drifted"]
    warn(found["warnings"])
    if not found["rows"]:
        return
    worth = f", taken as {count(found['samples'], 'sample')}" if found["samples"] < found["rows"] else ""
    say(f"{found['model']}, version {found['version']}, on {count(found['rows'], 'row')}{worth}")
    verdict = "Drifted" if found["drifted"] else "No drift found"
    verdict += f" in the latest {count(recent, 'row')}" if (recent := found["recent_rows"]) else ""
    say(f"{verdict} (p = {found['p_value']:.2g}). Novel rows: {found['novel_share']:.1%}.")
    if not (found["drifted"] and found["features"]):
        return
    moved = [feature for feature in found["features"] if feature["moved"]]
    say()
    say(f"Features that moved: {len(moved):,}." if moved else "No feature has clearly moved alone. The most shifted:")
    lines = [
        (one["feature"], _change(one), f"{one['shift']:+.3g}", f"{one['p_value']:.2g}")
        for one in (moved or found["features"])[:_MOST_FEATURES]
    ]
    say_table(("feature", "change", "shift in deviations", "p-value"), lines, numbers=(2, 3))


def _traffic_line(item: TrafficItem, step: str) -> tuple[object, ...]:
    rows, classes = item["rows"], sorted(item["classes"], key=lambda one: -one["rows"])
    shares = ", ".join(f"{plain(one['class'])} {one['rows'] / rows:.0%}" for one in classes[:_MOST_CLASSES])
    shares += ", …" * (len(classes) > _MOST_CLASSES)
    start = item["start"][: 10 if step == "day" else 16].replace("T", " ")
    return start, item["version"], f"{rows:,}", *(f"{item['verdicts'][name] / rows:.1%}" for name in _VERDICTS), shares


def _say_live(live: LiveScores) -> None:
    warn(live["warnings"])
    if not live["rows"]:
        return say(f"No logged row of this period has a label. Send some: nearplane feedback {live['model']} FILE")
    measured: dict[str, Scores] = {f"version {one['version']}": one for one in live["versions"]}
    if len(measured) > 1:
        measured["all"] = live
    say_scores("live scores of", measured)
    say()
    return say_figures("day (UTC)", ((day["day"], day) for day in live["days"]), "rows accuracy")


def _change(feature: MovedFeature) -> str:
    if feature["change"] == "category":
        return f"share of {feature['category']}"
    return _CHANGES.get(feature["change"], feature["change"])
