"""`nearplane train` and `transfer`, and the commands that show what they made."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from nearplane_service.commands.command import Answer, Client, Given, Name, Table, command, parse_value, source
from nearplane_service.commands.evaluate import describe_policy, say_classes, say_figures, say_scores, say_verdicts
from nearplane_service.commands.jobs import NoWait, follow
from nearplane_service.commands.releases import describe_release
from nearplane_service.commands.terminal import fail, plain, say, say_table, warn
from nearplane_service.platform.errors import count, enumerate_some
from nearplane_service.schemas.answers import Job
from nearplane_service.schemas.options import Notes, PolicyOptions, TrainOptions, TransferOptions, VersionOptions
from nearplane_service.schemas.versions import FeatureImportance, Provenance, TrainingRow, Version, describe_groups

# The most trustworthy first.
_MEASURED_ON = {"validation": "validation data", "cross_validation": "cross-validation", "train": "training rows"}
_MOST_FEATURES = 15
_STEP = "A step along each spectrum, as snv, 'cut 1100..1850' or 'savgol window=15 derivative=1'. Repeat it, in order."

Tag = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Kept with the version. Repeat for more.")]


@command(TrainOptions)
def train(
    client: Client,
    options: Given,
    name: Name,
    files: Table,
    validation: Annotated[
        str | None, typer.Option(metavar="FILE", help="A labelled table that is scored, and never steers the fit.")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE", help="One of --params. A map is JSON.")
    ] = None,
    step: Annotated[list[str] | None, typer.Option(help=_STEP)] = None,
    tag: Tag = None,
    no_wait: NoWait = False,
) -> Answer:
    """Train a version of a model on a table or on spectra, and say how well it does. Ctrl-C cancels the job."""
    params = options.pop("params", {}) | _parse_params(param)
    if step:
        if "preprocess" in params:
            fail("give either --step or the parameter preprocess, not both")
        params["preprocess"] = list(map(_parse_step, step))
    tags = options.pop("tags", {}) | _parse_pairs(tag, "--tag", "site=north")
    held = None if validation is None else source([validation])
    job = client.submit(name, source(files), validation=held, params=params, tags=tags or None, **options)
    yield from finish(client, job, "Trained", no_wait)


@command(TransferOptions)
def transfer(
    client: Client,
    options: Given,
    name: Name,
    reference_file: Annotated[str, typer.Argument(help="Samples on the model's instrument: a table, folder or zip.")],
    file: Annotated[str, typer.Argument(help="The same samples on the new instrument.")],
    no_wait: NoWait = False,
) -> Answer:
    """Make a version for a second instrument, from a dozen samples that were scanned on both."""
    job = client.model(name).submit_transfer(source([reference_file]), source([file]), **options)
    yield from finish(client, job, "Transferred to", no_wait)


def finish(client: Client, job: Job, done: str, no_wait: bool) -> Answer:
    """Wait for a job that makes a version, and show that."""
    if no_wait:
        yield job
        return say(job["id"])
    job = follow(client, job)
    version = client.model(job["model"], job["version"]).describe()
    yield {**version, "warnings": job["warnings"], "serving": job["serving"]}
    warn(job["warnings"])
    say(f"{done} {job['model']}, version {job['version']}. {describe_release(version, job['serving'])}")
    return _summarise(version, client.url)


@command(VersionOptions)
def describe(client: Client, options: Given, name: Name) -> Answer:
    """Say what a version was made from, and how well it does."""
    found = client.model(name, **options).describe()
    yield found
    warn(found["warnings"])
    say(f"Version {found['version']} of {name}.")
    return _summarise(found, client.url)


@command(VersionOptions, Notes)
def annotate(
    client: Client,
    options: Given,
    name: Name,
    tag: Tag = None,
    untag: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A tag to remove. Repeat for more.")] = None,
) -> Answer:
    """Change a version's description or tags. With --tag and --untag, its other tags stay."""
    version, added = options.pop("version", None), _parse_pairs(tag, "--tag", "site=north")
    if not (options or tag or untag):
        fail("give --description, --tag or --untag", 2)
    model = client.model(name, client.model(name, version).describe()["version"])
    etag, found = model.etag(), model.describe()
    if tag or untag:
        tags = options.get("tags", found["tags"])
        options["tags"] = {key: value for key, value in tags.items() if key not in (untag or ())} | added
    yield model.annotate(if_match=etag, **options)
    say(f"Changed version {found['version']} of {name}.")


