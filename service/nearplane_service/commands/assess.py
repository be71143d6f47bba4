"""`nearplane evaluate` and `nearplane compare`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nearplane_service.commands import options
from nearplane_service.commands.session import session, source
from nearplane_service.commands.summary import is_acceptance, say_acceptance, say_accuracy, say_classes, say_novelty
from nearplane_service.commands.terminal import say, say_json, warn
from nearplane_service.platform.errors import count, enumerate_some

if TYPE_CHECKING:
    from nearplane_service.client.bodies import FileOptions
    from nearplane_service.schemas.scores import Comparison, Evaluation

_REFERENCE = "A number, an alias or latest."

Label = Annotated[str | None, typer.Option(help="The column of classes.", show_default="as in training")]
Group = Annotated[
    str | None, typer.Option(help="The column that marks repeats of one sample.", show_default="as in training")
]


@options.reads_files
def evaluate(
    name: options.Name,
    file: options.LabelledFile,
    more: options.More = None,
    version: options.Version = None,
    label: Label = None,
    group: Group = None,
    alpha: options.Alpha = None,
    resample: options.Resample = False,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Score a version on labelled data."""
    with session(url) as client:
        scores = client.model(name, version).evaluate(
            source(file, more), label=label, group=group, alpha=alpha, resample=resample, **reading
        )
    if as_json:
        return say_json(scores)
    warn(scores["warnings"])
    say(f"{name}, version {scores['version']}, on {_size(scores)}")
    say()
    if is_acceptance(scores):
        return say_acceptance("scores of", {f"version {scores['version']}": scores})
    say_accuracy("scores of", {f"version {scores['version']}": scores})
    say()
    say_classes("class", scores)
    say()
    return say_novelty(scores)


@options.reads_files
def compare(
    name: options.Name,
    file: options.LabelledFile,
    more: options.More = None,
    baseline: Annotated[str | None, typer.Option(help=_REFERENCE, show_default="served, or the one before")] = None,
    candidate: Annotated[str, typer.Option(help=_REFERENCE)] = "latest",
    label: Label = None,
    group: Group = None,
    alpha: options.Alpha = None,
    resample: options.Resample = False,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Test a candidate against a baseline on the same labelled rows. The exit status is 1 if it is worse."""
    asked: dict[str, Any] = {"label": label, "group": group, "alpha": alpha, "resample": resample, **reading}
    with session(url) as client:
        found = client.model(name, candidate).compare(source(file, more), baseline=baseline, **asked)
    (say_json if as_json else _say_comparison)(found)
    raise typer.Exit(int(found["verdict"] == "worse"))


def _say_comparison(found: "Comparison") -> None:
    baseline, candidate = found["baseline"], found["candidate"]
    warn(found["warnings"])
    for scores in (baseline, candidate):
        warn(scores["warnings"], f"version {scores['version']}: ")
    old, new = (f"version {scores['version']}" for scores in (baseline, candidate))
    say_scores = say_acceptance if is_acceptance(candidate) else say_accuracy
    say_scores(f"on {_size(candidate)}", {f"{old} (baseline)": baseline, f"{new} (candidate)": candidate})
    say()
    low, high = (f"{100 * bound:+.1f}" for bound in found["interval"])
    difference = f"{100 * found['difference']:+.1f}"
    say(f"Accuracy differs by {difference} points (95%: {low} to {high}), with p = {found['p_value']:.2g}.")
    if found["verdict"] == "unclear":
        say(f"Verdict: unclear. These rows can't tell {new} from {old}.")
    else:
        say(f"Verdict: {new} is {found['verdict']} than {old}.")
    for kind, change in found["changes"].items():
        if change:
            listed = f": {enumerate_some(change)}" if isinstance(change, list) else ""
            say(f"Callers would notice {kind.replace('_', ' ')}{listed}")


def _size(scores: "Evaluation") -> str:
    return count(scores["rows"], "row") + (f" in {count(groups, 'group')}" if (groups := scores["groups"]) else "")
