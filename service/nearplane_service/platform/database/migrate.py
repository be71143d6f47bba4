"""Bring a database, empty or from an earlier release, to today's schema."""

import sqlite3
import time
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa

from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import installation
from nearplane_service.platform.errors import Unavailable

_SCRIPTS = Path(__file__).with_name("migrations")
_LOCK = int.from_bytes(b"nearplan")


def migrate(database: Database) -> None:
    """Bring the schema up to date. Several processes may do so at once: each waits for the write lock."""
    if database.is_sqlite:
        _use_write_ahead_log(database)
    if not is_current(database):
        _upgrade(database)


def is_current(database: Database) -> bool:
    """Tell whether nothing needs migrating. To import Alembic and DBOS and ask would take a quarter of a start."""
    newest = max(script.name for script in _SCRIPTS.glob("versions/[0-9]*.py")).partition("_")[0]
    with database.read() as connection:
        return (
            sa.inspect(connection).has_table("alembic_version")
            and connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == newest
            and connection.scalar(sa.select(installation.c.dbos_version)) == version("dbos")
        )


def _upgrade(database: Database) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise Unavailable(
                "database_too_new",
                f"the database was written by a newer Nearplane; upgrade this one ({error})",
            ) from error
    _migrate_queue(database)
    database.change(installation.update().values(dbos_version=version("dbos")))


def _migrate_queue(database: Database) -> None:
    from dbos import DBOS

    url = database.engine.url
    with database.read() as connection:
        if not database.is_sqlite:
            # DBOS's own lock belongs to a session, which a pooler shares out. To wait within a statement would
            # block the indexes that the lock's holder builds.
            while not connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_LOCK + 1})").scalar():
                connection.rollback()
                time.sleep(0.1)
            # The URL may leave the name to libpq's defaults, which DBOS doesn't know.
            url = url.set(database=connection.exec_driver_sql("SELECT current_database()").scalar())
        DBOS.migrate(url.render_as_string(hide_password=False))


def _use_write_ahead_log(database: Database) -> None:
    """Switch SQLite to WAL for good. That ignores the busy timeout, so a process that loses the race tries again."""
    deadline = time.monotonic() + 30
    with database.read() as connection:
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                return
            except sa.exc.OperationalError as error:
                busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
