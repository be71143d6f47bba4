"""Connections to PostgreSQL that never wait without end, and that suit a pooler in transaction mode."""

import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

_SEVERAL_HOSTS = re.compile(r"([^/]*//(?:[^@]*@)?+)([^/?]*,[^/?]*)(.*)")
_HOST = re.compile(r"\[?(.*?)]?(?::([^:\]]*))?")

_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5", "keepalives_interval": "2"}
"""A server that has vanished must give an error, and not a wait."""


def parse_url(text: str) -> sa.URL:
    """Return the URL with defaults filled in. SQLAlchemy takes libpq's `a:5432,b:5432` only as a query."""
    defaults = dict(_DEFAULTS, connect_timeout=os.environ.get("PGCONNECT_TIMEOUT") or _DEFAULTS["connect_timeout"])
    if several := _SEVERAL_HOSTS.fullmatch(text):
        places = [found for place in several[2].split(",") if (found := _HOST.fullmatch(place))]
        defaults["host"] = ",".join(unquote(place[1]) for place in places)
        if any(place[2] for place in places):
            defaults["port"] = ",".join(place[2] or "" for place in places)
        text = several[1] + several[3]
    url = sa.make_url(text)
    query: dict[str, Any] = {**defaults, **url.query}
    if isinstance(hosts := query.get("host"), tuple) or "," in (hosts or ""):
        query.setdefault("target_session_attrs", os.environ.get("PGTARGETSESSIONATTRS") or "read-write")
    # Otherwise a database in SQL_ASCII answers in bytes.
    return url.set(drivername="postgresql+psycopg", query=query | {"client_encoding": "utf8"})


def create_engine(url: sa.URL, timeout: float | None, **options: Any) -> sa.Engine:
    """Return an engine on which a statement fails, and ends its connection, after `timeout` silent seconds."""
    engine = sa.create_engine(url, **options)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: list[Any], named: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*arguments, **named)
        connection.timeout = timeout
        return connection

    return engine


@sa.event.listens_for(PGDialect_psycopg, "do_connect")
def _prepare_nothing(_dialect: object, _record: object, _arguments: object, named: dict[str, Any]) -> None:
    """Turn prepared statements off, as a pooler shares sessions out. DBOS migrates with its own engine."""
    named["prepare_threshold"] = None


class _Connection(psycopg.Connection[Any]):
    """The kernel of a frozen server still answers keep-alives, and the server can't apply a `statement_timeout`."""

    timeout: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.timeout if timeout is None else timeout)
        except psycopg.OperationalError as error:
            if error.sqlstate or self.pgconn.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
        # A session that waits for a lock would outlive its connection.
        with suppress(psycopg.Error):
            self.cancel_safe(timeout=0.5)
        self.close()
        raise psycopg.OperationalError(f"no answer within {self.timeout:g} s (NEARPLANE_STORE_TIMEOUT)")
