"""`nearplane train`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nearplane_service.commands import options
from nearplane_service.commands.notes import parse_tags
from nearplane_service.commands.session import fail, session, source
from nearplane_service.commands.summary import summarise
from nearplane_service.commands.terminal import say, say_json, warn
from nearplane_service.commands.waiting import follow

if TYPE_CHECKING:
    from nearplane_service.client.bodies import FileOptions

_COLUMNS = "Columns (a list takes names or ranges such as 400..700: repeat the option)"
_METHOD = "Method"
_HISTORY = "Building on a version (a number, an alias or latest)"
_METHODS = (
    "blend, auto, flats, planes, paper or one_class. A blend is the most accurate, and may hold training rows. "
    "one_class learns good samples alone: all rows, or those of -p target=LABEL."
)
_STEP = "A step along each spectrum, as snv, 'cut 1100..1850' or 'savgol window=15 derivative=1'. Repeat it, in order."


@options.reads_files
def train(
    context: typer.Context,
    name: options.Name,
    file: options.LabelledFile,
    more: options.More = None,
    validation: Annotated[
        str | None, typer.Option(metavar="FILE", help="A labelled table that is scored, and never steers the fit.")
    ] = None,
    validation_reading: Annotated[
        str | None, typer.Option(metavar="JSON", help='Its own reading options, such as {"sheet": "2"}.')
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Repeat its choices, but for those given here.", rich_help_panel=_HISTORY),
    ] = None,
    keep_data: Annotated[
        bool, typer.Option("--keep-data", help="Keep the rows in the service, for --extend.", rich_help_panel=_HISTORY)
    ] = False,
    extend: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION", help="As --like, and add FILE to the rows that it kept.", rich_help_panel=_HISTORY
        ),
    ] = None,
    description: options.Description = None,
    tag: options.Tag = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Print the job's id, and leave it to run.")] = False,
    compatible: options.Compatible = False,
    label: Annotated[
        str | None, typer.Option(help="The column of classes.", show_default="the last", rich_help_panel=_COLUMNS)
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Columns to leave out.", rich_help_panel=_COLUMNS)] = None,
    features: Annotated[
        list[str] | None, typer.Option(help="The only columns to use.", rich_help_panel=_COLUMNS)
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="Columns to read as categories.", rich_help_panel=_COLUMNS)
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="Rows that share this column's value stay together.", rich_help_panel=_COLUMNS)
    ] = None,
    weight: Annotated[
        str | None, typer.Option(help="The column that says how much each row counts.", rich_help_panel=_COLUMNS)
    ] = None,
    method: Annotated[str, typer.Option(help=_METHODS, rich_help_panel=_METHOD)] = "auto",
    params: Annotated[
        str, typer.Option(metavar="JSON", help="The method's parameters, as an object.", rich_help_panel=_METHOD)
    ] = "{}",
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param", "-p", metavar="NAME=VALUE", help="One parameter. A map is JSON.", rich_help_panel=_METHOD
        ),
    ] = None,
    step: Annotated[list[str] | None, typer.Option(help=_STEP, rich_help_panel=_METHOD)] = None,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same model.", rich_help_panel=_METHOD)] = 0,
    url: options.Url = None,
    as_json: options.Json = False,
    *,
    reading: "FileOptions",
) -> None:
    """Train a version of a model on a table or on spectra, and say how well it does. Ctrl-C cancels the job."""
    parameters = _parse_params(params, param or [])
    if step:
        if "preprocess" in parameters:
            fail("give either --step or the parameter preprocess, not both")
        parameters["preprocess"] = list(map(_parse_step, step))
    own_reading: Any = validation_reading and _parse_object(
        validation_reading, "--validation-reading", '{"sheet": "2"}'
    )

    def is_given(option: str) -> bool:
        """A default that was sent would overrule --like."""
        return (found := context.get_parameter_source(option)) is not None and found.name != "DEFAULT"

    with session(url) as client:
        job = client.submit(
            name,
            source(file, more),
            validation=None if validation is None else source(validation),
            label=label,
            ignore=ignore,
            features=features,
            categorical=categorical,
            group=group,
            weight=weight,
            validation_reading=own_reading,
            like=like,
            keep_data=keep_data or None,
            extend=extend,
            description=description,
            tags=parse_tags(tag) or None,
            method=method if is_given("method") else None,
            params=parameters,
            seed=seed if is_given("seed") else None,
            compatible=compatible,
            **reading,
        )
        if no_wait:
            return say_json(job) if as_json else say(job["id"])
        job = follow(client, job)
        version = client.model(name, job["version"]).describe()
    if as_json:
        return say_json({**version, "warnings": job["warnings"], "serving": job["serving"]})
    warn(job["warnings"])
    served = "It is now served." if job["serving"] else "Another version is served."
    say(f"Trained {name}, version {job['version']}. {served}")
    return summarise(version, client.url)


def _parse_object(text: str, option: str, example: str) -> dict[str, Any]:
    if not isinstance(found := _parse_value(text), dict):
        fail(f"{option} must be a JSON object, such as {example}")
    return found


def _parse_params(text: str, pairs: list[str]) -> dict[str, Any]:
    params = _parse_object(text, "--params", '{"units_per_class": 2}')
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            fail(f"--param takes NAME=VALUE, such as units_per_class=2, not {pair!r}")
        # The name of a column or a class is text, even if it looks like a number.
        is_name = name == "subclass" or (name == "target" and type(_parse_value(value)) is float)
        params[name] = value if is_name else _parse_value(value)
    return params


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _parse_step(text: str) -> dict[str, Any]:
    name, *words = text.split() or [""]
    settings, ranges = {"step": name}, []
    for word in words:
        key, equals, value = word.partition("=")
        if equals:
            settings[key] = _parse_value(value)
        elif ".." in word:
            ranges.append(list(map(_parse_value, word.split(".."))))
        else:
            fail(f"after a step's name, --step takes NAME=VALUE or a range such as 1100..1850, not {word!r}")
    return {**settings, "ranges": ranges} if ranges else settings
