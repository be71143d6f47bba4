"""A client of a running service. It imports nothing of the server."""

from nearplane_service.client.client import Client
from nearplane_service.client.connection import ClientError
from nearplane_service.client.handle import ModelHandle

__all__ = ["Client", "ClientError", "ModelHandle"]
