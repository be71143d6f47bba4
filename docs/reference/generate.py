"""Writes the pages of this folder, all but distances.md, from the source. `make reference` runs it."""

import asyncio
import inspect
import json
import tempfile
from pathlib import Path

import httpx
import typer

import nearplane
from nearplane.params import PARAMS_BY_METHOD
from nearplane.steps.chain import REQUESTS
from nearplane_service import cli
from nearplane_service.api.service import Service
from nearplane_service.app import create_app
from nearplane_service.client import Client, ModelHandle
from nearplane_service.client.handle import PredictionLog
from nearplane_service.inference.outputs import OUTPUTS
from nearplane_service.inference.tensors import TENSORS
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.platform.settings import Settings
from nearplane_service.schemas import codes
from nearplane_service.schemas.options import ALIAS, DEFAULT_OUTPUTS, MODEL_NAME, REFERENCE, FileOptions
from nearplane_service.schemas.v2 import DEFAULT_TENSORS

NOTICE = "<!-- `make reference` writes this page from the source. Change the descriptions there. -->\n\n"
TYPES = {"string": "text", "boolean": "true or false", "integer": "whole number", "number": "number", "null": "null"}
BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to", "exclusiveMaximum": "to under"}


def one_line(text):
    return " ".join((text or "").split())


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def page(*parts):
    return "\n\n".join(filter(None, parts)) + "\n"


def code_table(meanings):
    return table(("code", "meaning"), [(f"`{code}`", meaning) for code, meaning in meanings.items()])


