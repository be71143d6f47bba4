"""`nearplane evaluate` and `compare`, and the tables in which every command shows scores."""

from collections.abc import Iterable, Mapping
from typing import Any

from nearplane_service.commands.command import Answer, Client, Given, Name, Table, command, source
from nearplane_service.commands.terminal import plain, say, say_table, warn
from nearplane_service.platform.errors import count, enumerate_some, percent
from nearplane_service.schemas.options import CompareOptions, EvaluateOptions
from nearplane_service.schemas.scores import Evaluation, Scores
from nearplane_service.schemas.versions import Version

_MOST_CLASSES = 12
_TITLES = {
    "support": "rows",
    "accuracy_interval": "95% interval",
    "interval": "95% interval",
    "p_value": "p-value",
    "balanced_accuracy": "balanced",
    "roc_auc": "ROC area",
    "average_precision": "avg precision",
    "min_probability": "min_probability",
    "right_when_accepted": "right if accepted",
    "true_claims_accepted": "true claims",
    "false_claims_accepted": "false claims",
    "too_few": "",
}
_STYLES = {
    ",": "rows support",
    "g": "alpha min_probability",
    ".2g": "p_value",
    ".3f": "log_loss roc_auc average_precision",
    "+.3f": "difference interval",
}
"""The fields that each format is for. Any other number is a share."""

_LOPSIDED = 0.9


@command(EvaluateOptions)
def evaluate(client: Client, options: Given, name: Name, files: Table) -> Answer:
    """Measure a version on labelled data."""
    scores = client.model(name).evaluate(source(files), **options)
    yield scores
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
def compare(client: Client, options: Given, name: Name, files: Table) -> Answer:
    """Test a candidate against a baseline on the same labelled rows. The exit status is 1 if it is worse."""
    found = client.model(name, "latest").compare(source(files), **options)
    yield found, found["verdict"] == "worse"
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
    say_figures("test", ((test["metric"], test) for test in found["tests"]), "difference interval p_value verdict")
    if len(found["tests"]) > 1:
        say("The p-values allow for a small difference in log_loss and roc_auc, as two seeds would make.")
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


def say_figures(heading: str, measured: Iterable[tuple[str, Mapping[str, Any]]], fields: str) -> None:
    """Print a line for each title, and a column for each of the `fields` that any line has a value for."""
    lines = list(measured)
    shown = [field for field in fields.split() if any(of.get(field) is not None for _, of in lines)]
    header = (heading, *(_TITLES.get(field, field.replace("_", " ")) for field in shown))
    rows = [(title, *(_spell(of, field) for field in shown)) for title, of in lines]
    say_table(header, rows, numbers=range(1, len(header)))


def _spell(figures: Mapping[str, Any], field: str) -> str:
    if (value := figures.get(field)) is None or isinstance(value, str):
        return "-" if value is None else value
    style = next((style for style, fields in _STYLES.items() if field in fields.split()), None)
    values = value if isinstance(value, list) else [value]
    return " to ".join(format(one, style) if style else percent(one) for one in values)


def say_verdicts(heading: str, measured: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """Print a line for each title, whose shares name their policy."""
    lines = [
        (title, {**of, "alpha": _alpha(of), "too_few": "too few samples" if of.get("too_few") else ""})
        for title, of in measured
    ]
    verdicts = "accepted unclear rejected right_when_accepted true_claims_accepted false_claims_accepted"
    say_figures(heading, lines, f"alpha min_probability {verdicts} strangers_rejected too_few")


def _is_one_class(scores: Scores) -> bool:
    return scores.get("sensitivity") is not None or scores.get("specificity") is not None


def _say_acceptance(heading: str, measured: Mapping[str, Scores]) -> None:
    lines = [
        (title, {**level, "alpha": _alpha(level)})
        for title, scores in measured.items()
        for level in scores.get("levels") or (scores,)
    ]
    say_figures(heading, lines, "alpha sensitivity specificity")
    say()
    say("Sensitivity is the share of the class's own rows accepted; specificity, that of other rows rejected.")
    for title, scores in measured.items():
        area = "" if scores["roc_auc"] is None else f", ROC area {scores['roc_auc']:.3f}"
        right = f"{percent(scores['accuracy'])} right at alpha {_alpha(scores)}"
        say(f"{title.capitalize()}: {right} (95%: {_spell(scores, 'accuracy_interval')}){area}")


def _say_accuracy(heading: str, measured: Mapping[str, Scores]) -> None:
    """Where one class is nearly all, accuracy says little, so a headline gives what became of the rarest."""
    for title, of in measured.items():
        present = sorted((each for each in of["per_class"] if each["support"]), key=lambda each: each["support"])
        if len(present) > 1 and (of["guessing"] or 0) >= _LOPSIDED and title != "training rows":
            rare, common = present[0], plain(present[-1]["class"])
            recall = f"recall of {plain(rare['class'])} {percent(rare['recall'])} ({count(rare['support'], 'row')})"
            say(f"{title.capitalize()}: balanced accuracy {percent(of['balanced_accuracy'])}, {recall}.")
            say(f"Guessing {common} for every row has an accuracy of {percent(of['guessing'])}.")
            say()
    fields = "rows accuracy accuracy_interval balanced_accuracy log_loss roc_auc average_precision"
    say_figures(heading, measured.items(), fields)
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
    lines = [(plain(of["class"]), {**of, "recall": of["recall"] if of["support"] else None}) for of in classes]
    say_figures(heading, lines, "support precision recall specificity roc_auc average_precision")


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
    caution = f", with too few samples ({samples:,}) to check that alpha"
    return words + caution if 0 < policy["alpha"] * (samples + 1) < 1 else words


def _alpha(scores: Mapping[str, Any]) -> str:
    """Return the alpha of the scores. Logged rows each have that of their own call."""
    return "as called" if scores.get("alpha") is None else f"{scores['alpha']:g}"
