"""Which workers are alive. DBOS leaves a dead worker's jobs pending until someone recovers them."""

import socket

import sqlalchemy as sa

from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import workers


class Heartbeat:
    def __init__(self, database: Database, timeout: float) -> None:
        self._database = database
        self._timeout = timeout

    def beat(self, worker: str) -> None:
        seen = {"seen_at": self._database.clock}
        insert = self._database.upsert(workers).values(id=worker, host=socket.gethostname(), **seen)
        with self._database.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=seen))

    def retire(self, worker: str) -> None:
        """Count as dead from now on, so that the next worker needn't wait for the timeout."""
        with self._database.write() as connection:
            connection.execute(workers.update().where(workers.c.id == worker).values(seen_at=0))

    def alive(self, here: bool = False) -> int:
        """How many live, in all or on this host."""
        query = sa.select(sa.func.count()).select_from(workers).where(~self._is_stale)
        with self._database.read() as connection:
            return connection.execute(
                query.where(workers.c.host == socket.gethostname()) if here else query
            ).scalar_one()

    def dead(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(workers.c.id).where(self._is_stale)))

    def forget(self, worker: str) -> None:
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker, self._is_stale))

    @property
    def _is_stale(self) -> sa.ColumnElement[bool]:
        return workers.c.seen_at < self._database.clock - self._timeout
