"""The OpenAPI document: FastAPI's, with the bodies that routes read themselves, the keys and the errors."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from nearplane_service.api.bodies import JSON, TABLE_TYPES
from nearplane_service.api.problems import MEDIA_TYPE, InferenceError, Problem, is_v2

_REFERENCE = "#/components/schemas/{model}"


def request_body(
    schemas: Mapping[str, type[BaseModel]], examples: Mapping[str, object] | None = None, raw_tables: bool = False
) -> dict[str, Any]:
    """For a route's `openapi_extra`, from the schema of each media type. The examples are those of JSON."""
    content: dict[str, dict[str, Any]] = {
        media_type: {"schema": schema.model_json_schema(ref_template=_REFERENCE)}
        for media_type, schema in schemas.items()
    }
    if examples:
        named = {summary: {"summary": summary, "value": value} for summary, value in examples.items()}
        content[JSON]["examples"] = named
    if raw_tables:
        content |= {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in TABLE_TYPES}
    return {"requestBody": {"required": True, "content": content}}


def query_parameters(schema: type[BaseModel], leave_out: str | tuple[str, ...]) -> dict[str, Any]:
    """For a route's `openapi_extra`. They go without defaults, which /docs would send with every kind of body."""
    return {
        "parameters": [
            {
                "name": name,
                "in": "query",
                "description": f"For a file. {field['description']}",
                "schema": {key: field[key] for key in ("type", "items", "anyOf") if key in field},
            }
            for name, field in schema.model_json_schema()["properties"].items()
            if name not in ([leave_out] if isinstance(leave_out, str) else leave_out)
        ]
    }


def complete_openapi(app: FastAPI, is_open: Callable[[str], bool]) -> None:
    """`is_open` tells whether a path needs no key."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        if "securitySchemes" not in document["components"]:
            _complete(document, is_open)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(document: dict[str, Any], is_open: Callable[[str], bool]) -> None:
    components = document["components"]
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "NEARPLANE_API_KEY or NEARPLANE_READ_KEY."}
    }
    schemas = components["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    schemas["Problem"] = Problem.model_json_schema()
    problem = {
        "description": "A problem, with a stable `code` and a `detail` that names the cause.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}},
    }
    schemas["InferenceError"] = InferenceError.model_json_schema()
    inference_error = {
        "description": "An error that names the cause.",
        "content": {JSON: {"schema": {"$ref": _REFERENCE.format(model="InferenceError")}}},
    }
    for path, operations in document["paths"].items():
        error = inference_error if is_v2(path) else problem
        for operation in operations.values():
            for media in operation.get("requestBody", {}).get("content", {}).values():
                schemas.update(media["schema"].pop("$defs", {}))
                _drop_harmful_defaults(media["schema"].get("properties", {}), operation.get("parameters", []))
            for parameter in operation.get("parameters", []):
                if "examples" in parameter:
                    # /docs would fill the field with the default, and not with the example.
                    parameter["schema"].pop("default", None)
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = error
            if is_v2(path) or not is_open(path):
                operation["responses"]["503"] = error
            if not is_open(path):
                operation["security"] = [{"key": []}, {}]


def _drop_harmful_defaults(fields: dict[str, Any], parameters: list[dict[str, Any]]) -> None:
    """Generators of clients drop a body for a default of `{}`. They and /docs send the others, perhaps twice."""
    in_query = {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}
    for name, field in fields.items():
        if field.get("default") == {}:
            del field["default"]
        if isinstance(field.get("default"), int | float) and "default" in in_query.get(name, {}):
            del field["default"], in_query[name]["default"]
