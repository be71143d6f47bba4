"""The Nearplane service: the HTTP API, training jobs and the model registry, and a client for them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearplane_service.client import Client, ClientError

__all__ = ["Client", "ClientError"]


def __getattr__(name: str) -> Any:
    """The client loads on demand, so that the server starts without httpx."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nearplane_service import client

    return getattr(client, name)
