"""The OpenAPI document: FastAPI's, with what each route's reader takes, the keys and the errors."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel

from nearplane_service.api.access import ROLES
from nearplane_service.api.bodies import FORM, JSON, TABLE_TYPES
from nearplane_service.api.problems import MEDIA_TYPE, InferenceError, Problem, is_v2
from nearplane_service.api.requests import CLAIMS, FILE_FIELDS, Chosen, Reader, TrainingData, text_form
from nearplane_service.schemas.options import FileOptions

_REFERENCE = "#/components/schemas/{model}"

Schema = dict[str, Any]

FILE: Schema = {"schema": {"type": "string", "format": "binary"}}


def schema_of(model: type[BaseModel]) -> Schema:
    return model.model_json_schema(ref_template=_REFERENCE)


def describe_request(reader: Reader[Chosen], examples: Mapping[str, object] | None = None, **exact: Schema) -> Schema:
    """Return a route's `openapi_extra`. The examples are of JSON bodies, and `exact` says more of some options."""
    options, data = schema_of(reader.options), schema_of(TrainingData)
    typed = {name: _without_default(field | exact.get(name, {})) for name, field in options["properties"].items()}
    texts = {name: _as_text(field, text_form(reader.options, name)[1]) for name, field in typed.items()}
    rows = {name: _without_default(field) for name, field in data["properties"].items() if name in reader.data}
    files = {name: FILE["schema"] | {"description": FILE_FIELDS[name]} for name in reader.data if name in FILE_FIELDS}

    content: dict[str, Schema] = {}
    if examples is not None:
        # A route may give a reading option's name a wider meaning.
        reading = schema_of(FileOptions)["properties"].items()
        of_files = {name for name, field in reading if options["properties"].get(name) == field}
        fields = rows | {name: field for name, field in typed.items() if name not in of_files}
        definitions = options.get("$defs", {}) | (data["$defs"] if "validation" in rows else {})
        named = {summary: {"summary": summary, "value": value} for summary, value in examples.items()}
        content[JSON] = {"schema": _object(fields) | {"$defs": definitions}, "examples": named}
    # /docs sends every field of a form, even an empty one, so it offers a claim only in the query.
    form = {name: _blank(field) for name, field in texts.items() if name not in CLAIMS}
    content[FORM] = {"schema": _object(files | form)}
    if files and "reference_file" not in files:
        content |= dict.fromkeys(TABLE_TYPES, FILE)
    # Maps work in the query too, but a parameter named `params` breaks the clients that some generators write.
    parameters = [_query_parameter(name, field) for name, field in texts.items() if field is typed[name]]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _without_default(field: Schema) -> Schema:
    """Generated clients and /docs would send a default, where it would overrule `like` or clash with the query."""
    field = dict(field)
    if default := field.pop("default", None):
        field["description"] += f" The default is `{','.join(default) if isinstance(default, list) else default}`."
    return field


def _blank(field: Schema) -> Schema:
    """An empty example keeps /docs from filling in a field."""
    return {**field, "default": []} if field.get("type") == "array" else {**field, "example": ""}


def _as_text(field: Schema, form: str) -> Schema:
    return {"type": "string", "description": f"{field['description']} As JSON text."} if form == "json" else field


def _object(fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "additionalProperties": False}


def _query_parameter(name: str, field: Schema) -> Schema:
    schema = {key: value for key, value in field.items() if key not in ("description", "examples")}
    examples = {"examples": {"example": {"value": field["examples"][0]}}} if "examples" in field else {}
    return {"name": name, "in": "query", "description": field["description"], "schema": schema, **examples}


def complete_openapi(app: FastAPI, routes: Iterable[APIRoute]) -> None:
    """Have the app's document name what each route takes, the role that it needs, and the errors."""
    for route in routes:
        route.openapi_extra = getattr(route.endpoint, "openapi_extra", route.openapi_extra)
    generate = app.openapi
    app.openapi = cache(lambda: _complete(generate()))  # type: ignore[method-assign]


def _complete(document: Schema) -> Schema:
    components = document["components"]
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "A key with the route's `x-role`, or a higher one."}
    }
    schemas = components["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)

    def refer_to(error: type[BaseModel], media_type: str) -> Schema:
        schemas[error.__name__] = schema_of(error)
        schema = {"$ref": _REFERENCE.format(model=error.__name__)}
        return {"description": error.__doc__, "content": {media_type: {"schema": schema}}}

    for path, operations in document["paths"].items():
        error = refer_to(InferenceError, JSON) if is_v2(path) else refer_to(Problem, MEDIA_TYPE)
        for operation in operations.values():
            for media in operation.get("requestBody", {}).get("content", {}).values():
                schemas.update(media["schema"].pop("$defs", {}))
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = error
            role = operation["x-role"] = ROLES.get(operation["operationId"], "write")
            if is_v2(path) or role:
                operation["responses"]["503"] = error
            if role:
                operation["security"] = [{"key": []}, {}]
    return document
