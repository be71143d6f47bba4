"""Transactions on the metadata database: SQLite, or PostgreSQL."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nearplane_service.platform.database.schema import origins
from nearplane_service.platform.errors import DiskFull, Unavailable

_RESERVE_BYTES = 4 * 1024 * 1024
_SQLITE_TIMEOUT = 30


class Database:
    def __init__(self, url: str, timeout: float | None = None) -> None:
        """`timeout` is how long PostgreSQL may take over a statement."""
        self.is_sqlite = url.startswith("sqlite")
        options = {"pool_pre_ping": True, "pool_timeout": 0.5, "hide_parameters": True}
        if self.is_sqlite:
            self.engine = sa.create_engine(url, **options)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        elif url.startswith("postgresql"):
            # The driver is slow to import.
            from nearplane_service.platform.database.postgresql import create_engine, parse_url

            self.engine = create_engine(parse_url(url), timeout, **options)
        else:
            raise ValueError("it must be SQLite or PostgreSQL")
        self._patience = _SQLITE_TIMEOUT if self.is_sqlite or timeout is None else timeout / 2
        self._lent_at = time.monotonic()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError) as error:
            original = getattr(error, "orig", error)
            if getattr(original, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                self._rewind_log()
                raise DiskFull("disk_full", "the database's disk is full; free some space") from error
            cause = str(original).partition("\n")[0]
            raise Unavailable("database_unavailable", f"the database is not available: {cause}") from error

    def _connect(self) -> sa.Connection:
        """Wait in line for a connection, for as long as the line moves."""
        start = time.monotonic()
        while True:
            try:
                connection = self.engine.connect()
            except sa.exc.TimeoutError:
                if time.monotonic() - max(start, self._lent_at) > self._patience:
                    cause = "every connection to it waits for an answer"
                    raise Unavailable("database_unavailable", f"the database is not available: {cause}") from None
            else:
                self._lent_at = time.monotonic()
                return connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Open one transaction, which is committed if the block ends without an error."""
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that reads first and writes later would fail, not wait, on a busy database.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                limit_idling(connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Open a transaction whose every query sees the same moment."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def rows(self, query: sa.Executable) -> list[dict[str, Any]]:
        with self.read() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def values(self, query: sa.Executable) -> list[Any]:
        """Return the query's first column."""
        with self.read() as connection:
            return list(connection.scalars(query))

    def newest(self, query: "sa.Select[Any]", before: int | None, limit: int, **values: object) -> list[dict[str, Any]]:
        """Return a page of rows by their `number`, of those that have these `values`, where None is any."""
        number = query.selected_columns.number
        query = query.filter_by(**{name: value for name, value in values.items() if value is not None})
        query = query if before is None else query.where(number < before)
        return self.rows(query.order_by(number.desc()).limit(limit))

    def change(self, statement: sa.Executable) -> int:
        """Run one statement as a transaction, and return how many rows it changed."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    def new_origin(self) -> str:
        """Return an id to start the names of new files with. The janitor removes no file of any other origin."""
        with self.write() as connection:
            self.note_origin(connection, origin := uuid.uuid4().hex)
        return origin

    def note_origin(self, connection: sa.Connection, origin: str) -> None:
        connection.execute(self.upsert(origins).values(id=origin, noted_at=time.time()).on_conflict_do_nothing())

    def probe(self) -> None:
        self.values(sa.select(1))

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
        self.change(sa.text(f"CREATE TABLE IF NOT EXISTS reserve AS SELECT zeroblob({_RESERVE_BYTES})"))
        self.change(sa.text("DROP TABLE IF EXISTS reserve"))
        self._rewind_log()

    def _rewind_log(self) -> None:
        """Make a checkpoint, after which SQLite writes its log over from the start."""
        with suppress(sa.exc.SQLAlchemyError), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(RESTART)")

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """Return an INSERT that takes an ON CONFLICT clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @property
    def clock(self) -> sa.ColumnElement[Any]:
        """Return the seconds since 1970 by the database's clock, the only one that all machines share."""
        if self.is_sqlite:
            return (sa.func.julianday("now") - 2440587.5) * 86400
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def limit_idling(connection: sa.Connection) -> None:
    """Make PostgreSQL end this transaction, and free its locks, if the process freezes within it."""
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in (f"busy_timeout={1000 * _SQLITE_TIMEOUT}", "foreign_keys=ON", "synchronous=FULL"):
        connection.execute(f"PRAGMA {pragma}")