def spell_type(schema):
    """Gives a JSON schema's type in words, with its bounds."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](fields.md#{name.lower()})"
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(dict.fromkeys(map(spell_type, members)))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{choice}`" for choice in schema.get("enum", [schema.get("const")]))
    if isinstance(kind := schema.get("type"), list):
        return ", or ".join(map(TYPES.get, kind))
    if kind == "array":
        return f"list of ({item})" if " " in (item := spell_type(schema.get("items", {}))) else f"list of {item}"
    if kind == "object":
        values = schema.get("additionalProperties")
        return f"map to {spell_type(values)}" if isinstance(values, dict) else "object"
    if schema.get("format") == "binary":
        return "file"
    bounds = [f"{word} {schema[key]:,.10g}" for key, word in BOUNDS.items() if key in schema]
    if "maxLength" in schema:
        bounds.append(f"of up to {schema['maxLength']:,} characters")
    if schema.get("pattern") == REFERENCE:
        return "a version's number or alias, or `latest`"
    if "pattern" in schema:
        bounds.append(f"like `{schema['pattern']}`")
    return " ".join([TYPES.get(kind, "anything"), *bounds])


def spell_default(schema):
    return "" if schema.get("default") in (None, "", [], {}) else f"`{json.dumps(schema['default'])}`"


def field_table(title, fields, defaults=True):
    header = (title, "type", *["default"] * defaults, "meaning")
    rows = [
        (
            f"`{name}`",
            spell_type(field),
            *[spell_default(field)] * defaults,
            (field.get("description") or "").split("\n\n")[0],
        )
        for name, field in fields.items()
    ]
    return table(header, rows) if rows else ""


def read_openapi():
    async def fetch(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            return (await http.get("http://localhost/openapi.json")).json()

    with tempfile.TemporaryDirectory() as home:
        return asyncio.run(fetch(create_app(Service(Settings.model_construct(home=Path(home))))))


def describe_route(method, path, route):
    takes = {}
    for media in route.get("requestBody", {}).get("content", {}).values():
        takes = media["schema"].get("properties", {}) | takes
    for one in route.get("parameters", []):
        if one["in"] != "path":
            description = "A header. " * (one["in"] == "header") + one.get("description", "")
            takes[one["name"]] = one["schema"] | {"description": description}
    for name in ("params", "preprocess"):
        if name in takes:
            takes[name] = {"type": "object" if name == "params" else "array"}
            takes[name]["description"] = "See [the parameters](parameters.md). In a query or a form it is JSON text."
    reading = FileOptions.model_json_schema()["properties"]
    shared = [name for name in reading if takes.get(name, {}).get("description") == reading[name]["description"]]
    status, answer = next(iter(route["responses"].items()))
    schema = answer.get("content", {}).get("application/json", {}).get("schema")
    facts = [
        f"It needs the role `{route['x-role']}`," if route["x-role"] else "It needs no key,",
        f"and answers {status} with {spell_type(schema)}." if schema else f"and answers {status}.",
        "It takes the [reading options](#reading-options)." * bool(shared),
    ]
    return page(
        f"### `{method.upper()} {path}`",
        f"**{route['summary'].capitalize()}.** {route.get('description', '')}".strip(),
        " ".join(facts).strip(),
        field_table("takes", {name: field for name, field in takes.items() if name not in shared}, defaults=False),
    ).rstrip()


def routes_page(document):
    sections = {}
    for path, routes in document["paths"].items():
        for method, route in routes.items():
            sections.setdefault(route["tags"][0], []).append(describe_route(method, path, route))
    return page(
        "# Routes and options",
        "[Using a model from a program](../programs.md#over-http) has the rules that all routes share. A running "
        "service gives the same as `/openapi.json`, and lets you try each route at `/docs`. In a path, `{name}` is a "
        f"model's name, like `{MODEL_NAME}`, `{{alias}}` is like `{ALIAS}`, and `{{version}}` is a number, an alias "
        "or `latest`.",
        "## Reading options",
        inspect.getdoc(FileOptions) + " [Reading files](../tables.md) explains how.",
        field_table("option", FileOptions.model_json_schema()["properties"], defaults=False),
        *(part for tag, routes in sections.items() for part in (f"## {tag[0].upper()}{tag[1:]}", *routes)),
    )


def fields_page(document):
    parts = ["# Fields", "These are the objects that [the routes](routes.md) take and answer with."]
    for name, schema in sorted(document["components"]["schemas"].items()):
        fields = field_table("field", schema.get("properties", {}), defaults=False)
        parts += [f"## {name}", schema.get("description"), fields or spell_type(schema)]
    return page(*parts)


def parameters_page():
    parts = [
        "# Methods and parameters",
        "A method's parameters are train's `params`, the command's `-p NAME=VALUE`, and the estimator's keywords. "
        "[How the method works](../method.md) explains them.",
    ]
    methods = {method: kind.model_json_schema()["properties"] for method, kind in PARAMS_BY_METHOD.items()}
    for fields in methods.values():
        fields["preprocess"]["items"] = {"type": "object"}
    shared = {name: one for name, one in fields.items() if all(one == own.get(name) for own in methods.values())}
    parts += ["## Every method", field_table("parameter", shared)]
    for method, kind in PARAMS_BY_METHOD.items():
        own = {name: one for name, one in methods[method].items() if name not in shared}
        parts += [f"## `{method}`", inspect.getdoc(kind), field_table("parameter", own) * (method != "blend")]
    parts += [
        "## Steps",
        'An item of `preprocess` names its step, as in `{"step": "savgol", "derivative": 1}`. The command takes that '
        "as `--step 'savgol derivative=1'`. A segment is a part of the spectrum with no gap in its axis. Where most "
        "numeric columns are wavelengths, the steps leave the others alone.",
    ]
    for kind in REQUESTS:
        fields = kind.model_json_schema()["properties"]
        parts += [f"### `{fields.pop('step')['const']}`", inspect.getdoc(kind), field_table("setting", fields)]
    return page(*parts)


def outputs_page():
    def describe(output):
        field = output.group or output.name
        return (
            f"`{field}.{output.key}`" if output.group else f"`{field}`",
            "yes" * (field in DEFAULT_OUTPUTS),
            f"`{output.title or output.name}{'_…' * bool(output.across)}`",
            f"`{output.name}`{', by default' * (output.name in DEFAULT_TENSORS)}" * (output.name in TENSORS),
            output.description,
        )

    return page(
        "# Outputs",
        "The option `outputs` picks the fields of a prediction, as in `outputs=class,verdict,novelty`. A claim always "
        "adds `verdict` and `claim`. A table has the columns of `keep` first, these in this order, and then "
        "`warnings`. A name that ends in … stands for a column for each unit, class or feature.",
        table(("JSON", "by default", "CSV and Parquet", "`/v2`", "meaning"), map(describe, OUTPUTS.values())),
    )


def settings_page():
    def describe(name):
        field = Settings.model_fields[name]
        default = "" if field.default_factory or field.default in (None, "") else field.default
        if isinstance(default, bool | str):
            default = f"`{default}`".lower() if default != "" else ""
        else:
            default = f"{default // MEGABYTE:,} MB" if name.endswith("_bytes") else f"{default:.10g}"
        return f"`{name.upper()}`", default, field.description

    header = ("variable", "default", "meaning")
    return page(
        "# Settings",
        "Each setting is an environment variable with the prefix `NEARPLANE_`, such as `NEARPLANE_HOME`. A "
        "[command's](commands.md#nearplane-serve) flag overrides its variable, and empty or unknown variables are "
        "ignored. Sizes are in bytes, and times in seconds. Give the API and the workers the same values.",
        table(header, [describe(name) for name in Settings.model_fields if name not in Limits.model_fields]),
        "## Limits",
        "Past a limit, a 413 or a 422 names its setting.",
        table(header, map(describe, Limits.model_fields)),
    )


def describe_flag(flag):
    names = ", ".join(f"`{name}`" for name in (*flag.opts, *flag.secondary_opts))
    if flag.param_type_name == "argument":
        names = f"`{flag.metavar or flag.name.upper()}`"
    choices = ", ".join(f"`{choice}`" for choice in flag.type_descriptor.choices or ())
    default = flag.show_default if isinstance(getattr(flag, "show_default", None), str) else None
    return (
        names,
        f"{flag.help or ''} {f'One of {choices}.' * bool(choices)} {f'The default is {default}.' * bool(default)}",
    )


def describe_commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from describe_commands(command, f"{prefix} {name}")
            continue
        flags = [flag for flag in command.params if not flag.hidden and flag.name != "url"]
        own = [flag for flag in flags if not (flag.rich_help_panel or "").startswith("Reading")]
        yield f"## `{prefix} {name}`"
        yield command.help + " It takes the [reading options](routes.md#reading-options)." * (own != flags)
        yield table(("takes", "meaning"), map(describe_flag, own)) * bool(own)


def commands_page():
    return page(
        "# Commands",
        "Most commands are clients of a running service. They find it by `--url` or `NEARPLANE_URL`, by default "
        "`http://127.0.0.1:8000`, and take the key from `NEARPLANE_API_KEY` or else `NEARPLANE_READ_KEY`. An option "
        "such as `skip_rows` is the flag `--skip-rows`, and a map is given as JSON.",
        "A failure is one line on standard error, with the exit status 1, or 2 for a wrong use of options. Ctrl-C "
        "cancels a job that the command waits for, with the status 130. A command writes nothing until the whole "
        "answer has arrived, and replaces an `--output` file in one step. On a terminal, a control character in your "
        "data is shown as an escape.",
        *describe_commands(typer.main.get_command(cli.app), "nearplane"),
    )


def spell_call(name, function):
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    return f"`{name}{inspect.Signature([one.replace(annotation=one.empty) for one in given])}`"


def describe_class(kind, is_made_by_users):
    methods = [
        (spell_call(name, function), inspect.getdoc(function))
        for base in kind.__mro__
        for name, function in vars(base).items()
        if inspect.isfunction(function) and base.__module__.startswith("nearplane") and not name.startswith("_")
    ]
    made = spell_call(kind.__name__, kind.__init__) * is_made_by_users
    return f"## `{kind.__name__}`", made, inspect.getdoc(kind), table(("method", "meaning"), methods)


def python_page():
    return page(
        "# Python",
        "`Client` and `ClientError` come from `nearplane_service`, and the estimators and `load` from `nearplane`. "
        "A client's `**options` are those of [its route](routes.md), where None counts as not given. "
        "Its answers are the API's "
        "[objects](fields.md), as typed dictionaries. `client.model(name)` gives a `ModelHandle`, whose `log` is a "
        "`PredictionLog`. [Using a model from a program](../programs.md) has examples.",
        *describe_class(Client, True),
        *describe_class(ModelHandle, False),
        *describe_class(PredictionLog, False),
        *describe_class(nearplane.NearestPlaneClassifier, True),
        *describe_class(nearplane.NearestPlaneDetector, True),
        "## `load`",
        spell_call("load", nearplane.load),
        inspect.getdoc(nearplane.load),
    )


def codes_page():
    refusals = "\n".join(
        f"| {status} | `{code}` | {meaning} |"
        for status, meanings in codes.REFUSALS.items()
        for code, meaning in meanings.items()
    )
    return f"""\
