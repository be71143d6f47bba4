"""What the commands say of a version, and of its scores."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nearplane_service.commands.terminal import plain, say, say_table
from nearplane_service.platform.errors import count

if TYPE_CHECKING:
    from nearplane_service.client.answers import Scores, Version

# The most trustworthy first.
_MEASURED_ON = {"validation": "validation data", "cross_validation": "cross-validation", "train": "training rows"}
_MOST_CLASSES = 12


def summarise(version: "Version", serving: bool, url: str) -> None:
    name, number = version["model"], version["version"]
    say(f"Trained {name}, version {number}. " + ("It is now served." if serving else "Another version is served."))
    say()
    features = count(sum(feature["used"] for feature in version["features"]), "feature")
    is_one_class = version["method"] == "one_class"
    classes = (
        f"learnt the class {plain(version['classes'][0])}" if is_one_class else f"{len(version['classes']):,} classes"
    )
    say(f"data    {count(version['rows'], 'row')}, {features}, {classes}")
    say(f"label   {version['label'] or 'none'}")
    if steps := version["params"].get("preprocess"):
        say("steps   " + ", ".join(step["step"] for step in steps))
    is_blend = version["method"] == "blend"
    chosen = ", chosen by auto" if version["search"] and not is_blend else ""
    say(f"method  {version['method']}{chosen}, with {count(len(version['unit_classes']), 'unit')}")
    if is_blend:
        weights = {"flats": 1} | version["params"]["view_weights"]
        say("views   " + ", ".join(f"{view} × {weight:.3g}" for view, weight in weights.items()))
        say("        A blend may hold training rows, and so may its export.")
    say()
    measured = {title: version["metrics"][key] for key, title in _MEASURED_ON.items() if key in version["metrics"]}
    if is_one_class:
        say_acceptance("measured on", {title: of for title, of in measured.items() if title != _MEASURED_ON["train"]})
    else:
        say_accuracy("measured on", measured)
        say()
        title, best = next(iter(measured.items()))
        say_classes(f"class ({title})", best)
    say()
    if (found := version.get("review")) and (suspects := found["labels"] + found["outliers"]):
        say(f"Check {count(suspects, 'suspect row')}: nearplane review {name} --version {number}")
    say(f"See it at {url}/#/models/{name}/overview?version={number}")


def say_acceptance(heading: str, measured: Mapping[str, "Scores"]) -> None:
    rows = [
        (title, f"{level['alpha']:g}", _share(level.get("sensitivity")), _share(level.get("specificity")))
        for title, scores in measured.items()
        for level in scores.get("levels") or (scores,)
    ]
    say_table((heading, "alpha", "sensitivity", "specificity"), rows, numbers=(1, 2, 3))
    say()
    say("Sensitivity is the share of the class's own rows accepted; specificity, that of other rows rejected.")
    for title, scores in measured.items():
        if scores["roc_auc"] is not None:
            say(f"ROC area, {title}: {_area(scores['roc_auc'])}")


def say_accuracy(heading: str, measured: Mapping[str, "Scores"]) -> None:
    rows = [
        (
            title,
            f"{of['rows']:,}",
            _share(of["accuracy"]),
            " to ".join(map(_share, of["accuracy_interval"] or ())),
            _share(of["balanced_accuracy"]),
            _area(of["log_loss"]),
            _area(of["roc_auc"]),
            _area(of["average_precision"]),
        )
        for title, of in measured.items()
    ]
    header = (heading, "rows", "accuracy", "95% interval", "balanced", "log loss", "ROC area", "avg precision")
    say_table(header, rows, numbers=range(1, len(header)))


def say_classes(heading: str, scores: "Scores") -> None:
    classes = scores["per_class"]
    if len(classes) > _MOST_CLASSES:
        heading += f", the weakest {_MOST_CLASSES}"
        classes = sorted(classes, key=lambda of: (not of["support"], of["f1"]))[:_MOST_CLASSES]
    rows = [
        (
            plain(of["class"]),
            f"{of['support']:,}",
            *map(_share, (of["precision"], of["recall"], of["specificity"])),
            *map(_area, (of["roc_auc"], of["average_precision"])),
        )
        for of in classes
    ]
    header = (heading, "rows", "precision", "recall", "specificity", "ROC area", "avg precision")
    say_table(header, rows, numbers=range(1, len(header)))


def say_novelty(scores: "Scores") -> None:
    accepted, rejected = scores["novelty"]["known_accepted"], scores["novelty"]["strangers_rejected"]
    say(
        f"At alpha {scores['alpha']:g}, known classes accepted: {_share(accepted)}; others rejected: {_share(rejected)}"
    )


def _share(share: float | None) -> str:
    return "no rows" if share is None else f"{share:.1%}"


def _area(area: float | None) -> str:
    return "-" if area is None else f"{area:.3f}"