@command(VersionOptions, PolicyOptions)
def policy(client: Client, options: Given, name: Name) -> Answer:
    """Show what each policy costs in good rows and gains in bad ones. --alpha and --min-probability keep a choice."""
    model = client.model(name, options.pop("version", None))
    found = model.annotate(policy=options) if options else model.describe()
    held_out: Mapping[str, Any] = found["metrics"].get("cross_validation", {})
    kept, policies = found["policy"], held_out.get("policies", [])
    yield {"policy": kept, "policies": policies}
    say(f"Version {found['version']} of {name} {'now ' * bool(options)}decides at {describe_policy(kept, found)}.")
    say()
    if not policies:
        return say("Held-out verdicts were not recorded. Try a policy with `nearplane evaluate --alpha`.")
    lines = [("in force" if kept.items() <= of.items() else "", of) for of in policies]
    say_verdicts(count(held_out["samples"], "sample") + " held out", lines)
    say()
    return say(
        "The verdicts are those of good rows, and any claims are the shares accepted. Real strangers may lie nearer."
    )


@command(VersionOptions)
def review(
    client: Client,
    options: Given,
    name: Name,
    every: Annotated[bool, typer.Option("--all", help="List every row and feature.")] = False,
) -> Answer:
    """List the training rows that are probably mislabelled or outliers, and the features that count most."""
    model = client.model(name, client.model(name, **options).describe()["version"])
    rows, importance = model.training_rows(suspect=not every), model.importance()
    yield {"rows": rows, "importance": importance}
    _say_rows(rows)
    say()
    return _say_importance(importance, None if every else _MOST_FEATURES)


def _parse_pairs(pairs: list[str] | None, flag: str, example: str) -> dict[str, str]:
    if odd := [pair for pair in pairs or () if "=" not in pair]:
        fail(f"{flag} takes NAME=VALUE, such as {example}, not {odd[0]!r}")
    return dict(pair.split("=", 1) for pair in pairs or ())


def _parse_params(pairs: list[str] | None) -> dict[str, Any]:
    params = {}
    for name, value in _parse_pairs(pairs, "--param", "units_per_class=2").items():
        # The name of a column or a class is text, even if it looks like a number.
        is_name = name == "subclass" or (name == "target" and type(parse_value(value)) is float)
        params[name] = value if is_name else parse_value(value)
    return params


def _parse_step(text: str) -> dict[str, Any]:
    name, *words = text.split() or [""]
    settings, ranges = {"step": name}, []
    for word in words:
        key, equals, value = word.partition("=")
        if equals:
            settings[key] = parse_value(value)
        elif ".." in word:
            ranges.append(list(map(parse_value, word.split(".."))))
        else:
            fail(f"after a step's name, --step takes NAME=VALUE or a range such as 1100..1850, not {word!r}")
    return {**settings, "ranges": ranges} if ranges else settings


