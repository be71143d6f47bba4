"""What `nearplane train` says of the version that it made."""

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
    (_acceptance if is_one_class else _accuracy)(version)
    say()
    say(f"See it at {url}/#/models/{name}/overview?version={number}")


def _acceptance(version: "Version") -> None:
    rows = [
        (title, f"{level['alpha']:g}", _share(level.get("sensitivity")), _share(level.get("specificity")))
        for key, title in _MEASURED_ON.items()
        if key != "train" and (scores := version["metrics"].get(key))
        for level in scores.get("levels") or (scores,)
    ]
    say_table(("measured on", "alpha", "sensitivity", "specificity"), rows, numbers=(1, 2, 3))
    say()
    say("Sensitivity is the share of the class's own rows accepted; specificity, that of other rows rejected.")


def _share(share: float | None) -> str:
    return "no rows" if share is None else f"{share:.1%}"


def _accuracy(version: "Version") -> None:
    measured = {title: version["metrics"][key] for key, title in _MEASURED_ON.items() if key in version["metrics"]}
    rows = [
        (title, f"{of['rows']:,}", f"{of['accuracy']:.1%}", f"{of['balanced_accuracy']:.1%}", f"{of['log_loss']:.3f}")
        for title, of in measured.items()
    ]
    say_table(("measured on", "rows", "accuracy", "balanced", "log loss"), rows, numbers=(1, 2, 3, 4))
    say()
    _per_class(*next(iter(measured.items())))


def _per_class(title: str, scores: "Scores") -> None:
    classes = scores["per_class"]
    if len(classes) > _MOST_CLASSES:
        title += f", the weakest {_MOST_CLASSES}"
        classes = sorted(classes, key=lambda of: (not of["support"], of["f1"]))[:_MOST_CLASSES]
    rows = [
        (plain(of["class"]), f"{of['support']:,}", f"{of['precision']:.1%}", f"{of['recall']:.1%}") for of in classes
    ]
    say_table((f"class ({title})", "rows", "precision", "recall"), rows, numbers=(1, 2, 3))
