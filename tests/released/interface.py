"""An interface as a set of facts, one a line, so that keeping it is being a superset.

A fact is an offer, such as `POST /x body.rows is array`, or a demand, such as `POST /x body requires rows`.
"""

import ast
import inspect
import json
import pkgutil
from importlib import import_module
from typing import Literal, Unpack, get_args, get_origin

import typer.main

import nearplane

# Every release has `Settings` here, wherever it defines them.
from nearplane_service.cli import Settings, app

EXPORTING = ("nearplane", "nearplane.training", "nearplane_service", "nearplane_service.client")


def breaches(released, current):
    """Offers that are gone, and new demands on something that was already there."""
    gone = [f"gone: {fact}" for fact in released - current if " requires " not in fact]
    demands = (fact for fact in current - released if " requires " in fact)
    return sorted(gone + [f"new: {fact}" for fact in demands if fact.partition(" requires ")[0] in released])


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", []):
                name = f"{parameter['in']}:{parameter['name']}"
                yield from _values(f"{route} {name}", parameter["schema"], document, "requires")
                if parameter.get("required"):
                    yield f"{route} requires {name}"
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield f"{route} requires a body"
            yield from _content(f"{route} body", body, document, "requires")
            for status, response in operation["responses"].items():
                yield f"{route} {status}"
                yield from (f"{route} {status} header:{name}" for name in response.get("headers", {}))
                yield from _content(f"{route} {status}", response, document, "always has")


def _content(place, message, document, verb):
    for media_type, content in message.get("content", {}).items():
        yield from _values(f"{place} {media_type}", content.get("schema", {}), document, verb)


def _values(place, schema, document, verb, within=()):
    """The facts of a JSON schema, whatever its parts are named. `within` has the schemas that hold this one."""
    if schema in within:
        return
    yield place
    if schema.get("default", {}) != {} and verb == "requires":
        yield f"{place} defaults to {json.dumps(schema['default'])}"
    options = list(_options(schema, document))
    for option in options:
        if "type" in option:
            yield f"{place} is {option['type']}"
        choices = [option["const"]] if "const" in option else option.get("enum", [])
        yield from (f"{place} may be {json.dumps(choice)}" for choice in choices)
        parts = {f".{name}": part for name, part in option.get("properties", {}).items()}
        parts |= {f"[{index}]": part for index, part in enumerate(option.get("prefixItems", []))}
        parts |= {"[]": option.get("items"), ".*": option.get("additionalProperties")}
        for step, part in parts.items():
            if isinstance(part, dict):
                yield from _values(place + step, part, document, verb, (*within, schema))
    if required := [set(option.get("required", [])) for option in options if option.get("type") == "object"]:
        yield from (f"{place} {verb} {name}" for name in set.intersection(*required))


def _options(schema, document):
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from _options(target, document)
    else:
        yield schema
        for option in schema.get("anyOf", []) + schema.get("oneOf", []):
            yield from _options(option, document)


def settings():
    schema = Settings.model_json_schema()
    yield from _values(f"setting {Settings.model_config['env_prefix']}", schema, schema, "requires")


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        place = f"command {name}"
        yield place
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        for parameter in command.params:
            is_argument = parameter in arguments
            flags = [f"argument {arguments.index(parameter) + 1}"] if is_argument else parameter.opts
            if parameter.required:
                yield f"{place} requires {flags[0]}"
            kind = parameter.type_descriptor.annotation
            for flag in (f"{place} {flag}" for flag in [*flags, *parameter.secondary_opts]):
                yield f"{flag} is {kind.__name__}"
                yield from (f"{flag} may hold {getattr(part, '__name__', part)}" for part in get_args(kind))
                if parameter.envvar:
                    yield f"{flag} reads {parameter.envvar}"
                if parameter.default is not None:
                    yield f"{flag} defaults to {parameter.default!r}"


def public_names():
    """What the packages export, and what the core's top-level modules define."""
    for package in EXPORTING:
        yield from (f"{package}:{name}" for name in import_module(package).__all__)
    for found in pkgutil.iter_modules(nearplane.__path__, "nearplane."):
        if found.ispkg:
            continue
        for statement in ast.parse(inspect.getsource(import_module(found.name))).body:
            match statement:
                case (
                    ast.FunctionDef(name)
                    | ast.ClassDef(name)
                    | ast.Assign([ast.Name(name)])
                    | ast.AnnAssign(ast.Name(name))
                ) if not name.startswith("_"):
                    yield f"{found.name}:{name}"


def python(names):
    for name in names:
        try:
            value = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            continue
        yield name
        if get_origin(value) is Literal:
            yield from (f"{name} may be {choice!r}" for choice in get_args(value))
        elif inspect.isfunction(value):
            yield from _signature(name, value)
        elif inspect.isclass(value) and _is_ours(value):
            yield from _class(name, value)


def _is_ours(value):
    return value.__module__.startswith("nearplane")


def _class(name, kind):
    yield from _signature(name, kind)
    bases = [base for base in kind.__mro__ if _is_ours(base) or issubclass(base, BaseException)]
    yield from (f"{name} is {base.__name__}" for base in bases[1:] if not base.__name__.startswith("_"))
    members = {member for base in bases if _is_ours(base) for member in (*vars(base), *inspect.get_annotations(base))}
    for member in members:
        if member.startswith("_") and member not in ("__enter__", "__exit__", "__len__", "__call__"):
            continue
        yield f"{name}.{member}"
        value = getattr(kind, member, None)
        if inspect.isfunction(value) or inspect.ismethod(value):
            yield from _signature(f"{name}.{member}", value)


def _signature(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if get_origin(parameter.annotation) is Unpack:
            yield from (f"{name} takes {key}" for key in get_args(parameter.annotation)[0].__annotations__)
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {parameter.kind.description} arguments"
        elif not parameter.name.startswith("_"):
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                yield f"{name} takes {parameter.name}"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name} takes {parameter.name} at {position}"
            if parameter.default is parameter.empty:
                yield f"{name} requires {parameter.name}"
            elif isinstance(parameter.default, str | bytes | int | float | None):
                yield f"{name} defaults {parameter.name} to {parameter.default!r}"
