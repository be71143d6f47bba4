"""`nearplane evaluate` and `compare`, and the tables in which every command shows scores."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import typer

from nearplane_service.commands.command import Client, Given, Json, Name, Table, command, source
from nearplane_service.commands.terminal import plain, say, say_json, say_table, warn
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.schemas.options import CompareOptions, EvaluateOptions
from nearplane_service.schemas.scores import Comparison, Evaluation, Scores
from nearplane_service.schemas.versions import Version

_MOST_CLASSES = 12
_VERDICTS = {
    "accepted": "accepted",
    "unclear": "unclear",
    "rejected": "rejected",
    "right_when_accepted": "right if accepted",
    "true_claims_accepted": "true claims",
    "false_claims_accepted": "false claims",
    "strangers_rejected": "strangers rejected",
}
_LOPSIDED = 0.9


@command(EvaluateOptions)
def evaluate(client: Client, options: Given, name: Name, files: Table, as_json: Json = False) -> None:
    """Measure a version on labelled data."""
    scores = client.model(name).evaluate(source(files), **options)
    if as_json:
        return say_json(scores)
    warn(scores["warnings"])
    say(f"{name}, version {scores['version']}, on {_size(scores)}")
    say()
    say_scores("scores of", {f"version {scores['version']}": scores})
    if not _is_one_class(scores):
        say()
        say_classes("class", scores)
    say()
    return _say_policy(client, scores)


@command(CompareOptions)
def compare(client: Client, options: Given, name: Name, files: Table, as_json: Json = False) -> None:
    """Test a candidate against a baseline on the same labelled rows. The exit status is 1 if it is worse."""
    found = client.model(name, "latest").compare(source(files), **options)
    (say_json if as_json else partial(_say_comparison, client))(found)
    raise typer.Exit(int(found["verdict"] == "worse"))


def _say_comparison(client: Client, found: Comparison) -> None:
    baseline, candidate = found["baseline"], found["candidate"]
    warn(found["warnings"])
    for scores in (baseline, candidate):
        warn(scores["warnings"], f"version {scores['version']}: ")
    old, new = (f"version {scores['version']}" for scores in (baseline, candidate))
    say_scores(f"on {_size(candidate)}", {f"{old} (baseline)": baseline, f"{new} (candidate)": candidate})
    say()
    _say_policy(client, baseline)
    _say_policy(client, candidate)
    say()
    rows = [
        (
            test["metric"],
            f"{test['difference']:+.3f}",
            " to ".join(f"{bound:+.3f}" for bound in test["interval"]),
            f"{test['p_value']:.2g}",
            test["verdict"],
        )
        for test in found["tests"]
    ]
    say_table(("test", "difference", "95% interval", "p-value", "verdict"), rows, numbers=(1, 2, 3))
    say()
    if found["verdict"] == "unclear":
        say(f"Verdict: unclear. These rows can't tell {new} from {old}.")
    else:
        say(f"Verdict: {new} is {found['verdict']} than {old}.")
    for kind, change in found["changes"].items():
        if change:
            listed = f": {enumerate_some(change)}" if isinstance(change, list) else ""
            say(f"Callers would notice {kind.replace('_', ' ')}{listed}")


def _size(scores: Evaluation) -> str:
    return count(scores["rows"], "row") + (f" in {count(groups, 'group')}" if (groups := scores["groups"]) else "")


def say_scores(heading: str, measured: Mapping[str, Scores]) -> None:
    """Print a table of the scores by their titles: of acceptance for `one_class`, and otherwise of accuracy."""
    (_say_acceptance if all(map(_is_one_class, measured.values())) else _say_accuracy)(heading, measured)


def say_verdicts(heading: str, measured: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """Print a line for each title, whose shares name their policy. A column that has no figure is left out."""
    lines = list(measured)
    columns = {key: title for key, title in _VERDICTS.items() if any(of.get(key) is not None for _, of in lines)}
    rows = [
        (
            *(title, _alpha(of), "" if (least := of.get("min_probability")) is None else f"{least:g}"),
            *("-" if of.get(key) is None else _share(of[key]) for key in columns),
            "too few samples" if of.get("too_few") else "",
        )
        for title, of in lines
    ]
    say_table((heading, "alpha", "min_probability", *columns.values(), ""), rows, numbers=range(1, len(columns) + 3))


def _is_one_class(scores: Scores) -> bool:
    return scores.get("sensitivity") is not None or scores.get("specificity") is not None


def _say_acceptance(heading: str, measured: Mapping[str, Scores]) -> None:
    rows = [
        (title, _alpha(level), _share(level.get("sensitivity")), _share(level.get("specificity")))
        for title, scores in measured.items()
        for level in scores.get("levels") or (scores,)
    ]
    say_table((heading, "alpha", "sensitivity", "specificity"), rows, numbers=(1, 2, 3))
    say()
    say("Sensitivity is the share of the class's own rows accepted; specificity, that of other rows rejected.")
    for title, scores in measured.items():
        area = "" if scores["roc_auc"] is None else f", ROC area {_area(scores['roc_auc'])}"
        right = f"{_share(scores['accuracy'])} right at alpha {_alpha(scores)} (95%: {_interval(scores)})"
        say(f"{title.capitalize()}: {right}{area}")


def _say_accuracy(heading: str, measured: Mapping[str, Scores]) -> None:
    """Where one class is nearly all, accuracy says little, so a headline gives what became of the rarest."""
    for title, of in measured.items():
        present = sorted((each for each in of["per_class"] if each["support"]), key=lambda each: each["support"])
        if len(present) > 1 and (of["guessing"] or 0) >= _LOPSIDED and title != "training rows":
            rare, common = present[0], plain(present[-1]["class"])
            recall = f"recall of {plain(rare['class'])} {_share(rare['recall'])} ({count(rare['support'], 'row')})"
            say(f"{title.capitalize()}: balanced accuracy {_share(of['balanced_accuracy'])}, {recall}.")
            say(f"Guessing {common} for every row has an accuracy of {_share(of['guessing'])}.")
            say()
    rows = [
        (
            title,
            f"{of['rows']:,}",
            _share(of["accuracy"]),
            _interval(of),
            _share(of["balanced_accuracy"]),
            _area(of["log_loss"]),
            _area(of["roc_auc"]),
            _area(of["average_precision"]),
        )
        for title, of in measured.items()
    ]
    header = (heading, "rows", "accuracy", "95% interval", "balanced", "log loss", "ROC area", "avg precision")
    say_table(header, rows, numbers=range(1, len(header)))
    decided = [
        (title, {**of, **(of.get("verdicts") or {}), **(of.get("novelty") or {})})
        for title, of in measured.items()
        if of.get("verdicts")
    ]
    if decided:
        say()
        say_verdicts("verdicts", decided)


def say_classes(heading: str, scores: Scores) -> None:
    classes = scores["per_class"]
    if len(classes) > _MOST_CLASSES:
        heading += f", the weakest {_MOST_CLASSES}"
        classes = sorted(classes, key=lambda of: (not of["support"], of["f1"]))[:_MOST_CLASSES]
    rows = [
        (
            plain(of["class"]),
            f"{of['support']:,}",
            *map(_share, (of["precision"], of["recall"] if of["support"] else None)),
            "-" if of["specificity"] is None else _share(of["specificity"]),
            *map(_area, (of["roc_auc"], of["average_precision"])),
        )
        for of in classes
    ]
    header = (heading, "rows", "precision", "recall", "specificity", "ROC area", "avg precision")
    say_table(header, rows, numbers=range(1, len(header)))


def _say_policy(client: Client, scores: Evaluation) -> None:
    version = client.model(scores["model"], scores["version"]).describe()
    say(f"Version {scores['version']} was scored at {describe_policy(scores, version)}.")


def describe_policy(policy: Mapping[str, Any], version: Version | None) -> str:
    """Return a policy in words, with a caution if its alpha is finer than the version's samples can show."""
    least = policy.get("min_probability")
    words = f"alpha {_alpha(policy)}" + ("" if least is None else f" and min_probability {least:g}")
    if version is None:
        return words
    held_out: Mapping[str, Any] = version["metrics"].get("cross_validation", {})
    samples = held_out.get("samples", held_out.get("groups") or version["rows"])
    is_extrapolated = 0 < policy["alpha"] * (samples + 1) < 1
    return words + f", with too few samples ({samples:,}) to check that alpha" * is_extrapolated


def _alpha(scores: Mapping[str, Any]) -> str:
    """Return the alpha of the scores. Logged rows each have that of their own call."""
    return "as called" if scores.get("alpha") is None else f"{scores['alpha']:g}"


def _interval(scores: Scores) -> str:
    return " to ".join(map(_share, scores["accuracy_interval"] or ()))


def _share(share: float | None) -> str:
    return "no rows" if share is None else f"{share:.1%}"


def _area(area: float | None) -> str:
    return "-" if area is None else f"{area:.3f}"
