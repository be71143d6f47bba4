"""A router for each resource, and the parameters that they share."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, Field, WithJsonSchema

from nearplane_service.api.openapi import Schema, describe_request
from nearplane_service.api.requests import Reader
from nearplane_service.api.service import Service
from nearplane_service.schemas.options import MODEL_NAME, REFERENCE

Item = TypeVar("Item")
Route = Callable[..., Awaitable[Any]]


async def _get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_get_service)]

Name = Annotated[
    str, Path(pattern=MODEL_NAME, description="The model's name.", openapi_examples={"xor": {"value": "xor"}})
]
Reference = Annotated[
    str,
    Path(
        pattern=REFERENCE,
        description="A version's number, an alias, or `latest`.",
        openapi_examples={"latest": {"value": "latest"}},
    ),
]
OfModel = Annotated[str | None, Query(pattern=MODEL_NAME)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]

_CURSOR = "The `next_cursor` of the page before."
NumberCursor = Annotated[int | None, Query(ge=0, lt=10**9, description=_CURSOR), WithJsonSchema({"type": "string"})]
NameCursor = Annotated[str | None, Query(pattern=MODEL_NAME, description=_CURSOR)]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


def takes(
    reader: Reader[Any], examples: Mapping[str, object] | None = None, **exact: Schema
) -> Callable[[Route], Route]:
    """Return a decorator that gives a route its `call`, after its `service`, and describes that for OpenAPI."""

    def decorate(route: Route) -> Route:
        @wraps(route)
        async def read_first(service: Service, request: Request, **arguments: Any) -> Any:
            with ExitStack() as files:
                call = await reader.read(service, request, arguments.get("name"), files)
                return await route(service, call, **arguments)

        service, call, *own = (signature := inspect.signature(route)).parameters.values()
        signature = signature.replace(parameters=[service, call.replace(name="request", annotation=Request), *own])
        vars(read_first).update(__signature__=signature, openapi_extra=describe_request(reader, examples, **exact))
        return read_first

    return decorate


@dataclass
class Pager:
    limit: Limit = 100
    cursor: NumberCursor = None

    def page(self, fetch: Callable[[int | None, int], list[dict[str, Any]]], key: str = "number") -> dict[str, Any]:
        """Return a page of what `fetch` gives. It is asked for one item more, to show whether another page follows."""
        items, limit = fetch(self.cursor, self.limit + 1), self.limit
        return {"items": items[:limit], "next_cursor": str(items[limit - 1][key]) if len(items) > limit else None}


Paging = Annotated[Pager, Depends()]
