"""Transactions on the metadata database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearplane_service.errors import Unavailable


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self.engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable("database_unavailable", f"the database is not available: {cause}") from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, committed if the block ends without an error."""
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that reads first and writes later would fail, not wait, on a busy database.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def probe(self) -> None:
        with self.read() as connection:
            connection.execute(sa.select(1))

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @property
    def clock(self) -> sa.ColumnElement[Any]:
        """Seconds since 1970 by the database's clock, the only one that all machines share."""
        if self.is_sqlite:
            return (sa.func.julianday("now") - 2440587.5) * 86400
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("busy_timeout=30000", "foreign_keys=ON", "synchronous=FULL"):
        connection.execute(f"PRAGMA {pragma}")
