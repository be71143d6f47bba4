"""What the commands say of a version, and of its scores."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from nearplane_service.commands.terminal import plain, say, say_table
from nearplane_service.platform.errors import count, enumerate_some

if TYPE_CHECKING:
    from nearplane_service.schemas.scores import Scores
    from nearplane_service.schemas.versions import Version

# The most trustworthy first.
_MEASURED_ON = {"validation": "validation data", "cross_validation": "cross-validation", "train": "training rows"}
_MOST_CLASSES = 12


def summarise(version: "Version", url: str) -> None:
    name, number = version["model"], version["version"]
    say()
    used, width = sum(feature["used"] for feature in version["features"]), len(version["features"])
    features = f"{used:,} of " * (used < width) + count(width, "feature")
    is_one_class = version["method"] == "one_class"
    classes = (
        f"learnt the class {plain(version['classes'][0])}" if is_one_class else f"{len(version['classes']):,} classes"
    )
    say(f"data    {count(version['rows'], 'row')}, {features}, {classes}")
    say(f"label   {version['label'] or 'none'}")
    for title, text in _describe_origin(version):
        say(f"{title:<7} {plain(text)}")
    if costs := version["params"].get("class_weight"):
        each = () if isinstance(costs, str) else (f"{label} × {cost:g}" for label, cost in costs.items())
        say(f"costs   {plain(', '.join(each) or costs)}")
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


def is_acceptance(scores: "Scores") -> bool:
    return scores.get("sensitivity") is not None or scores.get("specificity") is not None


def say_acceptance(heading: str, measured: Mapping[str, "Scores"]) -> None:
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


def say_accuracy(heading: str, measured: Mapping[str, "Scores"]) -> None:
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


def say_classes(heading: str, scores: "Scores") -> None:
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


def say_novelty(scores: "Scores") -> None:
    if (novelty := scores.get("novelty")) is None:
        return
    accepted, rejected = novelty["known_accepted"], novelty["strangers_rejected"]
    say(
        f"At alpha {scores['alpha']:g}, known classes accepted: {_share(accepted)}; others rejected: {_share(rejected)}"
    )


def _alpha(scores: Mapping[str, Any]) -> str:
    """Logged rows each have that of their own call."""
    return "as called" if scores.get("alpha") is None else f"{scores['alpha']:g}"


def _interval(scores: "Scores") -> str:
    return " to ".join(map(_share, scores["accuracy_interval"] or ()))


def _share(share: float | None) -> str:
    return "no rows" if share is None else f"{share:.1%}"


def _area(area: float | None) -> str:
    return "-" if area is None else f"{area:.3f}"


def _describe_origin(version: "Version") -> Iterator[tuple[str, str]]:
    if made := version.get("provenance"):
        if made["groups"]:
            yield "group", f"{made['group'] or 'given beside the rows'}, with {count(made['groups'], 'group')}"
        else:
            yield "group", "none: each row counts as a sample of its own"
        sheet = (made["reading"] or {}).get("sheet")
        held, earlier = made["validation"], "extends" if made["extends"] else "like"
        lines = {
            "weight": made["weight"] or (made["weighted"] and "given beside the rows"),
            "ignored": made["ignored"] and enumerate_some(made["ignored"]),
            "unused": made["unused"] and enumerate_some(made["unused"]),
            "file": made["file"] and made["file"] + (f", sheet {sheet}" if sheet else ""),
            "tested": held and f"on {count(held['rows'], 'row')} of {held['file'] or 'JSON'}, hash {held['hash'][:12]}",
            earlier: made["like"] and f"version {made['like']}",
        }
        yield from ((title, str(text)) for title, text in lines.items() if text)
    else:
        yield "origin", "its file, group and weight were not recorded"
    if version.get("dataset"):
        yield "kept", f"as data set {version['dataset']}"
    if description := version.get("description"):
        yield "about", description
    if tags := version.get("tags"):
        yield "tags", " ".join(f"{name}={value}" for name, value in tags.items())