def _summarise(version: Version, url: str) -> None:
    name, number = version["model"], version["version"]
    say()
    if moved := version["transfer"]:
        origin, agreement = moved["source"], moved["agreement"]
        say(f"source      version {origin['version']} of {plain(origin['model'])}")
        say(f"pairs       {moved['pairs']}, matched by {plain(moved['match'] or 'their order')}")
        say(f"correction  {plain(moved['correction'])}" + ", and hardened" * moved["hardened"])
        say(f"agreement   {agreement['before']:.0%} before and {agreement['after']:.0%} after, on held-out pairs")
        say(f"limit       {moved['widening']:.1f} times as wide")
        return say(f"To score it, send labelled spectra from the new instrument: nearplane evaluate {name} FILE")
    for title, text in _list_facts(version).items():
        if text:
            say(f"{title:<7} {text}")
    say()
    measured = {title: version["metrics"][key] for key, title in _MEASURED_ON.items() if key in version["metrics"]}
    if version["method"] == "one_class":
        say_scores("measured on", {title: of for title, of in measured.items() if title != _MEASURED_ON["train"]})
    else:
        say_scores("measured on", measured)
        say()
        title, best = next(iter(measured.items()))
        say_classes(f"class ({title})", best)
    say()
    if (found := version["review"]) and (suspects := found["labels"] + found["outliers"]):
        say(f"Check {count(suspects, 'suspect row')}: nearplane review {name} --version {number}")
    say(f"Weigh other policies: nearplane policy {name} --version {number}")
    return say(f"See it at {url}/#/models/{name}/overview?version={number}")


def _list_facts(version: Version) -> dict[str, object]:
    """Return a summary's lines by their titles. Those that don't apply are empty."""
    method, params, made = version["method"], version["params"], version["provenance"]
    used, width = sum(feature["used"] for feature in version["features"]), len(version["features"])
    features = f"{used:,} of " * (used < width) + count(width, "feature")
    classes = version["classes"]
    learnt = f"learnt the class {plain(classes[0])}" if method == "one_class" else f"{len(classes):,} classes"
    chosen = ", chosen by auto" if version["search"] and method != "blend" else ""
    return {
        "data": f"{count(version['rows'], 'row')}, {features}, {learnt}",
        "label": version["label"] or "none",
        **(_list_origin(made) if made else {"origin": "its file, group and weight were not recorded"}),
        "kept": version["dataset"] and f"as data set {version['dataset']}",
        "about": version["description"],
        "tags": " ".join(f"{name}={value}" for name, value in version["tags"].items()),
        "costs": _spell_weights(params.get("class_weight") or {}),
        "steps": ", ".join(step["step"] for step in params.get("preprocess") or ()),
        "method": f"{method}{chosen}, with {count(len(version['unit_classes']), 'unit')}",
        "views": method == "blend" and _spell_weights({"flats": 1} | params["view_weights"]),
        "policy": describe_policy(version["policy"], version),
    }


def _list_origin(made: Provenance) -> dict[str, object]:
    sheet, held = (made["reading"] or {}).get("sheet"), made["validation"]
    return {
        "group": ", ".join(filter(None, [made["group"], describe_groups(made)])),
        "weight": made["weight"] or (made["weighted"] and "given beside the rows"),
        "ignored": enumerate_some(made["ignored"]),
        "unused": enumerate_some(made["unused"]),
        "file": made["file"] and made["file"] + (f", sheet {sheet}" if sheet else ""),
        "tested": held and f"on {count(held['rows'], 'row')} of {held['file'] or 'JSON'}, hash {held['hash'][:12]}",
        "extends" if made["extends"] else "like": made["like"] and f"version {made['like']}",
    }


def _spell_weights(weights: str | Mapping[str, float]) -> str:
    return weights if isinstance(weights, str) else ", ".join(f"{name} × {one:.4g}" for name, one in weights.items())


def _say_rows(rows: list[TrainingRow]) -> None:
    if not rows:
        return say("No training row is suspect.")
    header = ("row" if rows[0]["line"] is None else "row in file", "id", "suspect", "label", "held out as")
    lines = [
        (
            *(row["line"] or row["row"], row["id"] or "", row["suspect"] or "", row["label"], row["held_out_class"]),
            "" if row["label_probability"] is None else f"{row['label_probability']:.1%}",
            f"{row['p_value']:.2g}",
        )
        for row in rows
    ]
    return say_table((*header, "label's probability", "p-value"), lines, numbers=(0, 5, 6))


def _say_importance(items: list[FeatureImportance], most: int | None) -> None:
    shown = sorted(items, key=lambda item: -item["importance"])[:most]
    title = "feature" if len(shown) == len(items) else f"feature (the first {len(shown)} of {len(items):,})"
    say_figures(title, ((item["feature"], item) for item in shown), "importance")
