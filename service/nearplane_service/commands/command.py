"""How a function becomes a command: it gets a client, and a flag for each option of the calls that it makes."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache, wraps
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

import typer

from nearplane_service.commands.terminal import fail, say_json
from nearplane_service.schemas.options import (
    BaseVersionOptions,
    ColumnOptions,
    FileOptions,
    Options,
    TransferOptions,
    Waiting,
)

if TYPE_CHECKING:
    from nearplane_service.client import Client as Client
else:
    Client = Any

STORED = "dataset:"

Given = dict[str, Any]
"""The options whose flags were given. A default is never sent, since it would overrule --like or a stored setting."""

Answer = Iterator[object]
"""A command that yields its answer gets --json, which prints that and skips the rest. One that makes a check yields a
pair: the answer, and whether the exit status is to be 1."""

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
Table = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help=f"A table, spectra, a folder or zip, {STORED}ID, or - for standard input. Several are read as one table.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]

_URL = typer.Option(
    envvar="NEARPLANE_URL",
    help="The service. The key comes from NEARPLANE_API_KEY or NEARPLANE_READ_KEY.",
    show_default="http://127.0.0.1:8000",
)
_LABELS_FILE = typer.Option(metavar="FILE", help="A table with a column `file`, and each file's label.")
_PANELS: dict[type[Options], str] = {
    ColumnOptions: "Columns",
    BaseVersionOptions: "Building on a version (a number, an alias or latest)",
    FileOptions: "Reading the file (worked out unless given)",
}
_REMEDIES = {
    "no_service": "start one with `nearplane serve`, or set --url",
    "key_required": "set NEARPLANE_API_KEY or NEARPLANE_READ_KEY",
    "wrong_key": "check NEARPLANE_API_KEY and NEARPLANE_READ_KEY",
}


def command(*kinds: type[Options]) -> Callable[[Callable[..., Answer | None]], Callable[..., None]]:
    """Return a decorator for a function that takes a client, then the given options if it has `kinds` of them.

    The function's other parameters are the command's own, as Typer takes them. A failed call ends it with a line.
    """
    flags = {name: flag for kind in reversed(kinds) for name, flag in _flags(kind).items()}

    def decorate(function: Callable[..., Answer | None]) -> Callable[..., None]:
        @wraps(function)
        def run(url: str | None, only_json: bool = False, **arguments: Any) -> None:
            from nearplane_service.client import Client, ClientError

            given = {name: value for name in flags if (value := arguments.pop(name)) is not None}
            try:
                with Client(url, timeout=None) as client:
                    if steps := function(client, *([given] if kinds else []), **arguments):
                        _show(steps, only_json)
            except ClientError as error:
                detail = "the service needs a key" if error.code == "key_required" else error.detail
                fail(f"{detail}; {_REMEDIES[error.code]}" if error.code in _REMEDIES else detail)

        own = list(inspect.signature(function).parameters.values())[2 if kinds else 1 :]
        if inspect.isgeneratorfunction(function):
            own.append(inspect.Parameter("only_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json))
        parameters = [*own, *flags.values(), _keyword("url", str, _URL)]
        run.__dict__["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _show(steps: Answer, as_json: bool) -> None:
    answer, has_failed = found if isinstance(found := next(steps), tuple) else (found, False)
    if as_json:
        say_json(answer)
    else:
        next(steps, None)
    raise typer.Exit(int(has_failed))


def refuse_others(given: Given, kind: type[Options], reason: str) -> None:
    """End the command if an option is given that is not of this kind."""
    for name in given:
        if name not in _flags(kind):
            fail(f"{_spell(name)} {reason}", 2)


def source(files: list[str]) -> Any:
    """Return the files, or the stored data set that they name, as the client takes them."""
    first, *more = files
    if first.startswith(STORED) and not more and not Path(first).exists():
        return {"dataset": first.removeprefix(STORED)}
    return [sys.stdin.buffer if name == "-" else Path(name) for name in files]


def parse_value(text: str) -> Any:
    """Return the value of JSON, or else the text itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


@cache
def _flags(kind: type[Options]) -> dict[str, inspect.Parameter]:
    """Return a flag for each option but `wait`, which is the command's own affair."""
    flags = {name: _flag(kind, name) for name in kind.model_fields if name not in Waiting.model_fields}
    if issubclass(kind, FileOptions) and kind is not TransferOptions:
        flags["labels_file"] = _keyword("labels_file", str, _LABELS_FILE)
    return flags


def _flag(kind: type[Options], name: str) -> inspect.Parameter:
    field = kind.model_fields[name]
    declared_in = next(base for base in kind.__mro__ if name in inspect.get_annotations(base))
    takes = _flag_type(field.annotation)
    default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    option = typer.Option(
        help=(field.description or "") + (" Repeatable." if get_origin(takes) is list else ""),
        show_default=str(default) if default else False,
        rich_help_panel=next((title for group, title in _PANELS.items() if issubclass(group, declared_in)), None),
    )
    if takes is None:
        option.metavar, option.callback = "JSON", lambda text: None if text is None else _parse_object(name, text)
    return _keyword(name, takes or str, option)


def _flag_type(annotation: Any) -> Any:
    """Return the type that Typer reads such an option as, or None for one that is given as a JSON object."""
    origin, members = get_origin(annotation), [one for one in get_args(annotation) if one is not NoneType]
    if origin in (Union, UnionType) and len(members) > 1:
        return str
    if origin in (Annotated, Union, UnionType):
        return _flag_type(members[0])
    if origin in (tuple, list):
        item = _flag_type(members[0])
        # Typer takes a list of choices only as an enumeration.
        return GenericAlias(list, StrEnum("Choice", get_args(item)) if get_origin(item) is Literal else item)
    return annotation if origin is Literal or annotation in (bool, int, float, str) else None


def _keyword(name: str, takes: Any, option: Any) -> inspect.Parameter:
    annotation = Annotated[takes | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _parse_object(name: str, text: str) -> dict[str, Any]:
    if not isinstance(found := parse_value(text), dict):
        fail(f'{_spell(name)} must be a JSON object, such as {{"name": "value"}}')
    return found


def _spell(name: str) -> str:
    return "--" + name.replace("_", "-")
