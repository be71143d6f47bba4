"""Transactions on the metadata database: SQLite, or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from nearplane_service.platform.errors import DiskFull, Unavailable

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

_RESERVE_BYTES = 4 * 1024 * 1024

POSTGRESQL_TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
"""A server that has vanished must give an error, and not a wait."""


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        backend = sa.make_url(url).get_backend_name()
        if backend not in ("sqlite", "postgresql"):
            raise ValueError("it must be SQLite or PostgreSQL")
        self.is_sqlite = backend == "sqlite"
        self.engine = sa.create_engine(
            url,
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={} if self.is_sqlite else POSTGRESQL_TIMEOUTS,
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError) as error:
            original = getattr(error, "orig", error)
            if getattr(original, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                self._rewind_log()
                raise DiskFull("disk_full", "the database's disk is full; free some space") from error
            cause = str(original).partition("\n")[0]
            raise Unavailable("database_unavailable", f"the database is not available: {cause}") from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, committed if the block ends without an error."""
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that reads first and writes later would fail, not wait, on a busy database.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # A process that freezes here must not keep its locks.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            yield connection

    def probe(self) -> None:
        with self.read() as connection:
            connection.execute(sa.select(1))

    def keep_reserve(self) -> None:
        """Leave free pages in SQLite's file, and its log at full length, to record how a job ended on a full disk.

        Room within the two files is SQLite's own, whereas room on the disk goes to whatever is filling it.
        """
        if not self.is_sqlite:
            return
        with self.read() as connection:
            free, file = connection.exec_driver_sql(
                "SELECT freelist_count * page_size, file "
                "FROM pragma_freelist_count, pragma_page_size, pragma_database_list WHERE name = 'main'"
            ).one()
            if min(free, Path(f"{file}-wal").stat().st_size) > _RESERVE_BYTES // 2:
                return
        for statement in (
            f"CREATE TABLE IF NOT EXISTS reserve AS SELECT zeroblob({_RESERVE_BYTES})",
            "DROP TABLE IF EXISTS reserve",
        ):
            with self.write() as connection:
                connection.exec_driver_sql(statement)
        self._rewind_log()

    def _rewind_log(self) -> None:
        """After this checkpoint, SQLite writes its log over from the start."""
        with suppress(sa.exc.SQLAlchemyError), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(RESTART)")

    def upsert(self, table: sa.Table) -> "sqlite.Insert | postgresql.Insert":
        """An INSERT that takes an ON CONFLICT clause."""
        if self.is_sqlite:
            return sqlite.insert(table)
        # The dialect is slow to import.
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    @property
    def clock(self) -> sa.ColumnElement[Any]:
        """Seconds since 1970 by the database's clock, the only one that all machines share."""
        if self.is_sqlite:
            return (sa.func.julianday("now") - 2440587.5) * 86400
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("busy_timeout=30000", "foreign_keys=ON", "synchronous=FULL"):
        connection.execute(f"PRAGMA {pragma}")
