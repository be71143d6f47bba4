from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from live import PATIENCE, QUICK, XOR, Server, eventually, free_port, with_timeout
from nearplane.errors import NearplaneError
from nearplane_service.backend import prepare_stores
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.settings import Settings


def ask(url, question, timeout=PATIENCE):
    database = Database(url, timeout)
    try:
        with database.read() as connection:
            return question(connection)
    finally:
        database.engine.dispose()


def parameters(url):
    return ask(url, lambda connection: connection.connection.driver_connection.info.get_parameters())


def test_all_works_through_pgbouncer_as_the_second_host_with_no_name_in_the_url_and_in_sql_ascii(
    tmp_path, postgres, monkeypatch
):
    monkeypatch.setenv("PGCONNECT_TIMEOUT", str(PATIENCE))
    monkeypatch.setenv("PGDATABASE", postgres.create_database("SQL_ASCII").rpartition("/")[2])
    labels = ["größer", "größer", "小", "小"]
    with (
        postgres.behind_pgbouncer() as port,
        Server(tmp_path, database_url=f"postgres://nearplane@127.0.0.1:{free_port()},127.0.0.1:{port}") as server,
    ):
        with ThreadPoolExecutor(4) as pool:
            done = list(pool.map(lambda _: server.train("pooled", XOR | QUICK | {"labels": labels}), range(8)))
        assert sorted(job["version"] for job in done) == list(range(1, 9))
        assert server.classes("pooled", XOR["rows"]) == labels
        keyed = server.wait(server.submit("pooled", XOR | QUICK, headers={"Idempotency-Key": b"cl\xe9"}))
        assert keyed["version"] == 9
        assert "Traceback" not in server.log
        assert "prepared statement" not in server.log


def test_the_users_connect_timeout_stands(postgres, monkeypatch):
    url = postgres.create_database()
    assert parameters(url)["connect_timeout"] == "3"
    assert parameters(f"{url}?connect_timeout=17")["connect_timeout"] == "17"
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "12")
    assert ask(url, lambda connection: connection.engine.url.query["connect_timeout"]) == "12"


@pytest.mark.parametrize(
    "form",
    [
        "nearplane:p%40ss,word@127.0.0.1:{closed},127.0.0.1:{open}/postgres",
        "nearplane@/postgres?host=127.0.0.1,127.0.0.1&port={closed},{open}",
        "nearplane@/postgres?host=127.0.0.1:{closed}&host=127.0.0.1:{open}",
    ],
)
def test_of_several_hosts_the_one_that_takes_writes_is_used(postgres, form):
    found = parameters("postgresql://" + form.format(closed=free_port(), open=postgres.port))
    assert (found["port"], found["target_session_attrs"]) == (str(postgres.port), "read-write")


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("nearplane:secret@127.0.0.1:{closed},127.0.0.1:{closed}/postgres", "refused"),
        ("nearplane:secret@127.0.0.1:{open}", 'database "nearplane" does not exist'),
        ("nearplane:secret@127.0.0.1:port,127.0.0.1/postgres", "port"),
        ("nearplane:secret@127.0.0.1:{open}/postgres?colour=red", "colour"),
    ],
)
def test_a_url_that_leads_nowhere_is_refused_with_the_cause(postgres, tmp_path, form, words):
    url = "postgresql://" + form.format(closed=free_port(), open=postgres.port)
    with pytest.raises(NearplaneError, match=words) as raised:
        prepare_stores(Settings(home=tmp_path, database_url=url))
    assert "secret" not in raised.value.detail


@with_timeout(1)
def test_a_statement_without_an_answer_is_cancelled_and_leaves_no_session_waiting(postgres, timeout):
    url = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        with pytest.raises(Unavailable, match=f"no answer within {timeout} s"):
            ask(url, lambda connection: connection.execute(sa.text("SELECT pg_advisory_lock(1)")), timeout)
        eventually(lambda: not holder.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
