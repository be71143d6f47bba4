"""The two ways to keep state: SQLite and a folder, or a real PostgreSQL and an S3 server, both on loopback."""

import logging
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
from obstore.store import S3Store

from live import PATIENCE, eventually, free_port, lacking


class Postgres:
    def __init__(self):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        if found is None:
            lacking("PostgreSQL's server is not installed")
        self._control = found
        self.port = free_port()
        # PostgreSQL refuses to run as root, and another user can't enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="nearplane-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("init", "-o", "--username=nearplane --auth=trust --no-sync --encoding=UTF8 --locale=C")

    def _run(self, *arguments):
        command = [self._control, "--silent", "--pgdata", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, timeout=PATIENCE)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("start", f"--timeout={PATIENCE}", "--log", "log", "-o", options)

    def stop(self):
        self._run("stop", "--mode", "immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def create_database(self, encoding="UTF8"):
        server, name = f"postgresql://nearplane@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return f"{server}/{name}"

    def create_protected_database(self, name, password):
        """One that asks for a password, and has the name of its user, as in PostgreSQL's image."""
        rules = self._folder / "data" / "pg_hba.conf"
        rules.write_text(f"host {name} all 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        with psycopg.connect(f"postgresql://nearplane@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
            connection.execute(f"ALTER ROLE {name} PASSWORD '{password}'")
        self._run("reload")

    def program(self, name):
        return Path(self._control).resolve().with_name(name)

    def frozen(self):
        return frozen(psutil.Process(int((self._folder / "data" / "postmaster.pid").read_text().split()[0])))

    @contextmanager
    def behind_pgbouncer(self):
        """Gives the port of a pooler that hands each transaction the next of its sessions."""
        program, port = find_program("pgbouncer"), free_port()
        users, settings = self._folder / "users.txt", self._folder / "pgbouncer.ini"
        users.write_text('"nearplane" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        with listening([program, "--quiet", settings], port, user=self._user):
            yield port


class S3:
    """moto's server. Its buckets are in this process's memory, and so outlast a stop."""

    def __init__(self):
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        self.variables = {
            "AWS_ENDPOINT_URL": self._url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
        }

    def start(self):
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        self._server = ThreadedMotoServer("127.0.0.1", self._port, verbose=False)
        self._server.start()

    def stop(self):
        self._server.stop()

    def as_process(self):
        """In place of `start`, for a server that can be frozen. It has buckets of its own."""
        command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self._port)]
        return listening(command, self._port, stderr=subprocess.DEVNULL)

    def create_bucket(self):
        name = uuid.uuid4().hex
        httpx.put(f"{self._url}/{name}", trust_env=False, timeout=PATIENCE).raise_for_status()
        return f"s3://{name}/nearplane"


class Embedded:
    def __init__(self, folder):
        self._home = folder / "home"
        self.settings = {"home": self._home}

    def files(self, folder):
        return sorted(path.name for path in (self._home / "storage" / folder).glob("*"))

    def put(self, key):
        (self._home / "storage" / key).write_bytes(b"stray")

    @contextmanager
    def storage_away(self):
        away = (self._home / "storage").rename(self._home / "away")
        yield
        away.rename(self._home / "storage")

    @contextmanager
    def no_version_can_commit(self):
        with closing(sqlite3.connect(self._home / "nearplane.sqlite", timeout=PATIENCE)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


class Scaled:
    def __init__(self, postgres, s3):
        self._postgres, self._s3 = postgres, s3
        database = f"{postgres.create_database()}?connect_timeout={PATIENCE}"
        self.settings = {"database_url": database, "storage_url": s3.create_bucket()}
        self._store = S3Store.from_url(self.settings["storage_url"], client_options={"allow_http": True})

    def files(self, folder):
        return sorted(item["path"].partition("/")[2] for item in self._store.list(folder).collect())

    def put(self, key):
        self._store.put(key, b"stray")

    def storage_away(self):
        return _stopped(self._s3)

    def database_away(self):
        return _stopped(self._postgres)

    @contextmanager
    def no_version_can_commit(self):
        with psycopg.connect(self.settings["database_url"]) as connection:
            connection.execute("LOCK TABLE versions IN EXCLUSIVE MODE")
            yield


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or lacking(f"{name} is not installed")


@contextmanager
def listening(command, port, **options):
    """Run a server, and give its process once it takes connections."""

    def answers():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as server:
        try:
            eventually(answers)
            yield psutil.Process(server.pid)
        finally:
            server.terminate()


@contextmanager
def frozen(server):
    """Its kernel still accepts connections, and acknowledges what they send."""
    server.suspend()
    children = server.children()
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in (*children, server):
            with suppress(psutil.NoSuchProcess):
                process.resume()


@contextmanager
def _stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()