# Errors and warnings

Every [error](../programs.md#over-http) and warning has a `code` for programs, and a `detail` that names the cause and
the place. Names in capitals are [settings](settings.md),
without their prefix `NEARPLANE_`.

## Refused requests

Under `/v2`, an error has the same status but shows no code.

| status | code | meaning |
| --- | --- | --- |
{refusals}

## Failed jobs

A failed job has its code in `error`. That is one of those above, such as for a fault in its data or a full disk,
or one of these.

{code_table(codes.JOB_FAILURES)}

## Starting the service

These end `nearplane serve` or `nearplane worker`, which print the detail and exit with status 1.

{code_table(codes.START_FAILURES)}

## The Python client

A `ClientError` has the code of a refused request or a failed job, also where the client finds the fault before it sends
anything. The client adds these codes.

{code_table(codes.CLIENT_ERRORS)}

## Warnings

The work went on, and the answer, the job or the version lists the warning in `warnings`.

{code_table(codes.WARNINGS)}
"""


def write_pages():
    """Gives the text of each page by its file's name."""
    document = read_openapi()
    pages = {
        "routes.md": routes_page(document),
        "fields.md": fields_page(document),
        "outputs.md": outputs_page(),
        "parameters.md": parameters_page(),
        "commands.md": commands_page(),
        "python.md": python_page(),
        "settings.md": settings_page(),
        "codes.md": codes_page(),
    }
    return {name: NOTICE + text for name, text in pages.items()}


if __name__ == "__main__":
    for name, text in write_pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
