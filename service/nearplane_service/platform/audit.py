"""The audit: who changed what, and when. An item is written in the transaction of its change, and is never removed."""

import uuid
from typing import Any

import sqlalchemy as sa

from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import audit, now
from nearplane_service.platform.keys import caller
from nearplane_service.schemas.versions import Action


def record(
    connection: sa.Connection, action: Action, model: str | None, version: int | None = None, /, **details: object
) -> None:
    """Add an item in the caller's name. Every `read` key and the webhook see the details, so they hold no cell."""
    item = {"actor": caller.get().name, "action": action, "model": model, "version": version, "details": details}
    connection.execute(audit.insert().values(id=uuid.uuid4().hex, time=now(), unposted=True, **item))


def list_audit(database: Database, before: int | None, limit: int, model: str | None) -> list[dict[str, Any]]:
    """Return the newest items, of one model or of all."""
    return database.newest(sa.select(audit), before, limit, model=model)
